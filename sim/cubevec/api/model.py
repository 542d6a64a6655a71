"""`cubevec.model`."""

import os
from pathlib import Path
from typing import Any

from cubevec.spec.chip_file import ChipSource
from cubevec.spec.models.job import resolve_model
from cubevec.spec.settings import flatten
from cubevec.studies.model.result import ModelResult
from cubevec.studies.model.simulate import simulate_model
from cubevec.studies.workers import Progress, Workers

_TOKENS_WORTH_WORKERS = 512  # a smaller step is simulated sooner than other processes start


def model(
    config: str | os.PathLike[str],
    *,
    chip: ChipSource | None = None,
    engine: str = "auto",
    out: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ModelResult:
    """Simulate a prefill or decode step of a config.json, its folder, a description or a bundled model.

    `settings` are the step's keys (`batch`, `q_len`, `kv_len`, `tp`, `dp`, `ep`, `fuse`, `chunks`), number
    formats (`w_dtype="w4a8"`), schedule keys and `chip.KEY`s. With `out`, the report's files go to that folder.
    """
    job = resolve_model(flatten({"chip": chip, **settings}, "") | {"model": config})
    if workers is None and job.step.tokens < _TOKENS_WORTH_WORKERS:
        workers = 1
    with Workers(workers, store=False) as pool:
        result = simulate_model(job, engine, pool, progress)
    if out is not None:
        from cubevec.report.model_report import write_model_report

        write_model_report(result, Path(out))
    return result
