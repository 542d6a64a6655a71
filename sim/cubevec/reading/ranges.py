"""The values of an axis: lists, and ranges by a step or a factor."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from cubevec.errors import InputError, errors_from
from cubevec.reading.limits import MAX_SWEEP_POINTS
from cubevec.reading.schema import number
from cubevec.reading.thousands import POINTED, Pointed, two_readings
from cubevec.reading.yaml_reader import parse_yaml

_NUMBER = r"[+-]?(?:\d[\d_]{0,29}(?:\.\d{1,30})?|\.\d{1,30})(?:e[+-]?\d{1,2})?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})(?::\s*([x*]?)({_NUMBER}))?", re.IGNORECASE)
_MEANT_AS_RANGE = re.compile(r"[+-]?\d[^/\\]*\.\.[^/\\]*")


def parse_values(values: Any, source: str) -> list[Any]:
    """The values of `a,b`, `1..8`, `0..2:0.5` or `1..4096:x2`, or of a list of such items."""
    if isinstance(values, str):
        values = parse_yaml(f"[{values}]", source)
        if isinstance(values, list) and len(values) == 1 and isinstance(values[0], list):
            values = values[0]  # it came in brackets of its own
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        values = [values]
    values = list(values)
    with errors_from(source):
        _check_points(values)
    found: list[Any] = []
    for item in values:
        found += _expanded(item, source)
        _check_count(len(found), source)
    if not found:
        raise InputError(f"{source}: has no values; it needs a list (1,2,4) or a range (1..64:x2)")
    return found


def _check_points(items: list[Any]) -> None:
    """Refuse `1.024` and `1..4.096`, unless a value such as `0.5` shows that points are decimal here."""
    written: list[str] = []
    for item in items:
        if isinstance(item, float):
            written.append(f"{item:.3f}" if isinstance(item, Pointed) else f"{item:.1f}")
        elif isinstance(item, str):
            match = _RANGE.fullmatch(item.strip())
            written += [match[1], match[2], match[4] or ""] if match else []
    with_points = [text for text in written if "." in text]
    if with_points and all(map(POINTED.fullmatch, with_points)):
        raise two_readings(with_points[0])


def _expanded(item: Any, source: str) -> list[Any]:
    if not isinstance(item, str):
        return [item.tolist() if hasattr(item, "tolist") else item]  # NumPy's numbers become Python's
    if match := _RANGE.fullmatch(item.strip()):
        return _range(match, f"{source}: {item}")
    if _MEANT_AS_RANGE.fullmatch(item.strip()):
        raise InputError(
            f"{source}: '{item:.60}' is not a range; write FIRST..LAST, then :STEP or :xFACTOR if you like"
        )
    return [number(item)]


def _range(match: re.Match[str], source: str) -> list[int | float]:
    first, last, step = (Decimal(text.replace("_", "")) for text in (match[1], match[2], match[4] or "1"))
    if last < first:
        raise InputError(f"{source}: ends below its start; write {match[2]}..{match[1]}")
    if not match[3]:
        if step <= 0:
            raise InputError(f"{source}: the step must be above 0")
        count = int((last - first) / step) + 1
        _check_count(count, source)
        if first == int(first) and step == int(step):
            return list(range(int(first), int(first) + int(step) * count, int(step)))
        return [_plain(first + step * index) for index in range(count)]
    if step <= 1 or first <= 0:
        raise InputError(f"{source}: the factor must be above 1, and the start above 0")
    count = int((last / first).ln() / step.ln() + Decimal("1e-9")) + 1
    _check_count(count, source)
    whole = "." not in match[1] + match[2] and first == int(first) and last == int(last)
    values = (first * step**index for index in range(count))
    return list(dict.fromkeys(round(value) if whole else _plain(value) for value in values))


def _plain(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)


def _check_count(count: int, source: str) -> None:
    if count > MAX_SWEEP_POINTS:
        raise InputError(f"{source}: more than the limit of {MAX_SWEEP_POINTS:,} points; take larger steps")
