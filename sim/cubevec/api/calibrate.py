"""`cubevec.calibrate`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.tables.entries import TableSource, load_entries
from cubevec.progress import Progress
from cubevec.report.files import check_output, write_file
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.measured.calibrate import Bench, CalibrateResult, calibration
from cubevec.studies.measured.constants import ChipFiles, chip_file, names_folder
from cubevec.studies.measured.validate import measured_entries


def calibrate(
    *tables: TableSource,
    out: str | os.PathLike[str] | None = None,
    in_place: bool = False,
    chip: str | Path | None = None,
    where: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
    skip: str | Sequence[str] = (),
    sample: int = 120,
    rounds: int = 2,
    seed: int = 0,
    python: str | os.PathLike[str] | None = None,
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> CalibrateResult:
    """Fit the figures that have `fit` bounds to `sample` rows of `tables`, holding a quarter of the shapes back.

    `out` is a new chip file, a folder for one for each chip, or a chip file in use, which is then rewritten.
    `in_place` rewrites every file that states a fitted figure. `only` and `skip` are keys or patterns.
    `chip`, `python`, `where`, `store` and `settings` are as for `validate`.
    """
    if not tables or sample < 1 or rounds < 1:
        raise InputError(
            "calibrate needs a table of measured times, and a --sample and --rounds of 1 or more"
        )
    check_output(out, is_folder=out is not None and names_folder(Path(out)))
    entries = measured_entries(load_entries(tables, chip, settings, where, python))
    unread = Counter(entry.row.failure for entry in entries if entry.row.failure and not entry.row.other_op)
    file_of = cache(chip_file) if isinstance(chip, str | Path | None) else chip_file
    chips = {entry: file_of(entry.settings["chip"]) for entry in entries if not entry.row.failure}
    if not chips:
        raise InputError(f"no row can be simulated: {entries[0].row.failure}")
    files = ChipFiles(dict.fromkeys(chips.values()), None if out is None else Path(out), in_place)
    constants = files.constants(*([keys] if isinstance(keys, str) else keys for keys in (only, skip)))
    if not constants:
        raise InputError("--skip leaves no constant to fit")
    with Runner(workers, scheduler, store, engine, progress) as runner:
        result, values, measured = calibration(Bench(chips, runner), constants, sample, rounds, seed)
    texts = files.texts(values, measured, _description(result))
    for path, text in texts.items():
        write_file(path, text)
    failures = dict((unread + Counter(result.failures)).most_common())
    return replace(result, failures=failures, files=tuple(map(str, texts)))


def _description(result: CalibrateResult) -> str:
    fitted = f"fitted to {', '.join(dict.fromkeys(one.table for one in result.tables))}"
    if not (unseen := result.overall.held_back):
        return fitted
    return f"{fitted}; {unseen.mean:.1%} off on {unseen.rows} rows of shapes held back"
