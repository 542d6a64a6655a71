"""What a study's report holds, in order, for Markdown, the page and the terminal alike."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cubevec.importers.study_file import ONLY_SECTION
from cubevec.report.document import Bullets, FileLinks, Part, Plot, Prose, Section, TextTable
from cubevec.studies.grid.charts import Chart
from cubevec.studies.grid.result import SectionResult, StudyResult
from cubevec.studies.grid.wording import shown

_MOST_REASONS, _MOST_CROSSOVERS = 5, 40


@dataclass(frozen=True)
class Drawn(Plot):
    """A plot that is also a file beside the report."""

    file: str = ""


def _chart_name(section: SectionResult, chart: Chart) -> str:
    """Its file's name, without the suffix."""
    return chart.name if section.name == ONLY_SECTION else f"{section.name}.{chart.name}"


def charts(result: StudyResult) -> dict[str, Chart]:
    """Those with something to show, by name."""
    pairs = ((section, chart) for section in result.sections for chart in section._charts)
    return {_chart_name(section, chart): chart for section, chart in pairs if chart.panels}


def contents(
    result: StudyResult, plots: Mapping[str, Drawn], table_format: str, most_rows: int
) -> list[Section]:
    """With a `table_format`, each section links to its table's file."""
    opening: list[Part] = [Prose(result.text)] * bool(result.text)
    if result.overrides:
        stated = ", ".join(f"{key}={shown(value)}" for key, value in result.overrides.items())
        caveat = (
            " The prose was written for the study's own settings; the numbers quoted in it are this run's."
        )
        has_prose = result.text or any(section.text for section in result.sections)
        opening.insert(0, f"Run with {stated}.{caveat * bool(has_prose)}")
    sections = [Section("", opening)] * bool(opening)
    for section in result.sections:
        title = section.title or (section.name if len(result.sections) > 1 else "")
        sections.append(Section(title, list(_parts(section, plots, table_format, most_rows))))
    if result.assumptions:
        listed = "\n".join("- " + line.replace("\n", "\n  ") for line in result.assumptions)
        sections.append(Section("Assumptions", [Prose(listed)]))
    return sections


def _parts(
    section: SectionResult, plots: Mapping[str, Drawn], table_format: str, most_rows: int
) -> Iterator[Part]:
    if section.text:
        yield Prose(section.text)
    for chart in section._charts:
        if not chart.panels:
            yield f"No point has a value for the figure '{chart.name}'."
        elif _chart_name(section, chart) in plots:
            yield plots[_chart_name(section, chart)]
    for table in section._tables:
        if table.rows and table.headers:
            note = f"The first {most_rows} of {len(table.rows):,} rows; the CSV of --out has all."
            yield from [f"{table.title}:"] * bool(table.title)
            yield TextTable(
                table.headers,
                table.rows[:most_rows],
                table.word_columns,
                note * (len(table.rows) > most_rows),
            )
    if section.published_source:
        yield Prose(f"Published values: {section.published_source}")
    if summaries := [f"{crossover.summary}." for crossover in section.crossovers]:
        more = [f"And {len(summaries) - _MOST_CROSSOVERS:,} more, which --json gives."]
        yield Bullets(summaries[:_MOST_CROSSOVERS] + more * (len(summaries) > _MOST_CROSSOVERS))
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
        reasons, first = (
            Counter(row["failure"] for row in failed),
            {row["failure"]: row for row in reversed(failed)},
        )
        lines = [
            ", ".join(f"{axis}={shown(first[reason][axis])}" for axis in section.axes)
            + f" and {count - 1:,} more" * (count > 1)
            + f": {reason}"
            for reason, count in reasons.most_common(_MOST_REASONS)
        ]
        yield Bullets(
            lines + ["The table's failure column has the other reasons."] * (len(reasons) > _MOST_REASONS)
        )
