"""What each figure shows, arranged into panels and series but not yet drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.study_file import FigureSpec, column_name
from cubevec.importers.workload import names_a_model
from cubevec.ops.settings import Job, resolve
from cubevec.reading.expression import is_number
from cubevec.studies.grid.best import BestPoints
from cubevec.studies.grid.plan import SectionPlan, stage_time
from cubevec.studies.grid.rows import GridRow
from cubevec.studies.grid.wording import Wording
from cubevec.studies.groups import grouped

_MOST_PANELS, _MOST_MAPS, _MOST_SERIES, _MOST_BARS = 24, 8, 8, 200


@dataclass(frozen=True)
class SeriesPoint:
    """One point of a series."""

    x: Any
    y: Any
    value: float | None = None
    """A heat map's."""
    published: float | None = None
    front_point: dict[str, Any] | None = None
    """Its value on each axis, if it is on the Pareto front."""


@dataclass(frozen=True)
class Panel:
    """One pair of axes."""

    title: str
    metric: str
    """What its y axis shows, or its colours."""
    series: dict[str, list[SeriesPoint]] = field(default_factory=dict)
    job: Job | None = None
    """A map's."""


@dataclass(frozen=True)
class Chart:
    """One figure."""

    name: str
    spec: FigureSpec
    caption: str
    panels: list[Panel]
    wording: Wording


def chart(
    plan: SectionPlan, rows: Sequence[GridRow], name: str, spec: FigureSpec, caption: str, wording: Wording
) -> Chart:
    """It has no panels if no point has a value to show."""
    at = plan.grid.at(f"figures.{name}")
    picked = [row for row in rows if row.ran and row.meets(spec.where)]
    if spec.kind == "map":
        needed = stage_time(spec) or "time_us"
        panels = _maps(plan, [row for row in picked if row[needed] is not None], wording, at)
    else:
        panels = _panels(plan, [row for row in picked if row[str(spec.x)] is not None], spec, wording, at)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"{at}: {len(panels)} panels are more than {_MOST_PANELS}; pick fewer with where")
    return Chart(name, spec, caption, panels, wording)


def default_figures(
    plan: SectionPlan, rows: Sequence[GridRow], metrics: Sequence[str], ranking: BestPoints
) -> dict[str, FigureSpec]:
    """For each metric, lines or bars along the longest axis and a heat map; and the Pareto front."""
    ran = [row for row in rows if row.ran]
    counts = {axis.columns[0]: len({row[axis.columns[0]] for row in ran}) for axis in plan.grid.axes}
    axes = [axis for axis, count in counts.items() if count > 1]
    numeric = [axis for axis in axes if all(is_number(row[axis]) for row in ran)]
    figures = {}
    if plan.objectives:
        x, y = (objective.metric for objective in plan.objectives)
        figures["pareto"] = FigureSpec(
            kind="scatter",
            title=ranking.front_sentence(),
            x=x,
            y=(y,),
            panels=("case",) if "case" in axes else (),
        )
    if not axes:
        return figures
    along = [crossover.x for crossover in plan.section.crossovers]
    x = along[0] if along else max(numeric, key=counts.__getitem__) if numeric else axes[0]
    others = [axis for axis in axes if axis != x]
    combinations = len({tuple(row[axis] for axis in others) for row in ran})
    for number, metric in enumerate(name for name in metrics if any(is_number(row[name]) for row in ran)):
        stem = metric.replace(".", "_") if metric.replace(".", "_").isidentifier() else f"metric{number + 1}"
        title = ranking.sentence_on(metric)
        shared = {"title": title, "x": x, "y": (metric,), "marks": {"": 1} if metric == "speedup" else {}}
        kind = "line" if x in numeric or len(ran) > _MOST_BARS else "bar"
        if combinations <= _MOST_SERIES:
            figures[stem] = FigureSpec.model_validate(shared | {"kind": kind})
        elif others[1:] and combinations / counts[others[-1]] <= _MOST_PANELS / 2:
            figures[stem] = FigureSpec.model_validate(shared | {"kind": kind, "panels": others[:-1]})
        elif len(others) > 1:
            figures[stem] = FigureSpec.model_validate(shared | {"kind": "scatter"})
        if len(others) == 1 and (len(numeric) == 2 or combinations > _MOST_SERIES):
            figures[f"{stem}-heatmap"] = FigureSpec(
                kind="heatmap", title=title, x=x, y=(others[0],), value=metric
            )
    return figures


