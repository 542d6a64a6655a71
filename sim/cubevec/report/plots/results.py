"""Plots of results alone: stalls, critical paths and each op's time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cubevec.analysis import words
from cubevec.analysis.result import RunResult
from cubevec.graph.result import GraphResult, WorkloadResult
from cubevec.graph.workload import summed
from cubevec.report.colours import CAUSE_COLOURS, MUTED, RESOURCE_COLOURS, STAGE_COLOURS
from cubevec.report.labels import without_shared
from cubevec.report.plots.style import add_headline, literal, literals, new_figure, styled
from cubevec.report.run_tables import used_pipes
from cubevec.studies.differences import overall_verdict, stage_times_us

_MOST_OPS = 16
_LABEL_WIDTH = 44
_Bars = Sequence[tuple[str, Mapping[str, float]]]


@styled()
def stalls_figure(run: RunResult) -> Figure:
    """Each pipe's time by cause, and each stage's critical path by resource."""
    pipes = [(label, run.stalls_us[label]) for label in used_pipes([run])]
    stages = [(stage.name, stage.critical_path_us) for stage in run.stages]
    paths = [("total", run.critical_path_us), *stages] if len(stages) > 1 else stages
    heights = [max(2.2, 0.27 * len(pipes)), max(1.7, 0.27 * len(paths))]
    figure = new_figure(8.5, sum(heights) + 1.7)
    add_headline(figure, run.verdict)
    upper, lower = figure.subplots(2, height_ratios=heights)
    _stacked(upper, pipes, CAUSE_COLOURS, words.CAUSES, "Where each pipe's time goes (mean over cores)")
    _stacked(lower, paths, RESOURCE_COLOURS, words.RESOURCES, "Critical path")
    return figure


@styled()
def comparison_figure(runs: Sequence[WorkloadResult]) -> Figure:
    """Each run's time by stage, and by the resources on its critical path."""
    stages = [(run.name, _longest_stages_us(run, runs[0])) for run in runs]
    names = list(dict.fromkeys(name for _, times_us in stages for name in times_us))
    colours = dict(zip(names, cycle(STAGE_COLOURS)))
    paths = [(run.name, run.critical_path_us) for run in runs]
    panels = 1 + (len(names) > 1)  # one stage would only repeat the totals
    figure = new_figure(9.5, panels * (max(1.5, _height_in(paths)) + 0.6) + 0.7)
    short_names = without_shared([run.name for run in runs], _LABEL_WIDTH)
    add_headline(
        figure,
        overall_verdict([replace(run, name=name) for run, name in zip(runs, short_names, strict=True)]),
    )
    *upper, lower = figure.subplots(panels, squeeze=False)[:, 0]
    for axes in upper:
        _stacked(axes, stages, colours, {name: name for name in names}, "Time by stage")
    _stacked(lower, paths, RESOURCE_COLOURS, words.RESOURCES, "Critical path")
    return figure


@styled()
def comparison_stalls_figure(runs: Sequence[RunResult]) -> Figure:
    """The causes for the cube and vector pipes of each run."""
    names = without_shared([run.name for run in runs], _LABEL_WIDTH)
    bars = [
        (f"{label}: {name}", run.stalls_us[label])
        for label in used_pipes(runs)
        for name, run in zip(names, runs, strict=True)
        if run.pipe_roles.get(label) in ("cube", "vector", "link")
    ]
    figure = new_figure(9.5, max(2.2, _height_in(bars)) + 0.7)
    _stacked(
        figure.subplots(), bars, CAUSE_COLOURS, words.CAUSES, "Where the units' time goes (mean over cores)"
    )
    return figure


@styled()
def breakdown_figure(result: GraphResult) -> Figure:
    """A bar for all calls of each op, the longest first, split by what its critical path waits for."""
    ops = sorted(result.ops, key=lambda op: -op.total_us)
    groups = [[op] for op in ops[:_MOST_OPS]] + [ops[_MOST_OPS:]]
    bars = []
    for group in filter(None, groups):
        name = group[0].name if len(group) == 1 else f"{len(group)} others"
        path_us = summed((op.critical_path_us, op.count) for op in group)
        bars.append((f"{name}, {sum(op.share for op in group):.1%}", path_us))
    figure = new_figure(8.5, max(2.2, _height_in(bars)) + 1)
    add_headline(figure, f"{ops[0].name} takes {ops[0].share:.0%} of the time")
    title = literal(f"{result.title}, on {result.chip}", 80)
    _stacked(figure.subplots(), bars, RESOURCE_COLOURS, words.RESOURCES, title)
    return figure


def _longest_stages_us(run: WorkloadResult, baseline: WorkloadResult) -> dict[str, float]:
    """Where the baseline has more stages than there are colours, all but its longest count as one."""
    times_us, first_us = stage_times_us(run), stage_times_us(baseline)
    if len(first_us) <= len(STAGE_COLOURS):
        return times_us
    longest = sorted(first_us, key=lambda name: -first_us[name])[: len(STAGE_COLOURS) - 1]
    return {name: times_us.pop(name, 0) for name in longest} | {"others": sum(times_us.values())}


def _height_in(bars: _Bars) -> float:
    lines = [label.count("\n") + 1 for label in literals([name for name, _ in bars], _LABEL_WIDTH)]
    return len(bars) * (0.12 + 0.15 * max(lines, default=1))


def _stacked(
    axes: Axes, bars: _Bars, colours: Mapping[str, str], names: Mapping[str, str], title: str
) -> None:
    left = np.zeros(len(bars))
    longest_us = max((sum(times_us.values()) for _, times_us in bars), default=1)
    for key, name in names.items():
        widths = np.array([times_us.get(key, 0) for _, times_us in bars])
        if widths.any():
            label = literal(name, 40) if widths.max() >= 0.004 * longest_us else None
            axes.barh(range(len(bars)), widths, 0.72, left, color=colours[key], label=label)
            left += widths
    axes.barh(range(len(bars)), left, 0.72, fill=False, edgecolor=MUTED, linewidth=0.5)
    axes.set_yticks(range(len(bars)), literals([name for name, _ in bars], _LABEL_WIDTH))
    axes.set(xlabel="time (µs)", xlim=(0, 1.005 * longest_us), ylim=(max(1, len(bars)) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.grid(False, axis="y")
    axes.set_title(title)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.03), fontsize=8, labelspacing=0.25)
