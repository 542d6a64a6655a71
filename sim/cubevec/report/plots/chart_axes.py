"""The scales, ticks and labels of a study's charts."""

import math
import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, NullLocator

from cubevec.analysis.words import traffic
from cubevec.report.colours import MUTED
from cubevec.report.plots.style import (
    literal,
    literals,
    log_locator,
)
from cubevec.studies.grid.charts import Chart, Panel
from cubevec.studies.grid.wording import shown

MOST_TICKS, MOST_LABELS = 14, 24
_LOG_RATIO = 30


def spans_decades(values: Sequence[float]) -> bool:
    """Whether the values need a logarithmic scale."""
    return bool(values) and min(values) > 0 and max(values) >= _LOG_RATIO * min(values)


def _grows_by_factors(xs: Sequence[float]) -> bool:
    gaps = [after - before for before, after in pairwise(xs)]
    return (
        len(xs) > 2
        and xs[0] > 0
        and xs[-1] >= 4 * xs[0]
        and max(gaps) >= 1.9 * min(gaps)
        and gaps[-1] > gaps[0]
    )


def scale_x(axes: Axes, xs: list[float], chart: Chart) -> None:
    """For numbers: logarithmic where they grow by factors."""
    name, is_line = str(chart.spec.x), chart.spec.kind == "line"
    by_default = _grows_by_factors(xs) if is_line else spans_decades(xs)
    whole = all(isinstance(x, int) for x in xs)
    if xs and xs[0] > 0 and (by_default if chart.spec.log_x is None else chart.spec.log_x):
        axes.set_xscale("log", base=2 if whole else 10)
        axes.xaxis.set_minor_locator(NullLocator())
        if is_line and whole and all(after >= 1.4 * before for before, after in pairwise(xs)):
            axes.set_xticks(xs[:: math.ceil(len(xs) / (MOST_TICKS if len(chart.panels) == 1 else 9))])
        elif not whole:
            axes.xaxis.set_major_locator(log_locator(xs))
    elif is_line and whole and len(xs) <= 8 and len({after - before for before, after in pairwise(xs)}) < 2:
        axes.set_xticks(xs)
    elif whole:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10]))
    axes.xaxis.set_major_formatter(tick_formatter(chart, name))
    axes.set_xlabel(literal(chart.wording.title(name)))


def name_xs(axes: Axes, xs: list[Any], chart: Chart) -> None:
    """For categories: their labels, wrapped or slanted to fit."""
    name, step = str(chart.spec.x), max(1, math.ceil(len(xs) / MOST_LABELS))
    labels = literals([chart.wording.cell(name, x) for x in xs[::step]], 40)
    room = max(1, (85 if len(chart.panels) == 1 else 42) // max(1, len(labels)))
    wrapped = [textwrap.wrap(label, room, break_long_words=False) for label in labels]
    crowded = any(len(lines) > 3 or any(len(line) > room for line in lines) for lines in wrapped)
    labels = labels if crowded else ["\n".join(lines) for lines in wrapped]
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(0, len(xs), step), labels, **slant)
    if name not in ("case", "variant") or name in chart.wording.labels:
        axes.set_xlabel(literal(chart.wording.title(name)))


def finish_y(axes: Axes, panel: Panel, chart: Chart) -> None:
    """Its scale, its marks and its label."""
    spec = chart.spec
    sharing = [
        other
        for other in chart.panels
        if other is panel or (other.metric == panel.metric and _is_shared(axes))
    ]
    ys = [dot.y for other in sharing for dots in other.series.values() for dot in dots]
    by_default = spans_decades(ys) and spec.kind != "bar"
    if ys and min(ys) > 0 and (by_default if spec.log_y is None else spec.log_y):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(log_locator(ys))
        axes.yaxis.set_minor_formatter(NullFormatter())
    for label, level in spec.marks.items():
        axes.plot(
            [0, 1],
            [level] * 2,
            ":",
            color=MUTED,
            linewidth=1,
            transform=axes.get_yaxis_transform(),
            scalex=False,
        )
        where: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85}
        axes.annotate(literal(label), (1, level), (-2, 3), ha="right", fontsize=8, bbox=backing, **where)
    axes.yaxis.set_major_formatter(tick_formatter(chart, panel.metric))
    axes.set_ylabel(literal(spec.y_label or ("" if spec.stacked else chart.wording.title(panel.metric))))


def _is_shared(axes: Axes) -> bool:
    return len(axes.get_shared_y_axes().get_siblings(axes)) > 1


def tick_formatter(chart: Chart, column: str) -> FuncFormatter:
    """A column's own format may be too coarse for ticks, so only its percent sign and its plus are kept."""
    number_format = chart.wording.format_of(column)

    def tick(value: float, _: object) -> str:
        if number_format.endswith("%"):
            return f"{round(value * 100, 9) + 0:{'+g' if number_format.startswith('+') else 'g'}}%"
        for power, unit in ((30, "Gi"), (20, "Mi"), (10, "Ki")):
            if column.endswith("bytes") and value >= 2**power and value % 2**power == 0:
                return f"{value / 2**power:g} {unit}B"
        if column.endswith("bytes") and value >= 1e3:
            return traffic(value)
        return shown(round(float(value), 12) + 0)

    return FuncFormatter(tick)
