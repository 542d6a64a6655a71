"""Rows as CSV text that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cubevec.reading.text import shield_formula


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A header and a line for each row. Text never becomes a formula, and `read_table` restores it.

    None is an empty cell, and a list is its items separated by spaces.
    """
    return "".join(csv_lines(columns, rows))


def csv_lines(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The same, a line at a time."""
    for row in chain([columns], rows):
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow([shield_formula(_as_text(value)) for value in row])
        yield line.getvalue()


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return " ".join(map(_as_text, value))
    # The csv module would leave a lone carriage return unquoted, and it would start a new row.
    return str(value).replace("\r\n", "\n").replace("\r", "\n")
