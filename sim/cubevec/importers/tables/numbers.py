"""Numbers as they are written in any locale, with the decimal mark taken from the file's own evidence."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from cubevec.reading.schema import number
from cubevec.reading.thousands import Pointed, two_readings

SIZE_KEYS = {"m", "n", "k", "batch", "heads", "kv_heads", "q_len", "kv_len", "head_dim", "ranks", "bytes"}
_COUNT_PREFIXES = ("tile_", "l0_", "dequant_", "hbm_read_bytes", "tokens", "experts", "window", "panel_k")
# A thousands separator or a decimal mark: only the rest of the file can tell.
EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPING = "[ '\u2019_\xa0\u202f\u2009]"
_AGREEMENT = 0.8
_OTHER_MARK = {".": ",", ",": "."}
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(([{other}]|{_GROUPING})\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d{{1,3}})?"
    )
    for mark, other in _OTHER_MARK.items()
}


def holds_counts(key: str) -> bool:
    """Whether the column's numbers are whole, and may reach the thousands."""
    return key in SIZE_KEYS or key.startswith(_COUNT_PREFIXES)


def _read_with(mark: str, text: str) -> int | float | None:
    if not _WRITTEN_WITH[mark].fullmatch(text):
        return None
    value = number(re.sub(rf"[{_OTHER_MARK[mark]}]|{_GROUPING}", "", text).replace(",", "."))
    if isinstance(value, Pointed):  # the mark is settled
        return int(value) if value.is_integer() else float(value)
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


@lru_cache(maxsize=2**14)  # equal cells then share one object
def read_number(text: str, mark: str | None, whole: bool) -> int | float | None:
    """The number in `text`, or None. `mark` is the decimal mark, where it is known."""
    if not EITHER.fullmatch(text):
        value = _read_with(".", text)
        return _read_with(",", text) if value is None else value
    stated, is_round = text[-4], text.endswith("000")
    if mark is not None:
        if whole and stated == mark and not is_round:
            raise two_readings(text)
        return _read_with(mark, text)
    if whole and (stated == "," or not is_round):  # a count cannot be 4.096
        return _read_with(_OTHER_MARK[stated], text)
    if whole or stated == ",":
        raise two_readings(text)
    return Pointed(text)
