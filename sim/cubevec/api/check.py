"""`cubevec.check`."""

from typing import Any

from cubevec.checking.check import CheckResult, Progress
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, load_job
from cubevec.studies.check import check_job


def check(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    data_seed: int = 0,
    progress: Progress | None = None,
    **settings: Any,
) -> CheckResult:
    """Execute a case's schedule on seeded arrays, compare it with NumPy, and look for races.

    `case`, `chip` and `settings` are as for `run`. `progress` is called with the blocks begun and their total.
    """
    return check_job(load_job(case, {"chip": chip, **settings}), data_seed, progress)
