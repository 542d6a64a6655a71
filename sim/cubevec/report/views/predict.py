"""Predictions: a summary, and as a CSV the table's own columns followed by ours."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cubevec.importers.tables.grid import clean, column_key
from cubevec.importers.tables.table import PIPES, PROFILE_KINDS
from cubevec.reading.bundled import squeezed
from cubevec.report.csv_text import csv_lines
from cubevec.report.document import Bullets, Document, Section, TextTable
from cubevec.report.files import Files
from cubevec.report.measured_tables import (
    SHOWN_NOTES,
    SHOWN_ROWS,
    left_out,
    savings_sections,
    share_text,
    time_text,
)
from cubevec.studies.measured.predict import PredictedRow, PredictResult

_ALWAYS = ("predicted_us", "predicted_hbm_read_bytes", "failure", "predicted_low_us", "predicted_high_us")
_OF_SAVINGS = ("saving_us", "best_us", "best_schedule")


def document(result: PredictResult) -> Document:
    """A profile's ranking, or any other table's first rows; then what did not run."""
    ran = [row for row in result.rows if row.predicted_us]
    total_us = sum(row.predicted_us or 0 for row in ran)
    noted: dict[str, int] = {}
    for row in ran:
        noted |= {note: row.line for note in row.notes if note not in noted}
    notes = [
        *_first(row.validation for row in ran),
        *_first(f"Line {line} and any like it: {note}." for note, line in noted.items()),
    ]
    sections = [
        *(savings_sections(result.savings) if result.savings else [Section("", [_rows(ran)])]),
        Section("Notes", [Bullets(notes)]),
        *left_out(result),
    ]
    verdict = f"{len(ran):,} of {len(result.rows):,} rows ran, and take {time_text(total_us)} us in all."
    return Document("Predictions", verdict, sections)


def files(result: PredictResult, out: Path, plot_format: str) -> Files:
    """Every row, in the one file that `out` names."""
    yield out, predicted_csv(result)


def predicted_csv(result: PredictResult) -> Iterator[str]:
    """Line by line. A column that an earlier prediction left in the table gets the new values."""
    own = [clean(name) for name in result.columns]
    stated = {name for row in result.rows for name, value in _added(result, row).items() if value is not None}
    always: tuple[str, ...] = _ALWAYS if result.kind == "cases" else (*_ALWAYS, "m", "n", "k")
    if result.savings:
        always += _OF_SAVINGS
    filled = [name for name in _added(result, result.rows[0]) if name in always or name in stated]
    columns = own + [name for name in filled if name not in own]
    keys = [column_key(name) for name in columns]

    def line(row: PredictedRow) -> list[Any]:
        values = _added(result, row)
        cells: list[Any] = [*row.cells, *[None] * (len(columns) - len(own))]
        for at, key in enumerate(keys):
            is_size = key in ("m", "n", "k")
            # A size stays as written where it could not be read, or where it is that of one of a batch.
            as_written = is_size and at < len(own) and (values[key] is None or result.kind == "cutlass")
            if key in values and not as_written:
                cells[at] = values[key]
        return cells

    return csv_lines(columns, map(line, result.rows))


def _added(result: PredictResult, row: PredictedRow) -> dict[str, Any]:
    values: dict[str, Any] = {"m": row.m, "n": row.n, "k": row.k}
    values |= {name: getattr(row, name) for name in _ALWAYS}
    if result.kind != "cases":
        values["time_us"] = row.time_us
    names_chip = result.kind == "cases" and squeezed(row.chip) in map(squeezed, row.cells)
    values["predicted_chip"] = None if names_chip or row.failure else row.chip
    is_profile = result.kind in PROFILE_KINDS
    for pipe in PIPES:
        shown = is_profile or pipe in row.pipe_ratios
        values[f"predicted_{pipe}_ratio"] = row.predicted_pipe_ratios.get(pipe) if shown else None
    saving = result.savings[row.saving_rank - 1] if row.saving_rank else None
    saving = saving if saving and saving.tuned else None
    return values | {
        "saving_rank": row.saving_rank,
        "saving_us": saving and round(saving.saving_us / saving.calls, 6),
        "best_us": saving and saving.best_us,
        "best_schedule": saving and [f"{key}={value}" for key, value in saving.best_schedule.items()],
        "predicted_notes": "; ".join(row.notes) or None,
        "validation": row.validation or None,
    }


def _rows(rows: Sequence[PredictedRow]) -> TextTable:
    def cells(row: PredictedRow) -> tuple[object, ...]:
        error = row.predicted_us / row.time_us - 1 if row.time_us and row.predicted_us else None
        times = time_text(row.predicted_us), time_text(row.time_us), share_text(error, "+")
        return row.line, f"{row.name} {row.case}".strip(), row.bound, *times

    headers = ["line", "case", "bound", "predicted us"]
    if any(row.time_us for row in rows):
        headers += ["measured us", "error"]
    shown = [cells(row)[: len(headers)] for row in rows]
    return TextTable(headers, shown, word_columns=(1, 2), rest="-o FILE.csv writes them all").cut(SHOWN_ROWS)


def _first(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, notes)))[:SHOWN_NOTES]
