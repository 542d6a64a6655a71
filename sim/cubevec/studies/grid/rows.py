"""Points with their results, and what expressions mean among them."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from cubevec.errors import InputError
from cubevec.reading.expression import Aggregate, is_number, parse_expression
from cubevec.studies.grid.axes import Grid, Position
from cubevec.studies.groups import grouped


class GridRow:
    """One point. As a scope, its aggregates see the points that differ from it only in the axes named."""

    __slots__ = ("position", "rows", "values")

    def __init__(self, rows: "GridRows", position: Position, values: dict[str, Any]) -> None:
        self.rows, self.position, self.values = rows, position, values

    @property
    def ran(self) -> bool:
        """Whether it has results."""
        return not self.values.get("failure")

    def __getitem__(self, text: str) -> Any:
        """A column's value, or else an expression's."""
        if text in self.values or text in self.rows.derived:
            return self.values.get(text)
        return parse_expression(text).evaluate(self)

    def meets(self, conditions: Iterable[str]) -> bool:
        """Whether all hold."""
        return all(self[condition] for condition in conditions)

    def value(self, name: str) -> Any:
        return self.rows.section if name == "section" else self.values.get(name)

    def aggregate(self, call: Aggregate) -> Any:
        return self.rows.aggregate_around(self, call)


class GridRows:
    """All points of one section."""

    def __init__(self, section: str, grid: Grid) -> None:
        self.section, self.grid = section, grid
        self.all: list[GridRow] = []
        self.derived: set[str] = set()
        self._aggregates: dict[Aggregate, tuple[list[int], dict[Position, Any]]] = {}

    def derive(self, column: str, text: str) -> None:
        """Add a column to the points that ran."""
        expression = parse_expression(text)
        ran = [row for row in self.all if row.ran]
        for row, value in zip(ran, [expression.evaluate(row) for row in ran], strict=True):
            row.values[column] = value
        self.derived.add(column)
        self._aggregates.clear()

    def aggregate_around(self, row: GridRow, call: Aggregate) -> Any:
        """The call's value among the row's neighbours; among all points, if it names no axis."""
        if call not in self._aggregates:
            axes = self.grid.axes
            held = [index for index, axis in enumerate(axes) if call.over.isdisjoint(axis.columns)]
            held = held if len(held) < len(axes) else []
            groups = grouped(self.all, lambda row: tuple(row.position[index] for index in held))
            self._aggregates[call] = held, {key: aggregate(call, rows) for key, rows in groups.items()}
        held, results = self._aggregates[call]
        return results[tuple(row.position[index] for index in held)]


def aggregate(call: Aggregate, rows: Sequence[GridRow]) -> Any:
    """The call's value over the rows that its conditions pick. Empty values do not count."""
    picked = [row for row in rows if row.ran and all(test.evaluate(row) for test in call.conditions)]
    found = [tuple(argument.evaluate(row) for argument in call.arguments) for row in picked]
    found = [values for values in found if None not in values]
    if call.function == "count":
        return sum(values[0] is not False for values in found)
    if not found:
        return None
    if call.function == "at" and any(values != found[0] for values in found):
        columns = picked[0].rows.grid.columns
        open_axes = [name for name in ["section", *columns] if len({row.value(name) for row in picked}) > 1]
        raise InputError(
            f"at({call.arguments[0].text}, ...) picks {len(found)} points; pick by {' and '.join(open_axes)} too"
        )
    if call.function not in ("at", "first", "last") and not all(
        isinstance(values[-1], int | float) for values in found
    ):
        raise InputError(f"{call.function} needs numbers, and {call.arguments[-1].text} is {found[0][-1]!r}")
    return _reduced(call.function, found)


def _reduced(function: str, found: list[tuple[Any, ...]]) -> Any:
    firsts = [values[0] for values in found]
    match function:
        case "argmin" | "argmax":
            return (min if function == "argmin" else max)(found, key=lambda values: values[1])[0]
        case "crossing":
            if not all(is_number(y) for _, y, _ in found):
                return None
            line = in_order([(x, y) for x, y, _ in found])
            passed = crossings([y for _, y in line], found[0][2])
            return line[passed[0]][0] if passed else None
        case "geomean":
            return statistics.geometric_mean(firsts) if min(firsts) > 0 else None
        case "mean":
            return statistics.fmean(firsts)
        case "sum":
            return sum(firsts)
        case "min" | "max":
            return min(firsts) if function == "min" else max(firsts)
    return firsts[-1 if function == "last" else 0]


def in_order(line: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """(x, y) pairs by x, if those are numbers."""
    return sorted(line, key=lambda point: point[0]) if all(is_number(x) for x, _ in line) else line


def crossings(values: Sequence[float], level: float) -> list[int]:
    """Where the values are on the other side of the level than they last were. Touching it is not crossing."""
    sides = [(index, value > level) for index, value in enumerate(values) if value != level]
    return [index for (_, was), (index, now) in pairwise(sides) if was != now]
