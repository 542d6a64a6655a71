"""A study's points as one table: its format, and its text."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.report.csv_text import csv_text
from cubevec.report.files import check_output
from cubevec.result import SCHEMA_VERSION

_TABLE_FORMATS = ("csv", "jsonl")


def chosen_format(table_format: str | None, out: Path | None = None) -> str:
    """The table's format: that of the file `out`, if it names one; by default CSV."""
    stated = table_format.lower() if table_format else None
    if stated and stated not in _TABLE_FORMATS:
        raise InputError(f"--format: '{table_format}' is not known; {suggestion(stated, _TABLE_FORMATS)}")
    if out is not None and names_a_file(out):
        if stated not in (None, out.suffix[1:].lower()):
            raise InputError(f"--format {stated} does not suit {out}; leave it out")
        return out.suffix[1:].lower()
    return stated or "csv"


def check_table_output(out: str | Path | None) -> None:
    """Refuse before the work an `out` that would fail after it."""
    check_output(out, is_folder=not names_a_file(Path(out or "")))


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
