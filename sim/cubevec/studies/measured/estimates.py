"""What the simulator says of each row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cubevec.analysis.likeness import Likeness, sizes_of
from cubevec.analysis.result import RunResult
from cubevec.analysis.trust import TimeRange
from cubevec.graph.model.result import ModelResult
from cubevec.graph.program.workload import ProgramWorkload
from cubevec.graph.workload import Runs, Workload
from cubevec.importers.tables.entries import Entry
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Job, Settings
from cubevec.runner.outcomes import Failure, FailureKind
from cubevec.runner.runner import Runner
from cubevec.runner.simulate import error_of
from cubevec.studies.batch import run_each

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
    likeness: Likeness | None = None
    time_range_us: TimeRange | None = None
    validation: str = ""
    notes: tuple[str, ...] = ()
    instructions: int = 0
    useful_cube_us: float = 0
    """For the roofline: the cube's time at its peak rate."""
    tensor_bytes: float = 0
    """For the roofline: each tensor moved once, and a workspace twice."""


def estimate_all(cases: Sequence[Settings], runner: Runner) -> list[RowEstimate]:
    """An estimate for each, in order."""
    return [_failed(one) if isinstance(one, Failure) else one for one in run_each(cases, runner, _estimate)]


def estimate_entries(entries: Sequence[Entry], runner: Runner) -> list[tuple[Entry, RowEstimate]]:
    """Each with its estimate, in order."""
    distinct = {entry.identity: entry.settings for entry in entries if not entry.row.failure}
    found = dict(zip(distinct, estimate_all(list(distinct.values()), runner), strict=True))
    unread = {reason: RowEstimate(failure=reason) for reason in {entry.row.failure for entry in entries}}
    return [(e, unread[e.row.failure] if e.row.failure else found[e.identity]) for e in entries]


def _failed(failure: Failure) -> RowEstimate:
    if failure.kind == FailureKind.DOES_NOT_FIT:  # its full error names tiles that do
        failure = Failure.of(error_of(failure))
    return RowEstimate(failure=failure.message)


def _estimate(workload: Workload, runs: Runs) -> RowEstimate:
    """A model's time is that of its mean decoder layer."""
    result = workload.result(runs)
    assert result.trust
    time_us = result.layer_time_us if isinstance(result, ModelResult) else result.time_us
    share, ends_us = time_us / result.time_us, result.time_range_us
    shared = RowEstimate(
        time_us=time_us,
        bound=result.bound,
        likeness=Likeness(result.trust.kind, result.bound, time_us),
        time_range_us=ends_us and (round(ends_us[0] * share, 6), round(ends_us[1] * share, 6)),
        validation=result.validation,
    )
    if isinstance(result, ModelResult):
        note = "a model's time is that of one decoder layer; `cubevec sweep` times whole steps"
        return replace(shared, notes=(note,))
    if not isinstance(result, RunResult):
        is_unforeseen = result.unmodelled or (isinstance(workload, ProgramWorkload) and workload.caveats)
        kind = f"{result.trust.kind} with unmodelled ops" if is_unforeseen else result.trust.kind
        return replace(shared, likeness=Likeness(kind, result.bound, time_us))
    [job] = workload.jobs.values()
    return replace(
        shared,
        likeness=Likeness(result.trust.kind, result.bound, time_us, sizes_of(job.case)),
        hbm_read_bytes=result.hbm_read_bytes,
        pipe_ratios=_pipe_ratios(job, result),
        schedule=result.schedule,
        instructions=result.instructions,
        useful_cube_us=result.cube_useful_share * result.time_us,
        tensor_bytes=_tensor_bytes(job, result),
    )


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
    weights = sizes.get("w", 0) + sizes.get("w_scales", 0) + 2 * sizes.get("workspace", 0)
    return sum(sizes.values()) + result.workspace_bytes - weights * (1 - active_share)
