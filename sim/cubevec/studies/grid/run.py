"""A study from its file to its result."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from cubevec.errors import InputError, errors_from
from cubevec.importers.study_file import SectionSpec, StudyFile, TableSpec
from cubevec.progress import Progress
from cubevec.reading.expression import parse_expression, same
from cubevec.runner.runner import Runner
from cubevec.studies.grid.best import BestPoints
from cubevec.studies.grid.charts import chart, default_figures
from cubevec.studies.grid.collect import Collector
from cubevec.studies.grid.findings import find_crossovers, mark_front
from cubevec.studies.grid.names import check_names_can_exist, check_names_exist
from cubevec.studies.grid.plan import SectionPlan, StudyOverrides, quoted
from cubevec.studies.grid.result import SectionResult, StudyReport
from cubevec.studies.grid.rows import GridRow, GridRows
from cubevec.studies.grid.tables import text_table
from cubevec.studies.grid.wording import Quoter, Wording

_HEADLINE = ("time_us", "tflops", "tokens_per_s", "bound")
_MOST_DEFAULT_ROWS = 40


def run_study(
    file: StudyFile,
    sections: Mapping[str, SectionSpec],
    overrides: StudyOverrides,
    runner: Runner,
    progress: Progress | None = None,
    every_column: bool = False,
) -> StudyReport:
    """Run `sections`, which are the file's own or stand in for them."""
    study = file.study
    plans = [SectionPlan(file, name, section, overrides) for name, section in sections.items()]
    lenient = plans[0].adapted or len(sections) < len(study.sections)
    prose = "\n".join((study.text, *study.assumptions))
    names = {name: file.at("text") for text in quoted(prose) for name in parse_expression(text).names}
    names |= {name: plan.grid.at(key) for plan in plans for name, key in plan.names.items()}
    check_names_can_exist(names, plans, lenient)
    collector = Collector(plans, set(names), progress)
    with runner:
        collector.run(runner)
    _check_some_ran(plans, collector, lenient)
    check_names_exist(names, plans, collector.known, lenient)
    kept = {plan.name: _finished_rows(plan, collector.rows[plan.name]) for plan in plans}
    everything = [row for rows in kept.values() for row in rows]
    wording = Wording(study.labels, study.formats)
    quoter = Quoter(everything, everything, wording, lenient)
    return StudyReport(
        name=file.name,
        title=study.title or file.name,
        sections=[
            _section_result(
                plan,
                Quoter(kept[plan.name], everything, wording, lenient),
                collector,
                every_column,
                bool(study.text),
            )
            for plan in plans
        ],
        text=quoter.filled(study.text, file.at("text")),
        assumptions=[quoter.filled(line, file.at("assumptions")) for line in study.assumptions],
        overrides=json.loads(
            json.dumps({**overrides.fixed, **overrides.varied}, default=str), parse_constant=str
        ),
        reused=runner.reused,
    )


def _check_some_ran(plans: Sequence[SectionPlan], collector: Collector, lenient: bool) -> None:
    dead = [plan for plan in plans if not any(row.ran for row in collector.rows[plan.name].all)]
    if dead and (not lenient or len(dead) == len(plans)):
        reason = collector.rows[dead[0].name].all[0]["failure"]
        with errors_from(dead[0].grid.at()):
            raise InputError(f"no point could run. The first: {reason}")


def _finished_rows(plan: SectionPlan, rows: GridRows) -> list[GridRow]:
    """The rows that the table keeps, with every derived column."""
    for picks, values in plan.published:
        for row in rows.all:
            if all(same(row[column], wanted) for column, wanted in picks.items()):
                row.values |= {f"published.{name}": value for name, value in values.items()}
    for column, text in plan.metrics.items():
        with errors_from(plan.grid.at("metrics")):
            rows.derive(column, text)
    kept = [row for row in rows.all if not row.ran or row.meets(plan.section.where)]
    if plan.objectives:
        mark_front(kept, plan.objectives, plan.grid.at("pareto"))
    return kept


