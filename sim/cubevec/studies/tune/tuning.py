"""One job's search on workers, from its space to its ranked candidates."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cubevec.errors import InputError
from cubevec.ops.settings import Job, Settings, known_keys
from cubevec.reading.schema import canonical
from cubevec.runner.store import job_key
from cubevec.runner.workers import WORKER_DIED, Progress, Workers
from cubevec.studies.tune.built_in import built_in_space
from cubevec.studies.tune.result import Candidate, Tuning
from cubevec.studies.tune.search import Search
from cubevec.studies.tune.space import Space
from cubevec.studies.tune.targets import Target
from cubevec.studies.tune.trial import Outcome, Trial, default_schedule, run_trial, with_upcast_settled

_BATCH_KEYS = ("tokens", "batch", "m")
_FIXED_ROUTING_KEYS = ("group_list", "group_counts", "group_counts_file")
_TILING_KEYS = ("pipeline", "tile_m", "tile_n", "split_k", "stream_k")
_MOST_OF_ONE_TILING = 2


class TrialRunner:
    """Runs a search's rounds on workers, and reports progress against an estimate of what is left."""

    def __init__(self, workers: Workers, progress: Progress | None, jobs: int) -> None:
        self._workers, self._progress, self._jobs_left = workers, progress, jobs
        self._done = self._done_before = 0
        self._job_key = ""

    def start(self, job: Job) -> None:
        """The trials that follow are this job's."""
        self._job_key, self._done_before, self._jobs_left = job_key(job), self._done, self._jobs_left - 1

    def __call__(self, trials: Sequence[Trial], to_follow: int) -> list[Outcome]:
        this_job = self._done - self._done_before + len(trials) + to_follow
        total = self._done_before + this_job * (1 + self._jobs_left)

        def report(done: int, _: int) -> None:
            if self._progress:
                self._progress(self._done + done, total)

        outcomes = self._workers.ordered(run_trial, trials, self._key, _lost, report)
        self._done += len(trials)
        return outcomes

    def finish(self) -> None:
        """Report that nothing is left."""
        if self._progress:
            self._progress(self._done, self._done)

    def _key(self, trial: Trial) -> str:
        return json.dumps([trial.point, trial.cutoff_ps, self._job_key], sort_keys=True)


def _lost(_: Trial) -> Outcome:
    return {"failure": WORKER_DIED}


def batch_key(settings: Settings) -> str:
    """The case key that a batch size sets."""
    op = canonical(settings.get("op") or "matmul")
    if stated := [key for key in _FIXED_ROUTING_KEYS if settings.get(key) is not None]:
        raise InputError(f"--batch-sizes: {stated[0]} fixes the batch; state experts and top_k instead")
    for key in _BATCH_KEYS:
        if key in known_keys(op) and op != "dequant":
            return key
    raise InputError(f"--batch-sizes: op {op} has no batch size; remove it")


def tune_job(
    job: Job,
    runner: TrialRunner,
    *,
    top: int,
    exhaustive: bool = False,
    own_space: Space | None = None,
    target: Target | None = None,
    batch_size: int | None = None,
) -> Tuning:
    """Search the user's own space, or else the built-in one, for what `target` can express."""
    job = with_upcast_settled(job)
    default = default_schedule(job)
    allows = target.allows if target else lambda _: True
    space = own_space or built_in_space(job, default, allows)
    runner.start(job)
    search = Search(job, runner, top)
    [baseline] = runner([Trial(job, {})], 0)
    if "failure" in baseline:
        raise InputError(baseline["failure"])
    if own_space is None and allows(default):
        search.try_points([{}])
    if exhaustive:
        search.exhaust(space)
    else:
        search.explore(space, default)
    ranked = [outcome for _, outcome in search.ranked() if allows(outcome["schedule"])]
    outcomes = [outcome for _, outcome in search.tried.values()]
    if not ranked:
        reason = next(
            (outcome["failure"] for outcome in outcomes if "failure" in outcome), "--emit cannot express them"
        )
        raise InputError(
            f"none of the {len(outcomes):,} schedules of this space can be used; the first: {reason}"
        )
    return Tuning(
        title=job.case.title(),
        batch_size=batch_size,
        candidates=tuple(_candidate(one, baseline) for one in _shortlist(ranked, top, varied=not own_space)),
        default=_candidate(baseline, baseline),
        simulated=sum("time_ps" in outcome for outcome in outcomes),
        pruned=sum("bound_ps" in outcome for outcome in outcomes),
        refused=sum("failure" in outcome for outcome in outcomes),
        case=job.written_out(),
    )


def _shortlist(ranked: list[Outcome], top: int, varied: bool) -> list[Outcome]:
    """If `varied`, near copies of one tiling give way to other tilings, which are more worth timing."""
    distinct = {json.dumps(outcome["schedule"], sort_keys=True): outcome for outcome in ranked}
    seen: Counter[tuple[Any, ...]] = Counter()

    def is_surplus(outcome: Outcome) -> bool:
        tiling = tuple(outcome["schedule"].get(key) for key in _TILING_KEYS)
        seen[tiling] += 1
        return varied and seen[tiling] > _MOST_OF_ONE_TILING

    return sorted(sorted(distinct.values(), key=is_surplus)[:top], key=lambda outcome: outcome["time_ps"])


def _candidate(outcome: Outcome, baseline: Outcome) -> Candidate:
    return Candidate(
        time_us=outcome["time_ps"] / 1e6,
        tflops=round(outcome["flops"] / outcome["time_ps"], 6),
        speedup=round(baseline["time_ps"] / outcome["time_ps"], 6),
        schedule=outcome["schedule"],
    )
