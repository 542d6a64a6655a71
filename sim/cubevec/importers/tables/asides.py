"""Rows that may be no case: comments, totals, and headings between a topology's layers."""

import re
from collections import Counter

from cubevec.importers.tables.grid import clean
from cubevec.importers.tables.numbers import SIZE_KEYS
from cubevec.importers.tables.table import Row

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum", "合计", "总计")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


def aside_label(cells: tuple[str, ...], has_headings: bool) -> str:
    """The row's first cell, if that marks it as a comment, a total or a heading."""
    filled = filter(None, map(clean, cells))
    label = next(filled, "")
    is_comment = label.startswith("#") and not _SPREADSHEET_ERROR.fullmatch(label)
    is_heading = has_headings and next(filled, None) is None
    return label if is_comment or is_heading or label.lower().rstrip(":") in _TOTALS else ""


def sizes_of(row: Row) -> Counter[str]:
    """The sizes that the row states."""
    return Counter(
        {key: size for key, size in row.settings.items() if key in SIZE_KEYS and isinstance(size, int)}
    )


def is_a_case(row: Row, label: str, sums_above: Counter[str]) -> bool:
    """Whether a row with such a label is a case all the same, named `total` or `#1`."""
    sizes = sizes_of(row)
    is_a_name = all(row.settings.get(key) != label for key in ("chip", "op", "model", *SIZE_KEYS))
    return is_a_name and len(sizes) >= 2 and (label.startswith("#") or sizes != sums_above)
