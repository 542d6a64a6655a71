"""Numbers as they are written in any locale, with the decimal mark taken from the file's own evidence."""

import re
from collections import Counter
from collections.abc import Iterable

from cubevec.reading.schema import number

# A thousands separator or a decimal mark: only the rest of the file can tell.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPING = "[ '\u2019_\xa0\u202f\u2009]"
_AGREEMENT = 0.8
_OTHER_MARK = {".": ",", ",": "."}
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(([{other}]|{_GROUPING})\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d{{1,3}})?"
    )
    for mark, other in _OTHER_MARK.items()
}


class AmbiguousNumberError(ValueError):
    """A number that could be read in two ways."""


def _read_with(mark: str, text: str) -> int | float | None:
    if not _WRITTEN_WITH[mark].fullmatch(text):
        return None
    value = number(re.sub(rf"[{_OTHER_MARK[mark]}]|{_GROUPING}", "", text).replace(",", "."))
    return None if isinstance(value, str) else value


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that nearly all the cells that can be read in only one way agree on.

    A spreadsheet that changes the mark leaves it in the cells that it takes for text, such as timestamps.
    """
    marks: Counter[str] = Counter()
    for cell in cells:
        if "," in cell or "." in cell:
            possible = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
            if len(possible) == 1:
                marks[possible[0]] += 1
    return next((mark for mark, count in marks.items() if count >= _AGREEMENT * marks.total()), None)


def read_number(text: str, mark: str | None, whole: bool) -> int | float | None:
    """The number in `text`, or None. `mark` is the decimal mark, where it is known."""
    if not _EITHER.fullmatch(text):
        value = _read_with(".", text)
        return _read_with(",", text) if value is None else value
    stated = text[-4]
    if whole and (not text.endswith("000") or (mark is None and stated == ",")):
        # A count cannot be 4.096. Where points are decimal marks, it is a slip for the schema to refuse.
        return _read_with("." if mark == "." else _OTHER_MARK[stated], text)
    if mark is None and (stated == "," or whole):
        plain, decimal = text.replace(stated, ""), text.replace(",", ".")
        raise AmbiguousNumberError(f"'{text}' may be {plain} or {float(decimal):g}; write it as one of those")
    return _read_with(mark or ".", text)
