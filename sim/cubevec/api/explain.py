"""`cubevec.explain`."""

from typing import Any

from cubevec.errors import InputError
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource
from cubevec.importers.workload import load_workload
from cubevec.progress import Progress
from cubevec.runner.runner import Runner, StoreChoice
from cubevec.studies.explain.result import ExplainResult
from cubevec.studies.explain.what_if import explanation

_MOST_FACTOR = 16


def explain(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    factor: float = 2,
    workers: int | None = None,
    scheduler: str | None = None,
    store: StoreChoice = True,
    progress: Progress | None = None,
    **settings: Any,
) -> ExplainResult:
    """Simulate a workload again with each figure of its chip improved by `factor`, and with nearby schedules."""
    if not 1 < factor <= _MOST_FACTOR:
        raise InputError(f"--factor: must be above 1 and at most {_MOST_FACTOR}, not {factor:g}")
    workload = load_workload(case, {"chip": chip, **settings})
    with Runner(workers, scheduler, store, "compiled", progress) as runner:
        return explanation(workload, factor, runner)
