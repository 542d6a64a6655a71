"""`cubevec.predict`."""

import os
from typing import Any

from cubevec.api.arguments import saved
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.tables.entries import TableSource, load_entries
from cubevec.progress import Progress
from cubevec.report.files import check_output
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.measured.estimates import estimate_entries
from cubevec.studies.measured.predict import PredictResult, prediction
from cubevec.studies.measured.savings import ranked_savings


def predict(
    table: TableSource,
    *,
    out: str | os.PathLike[str] | None = None,
    chip: ChipSource | None = None,
    tune: int = 5,
    python: str | os.PathLike[str] | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> PredictResult:
    """Simulate every row of a table or profile. A row that cannot run has a `failure`.

    `out` is a CSV file to write. `chip` serves the rows that name none, or replaces the table's if all do.
    `settings` override keys in every row. In an Ascend profile, the `tune` longest kernels are also tuned.
    `python` is the file of the rows' `function`s, which is then run.
    `workers`, `scheduler` and `store` are as for `sweep`, so an interrupted call resumes.
    """
    check_output(out, is_folder=False)
    entries = load_entries([table], chip, settings, python=python)
    with Runner(workers, scheduler, store, engine, progress) as runner:
        pairs = estimate_entries(entries, runner)
        return saved(prediction(pairs, ranked_savings(pairs, runner, tune)), out)