def _panels(
    plan: SectionPlan, rows: list[GridRow], spec: FigureSpec, wording: Wording, at: str
) -> list[Panel]:
    x = str(spec.x)
    if spec.kind == "heatmap":
        facets = [*spec.panels, *_also_needed(plan, rows, [*spec.panels, x, spec.y[0]])]
        metrics, series = [str(spec.value)], []
    else:
        facets, metrics = list(spec.panels), list(spec.y)
        series = list(spec.series) + _more_series(plan, rows, spec)
    panels = []
    for shown in [metrics] if spec.stacked else [[metric] for metric in metrics]:
        for title, group in grouped(rows, lambda row: _words(row, facets, wording)).items():
            lines: dict[str, list[SeriesPoint]] = {}
            for metric in shown:
                for row in group:
                    if dot := _dot(row, spec, metric, series if spec.stacked else [], wording, at):
                        label = wording.title(metric) if spec.stacked else _words(row, series, wording)
                        lines.setdefault(label, []).append(dot)
            panels.append(Panel(title, shown[0], lines))
    return panels if any(panel.series for panel in panels) else []


def _more_series(plan: SectionPlan, rows: list[GridRow], spec: FigureSpec) -> list[str]:
    if spec.kind != "scatter":
        return _also_needed(plan, rows, [*spec.panels, *spec.series, str(spec.x)])
    free = [axis.columns[0] for axis in plan.grid.axes if {*spec.panels, spec.x}.isdisjoint(axis.columns)]
    few = [axis for axis in free if 1 < len({row[axis] for row in rows}) <= _MOST_SERIES]
    return [] if spec.series else few[-1:]


def _also_needed(plan: SectionPlan, rows: list[GridRow], placed: list[str]) -> list[str]:
    """The axes without which two points would fall on one place."""
    places = [tuple(repr(row[name]) for name in placed) for row in rows]
    needed = list(range(len(plan.grid.axes)))
    for dropped in needed.copy():
        rest = [index for index in needed if index != dropped]
        apart = {
            (place, *(row.position[index] for index in rest)) for place, row in zip(places, rows, strict=True)
        }
        if len(apart) == len(rows):
            needed = rest
    return [column for index in needed for column in plan.grid.axes[index].columns]


def _dot(
    row: GridRow, spec: FigureSpec, metric: str, beside_x: list[str], wording: Wording, at: str
) -> SeriesPoint | None:
    value, x = row[metric], row[str(spec.x)]
    if value is None:
        return None
    if not isinstance(value, int | float):
        raise InputError(f"{at}: {metric} must be a number, not {value!r}")
    if beside_x or isinstance(x, list):
        x = _words(row, [str(spec.x), *beside_x], wording)
    if spec.kind == "heatmap":
        return SeriesPoint(
            x, wording.cell(spec.y[0], y) if isinstance(y := row[spec.y[0]], list) else y, value
        )
    point = None
    if spec.kind == "scatter" and row.value("pareto") and is_number(x):
        varied = [axis.columns[0] for axis in row.rows.grid.axes if len(axis.steps) > 1]
        point = {axis: row[axis] for axis in varied if axis not in spec.panels}
    return SeriesPoint(x, value, None, row.value(f"published.{column_name(metric)}"), point)


def _maps(plan: SectionPlan, rows: list[GridRow], wording: Wording, at: str) -> list[Panel]:
    if len(rows) > _MOST_MAPS:
        raise InputError(f"{at}: {len(rows)} maps are more than {_MOST_MAPS}; pick fewer with where")
    differing = [axis for axis in plan.grid.columns if len({row[axis] for row in rows}) > 1]
    panels = []
    for row in rows:
        settings = plan.settings(row.position, plan.grid.members[0])
        if plan.section.tune:
            chosen = {name: value for name, value in row.values.items() if name.startswith("schedule.")}
            settings |= {name.removeprefix("schedule."): value for name, value in chosen.items()}
        if plan.section.suite or names_a_model(settings):
            raise InputError(f"{at}: a map shows one case, not a suite or a model")
        panels.append(Panel(_words(row, differing or plan.grid.columns, wording), "", job=resolve(settings)))
    return panels


def _words(row: GridRow, columns: Sequence[str], wording: Wording) -> str:
    return wording.point(((column, row[column]) for column in columns), in_words=True)
