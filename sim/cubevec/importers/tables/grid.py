"""Delimited text as columns and rows of cells. Each row is one string, which takes an eighth of the memory."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cubevec.errors import InputError, LimitError
from cubevec.importers.tables.table import packed
from cubevec.reading.limits import MAX_TABLE_CELLS, MAX_TABLE_LINES
from cubevec.reading.text import unshield_formula

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_RULE = re.compile(r"[-:=`\s]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def clean(cell: str) -> str:
    """`cell` without padding or invisible characters, and with full-width ones as plain."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_INVISIBLE)
    return cell.strip()


def column_key(name: str) -> str:
    """One spelling for `Task Duration(us)` and `task_duration_us`."""
    words = re.sub(r"[^\w.]+", "_", clean(name).lower().replace("\u03bc", "u"))
    return words.strip("_").removeprefix("schedule.")


def check_size(path: Path, lines: int, cells: int = 0) -> None:
    """Refuse a table past the limits."""
    for count, limit, what in ((lines, MAX_TABLE_LINES, "lines"), (cells, MAX_TABLE_CELLS, "cells")):
        if count > limit:
            raise LimitError(f"{path}: has more than the limit of {limit:,} {what}; split it")


def lines_of(text: str) -> Iterator[str]:
    """Each line with its ending, without a copy of the whole text. No cell then holds what `packed` joins by."""
    return (line[0].replace("\0", "\ufffd") for line in _LINE.finditer(text))


def split_rows(
    lines: Iterator[str], first: int, delimiter: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with the line that it starts on."""
    reader = csv.reader(lines, delimiter=delimiter)
    line = first
    try:
        for cells in reader:
            if not _RULE.fullmatch(whole := "".join(cells)):
                yield line, [unshield_formula(cell) for cell in cells] if "'" in whole else cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quote left open?") from None


@dataclass
class Cells:
    """Rows under one list of columns. A later header may reorder those, and add to them."""

    path: Path
    delimiter: str
    columns: list[str] = field(default_factory=list)
    rows: list[tuple[int, str]] = field(default_factory=list)
    """Each one's line, and its packed cells."""
    too_wide: dict[int, str] = field(default_factory=dict)
    """By line, what is wrong with the rows that have more cells than their header."""
    empty: set[int] = field(default_factory=set)
    """The columns with no name and no values."""
    _places: list[int] = field(default_factory=list)

    def fill(
        self, rows: Iterator[tuple[int, list[str]]], is_header: Callable[[int, list[str]], bool]
    ) -> None:
        """The first row is a header."""
        self._add_header(next(rows)[1])
        for line, cells in rows:
            if is_header(line, cells):
                self._add_header(cells)
            else:
                self._add_row(line, cells)

    def _add_header(self, names: Sequence[str]) -> None:
        known = {key: place for place, key in enumerate(_numbered(self.columns))}
        self._places = []
        for key, name in zip(_numbered(names), names, strict=True):
            self._places.append(known.get(key, len(self.columns)))
            if key not in known:
                self.columns.append(name)
                if not name.strip():
                    self.empty.add(self._places[-1])

    def _add_row(self, line: int, cells: list[str]) -> None:
        width = len(self._places)
        if any("\n" in cell and cell.count(self.delimiter) >= width for cell in cells):
            raise InputError(
                f"{self.path}, line {line}: a quote is left open and swallows later rows; close it"
            )
        surplus = "".join(cells[width:]).strip()
        if surplus and not surplus.startswith("#"):
            self.too_wide[line] = (
                f"{len(cells)} cells under {width} columns; put a value that holds {self.delimiter!r} in quotes"
            )
        placed = [""] * len(self.columns)
        for place, cell in zip(self._places, cells, strict=False):
            placed[place] = cell
        self.empty = {place for place in self.empty if not placed[place].strip()}
        self.rows.append((line, packed(placed)))
        check_size(self.path, len(self.rows), len(self.rows) * len(self.columns))


def _numbered(names: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each column's key, and how many before it have that key."""
    seen: Counter[str] = Counter()
    for key in map(column_key, names):
        yield key, seen[key]
        seen[key] += 1
