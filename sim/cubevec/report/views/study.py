"""A study or a sweep: its prose, figures, tables and findings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cubevec.errors import InputError, suggestion
from cubevec.importers.study_file import ONLY_SECTION
from cubevec.report import plots
from cubevec.report.document import Bullets, Document, FileLinks, Part, Plot, Prose, Section, TextTable
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.markdown import markdown_text
from cubevec.report.table_files import chosen_format, names_a_file, table_text
from cubevec.studies.grid.charts import Chart
from cubevec.studies.grid.result import SectionResult, StudyReport
from cubevec.studies.grid.wording import shown
from cubevec.studies.groups import grouped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_REASONS, _MOST_CROSSOVERS = 5, 40


def document(result: StudyReport, table_format: str = "") -> Document:
    """With a `table_format`, each section links to its table's file."""
    opening: list[Part] = [Prose(result.text)]
    if result.overrides:
        stated = f"Run with {', '.join(f'{key}={shown(value)}' for key, value in result.overrides.items())}."
        if result.text or any(section.text for section in result.sections):
            stated += " The prose was written for the study's own settings; the numbers quoted in it are this run's."
        opening.insert(0, stated)
    sections = [Section("", opening)]
    summaries = [section.best.summary if section.best else "" for section in result.sections]
    verdict = summaries[0] if len(summaries) == 1 else ""
    for section, summary in zip(result.sections, summaries, strict=True):
        title = section.title or (section.name if len(result.sections) > 1 else "")
        sections.append(Section(title, ["" if verdict else summary, *_parts(section, table_format)]))
    assumptions = "\n".join("- " + line.replace("\n", "\n  ") for line in result.assumptions)
    return Document(result.title, verdict, [*sections, Section("Assumptions", [Prose(assumptions)])])


def files(result: StudyReport, out: Path, plot_format: str, table_format: str | None) -> Files:
    """The table or the JSON alone, if `out` names one. Else a table for each section, the plots and both reports."""
    suffix = chosen_format(table_format, out)
    if names_a_file(out):
        yield out, json_text(result) if suffix == "json" else table_text(result.columns, result.rows, suffix)
        return
    for section in result.sections:
        yield out / f"{section.name}.{suffix}", table_text(section.columns, section.rows, suffix)
    whole = document(result, suffix)
    yield from page_files(whole, out, plot_format)
    yield out / "report.md", markdown_text(whole, plot_format)


def figure(result: StudyReport, name: str | None) -> "Figure":
    """One of the plots; by default the first."""
    parts = (part for section in document(result).sections for part in section.parts)
    known = {part.name: part for part in parts if isinstance(part, Plot)}
    if not known:
        raise InputError(f"{result.name} has no figure; vary a key")
    if name is not None and name not in known:
        raise InputError(f"figure: '{name}' is not known; {suggestion(name, known)}")
    return known[name or next(iter(known))].draw()


def _plot(section: SectionResult, chart: Chart) -> Part:
    if not chart.panels:
        return f"No point has a value for the figure '{chart.name}'."
    name = chart.name if section.name == ONLY_SECTION else f"{section.name}.{chart.name}"
    spec, title = chart.spec, chart.wording.title
    shows = "Which core runs which block"
    if spec.kind != "map":
        measured = [str(spec.value)] if spec.kind == "heatmap" else spec.y
        shows = f"{' and '.join(map(title, measured))} against {title(str(spec.x))}"
    return Plot(lambda: plots.draw_chart(chart), f"{shows}. {spec.title}".strip(), name, Prose(chart.caption))


def _parts(section: SectionResult, table_format: str) -> Iterator[Part]:
    yield Prose(section.text)
    summaries = [f"{crossover.summary}." for crossover in section.crossovers]
    if (more := len(summaries) - _MOST_CROSSOVERS) > 0:
        summaries[_MOST_CROSSOVERS:] = [f"And {more:,} more, which --json gives."]
    yield Bullets([*summaries, *section._ranges])
    yield from (_plot(section, chart) for chart in section._charts)
    tables = [
        table for table in (section._fastest, *section._tables) if table and table.rows and table.headers
    ]
    for table in tables:
        yield f"{table.title}:" if table.title else ""
        yield TextTable(table.headers, table.rows, table.word_columns, rest="the CSV of --out has all")
    if section.published_source:
        yield Prose(f"Published values: {section.published_source}")
    yield from _left_out(section)
    if section.validation:
        counts = ", ".join(f"{count:,} {extent}" for extent, count in section.validation.items())
        yield f"Points by how far their kind of kernel has been checked on a real chip: {counts}."
    if table_format:
        name = f"{section.name}.{table_format}"
        yield FileLinks([(f"Every point: {name}", name)])


def _left_out(section: SectionResult) -> Iterator[Part]:
    total = len(section.rows) + section.excluded
    if section.excluded:
        yield f"{section.excluded:,} of {total:,} points do not meet the conditions, and are left out."
    failed = [row for row in section.rows if row["failure"]]
    if failed:
        yield f"{len(failed):,} of {total:,} points could not run:"
        lines = []
        for rows in sorted(grouped(failed, lambda row: row["failure"]).values(), key=len, reverse=True):
            first = ", ".join(f"{axis}={shown(rows[0][axis])}" for axis in section.axes)
            which = f"{first} and {len(rows) - 1:,} more" if len(rows) > 1 else first
            lines.append(f"{which}: {rows[0]['failure']}")
        if len(lines) > _MOST_REASONS:
            lines[_MOST_REASONS:] = ["The table's failure column has the other reasons."]
        yield Bullets(lines)
