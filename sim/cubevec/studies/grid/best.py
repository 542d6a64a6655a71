"""Which of a grid's points is best, as a record and in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cubevec.analysis import words
from cubevec.hardware.schedule import Schedule
from cubevec.reading.expression import is_number
from cubevec.studies.grid.axes import Axis
from cubevec.studies.grid.plan import SectionPlan
from cubevec.studies.grid.rows import GridRow
from cubevec.studies.grid.tables import StudyTable
from cubevec.studies.grid.wording import Wording
from cubevec.studies.groups import grouped

_NAME_THE_WORK = ("case", "model", "op")
_NUMBERS_THAT_KEEP_THE_WORK = ("tp", "dp", "ep", "chunks", "seed", "skew")
_RATES = {"tokens_per_s": "tokens a second", "tflops": "TFLOP/s"}


@dataclass(frozen=True)
class BestPoint:
    """The fastest point; of several that tie, the first."""

    point: dict[str, Any]
    """Its value on each axis."""
    time_us: float
    ties: int
    """How many other points take the same time."""
    summary: str


class BestPoints:
    """The points that ran. Where some models fit in memory, those that do not are left out."""

    def __init__(self, plan: SectionPlan, rows: Sequence[GridRow], wording: Wording) -> None:
        self._plan, self._wording = plan, wording
        self._ran = [row for row in rows if row.ran and row.value("time_us")]
        self._rows = [row for row in self._ran if row.value("fits") is not False] or self._ran
        axes = [axis for axis in plan.grid.axes if len(axis.steps) > 1]
        self._varied = [column for axis in axes for column in axis.columns]
        self._work = [column for axis in axes if _changes_the_work(axis) for column in axis.columns]

    def best(self) -> BestPoint | None:
        """None unless the grid has several points, and one of them is left."""
        if not (self._rows and self._varied):
            return None
        first, *ties = _fastest(self._rows)
        point = {column: first[column] for column in self._plan.grid.columns}
        summary = " ".join([self._fastest_sentence(), *self._cautions(), self.front_sentence()]).strip()
        return BestPoint(point, first["time_us"], len(ties), summary)

    def _fastest_sentence(self) -> str:
        first, *ties = _fastest(self._rows)
        time = words.microseconds(first["time_us"])
        if ties and len(ties) + 1 == len(self._ran):
            return f"All {len(self._ran):,} points take the same time: {time}."
        sentence = f"The fastest point is {self._named(first, *ties)}, at {time}"
        if not self._work and len(ties) + 1 < len(self._rows):
            slowest_us = max(row["time_us"] for row in self._rows)
            sentence += f"; the slowest takes {words.microseconds(slowest_us)}"
        return f"{sentence}."

    def front_sentence(self) -> str:
        """How many points are on the Pareto front, if one was asked for."""
        if not self._plan.objectives:
            return ""
        front = sum(bool(row.value("pareto")) for row in self._ran)
        both = " and ".join(self._wording.title(objective.metric) for objective in self._plan.objectives)
        return f"The Pareto front of {both} has {front:,} of the {words.counted(len(self._ran), 'point')}."

    def sentence_on(self, metric: str) -> str:
        """Where a metric is lowest and highest. Unless it is the time, the reader says which is better."""
        known = [row for row in self._rows if is_number(row[metric])]
        if not (known and self._varied):
            return ""
        if metric == "time_us":
            return self._fastest_sentence()
        low, high = (pick(known, key=lambda row: row[metric]) for pick in (min, max))
        title, least, most = (
            self._wording.title(metric),
            *(self._wording.cell(metric, row[metric]) for row in (low, high)),
        )
        if low[metric] == high[metric]:
            return f"At every point, {title} is {least}."
        return f"The lowest {title} is {least}, at {self._named(low)}; the highest is {most}, at {self._named(high)}."

    def table(self) -> StudyTable | None:
        """The fastest choice for each amount of work, where the grid varies both."""
        choices = [column for column in self._varied if column not in self._work]
        if not (self._work and choices):
            return None
        columns, lines = [*self._work, *choices, "time_us"], []
        for group in grouped(self._rows, lambda row: tuple(row[column] for column in self._work)).values():
            first, *ties = _fastest(group)
            lines.append([*(self._wording.cell(column, first[column]) for column in columns), str(len(ties))])
        return StudyTable(
            f"The fastest for each {' and '.join(map(self._wording.label, self._work))}",
            [*map(self._wording.label, columns), "ties"],
            lines,
            [
                at
                for at, column in enumerate(columns)
                if any(isinstance(row[column], str) for row in self._rows)
            ],
        )

    def _cautions(self) -> Iterator[str]:
        rate = next((name for name in _RATES if all(row.value(name) for row in self._rows)), None)
        top = max(self._rows, key=lambda row: row[rate]) if rate else None
        if self._work and rate and top and top not in _fastest(self._rows):
            yield (
                f"The points differ in their work; the highest rate is {words.figure(top[rate])} {_RATES[rate]}, "
                f"at {self._named(top)}."
            )
        if len(self._rows) < len(self._ran):
            yield f"That leaves out {words.counted(len(self._ran) - len(self._rows), 'point')} too large for memory."
        elif self._rows[0].value("fits") is False:
            yield "No point fits in memory."

    def _named(self, *rows: GridRow) -> str:
        return self._wording.points([{column: row[column] for column in self._varied} for row in rows])


def _fastest(rows: Sequence[GridRow]) -> list[GridRow]:
    least_us = min(row["time_us"] for row in rows)
    return [row for row in rows if row["time_us"] == least_us]


def _changes_the_work(axis: Axis) -> bool:
    """A size does, and another case. A schedule, a chip or a number format is a choice of how to do it."""
    first = axis.steps[0].settings
    changes = [
        (key, value)
        for step in axis.steps
        for key, value in (first | step.settings).items()
        if step.settings.get(key) != first.get(key)
    ]
    return any(key in _NAME_THE_WORK or _is_size(key, value) for key, value in changes)


def _is_size(key: str, value: Any) -> bool:
    if key.startswith("chip.") or key in Schedule.model_fields or key in _NUMBERS_THAT_KEEP_THE_WORK:
        return False
    return any(map(is_number, value if isinstance(value, list) else [value]))
