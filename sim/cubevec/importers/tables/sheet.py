"""A delimited file as a header and records, whatever its delimiter and whatever stands above the header."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.tables.numbers import AmbiguousNumberError, decimal_mark, read_number
from cubevec.importers.tables.table import PIPES, Row, RowError
from cubevec.reading.text import unshield_formula

_NO_VALUE = {"", "n/a", "#n/a", "na", "nan", "null", "-", "\u2013", "\u2014"}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_RULE = re.compile(r"[-:=`\s]*")


def clean(cell: str) -> str:
    """`cell` without padding or invisible characters, and with full-width ones as plain."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_INVISIBLE)
    return cell.strip()


def column_key(name: str) -> str:
    """One spelling for `Task Duration(us)` and `task_duration_us`."""
    words = re.sub(r"[^\w.]+", "_", clean(name).lower().replace("\u03bc", "u"))
    return words.strip("_").removeprefix("schedule.")


def split_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    line = 1
    try:
        for cells in reader:
            if not _RULE.fullmatch("".join(cells)):
                yield line, [unshield_formula(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quote left open?") from None


class Sheet:
    """The header and the rows below it."""

    def __init__(
        self, path: Path, delimiter: str, header: list[str], rows: list[tuple[int, list[str]]]
    ) -> None:
        self.path = path
        self.delimiter = delimiter
        self.rows = rows
        self.header_width = len(header)
        filled = {index for _, cells in rows for index, cell in enumerate(cells) if cell.strip()}
        self._kept = [index for index, name in enumerate(header) if name.strip() or index in filled]
        self.columns = self.kept_cells(header)
        self.keys = [column_key(name) for name in self.columns]
        self.indices: dict[str, list[int]] = {}
        for index, key in enumerate(self.keys):
            self.indices.setdefault(key, []).append(index)
        self._marks: dict[int | None, str | None] = {}

    def kept_cells(self, cells: Sequence[str]) -> tuple[str, ...]:
        """One cell for each column. A column with no name and no values is not one."""
        return tuple(cells[index] if index < len(cells) else "" for index in self._kept)

    def mark_of(self, column: int) -> str | None:
        """The decimal mark that the column shows, or else the whole file."""
        return self._mark_in(column) or self._mark_in(None)

    def _mark_in(self, column: int | None) -> str | None:
        if column not in self._marks:
            span = slice(None) if column is None else slice(self._kept[column], self._kept[column] + 1)
            self._marks[column] = decimal_mark(
                {clean(cell) for _, cells in self.rows for cell in cells[span]}
            )
        return self._marks[column]


@dataclass(frozen=True)
class Record:
    """One row's cells, by column key or position."""

    sheet: Sheet
    line: int
    cells: tuple[str, ...]

    def row(self, **fields: Any) -> Row:
        return Row(self.line, self.cells, **fields)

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
        mark = self.sheet.mark_of(index) if "," in text or "." in text else None
        try:
            value = read_number(text, mark, whole)
        except AmbiguousNumberError as error:
            raise InputError(f"{self.sheet.path}, line {self.line}: {self._label(column)}: {error}") from None
        return text if value is None else value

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
        return float(f"{stated * scale:.15g}")

    def pipe_ratios(self, prefix: str = "") -> dict[str, float]:
        ratios = {pipe: self.measure(self.first(f"{prefix}{pipe}_ratio", f"{pipe}_ratio")) for pipe in PIPES}
        return {pipe: ratio for pipe, ratio in ratios.items() if ratio is not None}
