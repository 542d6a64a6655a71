"""What `compare --out` writes beside each run's own folder."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cubevec.report import run_plots, run_tables
from cubevec.report.case_file import case_file
from cubevec.report.document import Code, FileLinks, Plot, Section
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.page import html_page
from cubevec.report.run_files import PAGE
from cubevec.report.style import figure_bytes
from cubevec.studies.compare import Comparison

_LONGEST_FOLDER = 60


def folder_names(names: Sequence[str]) -> list[str]:
    """A plain, distinct folder name for each run. With no dot in it, it cannot be one of the files."""
    folders: list[str] = []
    for name in names:
        folder = re.sub(r"[^\w-]+", "-", name)[-_LONGEST_FOLDER:].strip("-") or "run"
        while folder.casefold() in (taken.casefold() for taken in folders):
            folder += f"-{len(folders) + 1}"
        folders.append(folder)
    return folders


def write_comparison(
    comparison: Comparison, folder: Path, plot_format: str, run_folders: Mapping[str, str]
) -> list[Path]:
    """Its JSON, its plot and its page, which links to the runs' pages."""
    runs = comparison.runs
    plot = figure_bytes(run_plots.comparison_figure(runs), plot_format)
    pages = [(name, f"{run_folder}/{PAGE}") for name, run_folder in run_folders.items()]
    sections = [
        *run_tables.why_sections(comparison),
        run_tables.validation_section(runs),
        Section("Side by side", [Plot(plot), run_tables.side_by_side_table(runs)]),
        Section("Stalls", [Plot(run_plots.comparison_stalls_figure(runs))]),
        Section("Roofline", [Plot(run_plots.roofline_figure(runs))]),
        *[Section("Each run's timeline, traffic and blocks", [FileLinks(pages)])] * bool(pages),
        Section("Inputs", [Code(case_file(run.case, run.schedule)) for run in runs]),
    ]
    return [
        write_file(folder / "comparison.json", json_text(comparison.to_dict())),
        write_file(folder / f"comparison.{plot_format}", plot),
        write_file(
            folder / PAGE, html_page(run_tables.comparison_title(comparison), comparison.verdict, sections)
        ),
    ]
