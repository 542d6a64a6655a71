"""`cubevec.model`."""

import os
from pathlib import Path
from typing import Any

from cubevec.api.run import run_on
from cubevec.graph.model.result import ModelReport
from cubevec.hardware.chip_file import ChipSource
from cubevec.progress import Progress
from cubevec.runner.runner import Runner


def model(
    config: str | os.PathLike[str],
    *,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ModelReport:
    """Simulate a prefill or decode step of a config.json, its folder, a description or a bundled model.

    `settings` are the step's keys (`batch`, `q_len`, `kv_len`, `output_len`, `tp`, `dp`, `ep`, ...), number
    formats (`w_dtype="w4a8"`), schedule keys and `chip.KEY`s. With `out`, the report's files go to that folder.
    """
    runner = Runner(workers, store=False, engine=engine, progress=progress, logs_warnings=False)
    report: ModelReport = run_on(runner, {"model": config}, {"chip": chip, **settings}, out)
    return report
