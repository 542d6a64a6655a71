"""Drawing a study's charts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from cubevec.reading.expression import is_number
from cubevec.report.colours import INK, PALETTE, SEQUENTIAL
from cubevec.report.plots.blocks import draw_stage_map, draw_stage_schedule, stage_number
from cubevec.report.plots.chart_axes import (
    MOST_LABELS,
    MOST_TICKS,
    finish_y,
    name_xs,
    scale_x,
    spans_decades,
    tick_formatter,
)
from cubevec.report.plots.overlaps import shrink_markers, uncover
from cubevec.report.plots.style import (
    MARKERS,
    add_headline,
    literal,
    literals,
    new_figure,
    styled,
)
from cubevec.runner.simulate import simulate
from cubevec.studies.grid.charts import Chart, Panel, SeriesPoint
from cubevec.studies.groups import grouped

_MOST_MARKERS, _MOST_CELL_LABELS, _MOST_LEGEND_ENTRIES = 40, 150, 24
_DASHES = ("-", "--", ":")
_SERIES = "series"


@styled()
def draw_chart(chart: Chart) -> Figure:
    """A row of panels for each metric, wrapped where it is long."""
    metrics = len({panel.metric for panel in chart.panels})
    across = len(chart.panels) // metrics if len(chart.panels) > metrics else metrics
    if chart.spec.kind == "map":
        across = min(across, 2)
    elif across > (4 if metrics > 1 else 3):
        across = 2 if across == 4 else 3
    down = math.ceil(len(chart.panels) / across)
    figure = new_figure(
        7.5 if across == 1 else 4.2 * across + 0.8, 4.2 if down * across == 1 else 3.3 * down + 0.5
    )
    grid = [figure.add_subplot(down, across, number + 1) for number in range(len(chart.panels))]
    _share_y(chart, grid)
    titles = literals([panel.title for panel in chart.panels], 80 if across == 1 else 44)
    for axes, panel, title in zip(grid, chart.panels, titles, strict=True):
        _DRAW[chart.spec.kind](axes, panel, chart)
        if title:
            axes.set_title("\n".join(filter(None, (title, axes.get_title("left")))))
    if chart.spec.kind in ("line", "scatter"):
        for axes in grid:
            uncover(axes, [line for line in axes.lines if line.get_gid() == _SERIES])
    _align_times(chart, grid)
    _legend(figure, grid, _number_front(chart, grid))
    if chart.spec.title:
        add_headline(figure, chart.spec.title)
    return figure


def _align_times(chart: Chart, grid: list[Axes]) -> None:
    """Times start at zero, and maps over time end together, so that lengths compare."""
    if chart.spec.kind == "map" and chart.spec.view == "time":
        end_us = max(axes.get_xlim()[1] for axes in grid)
        for axes in grid:
            axes.set_xlim(0, end_us)
    for axes, panel in zip(grid, chart.panels, strict=True):
        is_time = chart.spec.kind in ("line", "scatter") and panel.metric.endswith(("_us", "_ms"))
        if is_time and axes.get_yscale() == "linear" and all(dot.y >= 0 for dot in _dots(chart)):
            axes.update_datalim([(0, 0)], updatex=False)
            axes.autoscale_view()
            axes.set_ylim(bottom=0, auto=None)


def _dots(chart: Chart, metric: str | None = None) -> list[SeriesPoint]:
    panels = [panel for panel in chart.panels if metric in (None, panel.metric)]
    return [dot for panel in panels for dots in panel.series.values() for dot in dots]


def _share_y(chart: Chart, grid: list[Axes]) -> None:
    """By default, where the panels of a metric are of like size."""
    if chart.spec.kind in ("map", "heatmap"):
        return
    for metric in {panel.metric for panel in chart.panels}:
        pairs = [
            (axes, panel) for axes, panel in zip(grid, chart.panels, strict=True) if panel.metric == metric
        ]
        tops = [
            max(abs(dot.y) for dots in panel.series.values() for dot in dots)
            for _, panel in pairs
            if panel.series
        ]
        if chart.spec.share_y or (
            chart.spec.share_y is None and max(tops, default=0) <= 3 * min(tops, default=0)
        ):
            for axes, _ in pairs[1:]:
                axes.sharey(pairs[0][0])


def _looks(chart: Chart) -> dict[str, int]:
    """A number for each series, so that it looks the same in every panel."""
    names = dict.fromkeys(name for panel in chart.panels for name in panel.series)
    return {name: number for number, name in enumerate(names)}


def _series_labels(chart: Chart) -> dict[str, str]:
    names = list(_looks(chart))
    return dict(zip(names, literals(names, 70), strict=True))


def _categories(values: Sequence[Any]) -> dict[Any, int]:
    distinct = list(dict.fromkeys(values))
    ordered = sorted(distinct) if all(map(is_number, distinct)) else distinct
    return {value: place for place, value in enumerate(ordered)}


def _panel_xs(panel: Panel, chart: Chart) -> dict[Any, int]:
    own = {dot.x for dots in panel.series.values() for dot in dots}
    return _categories([dot.x for dot in _dots(chart) if dot.x in own])


def _draw_points(axes: Axes, panel: Panel, chart: Chart) -> None:
    xs, looks, is_line = _panel_xs(panel, chart), _looks(chart), chart.spec.kind == "line"
    numeric, labels = all(map(is_number, xs)), _series_labels(chart)
    place: Callable[[Any], Any] = (lambda x: x) if numeric else xs.__getitem__
    for name, dots in panel.series.items():
        number, line = looks[name], sorted(dots, key=lambda dot: place(dot.x))
        axes.plot(
            [place(dot.x) for dot in line],
            [dot.y for dot in line],
            color=PALETTE[number % len(PALETTE)],
            marker=""
            if is_line and len(line) > _MOST_MARKERS
            else MARKERS[(number + number // 8) % len(MARKERS)],
            markersize=4 if is_line or len(line) > 200 else 6,
            linestyle=_DASHES[number // len(PALETTE) % len(_DASHES)] if is_line else "",
            gid=_SERIES,
            label=labels[name],
        )
        _draw_published(axes, [(place(dot.x), dot) for dot in line])
    if numeric:
        _draw_front(axes, panel)
        scale_x(axes, list(xs), chart)
    else:
        name_xs(axes, list(xs), chart)
    finish_y(axes, panel, chart)


def _draw_bars(axes: Axes, panel: Panel, chart: Chart) -> None:
    xs, looks, stacked = _panel_xs(panel, chart), _looks(chart), chart.spec.stacked
    at_x = {x: [name for name, dots in panel.series.items() if any(dot.x == x for dot in dots)] for x in xs}
    width = 0.8 / (1 if stacked else max(map(len, at_x.values()), default=1))
    piled, labels = dict.fromkeys(xs, 0.0), _series_labels(chart)
    for name, dots in panel.series.items():
        offsets = [0 if stacked else at_x[dot.x].index(name) - (len(at_x[dot.x]) - 1) / 2 for dot in dots]
        places = [xs[dot.x] + offset * width for dot, offset in zip(dots, offsets, strict=True)]
        bars = axes.bar(
            places,
            [dot.y for dot in dots],
            width * 0.94,
            bottom=[piled[dot.x] for dot in dots],
            color=PALETTE[looks[name] % len(PALETTE)],
            hatch="//" * (looks[name] // len(PALETTE)),
            label=labels[name],
        )
        piled |= {dot.x: piled[dot.x] + dot.y for dot in dots if stacked}
        _draw_published(axes, list(zip(places, dots, strict=True)))
        few = len(xs) / width <= MOST_LABELS / min(2, len(chart.panels))
        if few and not stacked and all(dot.published is None for dot in _dots(chart, panel.metric)):
            axes.bar_label(
                bars, [chart.wording.cell(panel.metric, dot.y) for dot in dots], fontsize=7, padding=1
            )
    axes.grid(axis="x", visible=False)
    name_xs(axes, list(xs), chart)
    finish_y(axes, panel, chart)


def _draw_published(axes: Axes, placed: list[tuple[float, SeriesPoint]]) -> None:
    if known := [(x, dot.published) for x, dot in placed if dot.published is not None]:
        axes.plot(
            *zip(*known, strict=True), "D", color=INK, markerfacecolor="white", zorder=5, label="published"
        )


def _front_places(panel: Panel) -> dict[tuple[Any, Any], list[SeriesPoint]]:
    """The panel's points on the Pareto front, from left to right. Several may lie at one place."""
    front = [dot for dots in panel.series.values() for dot in dots if dot.front_point is not None]
    return grouped(sorted(front, key=lambda dot: dot.x), lambda dot: (dot.x, dot.y))


