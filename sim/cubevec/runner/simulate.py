"""One job from its case to its result: the step that every study repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.analysis.summary import summarise
from cubevec.engine.driver import run_program
from cubevec.engine.results import Recording, Run
from cubevec.errors import errors_from
from cubevec.hardware.schedule import Schedule
from cubevec.ops.catalog import Lowered, lower
from cubevec.ops.collectives.contenders import contenders
from cubevec.ops.settings import Job
from cubevec.program.format import Integers
from cubevec.runner.sustained import sustained


@dataclass(frozen=True)
class Simulation:
    """A job, its run and its result."""

    job: Job
    engine: str
    run: Run
    result: RunResult

    def recorded(
        self, bins: int = 1000, event_room: int | Integers = 0, window_ps: tuple[int, int] | None = None
    ) -> Run:
        """The same run with a timeline. Running again is what lets the bins be sized beforehand."""
        recording = Recording(self.run.time_ps, bins, event_room, window_ps)
        return run_program(
            self.run.program, self.job.chip, self.engine, self.job.case.l2 == "warm", recording
        )


def simulate(job: Job, engine: str = "auto", suggest_fit: bool = True) -> Simulation:
    """Lower, run and summarise a job. Of a collective's close contenders, the fastest is kept."""
    with errors_from(job.source):
        job, fp8_upcast = _with_upcast_settled(job)
        lowered = [lower(case, job.chip, suggest_fit) for case in contenders(job.case, job.chip)]
        job, run, schedule = run_fastest(job, lowered, engine)
    return Simulation(job, engine, run, replace(summarise(job, run, schedule), fp8_upcast=fp8_upcast))


def run_fastest(job: Job, lowered: Sequence[Lowered], engine: str) -> tuple[Job, Run, Schedule]:
    """The fastest of a job's Programs, at the clock that its `power` allows."""
    warm = job.case.l2 == "warm"
    runs = [(run_program(program, job.chip, engine, warm), schedule) for program, schedule in lowered]
    run, schedule = min(runs, key=lambda tried: tried[0].time_ps)
    return *sustained(job, schedule, run, engine), schedule


def _with_upcast_settled(job: Job) -> tuple[Job, dict[str, Any] | None]:
    """Real weights decide `upcast: auto`. Without them, the numerics are never imported."""
    if getattr(job.case, "weights_file", None) is None:
        return job, None
    from cubevec.ops.matmul.weights import settle_upcast

    case, fp8_upcast = settle_upcast(job.case, job.chip)
    return replace(job, case=case), fp8_upcast
