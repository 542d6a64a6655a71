"""Predictions as a CSV: the table's own columns, then ours."""

from typing import Any

from cubevec.importers.tables.sheet import clean, column_key
from cubevec.importers.tables.table import PIPES, PROFILE_KINDS
from cubevec.reading.bundled import squeezed
from cubevec.report.csv_text import csv_text
from cubevec.studies.measured.predict import PredictedRow, PredictResult

_ALWAYS = ("predicted_us", "predicted_hbm_read_bytes", "failure")


def predicted_csv(result: PredictResult) -> str:
    """A column that an earlier prediction left in the table gets the new values."""
    own = [clean(name) for name in result.columns]
    added = [_added(result, row) for row in result.rows]
    always = _ALWAYS if result.kind == "cases" else (*_ALWAYS, "m", "n", "k")
    filled = [name for name in added[0] if name in always or any(row[name] is not None for row in added)]
    columns = own + [name for name in filled if name not in own]
    keys = [column_key(name) for name in columns]
    lines = []
    for row, values in zip(result.rows, added, strict=True):
        cells: list[Any] = [*row.cells, *[None] * (len(columns) - len(own))]
        for at, key in enumerate(keys):
            is_size = key in ("m", "n", "k")
            # A size stays as written where it could not be read, or where it is that of one of a batch.
            as_written = is_size and at < len(own) and (values[key] is None or result.kind == "cutlass")
            if key in values and not as_written:
                cells[at] = values[key]
        lines.append(cells)
    return csv_text(columns, lines)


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
    return values | {
        "saving_rank": row.saving_rank,
        "saving_us": saving and round(saving.saving_us / saving.calls, 6),
        "best_us": saving and saving.best_us,
        "best_schedule": saving and [f"{key}={value}" for key, value in saving.best_schedule.items()],
        "predicted_notes": "; ".join(row.notes) or None,
        "validation": row.validation or None,
    }
