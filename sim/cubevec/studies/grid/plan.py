"""A section, made ready to run: its grid, the columns to derive, and the names that it asks for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.study_file import QUOTE, FigureSpec, SectionSpec, StudyFile, spelled
from cubevec.ops.case import CASE_TYPES
from cubevec.ops.settings import Settings, known_keys
from cubevec.reading.expression import is_number, parse_expression, same
from cubevec.reading.schema import canonical, number
from cubevec.studies.grid.axes import Grid, Member, Position
from cubevec.studies.grid.measures import MEASURES

_HIGHER_IS_BETTER = ("tflops", "speedup", "_per_", "_gb_s", "hit_rate", "utilization", "useful_share", "sqnr")


@dataclass(frozen=True)
class StudyOverrides:
    """What the caller changes in every section."""

    fixed: Settings = field(default_factory=dict)
    varied: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.fixed or self.varied)


@dataclass(frozen=True)
class Objective:
    """One side of a Pareto front."""

    metric: str
    maximised: bool

    @classmethod
    def parse(cls, text: str) -> "Objective":
        """From `max:EXPR`, `min:EXPR` or `EXPR`."""
        metric = parse_expression(text.removeprefix("max:").removeprefix("min:").strip())
        is_rate = metric.names == (metric.text,) and any(word in metric.text for word in _HIGHER_IS_BETTER)
        is_cost = metric.text.startswith(("time", "energy")) or metric.text.endswith(("_us", "_ms"))
        by_default = is_rate and not is_cost and not text.startswith("min:")
        return cls(metric.text, text.startswith("max:") or by_default)


class SectionPlan:
    """Making one refuses whatever can be seen to be wrong before any point runs."""

    def __init__(self, file: StudyFile, name: str, section: SectionSpec, overrides: StudyOverrides) -> None:
        self.name, self.section = name, section
        self.adapted = bool(overrides) and file.path is not None
        """Whether it runs with other settings than it was written for."""
        at = f"sections.{name}" if file.study.sections else ""
        self.grid = Grid(file, section, at, overrides.fixed, overrides.varied)
        self.overridden = {*overrides.fixed, *overrides.varied}
        self.objectives = [Objective.parse(text) for text in section.pareto]
        self.baseline = self._baseline()
        self.published = [] if self.adapted else self._published()
        """Each entry's axes and metrics."""
        self.metrics = self._metrics()
        self.names = {name: key for key, text in self._formulas() for name in parse_expression(text).names}
        """Each name that it uses, with a key that uses it."""
        self.measures = self._measures(file)
        self._check_axes()

    def settings(self, position: Position, member: Member) -> Settings:
        """What a point runs. Where cases of several ops share overrides, each takes those that its op has."""
        settings = self.grid.settings(position, member)
        if not self.overridden or not (self.adapted or self.section.suite) or "model" in settings:
            return settings
        foreign = _keys_of_other_ops(canonical(settings.get("op", "matmul"))) & self.overridden
        return {key: value for key, value in settings.items() if key not in foreign}

    def published_metrics(self) -> list[str]:
        """The metrics that have published values."""
        return list(dict.fromkeys(metric for _, values in self.published for metric in values))

    def _baseline(self) -> dict[str, Any]:
        stated = self.section.baseline
        if stated is None and any(each.metric == "speedup" for each in self.section.crossovers):
            return {} if "speedup" in self.section.metrics else self._first_of_last_other_axis()
        picks = (
            {"variant": stated}
            if isinstance(stated, str)
            else spelled(stated or {}, self.grid.at("baseline"))
        )
        if not self.adapted:
            self._check_picks(picks, "baseline")
        return picks

    def _first_of_last_other_axis(self) -> dict[str, Any]:
        along = {each.x for each in self.section.crossovers}
        others = [axis for axis in self.grid.axes if along.isdisjoint(axis.columns) and len(axis.steps) > 1]
        if not others:
            raise InputError(
                f"{self.grid.at('crossovers')}: there is nothing to compare; vary a second key too"
            )
        return others[-1].steps[0].labels

    def _check_picks(self, picks: Mapping[str, Any], key: str) -> None:
        for column, wanted in picks.items():
            labels = [step.labels[column] for step in self.grid.axis_of(column, key).steps]
            if not any(same(label, wanted) for label in labels):
                known = ", ".join(map(str, labels))
                raise InputError(
                    f"{self.grid.at(key)}: {column} is never {wanted!r}; choose from {known:.300}"
                )

    def _published(self) -> list[tuple[dict[str, Any], dict[str, float]]]:
        entries = []
        for entry in self.section.published.values if self.section.published else ():
            stated = spelled(entry, self.grid.at("published"))
            picks = {key: value for key, value in stated.items() if key in self.grid.columns}
            self._check_picks(picks, "published")
            values = {key: number(str(value)) for key, value in stated.items() if key not in picks}
            for key, value in values.items():
                if not is_number(value) or not all(word.isidentifier() for word in key.split(".")):
                    raise InputError(
                        f"{self.grid.at('published')}: '{key}: {value}' is neither a metric with a number "
                        f"nor one of the axes ({', '.join(self.grid.columns)})"
                    )
            entries.append((picks, values))
        return entries

    def _metrics(self) -> dict[str, str]:
        """Columns in the order in which they are worked out."""
        stated = {}
        if self.baseline:
            picks = ", ".join(f"{column} == {value!r}" for column, value in self.baseline.items())
            stated["speedup"] = f"at(time_us, {picks}) / time_us"
        for name, text in self.section.metrics.items():
            if parse_expression(text).text != name:
                if name in (*self.grid.columns, "failure", "section"):
                    raise InputError(f"{self.grid.at('metrics')}: '{name}' is already a column; rename it")
                stated[name] = text
            elif parse_expression(text).names != (name,):
                stated[name] = text
        errors = {name: f"{name} / published.{name} - 1" for name in self.published_metrics()}
        metrics = {f"error.{name}": text for name, text in errors.items() if name not in stated}
        for name, text in stated.items():
            metrics |= {name: text} | ({f"error.{name}": errors[name]} if name in errors else {})
        return metrics

    def _formulas(self) -> Iterator[tuple[str, str]]:
        section = self.section
        yield from (("metrics", text) for text in (*self.metrics.values(), *section.metrics.values()))
        yield from (("where", text) for text in section.where)
        yield from (("pareto", objective.metric) for objective in self.objectives)
        yield from (("crossovers", crossover.metric) for crossover in section.crossovers)
        yield from (("text", text) for text in quoted(section.text))
        for table in section.tables or ():
            yield from (("tables", text) for text in (*table.columns, *table.where))
        for name, figure in (section.figures or {}).items():
            texts = (
                figure.x,
                *figure.y,
                figure.value,
                *figure.where,
                *figure.series,
                *figure.panels,
                stage_time(figure),
            )
            yield from ((f"figures.{name}", text) for text in (*texts, *quoted(figure.caption)) if text)

    def _measures(self, file: StudyFile) -> dict[str, dict[str, Any]]:
        for name in self.section.measures:
            MEASURES[canonical(name)]
        named = {name.partition(".")[0] for name in self.names if "." in name}
        stated = spelled(self.section.measures, self.grid.at("measures"))
        return {
            name: {
                key: str(file.path.parent / str(value)) if file.path and key.endswith("_file") else value
                for key, value in spelled(stated.get(name, {}), self.grid.at("measures")).items()
            }
            for name in (MEASURES.names() if named else ())
            if name in named
        }

    def _check_axes(self) -> None:
        for crossover in self.section.crossovers:
            self.grid.axis_of(crossover.x, "crossovers")
        for table in self.section.tables or ():
            for column in table.across:
                self.grid.axis_of(column, "tables")


@cache
def _keys_of_other_ops(op: str) -> set[str]:
    ops = CASE_TYPES.names()
    return {key for other in ops for key in known_keys(other)} - set(known_keys(op)) if op in ops else set()


def stage_time(figure: FigureSpec) -> str | None:
    """The result that a point must have for a map to show the figure's stage."""
    stage = canonical(figure.stage or "")
    return f"stages.{stage}.time_us" if stage.isidentifier() else None


def quoted(prose: str) -> list[str]:
    """The expressions that it quotes."""
    return [expression.strip() for expression, _ in QUOTE.findall(prose)]
