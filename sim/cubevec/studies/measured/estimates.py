"""What the simulator says of each row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.analysis.trust import kernel_kind, model_kind, trust_in
from cubevec.engine.driver import check_engine
from cubevec.errors import CubevecError
from cubevec.importers.models.job import ModelJob, is_model, resolve_model
from cubevec.importers.tables.entries import Entry
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Job, Settings, resolve
from cubevec.runner.simulate import simulate
from cubevec.runner.workers import WORKER_DIED, Progress, Workers
from cubevec.studies.model.simulate import simulate_model

_PROFILED_PIPES = {"CUBE": "mac", "VECTOR": "vec", "FIXP": "fixpipe"}


@dataclass(frozen=True, kw_only=True)
class RowEstimate:
    """The figures of one simulation, or why there was none."""

    failure: str | None = None
    time_us: float = 0
    hbm_read_bytes: int | None = None
    bound: str = ""
    pipe_ratios: dict[str, float] = field(default_factory=dict)
    """The busy share of each pipe, under a profiler's names."""
    schedule: dict[str, Any] = field(default_factory=dict)
    kind: str = ""
    validation: str = ""
    instructions: int = 0
    useful_cube_us: float = 0
    """For the roofline: the cube's time at its peak rate."""
    tensor_bytes: float = 0
    """For the roofline: each tensor moved once, and a workspace twice."""


def estimate(settings: Settings, engine: str) -> RowEstimate:
    """Simulate one row. A model's time is that of its mean decoder layer."""
    try:
        if is_model(settings):
            return _of_layer(resolve_model(settings), engine)
        return _of_op(resolve(settings), engine)
    except CubevecError as error:
        return RowEstimate(failure="; ".join(str(error).splitlines()))
    except Exception as error:  # a fault in one kernel must not cost the other rows
        return RowEstimate(failure=f"internal error, which `cubevec run` shows in full: {error!r}")


def _of_layer(job: ModelJob, engine: str) -> RowEstimate:
    result = simulate_model(job, engine)
    formats = {str(op.case[key]) for op in result.ops for key in ("w_dtype", "kv_dtype") if key in op.case}
    return RowEstimate(
        time_us=result.layer_time_us,
        bound=result.bound,
        kind=model_kind(formats, job.step.chips),
        validation=result.validation,
    )


def _of_op(job: Job, engine: str) -> RowEstimate:
    result = simulate(job, engine).result
    kind = kernel_kind(job.case, result.schedule)
    return RowEstimate(
        time_us=result.time_us,
        hbm_read_bytes=result.hbm_read_bytes,
        bound=result.bound,
        pipe_ratios=_pipe_ratios(job, result),
        schedule=result.schedule,
        kind=kind,
        validation=trust_in(job.chip, kind).sentence(),
        instructions=result.instructions,
        useful_cube_us=result.cube_useful_share * result.time_us,
        tensor_bytes=_tensor_bytes(job, result),
    )


def estimate_all(
    cases: Sequence[Settings], workers: Workers, engine: str, progress: Progress | None = None
) -> list[RowEstimate]:
    """An estimate for each, in order."""
    check_engine(engine)
    if engine == "auto" and len(cases) > 8:  # Numba then repays its start
        engine = "compiled"
    lost = RowEstimate(failure=WORKER_DIED)
    return workers.ordered(partial(estimate, engine=engine), cases, if_lost=lambda _: lost, progress=progress)


def estimate_entries(
    entries: Sequence[Entry], workers: Workers, engine: str, progress: Progress | None = None
) -> list[RowEstimate]:
    """An estimate for each, in order. Rows of the same case share one simulation."""
    distinct = {entry.identity: entry.settings for entry in entries if not entry.row.failure}
    found = dict(zip(distinct, estimate_all(list(distinct.values()), workers, engine, progress), strict=True))
    return [
        RowEstimate(failure=entry.row.failure) if entry.row.failure else found[entry.identity]
        for entry in entries
    ]


def _pipe_ratios(job: Job, result: RunResult) -> dict[str, float]:
    """Of the cube cores where they work, else of the vector cores; and over the cores in use."""
    kind = job.chip.cube_kind if result.cube_useful_share else job.chip.vector_kind
    count = job.chip.cores[kind].count
    in_use = min(count, max(stage.cores for stage in result.stages))
    ratios = {}
    for label, share in result.pipe_utilization.items():
        core, _, pipe = label.partition(".")
        if core == kind:
            ratios[_PROFILED_PIPES.get(pipe, pipe.lower())] = round(min(1.0, share * count / in_use), 4)
    return ratios


def _tensor_bytes(job: Job, result: RunResult) -> float:
    active_share = 1.0
    if isinstance(job.case, ProductCase) and result.schedule.get("dequant_experts") != "all":
        active_share = sum(count > 0 for count in job.case.counts) / len(job.case.counts)
    sizes = result.tensor_bytes
    weights = sum(sizes.get(name, 0) for name in ("w", "w_scales", "workspace", "workspace"))
    return sum(sizes.values()) + result.workspace_bytes - weights * (1 - active_share)
