"""`cubevec.run`."""

from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.spec.chip_file import ChipSource
from cubevec.spec.settings import CaseSource, load_job
from cubevec.studies.simulate import simulate


def run(
    case: CaseSource = None, *, chip: ChipSource | None = None, engine: str = "auto", **settings: Any
) -> RunResult:
    """Simulate one case: a bundled workload's name, a file, or a mapping of its keys.

    `settings` override case and schedule keys (`m=16`); chip keys go as `**{"chip.clock_mhz": 2000}`.
    """
    return simulate(load_job(case, {"chip": chip, **settings}), engine).result
