"""The study file: grids of cases, and the tables, figures and prose made of their results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from cubevec.errors import InputError
from cubevec.reading.bundled import WORKLOADS_DIR, files_in, find_file
from cubevec.reading.expression import parse_expression
from cubevec.reading.schema import FormatVersion, Spec, Word, canonical, canonical_keys, number, parse
from cubevec.reading.yaml_reader import read_yaml

STUDIES_DIR = WORKLOADS_DIR / "studies"
QUOTE = re.compile(r"\{\{([^{}|]*)(?:\|([^{}]*))?\}\}")
"""`{{ expression | format }}` in prose."""
ONLY_SECTION = "results"

_FORMAT = re.compile(r"(\+?,?(d|(\.\d{1,2})?[efg%]))?")
_FILE_STEM = re.compile(r"\w[\w-]{0,79}")
_SHARED = ("case", "set", "metrics", "measures")


def _expression(text: str) -> str:
    try:
        parse_expression(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text.strip()


def _format(text: str) -> str:
    if not _FORMAT.fullmatch(text.strip()):
        raise ValueError(f"'{text}' is not a number format; write one such as '.1f', '+.0%' or ',d'")
    return text.strip()


def _prose(text: str) -> str:
    for expression, number_format in QUOTE.findall(text):
        _expression(expression)
        _format(number_format)
    return text.strip()


def _file_stem(name: str) -> str:
    if not _FILE_STEM.fullmatch(name):
        raise ValueError("it names a file, so use only letters, digits, - and _")
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _objective(text: str) -> str:
    _expression(text.strip().removeprefix("max:").removeprefix("min:"))
    return text.strip()


def _named_metrics(value: Any) -> Any:
    """A mapping of names to expressions, from one or from a list of expressions and such mappings."""
    named: dict[str, Any] = {}
    for item in _listed(value):
        if isinstance(item, Mapping):
            named |= {column_name(str(name)): expression for name, expression in item.items()}
        else:
            named[column_name(str(item))] = item
    return named


def _named_settings(value: Any) -> Any:
    """A list names cases; a name with nothing after it changes nothing."""
    if isinstance(value, list | tuple):
        return {Path(str(case)).name.removesuffix(".yaml"): {"case": case} for case in value}
    if isinstance(value, Mapping):
        return {str(name): {} if settings is None else settings for name, settings in value.items()}
    return value


def column_name(text: str) -> str:
    """A name in one spelling, or an expression as written."""
    try:
        return parse_expression(text).text
    except InputError:
        return canonical(text)


_Listed = BeforeValidator(_listed)
Formula = Annotated[str, AfterValidator(_expression)]
Formulas = Annotated[tuple[Formula, ...], _Listed]
Names = Annotated[tuple[Annotated[str, AfterValidator(canonical)], ...], _Listed]
QuotingText = Annotated[str, AfterValidator(_prose)]
FileStem = Annotated[str, AfterValidator(_file_stem)]
Level = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(number)]
NamedSettings = Annotated[dict[str, dict[str, Any]], BeforeValidator(_named_settings)]


class _Part(Spec):
    """Where text is expected, a number is read as text."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class FigureSpec(_Part):
    """One figure."""

    kind: Annotated[Literal["line", "bar", "scatter", "heatmap", "map"], Word] = "line"
    """A `map` shows which core ran each block, with a panel for each point that `where` picks."""
    title: str = ""
    caption: QuotingText = ""
    """Markdown below it, which may quote results."""
    x: Formula | None = None
    """An axis or an expression."""
    y: Formulas = ()
    """A list gives a row of panels for each."""
    y_label: str = ""
    """By default the label of `y`."""
    value: Formula | None = None
    """What colours a heat map."""
    series: Names = ()
    """The axes that get colours. Default: those that are named nowhere else."""
    panels: Names = ()
    """The axes that get a panel for each value."""
    where: Formulas = ()
    marks: dict[str, Level] = Field(default_factory=dict)
    """Levels to draw, by their label."""
    log_x: bool | None = None
    """Like `log_y` and `share_y`, it is chosen from the data unless stated."""
    log_y: bool | None = None
    """A logarithmic y axis."""
    share_y: bool | None = None
    """The panels of a metric have one scale."""
    stacked: bool = False
    """Pile up a bar chart's list of `y`."""
    stage: str | None = None
    """The launch that a map shows; by default the longest."""
    view: Annotated[Literal["blocks", "time"], Word] = "blocks"
    """For a map: `time` shows each core's blocks over time."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = {"map": (), "heatmap": ("x", "y", "value")}.get(self.kind, ("x", "y"))
        if missing := [key for key in needed if not getattr(self, key)]:
            raise ValueError(f"a {self.kind} figure needs {' and '.join(missing)}")
        if self.kind == "heatmap" and len(self.y) > 1:
            raise ValueError("a heatmap takes one y")
        if self.stacked and self.kind != "bar":
            raise ValueError("only bars can be stacked; set kind to bar")
        return self


class TableSpec(_Part):
    """One table of the report."""

    title: str = ""
    columns: Formulas = ()
    """By default the section's metrics."""
    where: Formulas = ()
    across: Names = ()
    """Axes whose values become columns."""


class Published(_Part):
    """Values measured or claimed elsewhere."""

    source: str
    """Where they come from."""
    values: tuple[dict[str, Any], ...]
    """Each has axes, which pick points, and metrics."""


