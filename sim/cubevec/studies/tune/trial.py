"""Trying one schedule: the unit of work that goes to the workers."""

from dataclasses import replace
from typing import NamedTuple, TypedDict

from cubevec.analysis.lower_bound import lower_bound_ps
from cubevec.errors import InputError, errors_from
from cubevec.hardware.schedule import Schedule
from cubevec.ops.catalog import lower
from cubevec.ops.collectives.contenders import contenders
from cubevec.ops.settings import Job
from cubevec.reading.schema import parse
from cubevec.runner.simulate import run_fastest
from cubevec.studies.tune.space import Point


class Trial(NamedTuple):
    """A point of a job's space. It is simulated unless its lower bound exceeds `cutoff_ps`."""

    job: Job
    point: Point
    cutoff_ps: int | None = None


class Outcome(TypedDict, total=False):
    """A refused schedule has only a `failure`; a pruned one has no `time_ps`."""

    failure: str
    bound_ps: int
    time_ps: int
    instructions: int
    flops: int
    schedule: Point
    """With every choice filled in."""


def scheduled(job: Job, point: Point) -> Job:
    """`job.changed(point)` for schedule keys alone, without reading the chip again."""
    schedule = parse(Schedule, job.case.schedule.stated() | point, "")
    return replace(
        job, case=job.case.model_copy(update={"schedule": schedule}), settings=job.settings | point
    )


def with_upcast_settled(job: Job) -> Job:
    """Real weights decide `upcast: auto`: once, and not for every trial."""
    if job.case.schedule.upcast != "auto" or getattr(job.case, "weights_file", None) is None:
        return job
    from cubevec.ops.matmul.weights import settle_upcast

    return job.changed({"upcast": settle_upcast(job.case, job.chip)[0].schedule.upcast})


def default_schedule(job: Job) -> Point:
    """The schedule that `run` would use."""
    with errors_from(job.source):
        return lower(job.case, job.chip).schedule.stated()


def run_trial(trial: Trial) -> Outcome:
    """Lower, bound and, if it still has a chance, simulate."""
    try:
        job = scheduled(trial.job, trial.point)
        lowered = [lower(case, job.chip, suggest_fit=False) for case in contenders(job.case, job.chip)]
        if trial.cutoff_ps is not None:
            bound_ps = min(lower_bound_ps(program) for program, _ in lowered)
            if bound_ps > trial.cutoff_ps:
                return {"bound_ps": bound_ps}
        _, run, schedule = run_fastest(job, lowered, "compiled")
    except InputError as error:
        return {"failure": str(error)}
    return {
        "time_ps": run.time_ps,
        "instructions": run.program.instructions,
        "flops": run.program.flops,
        "schedule": schedule.stated(),
    }
