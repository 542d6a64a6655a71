"""`cubevec.load_result`."""

from pathlib import Path

from cubevec.analysis.result import RunReport
from cubevec.graph.model.result import ModelReport
from cubevec.graph.program.result import ProgramResult
from cubevec.studies.compare import ComparisonReport
from cubevec.studies.result_files import read_result


def load_result(path: str | Path) -> RunReport | ModelReport | ProgramResult | ComparisonReport:
    """Read back the JSON that `run`, `model` or `compare` wrote or printed, or the `--out` folder that holds it."""
    return read_result(Path(path))
