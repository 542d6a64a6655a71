"""`cubevec.load_result`."""

from pathlib import Path

from cubevec.analysis.result import RunResult
from cubevec.api.compare import ComparisonReport
from cubevec.api.run import RunReport
from cubevec.studies.result_files import read_stored


def load_result(path: str | Path) -> RunReport | ComparisonReport:
    """Read back the JSON that `run` or `compare` wrote or printed, or the `--out` folder that holds it."""
    stored = read_stored(Path(path))
    return RunReport._of(stored) if isinstance(stored, RunResult) else ComparisonReport._of(stored)
