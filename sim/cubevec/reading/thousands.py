"""A comma or a point that may separate thousands, or may mean something else. Such input is refused."""

import re
from itertools import pairwise

from cubevec.errors import InputError

POINTED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
"""`8.000` and `4.096`."""

_JOINED_BY_COMMAS = re.compile(r"(?<!\w)(?<!\d\.)\d+(?:,\d+)+")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_OTHER_SEPARATOR = re.compile(r"\d(,\s|[\s;]+\d)")
_STEEPEST_LIST = 16


class AmbiguousNumberError(InputError, ValueError):
    """A number that could be read in two ways. As a ValueError, a schema reports it under its key."""


class Pointed(float):
    """A number that was written like `8.000`. It is a decimal, but a count refuses it."""


def two_readings(written: str) -> AmbiguousNumberError:
    """The error for `8.000` or `1,234`, whose mark may be a decimal mark."""
    plain, decimal = re.sub("[.,]", "", written), written.replace(",", ".")
    unmistakable = decimal.removesuffix(".000") if decimal.endswith(".000") else f"{decimal}0"
    return AmbiguousNumberError(
        f"'{written}' may be {plain} or {float(decimal):g}; write it as {plain} or as {unmistakable}"
    )


def one_or_two(written: str) -> AmbiguousNumberError:
    """The error for `1,024`, whose comma may stand between two values."""
    first, second = written.split(",")
    return AmbiguousNumberError(
        f"'{written}' may be the one number {first}{second}, or the two values {first} and {int(second)}; "
        f"write it as {first}{second} or as '{first}, {int(second)}'"
    )


def check_commas(listed: str) -> None:
    """Refuse a list in which a comma may separate thousands: `1,024` and `16,384`, but not `64,128`."""
    is_spaced = bool(_OTHER_SEPARATOR.search(listed))
    for run in _JOINED_BY_COMMAS.findall(listed):
        items = run.split(",")
        pairs = [",".join(pair) for pair in pairwise(items)]
        for pair in pairs:
            if _GROUPED.fullmatch(pair) and ",0" in pair:
                raise one_or_two(pair)
        if len(items) % 2 == 0 and all(_is_an_odd_list(pair, is_spaced) for pair in pairs[::2]):
            raise one_or_two(pairs[0])


def _is_an_odd_list(pair: str, is_spaced: bool) -> bool:
    """Whether it is likelier one number than two. `is_spaced`: the list's other items have a space between."""
    if not _GROUPED.fullmatch(pair):
        return False
    first, second = map(int, pair.split(","))
    if second.bit_count() == 1:
        return False
    return is_spaced or second > _STEEPEST_LIST * first or (first * 1000 + second) % 1024 == 0


def split_list(listed: str) -> list[str]:
    """The numbers in one text, with commas, semicolons or spaces between them."""
    check_commas(re.sub(r"(?<=\d)[ \xa0\u202f](?=0\d\d(?!\d))", ",", listed))  # `1 024` is as doubtful
    return re.findall(r"[^\s,;\[\]()\"]+", listed)