def _draw_front(axes: Axes, panel: Panel) -> None:
    if places := _front_places(panel):
        xs, ys = zip(*places, strict=True)
        axes.plot(xs, ys, "--", color=INK, linewidth=0.8, zorder=1, label="Pareto front")
        axes.margins(0.1)


def _number_front(chart: Chart, grid: list[Axes]) -> dict[str, Artist]:
    """Put a number beside each place on the front, and return the legend's entries that say what is there."""
    placed = [
        (axes, place, dots)
        for axes, panel in zip(grid, chart.panels, strict=True)
        for place, dots in _front_places(panel).items()
    ]
    if len(placed) > MOST_TICKS:
        placed = [placed[at] for at in np.linspace(0, len(placed) - 1, MOST_TICKS).round().astype(int)]
    entries: dict[str, Artist] = {}
    for number, (axes, place, dots) in enumerate(placed, start=1):
        axes.annotate(
            str(number), place, (-7, -5), textcoords="offset points", ha="right", va="top", weight="bold"
        )
        named = chart.wording.points([dot.front_point or {} for dot in dots], in_words=True)
        entries[f"{number}: {literal(named, 100)}"] = Line2D([], [], linestyle="")
    return entries


def _draw_heatmap(axes: Axes, panel: Panel, chart: Chart) -> None:
    dots, wording = panel.series.get("", []), chart.wording
    xs, ys = _panel_xs(panel, chart), _categories([dot.y for dot in _dots(chart)])
    cells = np.full((len(ys), max(1, len(xs))), np.nan)
    for dot in dots:
        cells[ys[dot.y], xs[dot.x]] = dot.value
    values = [dot.value or 0 for dot in _dots(chart)]
    norm = (LogNorm if spans_decades(values) else Normalize)(min(values), max(values))
    image = axes.imshow(
        cells, cmap=SEQUENTIAL, norm=norm, origin="lower", aspect="auto", interpolation="nearest"
    )
    if len(xs) <= MOST_TICKS / min(1.7, len(chart.panels)) and len(dots) <= _MOST_CELL_LABELS:
        for dot in dots:
            colour = "white" if norm(dot.value or 0) < 0.55 else INK
            text = wording.cell(panel.metric, dot.value)
            axes.text(xs[dot.x], ys[dot.y], text, ha="center", va="center", color=colour, fontsize=7)
    axes.grid(visible=False)
    name_xs(axes, list(xs), chart)
    step = math.ceil(len(ys) / MOST_LABELS)
    labels = literals([wording.cell(chart.spec.y[0], y) for y in ys][::step], 40)
    axes.set_yticks(range(0, len(ys), step), labels)
    axes.set_ylabel(literal(wording.title(chart.spec.y[0])))
    bar = axes.figure.colorbar(image, ax=axes, label=literal(wording.title(panel.metric)))
    bar.formatter = tick_formatter(chart, panel.metric)
    bar.minorformatter = NullFormatter()