class CrossoverSpec(_Part):
    """Where, along `x`, a metric passes a value."""

    x: Annotated[str, AfterValidator(canonical)]
    """An axis."""
    metric: Formula = "speedup"
    """An expression."""
    value: Level = 1
    """The level that it passes."""


class SectionSpec(_Part):
    """One grid of points."""

    title: str = ""
    text: QuotingText = ""
    """Markdown, which may quote results as `{{ EXPR | FORMAT }}`."""
    case: str | None = None
    """A case file, found from the study's folder, or a bundled workload."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Settings for every point."""
    cases: NamedSettings = Field(default_factory=dict)
    """Names, each with its settings. They are the axis `case`."""
    variants: NamedSettings = Field(default_factory=dict)
    """The same for the axis `variant`."""
    vary: dict[str, Any] = Field(default_factory=dict)
    """More axes: `KEY: values`, or `NAME: {label: settings, ...}` for one whose steps set several keys."""
    together: tuple[Names, ...] = ()
    """Lists of axes that move in step."""
    suite: NamedSettings = Field(default_factory=dict)
    """Names, each with settings and a `weight`. A point is their weighted sum."""
    tune: bool = False
    """Each point runs its best schedule."""
    baseline: str | dict[str, Any] | None = None
    """A variant, or `{AXIS: value}`. It adds the column `speedup`."""
    metrics: Annotated[dict[str, Formula], BeforeValidator(_named_metrics)] = Field(default_factory=dict)
    """The columns: expressions, or `NAME: expression`. Each may use those before it."""
    measures: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Options for each measure, such as `quantization`."""
    published: Published | None = None
    """It adds `published.METRIC` and `error.METRIC`, which is simulated over published, less 1."""
    where: Formulas = ()
    """Conditions that a point must meet."""
    pareto: Annotated[tuple[Annotated[str, AfterValidator(_objective)], ...], _Listed] = ()
    """Objectives, for the points that no other beats on all. `max:` or `min:` may start each."""
    crossovers: Annotated[tuple[CrossoverSpec, ...], _Listed] = ()
    tables: Annotated[tuple[TableSpec, ...], _Listed] | None = None
    """Default: the metrics, if there are at most 40 points. The CSV always has every point."""
    figures: dict[FileStem, FigureSpec] | None = None
    """By default, chosen from the axes."""

    @model_validator(mode="after")
    def _two_objectives(self) -> Self:
        if len(self.pareto) not in (0, 2):
            raise ValueError("pareto: name two objectives, such as time_us and area_mm2")
        return self


class Study(SectionSpec):
    """A study file. Without `sections`, it is its own only section."""

    format_version: FormatVersion = 1
    description: str = ""
    """A line for the list of studies."""
    assumptions: Annotated[tuple[QuotingText, ...], _Listed] = ()
    """A list after the sections, which may quote results."""
    labels: dict[Annotated[str, AfterValidator(column_name)], str] = Field(default_factory=dict)
    """The heading of a column or an expression."""
    formats: dict[Annotated[str, AfterValidator(column_name)], Annotated[str, AfterValidator(_format)]] = (
        Field(default_factory=dict)
    )
    """Its Python format, such as `.1f` or `+.0%`."""
    sections: dict[FileStem, SectionSpec] = Field(default_factory=dict)
    """By name. Each starts from the top level's `case`, `set`, `metrics` and `measures`."""

    @model_validator(mode="after")
    def _grids_are_in_sections(self) -> Self:
        own = self.model_fields_set & (SectionSpec.model_fields.keys() - {"title", "text", *_SHARED})
        if self.sections and own:
            raise ValueError(f"with sections, {' and '.join(sorted(own))} must stand inside one; move it")
        return self

    def all_sections(self) -> dict[str, SectionSpec]:
        """Its sections by name, with the metrics and measures that they share."""
        if not self.sections:
            return {ONLY_SECTION: self.model_copy(update={"title": "", "text": ""})}
        return {
            name: section.model_copy(
                update={
                    "case": section.case or self.case,
                    "metrics": self.metrics | section.metrics,
                    "measures": self.measures | section.measures,
                }
            )
            for name, section in self.sections.items()
        }


@dataclass(frozen=True)
class StudyFile:
    """A study, and where it came from."""

    study: Study
    name: str
    path: Path | None = None

    def at(self, *keys: str) -> str:
        """How errors name one of its keys."""
        return ": ".join(part for part in (str(self.path or ""), ".".join(filter(None, keys))) if part)


StudySource = str | Path | Mapping[str, Any]
"""A bundled study's name, a file, or what such a file would hold."""


def load_study(source: StudySource) -> StudyFile:
    """The study, checked as far as it can be before it runs."""
    if isinstance(source, Mapping):
        return StudyFile(parse(Study, source, ""), "study")
    path = find_file(source, files_in(STUDIES_DIR), "study")
    return StudyFile(parse(Study, read_yaml(path), str(path)), path.stem, path)


def is_study(data: Mapping[str, Any]) -> bool:
    """Whether a file's data is a study, and not a case."""
    return any(canonical(key) in ("sections", "vary", "cases", "variants", "suite") for key in data)


def spelled(data: Mapping[Any, Any], source: str) -> dict[str, Any]:
    """`data` with its keys in one spelling."""
    try:
        return {key.removeprefix("schedule."): value for key, value in canonical_keys(data).items()}
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
