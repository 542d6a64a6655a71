"""`cubevec.check`."""

from typing import Any

from cubevec.checking.check import CheckResult
from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource, overridden
from cubevec.importers.workload import names_a_model, names_a_program
from cubevec.ops.settings import resolve
from cubevec.progress import Progress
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
    stated, source = overridden(case, {"chip": chip, **settings})
    if names_a_model(stated) or names_a_program(stated):
        raise InputError(
            "check executes one op; `cubevec run --out DIR` writes each op of a model or a program to DIR/cases"
        )
    return check_job(resolve(stated, source), data_seed, progress)
