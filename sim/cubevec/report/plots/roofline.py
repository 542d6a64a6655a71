"""Each run's work on the cube and on the vector unit, under the roofs that its chip sets."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cubevec.analysis import words
from cubevec.analysis.result import Figures, RunResult
from cubevec.report.colours import PALETTE, ROLE_COLOURS
from cubevec.report.plots.overlaps import shrink_markers, uncover
from cubevec.report.plots.style import MARKERS, add_headline, literals, new_figure, plain_log_ticks, styled

_LEAST_VECTOR_SHARE = 0.01  # beside cube work, less would only stretch the axes


class _Roof(NamedTuple):
    unit: str
    peak_tflops: float
    hbm_tb_s: float

    def height_tflops(self, flops_per_byte: float) -> float:
        return min(self.peak_tflops, flops_per_byte * self.hbm_tb_s)


class _Point(NamedTuple):
    owner: int
    """Its place among the runs and stages."""
    roof: _Roof
    flops_per_byte: float
    tflops: float


@styled()
def roofline_figure(runs: Sequence[RunResult]) -> Figure:
    """A single run also shows its stages."""
    parts: list[tuple[str, RunResult, Figures]] = [(run.name, run, run) for run in runs]
    if len(runs) == 1:
        stages = runs[0].stages if len(runs[0].stages) > 1 else ()
        parts = [("whole run", runs[0], runs[0]), *((f"{each.name} stage", runs[0], each) for each in stages)]
    points = [point for at, (_, run, part) in enumerate(parts) for point in _points(at, run, part)]
    figure = new_figure(9.5, 4.4 if points else 0.6)
    if not points:
        add_headline(figure, "There is no roofline without both arithmetic and traffic to HBM.")
        return figure
    axes = figure.subplots()
    axes.set(xscale="log", yscale="log", xlabel="useful FLOP for each byte to or from HBM", ylabel="TFLOP/s")
    _draw_roofs(axes, [roof for run in runs for roof in _roofs(run)], points)
    _draw_points(axes, points, literals([name for name, _, _ in parts], 44))
    plain_log_ticks(axes)
    legend = axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    shrink_markers(legend)
    lines = sum(text.get_text().count("\n") + 1 for text in legend.get_texts())
    figure.set_figheight(max(figure.get_figheight(), 0.2 * lines + 1))
    add_headline(figure, _headline(points) if len(runs) == 1 else "Each run under its chip's roofs")
    return figure


def _roofs(run: RunResult) -> Iterator[_Roof]:
    """The cubes' peak depends on the types, so it is what they would reach doing only this useful work."""
    cube_tflops = run.flops / (run.time_us * run.cube_useful_share) / 1e6 if run.cube_useful_share else 0
    for unit, peak_tflops in (("cube", cube_tflops), ("vector", run.vector_peak_tflops)):
        if peak_tflops:
            yield _Roof(unit, float(f"{peak_tflops:.3g}"), run.hbm_peak_gb_s / 1e3)


def _points(owner: int, run: RunResult, part: Figures) -> Iterator[_Point]:
    """Vector work counts as the FP32 multiplications that would take as long."""
    labels = [label for label, role in run.pipe_roles.items() if role == "vector"]
    vector_share = max((part.stalls_us[label]["useful"] for label in labels), default=0) / part.time_us
    if part.flops and vector_share < _LEAST_VECTOR_SHARE:
        vector_share = 0
    for roof in _roofs(run):
        tflops = part.tflops if roof.unit == "cube" else vector_share * roof.peak_tflops
        if tflops and part.hbm_bytes:
            yield _Point(owner, roof, tflops * part.time_us * 1e6 / part.hbm_bytes, tflops)


def _draw_roofs(axes: Axes, roofs: list[_Roof], points: list[_Point]) -> None:
    ridges = {roof: roof.peak_tflops / roof.hbm_tb_s for roof in roofs}
    marks = [*ridges.values(), *(point.flops_per_byte for point in points)]
    dashes = {unit: cycle(("-", "--", ":", "-.")) for unit in ("cube", "vector")}
    for roof, ridge in ridges.items():
        span = np.array([min(marks) / 3, ridge, max(marks) * 3])
        label = f"{roof.unit} roof: {words.figure(roof.peak_tflops)} TFLOP/s, {roof.hbm_tb_s * 1e3:,.0f} GB/s"
        heights = list(map(roof.height_tflops, span))
        axes.plot(span, heights, next(dashes[roof.unit]), color=ROLE_COLOURS[roof.unit], lw=1, label=label)


def _draw_points(axes: Axes, points: list[_Point], names: list[str]) -> None:
    marks, named = [], set()
    for point in points:
        marks += axes.plot(
            point.flops_per_byte,
            point.tflops,
            marker=MARKERS[(point.owner + point.owner // len(PALETTE)) % len(MARKERS)],
            color=PALETTE[point.owner % len(PALETTE)],
            fillstyle="full" if point.roof.unit == "cube" else "none",
            markersize=7,
            linestyle="",
            label="" if point.owner in named else names[point.owner],
        )
        named.add(point.owner)
    if any(point.roof.unit == "vector" for point in points):
        axes.plot([], [], " ", label="hollow marks are vector work")
    uncover(axes, marks)


def _headline(points: list[_Point]) -> str:
    """Of the whole run, on the unit that is nearer its roof."""
    own = [point for point in points if point.owner == points[0].owner]
    shares = {point: point.tflops / point.roof.height_tflops(point.flops_per_byte) for point in own}
    point = max(shares, key=shares.__getitem__)
    is_flat = point.roof.height_tflops(point.flops_per_byte) == point.roof.peak_tflops
    limit = words.RESOURCES[point.roof.unit if is_flat else "hbm"]
    return f"The run reaches {shares[point]:.0%} of the roof that {limit} sets"
