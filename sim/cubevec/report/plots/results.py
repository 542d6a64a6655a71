"""Plots of results alone: stalls, critical paths and the roofline."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cubevec.analysis import words
from cubevec.analysis.result import Figures, RunResult
from cubevec.graph.result import GraphResult, WorkloadResult
from cubevec.graph.workload import summed
from cubevec.report.colours import CAUSE_COLOURS, MUTED, PALETTE, RESOURCE_COLOURS, STAGE_COLOURS
from cubevec.report.plots.style import MARKERS, literal, new_figure, styled
from cubevec.report.run_tables import used_pipes
from cubevec.studies.differences import stage_times_us

_MOST_OPS = 16
_Bars = Sequence[tuple[str, Mapping[str, float]]]


@styled()
def stalls_figure(run: RunResult) -> Figure:
    """Each pipe's time by cause, and each stage's critical path by resource."""
    pipes = [(label, run.stalls_us[label]) for label in used_pipes([run])]
    stages = [(stage.name, stage.critical_path_us) for stage in run.stages]
    paths = [("total", run.critical_path_us), *stages] if len(stages) > 1 else stages
    heights = [max(2.2, 0.27 * len(pipes)), max(1.7, 0.27 * len(paths))]
    figure = new_figure(9.5, sum(heights) + 1.3)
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
    figure = new_figure(9.5, 2 * max(1.5, 0.3 * len(runs)) + 1.2)
    upper, lower = figure.subplots(2)
    _stacked(upper, stages, colours, {name: name for name in names}, "Time by stage")
    paths = [(run.name, run.critical_path_us) for run in runs]
    _stacked(lower, paths, RESOURCE_COLOURS, words.RESOURCES, "Critical path")
    return figure


@styled()
def comparison_stalls_figure(runs: Sequence[RunResult]) -> Figure:
    """The causes for the cube and vector pipes of each run."""
    bars = [
        (f"{label}: {run.name}", run.stalls_us[label])
        for label in used_pipes(runs)
        for run in runs
        if run.pipe_roles.get(label) in ("cube", "vector", "link")
    ]
    figure = new_figure(9.5, max(2.2, 0.27 * len(bars)) + 0.7)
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
    figure = new_figure(9.5, max(2.2, 0.27 * len(bars)) + 0.7)
    title = literal(f"{result.title}, on {result.chip}")
    _stacked(figure.subplots(), bars, RESOURCE_COLOURS, words.RESOURCES, title)
    return figure


def _has_roofline(run: Figures) -> bool:
    """It needs work on the cube and traffic to HBM."""
    return bool(run.flops and run.cube_useful_share and run.hbm_bytes)


@styled()
def roofline_figure(runs: Sequence[RunResult]) -> Figure:
    """Each run under the roof of its chip and types. A single run also shows its stages."""
    figure = new_figure(7.5, 4.0)
    axes = figure.subplots()
    points: list[tuple[str, Figures]] = [(run.name or "whole run", run) for run in runs]
    if len(runs) == 1 and len(runs[0].stages) > 1:
        points += [(f"{stage.name} stage", stage) for stage in runs[0].stages]
    points = [point for point in points if _has_roofline(point[1])]
    roofs = dict.fromkeys(_roof(run) for run in runs if _has_roofline(run))
    marks = [each.flops / each.hbm_bytes for _, each in points] + [peak / slope for peak, slope in roofs]
    for number, (peak, slope) in enumerate(roofs):
        span = np.array([min(marks) / 8, peak / slope, max(marks) * 8])
        label = f"roof: {words.figure(peak)} TFLOP/s, {slope * 1e3:,.0f} GB/s"
        dashes = ("-", "--", ":", "-.")[number % 4]
        axes.plot(span, np.minimum(peak, span * slope), dashes, color=MUTED, label=label)
    for number, (name, each) in enumerate(points):
        look: dict[str, Any] = {
            "marker": MARKERS[number % len(MARKERS)],
            "color": PALETTE[number % len(PALETTE)],
        }
        axes.plot(
            marks[number], each.flops / each.time_us / 1e6, ms=8, ls="", label=literal(name, 40), **look
        )
    axes.set(xscale="log", yscale="log", xlabel="useful FLOP for each byte to or from HBM", ylabel="TFLOP/s")
    axes.set_title("Roofline")
    if points:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    else:
        figure.set_figheight(0.9)
        axes.set_axis_off()
        axes.text(0, 0.5, "There is none without both cube work and HBM traffic.", transform=axes.transAxes)
    return figure


def _longest_stages_us(run: WorkloadResult, baseline: WorkloadResult) -> dict[str, float]:
    """Where the baseline has more stages than there are colours, all but its longest count as one."""
    times_us, first_us = stage_times_us(run), stage_times_us(baseline)
    if len(first_us) <= len(STAGE_COLOURS):
        return times_us
    longest = sorted(first_us, key=lambda name: -first_us[name])[: len(STAGE_COLOURS) - 1]
    return {name: times_us.pop(name, 0) for name in longest} | {"others": sum(times_us.values())}


def _roof(run: RunResult) -> tuple[float, float]:
    """TFLOP/s if every cube did only useful work, and TB/s of HBM."""
    peak = run.flops / (run.time_us * run.cube_useful_share) / 1e6
    return float(f"{peak:.3g}"), run.hbm_peak_gb_s / 1e3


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
    axes.set_yticks(range(len(bars)), [literal(name, 44) for name, _ in bars])
    axes.set(xlabel="time (µs)", xlim=(0, 1.005 * longest_us), ylim=(max(1, len(bars)) - 0.4, -0.6))
    axes.grid(False, axis="y")
    axes.set_title(title)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.03), fontsize=8, labelspacing=0.25)
