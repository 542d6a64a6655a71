"""What `validate --out` writes, and a check of any output before long work."""

import os
import re
from pathlib import Path

from cubevec.errors import InputError
from cubevec.report.document import Plot, Section
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.measured.rows import predicted_csv
from cubevec.report.measured.views import validation_view
from cubevec.report.page import html_page
from cubevec.studies.measured.validate import ValidateResult


def check_output(out: str | os.PathLike[str] | None, is_folder: bool) -> None:
    """Refuse a place that cannot be written to, so that minutes of work are not lost."""
    if out is None:
        return
    path = Path(out).absolute()
    nearest = next(place for place in (path, *path.parents) if os.access(place, os.F_OK))
    if nearest.is_dir() != (is_folder or nearest != path):
        found = "folder; name a file" if nearest.is_dir() else "file, not a folder"
        raise InputError(f"{out}: cannot write it: {nearest} is a {found}")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{out}: cannot write it: {nearest} is read-only")


def write_validation(result: ValidateResult, folder: Path) -> None:
    """The figures, each table's rows, a plot of predicted against measured, and a page."""
    write_file(folder / "validation.json", json_text(result.to_dict()))
    for table, rows in result.predictions.items():
        name = re.sub(r"[^\w.-]+", "_", table).strip("_.")
        write_file(folder / f"{name}.predicted.csv", predicted_csv(rows))
    title, verdict, sections = validation_view(result)
    if result.tables:
        from cubevec.report.measured.plot import validation_figure
        from cubevec.report.style import figure_bytes

        plot = figure_bytes(validation_figure(result))
        write_file(folder / "validation.png", plot)
        sections = [sections[0], Section("", [Plot(plot, "Predicted against measured time")]), *sections[1:]]
    write_file(folder / "report.html", html_page(title, verdict, sections))
