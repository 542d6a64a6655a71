"""The Runner, which maps jobs to outcomes. Nothing else starts work."""

import logging
import pickle
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from time import process_time
from typing import TYPE_CHECKING, Any, Self, TypeVar

from cubevec.analysis.result import RunReport
from cubevec.engine.driver import check_engine
from cubevec.errors import InputError
from cubevec.graph.workload import Runs, Workload
from cubevec.ops.settings import Job
from cubevec.progress import Progress
from cubevec.runner.outcomes import WORKER_DIED, Failure, Outcome, outcome_text, read_outcome
from cubevec.runner.setup import Setup, prepare_worker
from cubevec.runner.simulate import error_of, outcome_of
from cubevec.runner.store import ResultStore, job_key

if TYPE_CHECKING:
    from cubevec.runner.cluster import ClusterPool
    from cubevec.runner.processes import ProcessPool

Tag = TypeVar("Tag")
StoreChoice = str | Path | bool
"""A folder for outcomes; True for the user's cache; False to neither save nor reuse any."""

_MAX_WORKERS = 1024
_WORKERS_PAY_FROM_S = 8  # of work left: each takes a second of CPU to start, and begins with empty caches
_FIRST_JOB_S = 1  # what imports and loading the engine may add to it
_FEW_JOBS = 4  # with more, loading the compiled engine pays
_REMEMBERED_OUTCOMES = 2048
_MOST_WARNINGS = 8
_TASKS_PER_WORKER = 2  # one runs while the next is on its way
_LOG = logging.getLogger("cubevec")
_ONE_AT_A_TIME = threading.RLock()  # a Dask worker may have several threads, which would share caches


