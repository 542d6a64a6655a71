"""Values, columns and points in words, and prose with its quotes filled in."""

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

    def format_of(self, column: str) -> str:
        """A column's number format; empty for four significant digits."""
        name = column_name(column)
        name = name if name in self.formats else name.removeprefix("published.")
        defaults = (spec for pattern, spec in _DEFAULT_FORMATS if pattern.fullmatch(name))
        return self.formats.get(name) or next(defaults, "")

    def cell(self, column: str, value: Any) -> str:
        """A value of that column."""
        return shown(value, self.format_of(column))

    def point(self, values: Iterable[tuple[str, Any]]) -> str:
        """Columns with their values, in few words: text speaks for itself."""
        return ", ".join(
            value
            if isinstance(value, str) and value != "default"
            else f"{self.label(column)}={self.cell(column, value)}"
            for column, value in values
        )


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
    """Whether a quote without a value reads `n/a`, and is not an error."""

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
            if (value := expression.evaluate(self)) is None:
                raise InputError("no point that ran gives it a value; check it, or add `or 'never'`")
        except InputError as error:
            if self.lenient:
                return "n/a"
            raise InputError(f"{source}: {{{{ {text} }}}}: {error}") from None
        return shown(value, number_format or self.wording.format_of(expression.subject or text))
