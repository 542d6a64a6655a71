"""What a grid shows as a whole: its Pareto front and its crossovers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.study_file import CrossoverSpec
from cubevec.reading.expression import is_number, same
from cubevec.studies.grid.plan import Objective, SectionPlan
from cubevec.studies.grid.rows import GridRow, crossings, in_order
from cubevec.studies.grid.wording import Wording, shown
from cubevec.studies.groups import grouped


@dataclass(frozen=True)
class Crossover:
    """Where one line of points passes a value. If it never does, `before`, `after` and `estimate` are None."""

    line: dict[str, Any]
    """The line's values on the other axes."""
    x: str
    metric: str
    value: float
    side: str
    """`above`, `below` or `at` the value: from `after` on, or else throughout."""
    before: Any
    after: Any
    """The neighbouring values of x between which it crosses."""
    estimate: float | None
    """The x at which a straight line between them crosses."""
    summary: str


def mark_front(rows: Sequence[GridRow], objectives: Sequence[Objective], source: str) -> None:
    """Set `pareto` in each row: whether no point of its case is as good on both and better on one."""
    for group in grouped(rows, lambda row: row.value("case")).values():
        costs = {row: _costs(row, objectives, source) for row in group if row.ran}
        front, least = set(), math.inf
        for first, second in sorted({cost for cost in costs.values() if cost}):
            if second < least:
                front.add((first, second))
                least = second
        for row in group:
            row.values["pareto"] = costs.get(row) in front


def _costs(row: GridRow, objectives: Sequence[Objective], source: str) -> tuple[float, ...] | None:
    values = [row[objective.metric] for objective in objectives]
    for objective, value in zip(objectives, values, strict=True):
        if value is not None and not is_number(value):
            raise InputError(f"{source}: {objective.metric} must be a number, not {value!r}")
    if None in values:
        return None
    return tuple(-value if each.maximised else value for each, value in zip(objectives, values, strict=True))


def find_crossovers(
    plan: SectionPlan, rows: Sequence[GridRow], spec: CrossoverSpec, wording: Wording
) -> list[Crossover]:
    """Every crossing of every line along x, but the baseline's own."""
    along = plan.grid.axis_of(spec.x, "crossovers").columns
    others = [column for column in plan.grid.columns if column not in along]
    usable = [row for row in rows if row.ran and is_number(row[spec.metric])]
    found = []
    for labels, group in grouped(usable, lambda row: tuple(row[column] for column in others)).items():
        line = dict(zip(others, labels, strict=True))
        is_baseline = plan.baseline and all(
            same(line.get(key), value) for key, value in plan.baseline.items()
        )
        if not (is_baseline and spec.metric == "speedup"):
            points = in_order([(row[spec.x], row[spec.metric]) for row in group])
            found += _along(line, points, spec, plan, wording)
    return found


def _along(
    line: dict[str, Any],
    points: list[tuple[Any, float]],
    spec: CrossoverSpec,
    plan: SectionPlan,
    wording: Wording,
) -> list[Crossover]:
    def crossover(y: float, before: Any, after: Any, estimate: float | None, span: str) -> Crossover:
        side = "above" if y > spec.value else "below" if y < spec.value else "at"
        subject = wording.point(line.items())
        if spec.metric == "speedup" and spec.value == 1 and plan.baseline:
            verb = {"above": "beats", "below": "loses to", "at": "ties with"}[side]
            claim = f"{subject} {verb} {wording.point(plan.baseline.items())}"
        else:
            level = wording.cell(spec.metric, spec.value)
            claim = ": ".join(filter(None, (subject, f"{wording.label(spec.metric)} is {side} {level}")))
        summary = f"{claim} {span}".strip()
        return Crossover(line, spec.x, spec.metric, spec.value, side, before, after, estimate, summary)

    name, found = wording.label(spec.x), []
    for index in crossings([y for _, y in points], spec.value):
        (x0, y0), (x1, y1) = points[index - 1 : index + 1]
        span, estimate = f"from {name}={shown(x1)}, but not at {shown(x0)}", None
        if is_number(x0) and is_number(x1):
            estimate = round(x0 + (x1 - x0) * (spec.value - y0) / (y1 - y0), 6)
            span += f" (they cross near {estimate:{'.3g' if estimate < 1000 else ',.0f'}})"
        found.append(crossover(y1, x0, x1, estimate, span))
    farthest = max((y for _, y in points), key=lambda y: abs(y - spec.value))
    throughout = f"for all {name} from {shown(points[0][0])} to {shown(points[-1][0])}"
    return found or [crossover(farthest, None, None, None, throughout)]
