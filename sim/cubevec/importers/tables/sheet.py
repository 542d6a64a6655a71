"""A table's rows as records, whose cells are found by column and read as text, sizes or measurements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cubevec.importers.tables.grid import Cells, clean, column_key
from cubevec.importers.tables.numbers import EITHER, decimal_mark, holds_counts, read_number
from cubevec.importers.tables.table import PIPES, Row, RowError, packed, unpacked
from cubevec.reading.thousands import POINTED, AmbiguousNumberError, Pointed, one_or_two, two_readings

_NO_VALUE = {"", "n/a", "#n/a", "na", "nan", "null", "-", "\u2013", "\u2014"}
_SPLIT_NUMBER = re.compile(r"\s*([1-9]\d{0,2},0\d\d)(\.\d*)?\s*")
_EVIDENCE_ROWS = 5000


class Sheet:
    """A grid without its empty columns, and what its numbers show of their decimal mark."""

    def __init__(self, grid: Cells) -> None:
        self.grid = grid
        self._kept = [index for index in range(len(grid.columns)) if index not in grid.empty]
        self.columns = tuple(grid.columns[index] for index in self._kept)
        self.keys = [column_key(name) for name in self.columns]
        self.indices: dict[str, list[int]] = {}
        for index, key in enumerate(self.keys):
            self.indices.setdefault(key, []).append(index)
        self._first_rows = [self._kept_cells(cells) for _, cells in grid.rows[:_EVIDENCE_ROWS]]
        self._marks: dict[int | None, str | None] = {}

    def records(self) -> Iterator["Record"]:
        """Every row. The grid gives them up as it goes, so that they are not held twice."""
        self.grid.rows.reverse()
        while self.grid.rows:
            line, cells = self.grid.rows.pop()
            yield Record(self, line, self._kept_cells(cells))

    def mark_of(self, column: int) -> str | None:
        """The decimal mark that the column shows, or else the whole file."""
        return self._mark_in(column) or self._mark_in(None)

    @cached_property
    def groups_with_points(self) -> bool:
        """Whether a size is written like `4.096`."""
        columns = [index for index, key in enumerate(self.keys) if holds_counts(key)]
        return any(POINTED.fullmatch(clean(cells[index])) for cells in self._first_rows for index in columns)

    def _kept_cells(self, row: str) -> tuple[str, ...]:
        cells = unpacked(row)
        if len(cells) == len(self._kept) and not self.grid.empty:
            return cells
        return tuple(cells[index] if index < len(cells) else "" for index in self._kept)

    def _mark_in(self, column: int | None) -> str | None:
        if column not in self._marks:
            span = slice(None) if column is None else slice(column, column + 1)
            self._marks[column] = decimal_mark(
                {clean(cell) for row in self._first_rows for cell in row[span]}
            )
        return self._marks[column]


@dataclass(frozen=True)
class Record:
    """One row's cells, by column key or position."""

    sheet: Sheet
    line: int
    cells: tuple[str, ...]

    def row(self, **fields: Any) -> Row:
        return Row(self.line, packed(self.cells), **fields)

    def _index(self, column: str | int) -> int | None:
        if isinstance(column, int):
            return column if column < len(self.cells) else None
        indices = self.sheet.indices.get(column, [])
        if len(indices) > 1:
            indices = [index for index in indices if self.text(index)]
        if len(indices) > 1 and len({self.text(index) for index in indices}) > 1:
            raise RowError(f"two columns are named '{column}', and they differ; rename one")
        return indices[0] if indices else None

    def text(self, column: str | int) -> str:
        """The cleaned cell: empty where the column is absent or the cell says that it has no value."""
        index = self._index(column)
        cell = "" if index is None else clean(self.cells[index])
        return "" if cell.lower() in _NO_VALUE else cell

    def first(self, *columns: str) -> str:
        """The first of `columns` that has a value here."""
        return next((column for column in columns if self.text(column)), columns[0])

    def value(self, column: str | int, whole: bool = False) -> int | float | str:
        """The cell as a number if it is one, and otherwise as text."""
        text, index = self.text(column), self._index(column)
        if not text or index is None:
            return ""
        try:
            value = self._number(text, index, whole)
        except AmbiguousNumberError as error:
            raise self.located(error, column) from None
        return text if value is None else value

    def located(self, error: AmbiguousNumberError, column: str | int) -> AmbiguousNumberError:
        """The error, with this cell's place."""
        error.sources = (f"{self.sheet.grid.path}, line {self.line}", self._label(column))
        return error

    def _number(self, text: str, index: int, whole: bool) -> int | float | None:
        if text[0] == "0" and (split := self._split_number(index - 1)):
            raise one_or_two(split)
        # The next column may be a user's own, whose `007` is no part of a size.
        if whole and (split := self._split_number(index)) and int(split.replace(",", "")) % 256 == 0:
            raise one_or_two(split)
        value = read_number(text, self.sheet.mark_of(index) if EITHER.fullmatch(text) else None, whole)
        if isinstance(value, Pointed) and self.sheet.groups_with_points:
            raise two_readings(text)
        return value

    def _split_number(self, index: int) -> str:
        """This cell and the next, where they look like one number that the delimiter cut: `4,096`."""
        if self.sheet.grid.delimiter != "," or not 0 <= index < len(self.cells) - 1:
            return ""
        split = _SPLIT_NUMBER.fullmatch(f"{self.cells[index]},{self.cells[index + 1]}")
        return split[1] if split else ""

    def _label(self, column: str | int) -> str:
        return column if isinstance(column, str) else clean(self.sheet.columns[column])

    def size(self, column: str | int, default: int | None = None, least: int = 1) -> int:
        value = self.value(column, whole=True)
        if value == "" and default is not None:
            return default
        if not isinstance(value, int) or value < least:
            raise RowError(f"{self._label(column)}: must be a whole number from {least} up, not '{value}'")
        return value

    def measure(self, column: str, scale: float = 1, whole: bool = False) -> float | None:
        """A measurement, if the row has one."""
        text = self.text(column)
        value = read_number(text[:-1].strip().replace(",", "."), ".", False) if text.endswith("%") else None
        if value is not None and column.endswith("_ratio"):
            return value / 100
        stated = self.value(column, whole)
        if stated == "":
            return None
        if isinstance(stated, str) or stated < 0:
            raise RowError(f"{column}: must be a plain number, 0 or more, not '{text:.40}'")
        return float(stated if scale == 1 else f"{stated * scale:.15g}")

    def pipe_ratios(self, prefix: str = "") -> dict[str, float]:
        ratios = {pipe: self.measure(self.first(f"{prefix}{pipe}_ratio", f"{pipe}_ratio")) for pipe in PIPES}
        return {pipe: ratio for pipe, ratio in ratios.items() if ratio is not None}
