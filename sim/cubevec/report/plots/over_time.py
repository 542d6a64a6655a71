"""Plots of a recorded run: timelines, utilisation, buffers and blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cubevec.analysis import words
from cubevec.analysis.activity import Activity
from cubevec.analysis.pipes import core_name
from cubevec.analysis.result import RunResult
from cubevec.engine.results import Run
from cubevec.program import format as fmt
from cubevec.report.colours import CAUSE_COLOURS, INK, MUTED, PALETTE, ROLE_COLOURS
from cubevec.report.labels import cut_in_middle
from cubevec.report.plots.blocks import draw_stage_map, draw_stage_schedule, tiles_a_tensor
from cubevec.report.plots.overlaps import CELLS, piles
from cubevec.report.plots.style import add_headline, literal, new_figure, styled
from cubevec.report.run_tables import longest_stages
from cubevec.report.spans import PipeSpan, pipe_spans

_WIDTH_IN = 10.5
_MOST_STAGES = 6
_CLOSE_UP_EVENTS = 90  # on the busiest pipe; more cannot be told apart
_SMOOTHED_BINS = 3


@styled()
def timeline_figure(result: RunResult, activity: Activity) -> Figure:
    """A panel for each pipe, with a row for each core."""
    labels = list(activity.mean_busy())
    heights = [np.clip(len(activity.pipes.members[label]) * 0.02, 0.55, 1.7) for label in labels]
    figure = new_figure(_WIDTH_IN, sum(heights) + 0.12 * len(labels) + 1)
    panels = figure.subplots(len(labels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, label in zip(panels, labels, strict=True):
        busy = activity.busy[activity.pipes.members[label]]
        extent = (0, activity.edges_us[-1], len(busy) - 0.5, -0.5)
        image = axes.imshow(
            busy, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent
        )
        share = words.percent(result.pipe_utilization[label])
        axes.set_ylabel(f"{literal(label, 30)}\n{share} busy", rotation=0, ha="right", va="center")
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        axes.tick_params(axis="y", labelsize=7)
        axes.spines[:].set_visible(True)
        axes.grid(False)
    _mark_stages(panels, result)
    figure.align_ylabels()
    figure.colorbar(image, ax=panels, label="busy share", format=PercentFormatter(1), aspect=45, pad=0.01)
    add_headline(figure, _title(result, "every pipe, with a row for each core"))
    return figure


@styled()
def utilization_figure(result: RunResult, activity: Activity) -> Figure:
    """Busy shares over time for each kind of core, then for memory, then traffic."""
    by_kind: dict[str, dict[str, fmt.Records]] = {}
    for label, busy in activity.mean_busy().items():
        by_kind.setdefault(label.partition(".")[0], {})[label] = busy
    figure = new_figure(_WIDTH_IN, 1.55 * (len(by_kind) + 2) + 0.8)
    *cores, memory, traffic = panels = figure.subplots(len(by_kind) + 2, sharex=True)
    for axes, (kind, series) in zip(cores, by_kind.items(), strict=True):
        roles = [result.pipe_roles[label] for label in series]
        _lines(axes, activity, series, [ROLE_COLOURS[role] for role in roles])
        _share_axis(axes, f"{literal(kind, 20)}: busy")
    _lines(memory, activity, activity.memory_busy, [PALETTE[1], PALETTE[0]])
    _share_axis(memory, "memory: busy")
    _draw_traffic(traffic, activity)
    _mark_stages(panels, result)
    add_headline(figure, _title(result, "utilisation over time"))
    return figure


@styled()
def memory_figure(result: RunResult, activity: Activity) -> Figure:
    """Traffic to L2 and HBM, and how full each buffer is."""
    figure = new_figure(_WIDTH_IN, 4.6)
    traffic, buffers = panels = figure.subplots(2, sharex=True)
    _draw_traffic(traffic, activity)
    sizes = result.buffer_capacity_bytes
    shares = {
        f"{name} ({words.capacity(sizes[name])})": used_bytes / sizes[name]
        for name, used_bytes in activity.buffer_bytes.items()
    }
    _lines(buffers, activity, shares, [PALETTE[at % len(PALETTE)] for at in range(len(shares))])
    _share_axis(buffers, "buffer in use")
    _mark_stages(panels, result)
    add_headline(figure, _title(result, "traffic and buffer occupancy"))
    return figure


@styled()
def blocks_figure(result: RunResult, run: Run) -> Figure:
    """For each of the longest stages: which core has which block, and when."""
    numbers = longest_stages(result, _MOST_STAGES)
    figure = new_figure(_WIDTH_IN + 1.5, 3.1 * len(numbers) + 0.4)
    grid = figure.add_gridspec(len(numbers), 2)
    for row, number in enumerate(numbers):
        mapped = tiles_a_tensor(run.program.launches[number])
        if mapped:
            draw_stage_map(figure.add_subplot(grid[row, 0]), run, number)
        draw_stage_schedule(figure.add_subplot(grid[row, int(mapped) :]), run, number)
    add_headline(figure, _title(result, "blocks and cores"))
    return figure


@styled()
def waits_figure(result: RunResult, run: Run, window_ps: tuple[int, int]) -> Figure:
    """For each of the longest stages: one core of each kind, its first instructions and what they wait for."""
    stages = {
        number: lanes
        for number in longest_stages(result, _MOST_STAGES)
        if (lanes := _close_up_lanes(run, number))
    }
    heights = [0.3 * len(lanes) + 0.3 for lanes in stages.values()] or [1]
    figure = new_figure(_WIDTH_IN, sum(heights) + 0.7 * len(stages) + 1)
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    causes: set[int] = set()
    for axes, (number, lanes) in zip(panels, stages.items(), strict=False):
        causes |= _draw_close_up(axes, run, number, lanes, window_ps)
    names = [fmt.CAUSES[cause] for cause in sorted(causes)]
    labels = words.CAUSES | {"useful": "working"}
    handles = [Patch(color=CAUSE_COLOURS[name], label=labels[name]) for name in names]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    add_headline(figure, _title(result, "instructions (tall) and the waits between them (thin)"))
    return figure


def _close_up_lanes(run: Run, number: int) -> dict[int, fmt.Records]:
    assert run.timeline
    cores: dict[str, int] = {}
    lanes = {}
    for at, (pipe, events) in enumerate(zip(run.program.pipes, run.timeline.events, strict=True)):
        own = events[events["launch"] == number]
        if len(own) and cores.setdefault(pipe.kind, pipe.core) == pipe.core:
            lanes[at] = own
    return lanes


def _draw_close_up(
    axes: Axes, run: Run, number: int, lanes: dict[int, fmt.Records], window_ps: tuple[int, int]
) -> set[int]:
    launch = run.program.launches[number]
    start_ps = max(window_ps[0], min(events["start"][0] - events["idle_ps"][0] for events in lanes.values()))
    cut_ps = [events["end"][_CLOSE_UP_EVENTS] for events in lanes.values() if len(events) > _CLOSE_UP_EVENTS]
    end_ps = min([*cut_ps, window_ps[1], max(events["end"][-1] for events in lanes.values())])
    causes = set()
    for row, events in enumerate(lanes.values()):
        begun = events[events["start"] - events["idle_ps"] < end_ps]
        spans = [span for span in pipe_spans(run, begun) if span.end_ps > start_ps]
        causes |= {span.cause for span in spans}
        _draw_spans(axes, row, [span for span in spans if span.holds], 0.76)
        _draw_spans(axes, row, [span for span in spans if not span.holds], 0.32)
    pipes = [run.program.pipes[at] for at in lanes]
    axes.set_yticks(range(len(pipes)), [literal(f"{core_name(pipe)} {pipe.name}", 30) for pipe in pipes])
    axes.set(xlim=(start_ps / 1e6, end_ps / 1e6), ylim=(len(pipes) - 0.5, -0.5), xlabel="time (µs)")
    axes.set_title(literal(launch.name))
    axes.grid(False)
    return causes


def _draw_spans(axes: Axes, row: int, spans: list[PipeSpan], height: float) -> None:
    stretches = [(span.start_ps / 1e6, (span.end_ps - span.start_ps) / 1e6) for span in spans]
    colours = [CAUSE_COLOURS[fmt.CAUSES[span.cause]] for span in spans]
    axes.broken_barh(
        stretches, (row - height / 2, height), facecolors=colours, edgecolor="white", linewidth=0.2
    )


def _draw_traffic(axes: Axes, activity: Activity) -> None:
    _lines(axes, activity, activity.traffic_gb_s, [PALETTE[1], PALETTE[5], PALETTE[0]])
    axes.set_ylabel("traffic (GB/s)")
    axes.set_ylim(bottom=0)


def _lines(axes: Axes, activity: Activity, series: Mapping[str, fmt.Records], colours: list[str]) -> None:
    firsts = np.arange(0, len(activity.edges_us) - 1, _SMOOTHED_BINS)
    edges_us = np.append(activity.edges_us[firsts], activity.edges_us[-1])
    means = [
        np.add.reduceat(values * np.diff(activity.edges_us), firsts) / np.diff(edges_us)
        for values in series.values()
    ]
    top = max((values.max() for values in means), default=0) or 1
    levels = [np.round(values / top * CELLS).tolist() for values in means]
    piled = piles([{(at, level) for at, level in enumerate(own) if level} for own in levels])
    for at, label in enumerate(series):
        dashes = ("-", "--", ":")[colours[:at].count(colours[at]) % 3]
        look: dict[str, Any] = {"color": colours[at], "ls": piled[at].dashes() if piled[at].below else dashes}
        axes.stairs(means[at], edges_us, baseline=None, lw=1.3, label=literal(label, 30), **look)
    if series:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.05), fontsize=8, labelspacing=0.25)


def _share_axis(axes: Axes, label: str) -> None:
    axes.set(ylim=(0, 1.04), ylabel=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _mark_stages(panels: Any, result: RunResult) -> None:
    """Dashed lines between stages, their names above, and the time axis below."""
    start_us = 0.0
    for stage in result.stages:
        for axes in panels if start_us else ():
            axes.axvline(start_us, color=MUTED, linewidth=0.8, linestyle="--")
        if stage.time_us >= 0.008 * len(stage.name) * result.time_us:
            middle_us, above = start_us + stage.time_us / 2, panels[0].get_xaxis_transform()
            panels[0].text(middle_us, 1.05, literal(stage.name), transform=above, ha="center", color=INK)
        start_us += stage.time_us
    panels[-1].set(xlabel="time (µs)", xlim=(0, result.time_us))


def _title(result: RunResult, what: str) -> str:
    return f"{cut_in_middle(result.name or result.title, 120)}: {what}"
