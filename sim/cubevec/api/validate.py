"""`cubevec.validate`."""

import os
from collections.abc import Mapping
from typing import Any

from cubevec.api.arguments import saved
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.tables.entries import TableSource, bundled_tables, load_entries
from cubevec.progress import Progress
from cubevec.report.files import check_output
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.measured.estimates import estimate_entries
from cubevec.studies.measured.sampling import per_table, split_by_shape, stratified
from cubevec.studies.measured.savings import ranked_savings
from cubevec.studies.measured.validate import ValidateResult, measured_entries, validation


def validate(
    *tables: TableSource,
    out: str | os.PathLike[str] | None = None,
    chip: ChipSource | None = None,
    where: Mapping[str, Any] | None = None,
    sample: int | None = None,
    held_back: bool = False,
    seed: int = 0,
    worst: int = 5,
    tune: int = 5,
    python: str | os.PathLike[str] | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> ValidateResult:
    """Compare predictions with the times measured in `tables`; by default, the bundled H100 tables.

    `where` keeps the rows whose columns have these values; `held_back`, the shapes that `calibrate` holds
    back with this `seed`; `sample`, that many rows of each table. `out` is a folder for the plot and the rows.
    `chip`, `python`, `tune`, `store` and `settings` are as for `predict`.
    """
    if (sample is not None and sample < 1) or worst < 0:
        raise InputError("--sample must be 1 or more, and --worst 0 or more")
    check_output(out)
    entries = measured_entries(
        load_entries(tables or bundled_tables().values(), chip, settings, where, python)
    )
    if held_back:
        entries = split_by_shape([entry for entry in entries if not entry.row.failure], seed)[1]
        if not entries:
            raise InputError("--held-back: nothing is held back from fewer than two shapes; leave it out")
    if sample:
        of_tables = per_table(entry for entry in entries if not entry.row.other_op).values()
        entries = [entry for rows in of_tables for entry in stratified(rows, sample, seed)] or entries
    with Runner(workers, scheduler, store, engine, progress) as runner:
        pairs = estimate_entries(entries, runner)
        return saved(validation(pairs, ranked_savings(pairs, runner, tune), worst), out)
