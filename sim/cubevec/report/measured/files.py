"""What `validate --out` writes."""

import re
from pathlib import Path

from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.report.measured.rows import predicted_csv
from cubevec.studies.measured.validate import ValidateResult


def write_validation(result: ValidateResult, folder: Path) -> None:
    """The figures, a plot of predicted against measured, and each table's rows."""
    write_file(folder / "validation.json", json_text(result.to_dict()))
    for table, rows in result.predictions.items():
        name = re.sub(r"[^\w.-]+", "_", table).strip("_.")
        write_file(folder / f"{name}.predicted.csv", predicted_csv(rows))
    if result.tables:
        from cubevec.report.measured.plot import validation_figure
        from cubevec.report.style import figure_bytes

        write_file(folder / "validation.png", figure_bytes(validation_figure(result)))
