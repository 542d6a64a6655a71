"""`cubevec.run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cubevec.api.arguments import saved
from cubevec.hardware.chip_file import ChipSource
from cubevec.importers.case_file import CaseSource
from cubevec.importers.workload import load_workload
from cubevec.progress import Progress
from cubevec.report.files import check_output
from cubevec.runner.runner import Runner


def run(
    case: CaseSource = None,
    *,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Any:
    """Simulate a workload: a bundled one's name, a file, or a mapping of its keys.

    A case gives a RunReport, and a step of a `model` a ModelReport.
    `settings` override its keys (`m=16`); chip keys go as `**{"chip.clock_mhz": 2000}`.
    """
    runner = Runner(1, store=False, engine=engine, progress=progress, logs_warnings=False)
    return run_on(runner, case, {"chip": chip, **settings}, out)


def run_on(runner: Runner, case: CaseSource, overrides: Mapping[str, Any], out: str | Path | None) -> Any:
    """`run`, on that runner."""
    check_output(out)
    workload = load_workload(case, overrides)
    with runner:
        return saved(workload.result(runner.runs(workload)), out)