def _draw_map(axes: Axes, panel: Panel, chart: Chart) -> None:
    assert panel.job
    simulation = simulate(panel.job)
    draw = draw_stage_schedule if chart.spec.view == "time" else draw_stage_map
    draw(axes, simulation.recorded(bins=1), stage_number(simulation.result.stages, chart.spec.stage))


_DRAW = {
    "line": _draw_points,
    "scatter": _draw_points,
    "bar": _draw_bars,
    "heatmap": _draw_heatmap,
    "map": _draw_map,
}


def _legend(figure: Figure, grid: list[Axes], front: dict[str, Artist]) -> None:
    entries: dict[str, Artist] = {}
    for axes in grid:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    entries = dict(sorted(entries.items(), key=lambda entry: entry[0] in ("published", "Pareto front")))
    entries.pop("", None)
    if len(entries) > _MOST_LEGEND_ENTRIES:
        more = f"and {len(entries) - _MOST_LEGEND_ENTRIES} more"
        entries = dict(list(entries.items())[:_MOST_LEGEND_ENTRIES]) | {more: Line2D([], [], linestyle="")}
    entries |= front
    if entries:
        fitting = int(figure.get_figwidth() / (0.075 * max(map(len, entries)) + 0.6))
        rows = math.ceil(len(entries) / max(1, fitting))
        figure.set_figheight(figure.get_figheight() + 0.2 * (rows - 1))
        columns = math.ceil(len(entries) / rows)
        legend = figure.legend(
            list(entries.values()), list(entries), loc="outside lower center", ncols=columns
        )
        shrink_markers(legend)