def _section_result(
    plan: SectionPlan, quoter: Quoter, collector: Collector, every_column: bool, has_prose: bool
) -> SectionResult:
    section, rows, wording = plan.section, quoter.own, quoter.wording
    layouts = dict.fromkeys(collector.standard[row] for row in rows)
    standard = sorted(
        dict.fromkeys(name for names in layouts for name in names),
        key=lambda name: (name == "validation", "." in name),
    )
    complete = every_column or not section.metrics
    shown = _shown_columns(plan, [name for name in _HEADLINE if name in standard] if complete else [])
    columns = list(dict.fromkeys([*plan.grid.columns, *shown, *(standard if complete else ()), "failure"]))
    is_ranked = every_column or not (has_prose or section.text)  # a study's prose gives its own answer
    tables = section.tables
    if tables is None:
        tables = _default_tables(plan, shown, every_column or len(rows) <= _MOST_DEFAULT_ROWS, is_ranked)
    ranking, figures = BestPoints(plan, rows, wording), section.figures
    if figures is None:
        wanted = {"time_us": complete, "speedup": plan.baseline}
        plotted = [*(name for name in wanted if wanted[name]), *section.metrics]
        figures = default_figures(plan, rows, list(dict.fromkeys(plotted)), ranking)
    metrics = dict.fromkeys([*(objective.metric for objective in plan.objectives), *section.metrics])
    ranges = [ranking.sentence_on(metric) for metric in metrics if is_ranked and metric != "time_us"]
    fastest = ranking.table() if is_ranked else None
    return SectionResult(
        name=plan.name,
        title=section.title,
        text=quoter.filled(section.text, plan.grid.at("text")),
        axes=plan.grid.columns,
        columns=columns,
        rows=[{column: _cell(row, column) for column in columns} for row in rows],
        excluded=plan.grid.size - len(rows),
        crossovers=[
            each for spec in section.crossovers for each in find_crossovers(plan, rows, spec, wording)
        ],
        published_source=section.published.source if section.published and plan.published else None,
        validation=dict(Counter(level for row in rows if (level := row.value("trust.level")))),
        best=ranking.best() if is_ranked else None,
        _ranges=list(filter(None, ranges)),
        _fastest=fastest,
        _tables=[text_table(spec, rows, shown, wording) for spec in tables],
        _charts=[
            chart(
                plan, rows, name, spec, quoter.filled(spec.caption, plan.grid.at(f"figures.{name}")), wording
            )
            for name, spec in figures.items()
        ],
    )


def _shown_columns(plan: SectionPlan, headline: list[str]) -> list[str]:
    published = plan.published_metrics()
    asked = [name for text in plan.section.where for name in parse_expression(text).names]
    metrics = [
        *headline,
        *plan.section.metrics,
        *(["speedup"] if plan.baseline else []),
        *published,
        *(crossover.metric for crossover in plan.section.crossovers),
        *(objective.metric for objective in plan.objectives),
        *(asked if headline else ()),
    ]
    columns = []
    for metric in metrics:
        columns += [metric, *([f"published.{metric}", f"error.{metric}"] if metric in published else [])]
    if plan.objectives:
        columns.append("pareto")
    return list(dict.fromkeys(columns))


def _default_tables(
    plan: SectionPlan, columns: list[str], with_every_point: bool, is_ranked: bool
) -> tuple[TableSpec, ...]:
    tables = (
        [TableSpec(title="Every point" if is_ranked or plan.objectives else "")] if with_every_point else []
    )
    if plan.objectives:  # it names the axes, which would be left out where the whole front agrees on them
        varied = [column for axis in plan.grid.axes if len(axis.steps) > 1 for column in axis.columns]
        front = TableSpec(title="Pareto front", where=("pareto",))
        tables.insert(0, front.model_copy(update={"columns": (*varied, *columns[:-1])}))
    return tuple(tables)


def _cell(row: GridRow, column: str) -> object:
    """Derived values lose the last digits, which are noise."""
    value = row.values.get(column) if column in row.values or not row.ran else row[column]
    return float(f"{value:.12g}") if isinstance(value, float) and column in row.rows.derived else value
