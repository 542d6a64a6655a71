"""The files of a study or sweep."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.report.csv_text import csv_text
from cubevec.report.document import Prose
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.study.contents import Drawn, charts, contents
from cubevec.report.study.markdown import markdown_text
from cubevec.studies.grid.result import SCHEMA_VERSION, StudyResult

_TABLE_FORMATS = ("csv", "jsonl")
_MOST_MARKDOWN_ROWS, _MOST_PAGE_ROWS = 100, 2000


def chosen_format(table_format: str | None, out: Path | None = None) -> str:
    """The table's format: that of the file `out`, if it names one; by default CSV."""
    stated = table_format.lower() if table_format else None
    if stated and stated not in _TABLE_FORMATS:
        raise InputError(f"--format: '{table_format}' is not known; {suggestion(stated, _TABLE_FORMATS)}")
    if out is not None and names_a_file(out):
        if stated not in (None, out.suffix[1:].lower()):
            raise InputError(f"--format {stated} does not suit {out}; leave it out")
        return out.suffix[1:].lower()
    if out is not None and out.is_file():
        raise InputError(
            f"--out {out}: is a file; name a folder, or a file that ends in .csv, .jsonl or .json"
        )
    return stated or "csv"


def names_a_file(out: Path) -> bool:
    """Whether `--out` means one file, and not a folder."""
    return out.suffix[1:].lower() in (*_TABLE_FORMATS, "json") and not out.is_dir()


def table_text(columns: Sequence[str], rows: Sequence[Mapping[str, Any]], table_format: str) -> str:
    """A header and a line for each point, or a JSON object on each line."""
    if table_format == "csv":
        return csv_text(columns, ([row[column] for column in columns] for row in rows))
    return "".join(
        json.dumps({**row, "schema_version": SCHEMA_VERSION}, allow_nan=False) + "\n" for row in rows
    )


def drawn_charts(result: StudyResult, plot_format: str) -> dict[str, Drawn]:
    """Each figure's file, by its name."""
    from cubevec.report.study.plots import draw_chart
    from cubevec.report.style import check_plot_format, figure_bytes

    suffix = check_plot_format(plot_format)
    return {
        name: Drawn(figure_bytes(draw_chart(chart), suffix), Prose(chart.caption), f"{name}.{suffix}")
        for name, chart in charts(result).items()
    }


def write_study(result: StudyResult, out: Path, table_format: str | None, plot_format: str) -> list[Path]:
    """The table or the JSON alone, if `out` names one. Else a table for each section, the plots and both reports."""
    from cubevec.report.page import html_page

    suffix = chosen_format(table_format, out)
    if suffix == "json":
        return [write_file(out, json_text(result.to_dict()))]
    if names_a_file(out):
        return [write_file(out, table_text(result.columns, result.rows, suffix))]
    paths = [
        write_file(out / f"{section.name}.{suffix}", table_text(section.columns, section.rows, suffix))
        for section in result.sections
    ]
    plots = drawn_charts(result, plot_format)
    paths += [
        write_file(out / plot.file, plot.figure) for plot in plots.values() if isinstance(plot.figure, bytes)
    ]
    markdown = markdown_text(result.title, contents(result, plots, suffix, _MOST_MARKDOWN_ROWS))
    page = html_page(result.title, "", contents(result, plots, suffix, _MOST_PAGE_ROWS))
    return [*paths, write_file(out / "report.md", markdown), write_file(out / "report.html", page)]