class Runner:
    """Use it in a `with` block. An outcome comes from memory, or the store, or else a simulation."""

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        store: StoreChoice = True,
        engine: str = "auto",
        progress: Progress | None = None,
        logs_warnings: bool = True,
    ) -> None:
        """`workers`: processes. With 1 the work runs in this one, and by default it does until more would pay.

        `scheduler`: the address of a Dask scheduler, to use its workers instead.
        `progress` counts the jobs of the whole block.
        `logs_warnings`: false where the workload's own result is shown, which holds them.
        """
        if workers is not None and not 1 <= workers <= _MAX_WORKERS:
            raise InputError(f"--workers: must be from 1 to {_MAX_WORKERS}, not {workers}")
        check_engine(engine)
        self.reused = 0
        """How many outcomes came from the store."""
        self._workers, self._scheduler, self._store_at = workers, scheduler, store
        self._engine, self._progress = engine, progress
        self._pool: ClusterPool | ProcessPool | None = None
        self._store: ResultStore | None = None
        self._remembered: OrderedDict[str, Outcome] = OrderedDict()
        self._warned_keys: set[str] = set()
        self._logs_warnings = logs_warnings
        self._warnings: set[str] = set()
        self._done = self._expected = self._simulated_here = 0
        self._cpu_here_s = 0.0

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            from cubevec.runner.cluster import ClusterPool

            self._pool = ClusterPool(self._scheduler)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is KeyboardInterrupt and self._store:
            _LOG.info("Interrupted. Finished points are saved; the same command resumes.")
        for resource in (self._pool, self._store):
            if resource:
                resource.close()
        self._pool = self._store = None
        if self._progress and error_type is None and self._done < self._expected:
            self._progress(self._done, self._done)

    def expect(self, jobs: int) -> None:
        """Say that about so many jobs are still to come. That sizes the progress, and decides on workers."""
        self._expected = self._done + jobs

    def map(self, jobs: Iterable[Job]) -> Iterator[tuple[int, Outcome]]:
        """(position, outcome) for each job, as they arrive. A job is drawn only once there is room for it."""
        waiting: dict[str, list[int]] = {}
        running: dict[Future[Any], str] = {}

        def arrivals(most_running: int) -> Iterator[tuple[int, Outcome]]:
            while len(running) > most_running:
                for future, outcome in self._finished(running):
                    key = running.pop(future)
                    self._keep(key, outcome)
                    yield from ((position, self._counted(outcome)) for position in waiting.pop(key))

        for position, job in enumerate(jobs):
            key = job_key(job, with_files=self._store_at is not False)
            if key in waiting:
                waiting[key].append(position)
            elif known := self._recall(key):
                yield position, self._counted(known)
            elif pool := self._pool_for(job):
                waiting[key] = [position]
                task = partial(_on_a_worker, self._setup, pickle.dumps(job), self._chosen_engine())
                running[pool.submit(task)] = key
                yield from arrivals(_TASKS_PER_WORKER * pool.size() - 1)
            else:
                yield position, self._counted(self._keep(key, self._simulate_here(job)))
        yield from arrivals(0)

    def ordered(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Every outcome of `map`, in the order of the jobs."""
        self._expected = max(self._expected, self._done + len(jobs))
        outcomes = dict(self.map(jobs))
        return [outcomes[position] for position in range(len(jobs))]

    def map_workloads(
        self, workloads: Iterable[tuple[Tag, Workload]], about: int, warn: bool = True
    ) -> Iterator[tuple[Tag, Workload, Runs | Failure]]:
        """For each of `about` so many workloads, as its last job ends: its runs, or its first failure.

        `warn` is for workloads that a user stated, whose unused schedule keys are then named.
        """
        owners: dict[int, tuple[Tag, Workload, dict[str, Outcome], str]] = {}

        def jobs() -> Iterator[Job]:
            positions = count()
            for drawn, (tag, workload) in enumerate(workloads):
                outcomes: dict[str, Outcome] = {}
                self._expected = max(self._expected, self._done + (about - drawn) * len(workload.jobs))
                for key, job in workload.jobs.items():
                    owners[next(positions)] = tag, workload, outcomes, key
                    yield job

        for position, outcome in self.map(jobs()):
            tag, workload, outcomes, key = owners.pop(position)
            outcomes[key] = outcome
            if len(outcomes) == len(workload.jobs):
                runs = _runs_or_failure(workload, outcomes)
                if warn and not isinstance(runs, Failure):
                    self._warn_of_unused_keys(workload, runs)
                    self._log_warnings(workload, runs)
                yield tag, workload, runs

    def runs(self, workload: Workload, warn: bool = True) -> Runs:
        """Those of one workload. If a job fails, its error is raised."""
        [(_, _, runs)] = self.map_workloads([(None, workload)], 1, warn)
        if isinstance(runs, Failure):
            raise error_of(runs)
        return runs

    @cached_property
    def _setup(self) -> Setup:
        return Setup.current()

    def _recall(self, key: str) -> Outcome | None:
        if key in self._remembered:
            return self._remembered[key]
        if self._store is None and self._store_at is not False:
            folder = None if self._store_at is True else Path(self._store_at).expanduser()
            self._store = ResultStore(self._setup.digest(), folder)
        if self._store and (text := self._store.get(key)):
            self.reused += 1
            return self._remember(key, read_outcome(text))
        return None

    def _keep(self, key: str, outcome: Outcome) -> Outcome:
        """A death is not stored, since it says nothing sure about the job."""
        if self._store and outcome != WORKER_DIED:
            self._store.put(key, outcome_text(outcome))
        return self._remember(key, outcome)

    def _remember(self, key: str, outcome: Outcome) -> Outcome:
        self._remembered[key] = outcome
        if len(self._remembered) > _REMEMBERED_OUTCOMES:
            self._remembered.popitem(last=False)
        return outcome

    def _counted(self, outcome: Outcome) -> Outcome:
        self._done += 1
        if self._progress:
            self._progress(self._done, max(self._done, self._expected))
        return outcome

    def _chosen_engine(self) -> str:
        is_many = max(self._done, self._expected) > _FEW_JOBS
        return "compiled" if self._engine == "auto" and is_many else self._engine

    def _simulate_here(self, job: Job) -> Outcome:
        start_s = process_time()
        outcome = outcome_of(job, self._chosen_engine())
        self._cpu_here_s += max(0, process_time() - start_s - (0 if self._simulated_here else _FIRST_JOB_S))
        self._simulated_here += 1
        return outcome

    def _pool_for(self, job: Job) -> "ClusterPool | ProcessPool | None":
        """None for a job that runs here."""
        if self._pool is None and self._workers != 1 and (self._workers or self._workers_would_pay(job)):
            from loky import cpu_count

            from cubevec.runner.processes import ProcessPool

            self._workers = self._workers or cpu_count()
            if self._workers > 1:
                self._pool = ProcessPool(self._workers)
        return self._pool

    def _workers_would_pay(self, job: Job) -> bool:
        """Whether the jobs left, at the cost of those so far, are worth starting workers for."""
        if type(job.case).__module__ == "__main__":  # a notebook's own op, which no worker would know
            return False
        job_s = self._cpu_here_s / max(1, self._simulated_here)
        left = self._expected - self._done
        return left > 1 and job_s * left > _WORKERS_PAY_FROM_S

    def _finished(self, running: Iterable[Future[Any]]) -> list[tuple[Future[Any], Outcome]]:
        """Waits only a moment, so that Ctrl-C and a lost cluster are noticed everywhere."""
        assert self._pool
        self._pool.size()
        done, _ = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
        return [(future, self._pool.result(future) or WORKER_DIED) for future in done]

    def _log_warnings(self, workload: Workload, runs: Runs) -> None:
        """Each once, and no more than a screenful."""
        if not self._logs_warnings or len(self._warnings) > _MOST_WARNINGS:
            return
        for warning in workload.warnings(runs):
            if warning not in self._warnings:
                self._warnings.add(warning)
                _LOG.warning("%s: %s", workload.title, warning)
        if len(self._warnings) > _MOST_WARNINGS:
            _LOG.warning("Further warnings are not shown. `cubevec run` gives those of any one step.")

    def _warn_of_unused_keys(self, workload: Workload, runs: Runs) -> None:
        used = workload.used_schedule(runs)
        for key in workload.schedule.stated():
            if key not in used and key not in self._warned_keys:
                self._warned_keys.add(key)
                warn_of_unused_key(key, workload.title, workload.chip.name)


def warn_of_unused_key(key: str, title: str, chip: str) -> None:
    """Say that a stated schedule key is not among those that the kernels used."""
    _LOG.warning("the schedule key '%s' does nothing for this case: %s on %s", key, title, chip)


def _runs_or_failure(workload: Workload, outcomes: dict[str, Outcome]) -> Runs | Failure:
    runs = {}
    for key, job in workload.jobs.items():
        if isinstance(outcome := outcomes[key], Failure):
            return replace(outcome, message=": ".join(filter(None, (job.source, outcome.message))), _job=job)
        assert isinstance(outcome, RunReport)
        runs[key] = outcome
    return runs


def _on_a_worker(setup: Setup, job: bytes, engine: str) -> Outcome:
    """The job stays pickled until the worker is prepared, since it may hold a plugin's classes."""
    with _ONE_AT_A_TIME:
        prepare_worker(setup)
        return outcome_of(pickle.loads(job), engine)
