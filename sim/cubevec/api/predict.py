"""`cubevec.predict`."""

import os
from pathlib import Path
from typing import Any

from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.tables.entries import TableSource, load_entries
from cubevec.report.files import write_file
from cubevec.report.measured.files import check_output
from cubevec.report.measured.rows import predicted_csv
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.measured.estimates import estimate_entries
from cubevec.studies.measured.predict import PredictResult, prediction
from cubevec.studies.measured.savings import ranked_savings


def predict(
    table: TableSource,
    *,
    out: str | os.PathLike[str] | None = None,
    chip: ChipSource | None = None,
    tune: int = 5,
    engine: str = "auto",
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> PredictResult:
    """Simulate every row of a table or profile. A row that cannot run has a `failure`.

    `out` is a CSV file to write. `chip` serves the rows that name none, or replaces the table's if all do.
    `settings` override keys in every row. In an Ascend profile, the `tune` longest kernels are also tuned.
    """
    check_output(out, is_folder=False)
    entries = load_entries([table], chip, settings)
    with Workers(workers, store=False) as pool:
        pairs = list(zip(entries, estimate_entries(entries, pool, engine, progress), strict=True))
        result = prediction(pairs, ranked_savings(pairs, pool, tune, progress))
    if out is not None:
        write_file(Path(out), predicted_csv(result))
    return result
