"""Values, columns and points in words, and prose with its quotes filled in."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.study_file import QUOTE, column_name
from cubevec.reading.expression import Aggregate, is_number, parse_expression
from cubevec.studies.grid.rows import GridRow, aggregate

_DEFAULT_FORMATS = (
    (re.compile(r"error\.[\w.]+"), "+.1%"),
    (re.compile(r"([\w.]+\.)?(\w*utilization\.[\w.]+|\w+_hit_rate|\w+_share)"), ".0%"),
    (re.compile(r"speedup"), ".2f"),
)
_MOST_LISTED = 4
_TITLES = {"tflops": "TFLOP/s", "speedup": "speed-up"}
_UNITS = {
    "ns": "ns",
    "us": "µs",
    "ms": "ms",
    "uj": "µJ",
    "mj": "mJ",
    "w": "W",
    "mm2": "mm²",
    "bytes": "bytes",
    "kib": "KiB",
    "mib": "MiB",
    "gib": "GiB",
    "gb_s": "GB/s",
    "mhz": "MHz",
}
_WITH_UNIT = re.compile(rf"([\w.]+?)_({'|'.join(_UNITS)})")
_RESULTS = ("l2_hit_rate", "cube_useful_share", "load_imbalance", "tokens_per_s", "tokens_per_s_per_chip")
_CORE_COUNT = re.compile(r"cores (\w+) count")
_ACRONYM = re.compile(r"\b(hbm|l\d[abc]?|ub|smem|kv)\b")
_LOG = logging.getLogger("cubevec")
_NO_VALUE = "no point that ran gives it a value; check it, or add `or 'never'`"


@dataclass(frozen=True)
class Wording:
    """A study's labels and number formats."""

    labels: Mapping[str, str]
    formats: Mapping[str, str]

    def label(self, column: str) -> str:
        """A column's heading."""
        name = column_name(column)
        kind, _, metric = name.partition(".")
        if name not in self.labels and kind in ("published", "error") and metric:
            return f"{kind} {self.label(metric)}" if kind == "published" else f"error of {self.label(metric)}"
        return self.labels.get(name, name)

    def title(self, column: str) -> str:
        """Its label, or else its name in words: `L2 size (MiB)` for `chip.l2.size_mib`."""
        name = column_name(column)
        if name in self.labels or name.startswith(("published.", "error.")):
            return self.label(column)
        if name in _TITLES:
            return _TITLES[name]
        measured = _WITH_UNIT.fullmatch(name)
        if not (measured or name in _RESULTS or (name.startswith("chip.") and " " not in name)):
            return name
        spaced = re.sub(r"[._]", " ", (measured[1] if measured else name).removeprefix("chip."))
        spaced = _CORE_COUNT.sub(r"\1 cores", spaced).removeprefix("cores ")
        unit = f" ({_UNITS[measured[2]]})" if measured else ""
        return _ACRONYM.sub(lambda word: word[0].upper(), spaced) + unit

    def format_of(self, column: str) -> str:
        """A column's number format; empty for four significant digits."""
        name = column_name(column)
        name = name if name in self.formats else name.removeprefix("published.")
        defaults = (spec for pattern, spec in _DEFAULT_FORMATS if pattern.fullmatch(name))
        return self.formats.get(name) or next(defaults, "")

    def cell(self, column: str, value: Any) -> str:
        """A value of that column."""
        return shown(value, self.format_of(column))

    def point(self, values: Iterable[tuple[str, Any]], in_words: bool = False) -> str:
        """Columns with their values: text speaks for itself. `in_words`, the columns go by their titles."""
        name = self.title if in_words else self.label
        return ", ".join(
            value
            if isinstance(value, str) and value != "default"
            else f"{name(column)}={self.cell(column, value)}"
            for column, value in values
        )

    def points(self, points: Sequence[Mapping[str, Any]], in_words: bool = False) -> str:
        """One point with all its keys, or several that tie: `m=1, n=2 or 4`, or else the first and a count."""
        first, *others = points
        free = [column for column in first if any(point[column] != first[column] for point in others)]
        listed = free if len(free) == 1 and len(points) <= _MOST_LISTED else []
        cells = {column: self.cell(column, value) for column, value in first.items()}
        cells |= {
            column: " or ".join(self.cell(column, point[column]) for point in points) for column in listed
        }
        name = self.title if in_words else self.label
        named = ", ".join(f"{name(column)}={cell}" for column, cell in cells.items())
        return f"{named} (tied with {len(others):,} more)" if others and not listed else named


def shown(value: Any, number_format: str = "") -> str:
    """Any value as text."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " ".join(shown(item, number_format) for item in value)
    if not is_number(value):
        return "" if value is None else str(value)
    if number_format.endswith("d"):
        return format(round(value), number_format)
    if number_format:
        sign = "+" if number_format.startswith("+") else ""
        return format(float(value), f"{sign}z{number_format.removeprefix(sign)}")  # z: never "-0%"
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{round(value):,}" if abs(value) >= 10_000 else str(round(value))
    return f"{value:.4g}"


@dataclass(frozen=True)
class Quoter:
    """The scope of prose."""

    own: Sequence[GridRow]
    everything: Sequence[GridRow]
    wording: Wording
    lenient: bool
    """Whether a quote that cannot be filled in reads `n/a` without complaint."""

    def filled(self, prose: str, source: str) -> str:
        """The prose with the value of each quote."""
        return QUOTE.sub(lambda match: self._quote(match[1].strip(), (match[2] or "").strip(), source), prose)

    def value(self, name: str) -> Any:
        values = [value for row in self.own if row.ran and (value := row.value(name)) is not None]
        if any(value != values[0] for value in values):
            raise InputError(f"{name} differs between points; pick one with at({name}, AXIS=VALUE)")
        return values[0] if values else None

    def aggregate(self, call: Aggregate) -> Any:
        return aggregate(call, self.everything if "section" in call.over else self.own)

    def _quote(self, text: str, number_format: str, source: str) -> str:
        expression = parse_expression(text)
        try:
            value = expression.evaluate(self)
        except InputError as error:
            if self.lenient:
                return "n/a"
            raise InputError(f"{source}: {{{{ {text} }}}}: {error}") from None
        if value is None:  # it may have had one before the model was corrected, so the study goes on
            if not self.lenient:
                _LOG.warning("%s: {{ %s }}: %s", source, text, _NO_VALUE)
            return "n/a"
        return shown(value, number_format or self.wording.format_of(expression.subject or text))
