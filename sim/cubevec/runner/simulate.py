"""One job from its case to its result: the step that every study repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cubevec.analysis.lower_bound import lower_bound_ps
from cubevec.analysis.result import RunReport
from cubevec.analysis.summary import summarise
from cubevec.engine.driver import run_program
from cubevec.engine.results import RecordingPlan, Run
from cubevec.errors import CubevecError, errors_from
from cubevec.graph.calls import lower_call
from cubevec.ops.catalog import Lowered
from cubevec.ops.collectives.contenders import contenders
from cubevec.ops.settings import Job
from cubevec.program.format import Integers
from cubevec.runner.outcomes import WORKER_DIED, Failure, FailureKind, Outcome, Pruned
from cubevec.runner.refining import Trial, refined, refines
from cubevec.runner.sustained import sustained


@dataclass(frozen=True)
class Simulation:
    """A job, its run and its result."""

    job: Job
    engine: str
    run: Run
    result: RunReport

    def recorded(
        self, bins: int = 1000, event_room: int | Integers = 0, window_ps: tuple[int, int] | None = None
    ) -> Run:
        """The same run with a timeline. Running again is what lets the bins be sized beforehand."""
        recording = RecordingPlan(self.run.time_ps, bins, event_room, window_ps)
        return run_program(
            self.run.program, self.job.chip, self.engine, self.job.case.l2 == "warm", recording
        )


def simulate(job: Job, engine: str = "auto") -> Simulation:
    """Lower, run and summarise a job in this process. An overflow's error names tiles that fit."""
    with errors_from(job.source):
        job, fp8_upcast = with_upcast_settled(job)
        return _run_fastest(job, _contenders(job, suggest_fit=True), engine, fp8_upcast)


def outcome_of(job: Job, engine: str) -> Outcome:
    """The same as a record, whatever happens: a fault in one kernel must not cost the other jobs."""
    try:
        job, fp8_upcast = with_upcast_settled(job)
        lowered = _contenders(job, suggest_fit=False)
        if job.cutoff_ps is not None and not refines(job):
            bound_ps = min(lower_bound_ps(program) for program, _ in lowered)
            if bound_ps > job.cutoff_ps:
                return Pruned(bound_ps)
        return _run_fastest(job, lowered, engine, fp8_upcast).result
    except MemoryError:
        return WORKER_DIED
    except Exception as error:
        return Failure.of(error)


def error_of(failure: Failure) -> Exception:
    """A workload's failure as `simulate` raises it: with its type, its traceback and its advice."""
    if failure._job and failure.kind != FailureKind.WORKER_DIED:
        try:
            simulate(failure._job)
        except Exception as error:
            return error
    return CubevecError(failure.message)


def _contenders(job: Job, suggest_fit: bool) -> list[Lowered]:
    """A collective has several ways to run that may be the fastest."""
    return [lower_call(case, job.chip, suggest_fit) for case in contenders(job.case, job.chip)]


def _run_fastest(
    job: Job, lowered: Sequence[Lowered], engine: str, fp8_upcast: dict[str, Any] | None
) -> Simulation:
    """The fastest of a job's Programs, at the clock that its `power` allows."""
    warm = job.case.l2 == "warm"
    runs = [(run_program(program, job.chip, engine, warm), schedule) for program, schedule in lowered]
    run, schedule = min(runs, key=lambda tried: tried[0].time_ps)
    if refines(job):
        run, schedule = refined(job, Trial(run, schedule), engine)
    job, run = sustained(job, schedule, run, engine)
    return Simulation(job, engine, run, replace(summarise(job, run, schedule), fp8_upcast=fp8_upcast))


def with_upcast_settled(job: Job) -> tuple[Job, dict[str, Any] | None]:
    """Real weights decide `upcast: auto`. Without them, the numerics are never imported."""
    if getattr(job.case, "weights_file", None) is None:
        return job, None
    from cubevec.ops.matmul.weights import settle_upcast

    case, fp8_upcast = settle_upcast(job.case, job.chip)
    return replace(job, case=case), fp8_upcast
