"""A workload's search, from the spaces of its costliest ops to their ranked candidates."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from cubevec.analysis.result import RunReport
from cubevec.analysis.trust import least_sure_ratio
from cubevec.errors import InputError, errors_from
from cubevec.graph.calls import SideBySide
from cubevec.graph.program.workload import ProgramWorkload
from cubevec.graph.workload import CaseWorkload, Runs, Workload
from cubevec.hardware.style import load_style
from cubevec.importers.workload import names_a_model, names_a_program
from cubevec.ops.catalog import lower
from cubevec.ops.library import author_of
from cubevec.ops.settings import Job, Settings, known_keys
from cubevec.ops.spaces.built_in import built_in_space, least_time_ps
from cubevec.ops.spaces.space import Space
from cubevec.reading.schema import canonical
from cubevec.runner.outcomes import Failure, Pruned
from cubevec.runner.runner import Runner
from cubevec.runner.simulate import with_upcast_settled
from cubevec.studies.tune.configs import rank_configs, rank_keys
from cubevec.studies.tune.result import Candidate, Tuning
from cubevec.studies.tune.search import Search, Timed
from cubevec.studies.tune.targets import Target

_BATCH_KEYS = ("tokens", "batch", "m")
_FIXED_ROUTING_KEYS = ("group_list", "group_counts", "group_counts_file")
_TILING_KEYS = ("pipeline", "tile_m", "tile_n", "split_k", "stream_k")
_MOST_OF_ONE_TILING = 2
_TUNED_OPS = 5
_TUNED_IN_PROGRAMS = ("matmul", "grouped_matmul", "attention", "attention_backward")


@dataclass
class Tuner:
    """Searches the user's own space, or else the built-in one, for what `target` can express."""

    runner: Runner
    workloads_left: int = 1
    """How many it is still to tune, which sizes the progress."""
    top: int = 1
    exhaustive: bool = False
    own_space: Space | None = None
    target: Target | None = None
    points: list[Settings] | None = None
    """Values of a function's own keys, to try in place of any schedule."""

    def tune(self, workload: Workload) -> tuple[Tuning, Runs]:
        """What was found, and the workload's runs with the winners in place of the defaults."""
        self.workloads_left = max(0, self.workloads_left - 1)
        if isinstance(workload, ProgramWorkload) and (self.points or workload.autotuned()):
            if self.target:
                raise InputError(
                    "--emit writes cubevec's own schedules, and this kernel is yours; leave it out"
                )
            runs = self.runner.runs(workload)
            if self.points:
                return rank_keys(workload, runs, self.points, self.top, self.runner), runs
            return rank_configs(workload, runs, self.top), runs
        if not isinstance(workload, CaseWorkload):
            return self._tune_ops(workload)
        [(key, job)] = workload.jobs.items()
        tuning, winner = self._search(job, self.workloads_left, warn=True)
        return tuning, {key: winner}

    def _tune_ops(self, workload: Workload) -> tuple[Tuning, Runs]:
        runs = dict(self.runner.runs(workload))
        before = workload.result(runs)
        calls = [call for call in workload.costliest(runs) if not isinstance(call.case, SideBySide)]
        if isinstance(workload, ProgramWorkload):
            calls = [call for call in calls if call.case.op in _TUNED_IN_PROGRAMS]
            if not calls:
                raise InputError(
                    f"{workload.title}: it has no autotuner and no matmul; name keys to try, as in --vary bn=64,128"
                )
        calls = [call for call in calls if not self.target or call.case.op in self.target.ops][:_TUNED_OPS]
        ops, refusals = [], [InputError(f"{workload.title}: it has no op that this search is for")]
        for at, call in enumerate(calls, start=1):
            later_searches = len(calls) * (self.workloads_left + 1) - at
            try:
                tuning, runs[call.key] = self._search(workload.jobs[call.key], later_searches, warn=False)
            except InputError as error:  # a user's own space may suit only some ops
                refusals.append(error)
            else:
                ops.append(replace(tuning, case=tuning.case | {"name": call.name}))
        if not ops:
            raise refusals[-1]
        after = workload.result(runs)
        default = Timed.of(before)
        counts = {name: sum(getattr(op, name) for op in ops) for name in ("simulated", "pruned", "refused")}
        best = _candidate(Timed.of(after), default)
        whole = Tuning(
            title=workload.title,
            candidates=(best,),
            default=_candidate(default, default),
            case=before.case,
            ops=tuple(ops),
            **counts,
        )
        return whole, runs

    def _search(self, job: Job, later_searches: int, warn: bool) -> tuple[Tuning, RunReport]:
        """One op's tuning, and the run of its winner."""
        with errors_from(job.source):
            usual, _ = with_upcast_settled(job)
            library = load_style(author_of(job.case, job.chip).style).hand_written
            job = _hand_written(usual) if library else usual
            job = self.target.styled(job) if self.target else job
            default = lower(job.case, job.chip).schedule.stated()
        [run] = self.runner.runs(CaseWorkload.of(usual if library else job), warn).values()
        baseline = Timed.of(run)
        space = self.own_space or built_in_space(job, default)
        allows = self.target.rules(job).allows if self.target else lambda _: True
        if self.target:
            space = self.target.fitted(space, job, default, is_own=self.own_space is not None)
        search = Search(job, self.runner, self.top, later_searches)
        if self.own_space is None and allows(default):
            search.try_points([{}])
        if self.exhaustive:
            search.exhaust(space)
        else:
            search.explore(space, default, 0 if self.own_space else least_time_ps(job))
        ranked = [(point, timed) for point, timed in search.ranked() if allows(timed.schedule)]
        outcomes = [outcome for _, outcome in search.tried.values()]
        failures = [outcome.message for outcome in outcomes if isinstance(outcome, Failure)]
        if not ranked:
            reason = failures[0] if failures and not search.ranked() else "--emit cannot express them"
            raise InputError(
                f"none of the {len(outcomes):,} schedules of this space can be used; the first: {reason}"
            )
        unbeaten = library and not (self.target or self.own_space) and baseline.time_ps < ranked[0][1].time_ps
        found = [timed for _, timed in ranked]
        shortlist = _shortlist([baseline, *found] if unbeaten else found, self.top, varied=not self.own_space)
        [winner] = self.runner.runs(CaseWorkload.of(job.scheduled(ranked[0][0])), warn=False).values()
        tuning = Tuning(
            title=job.case.title(),
            candidates=tuple(_candidate(timed, baseline) for timed in shortlist),
            default=_candidate(baseline, baseline),
            simulated=sum(isinstance(outcome, Timed) for outcome in outcomes),
            pruned=sum(isinstance(outcome, Pruned) for outcome in outcomes),
            refused=len(failures),
            case=job.written_out(),
            least_sure_speedup=least_sure_ratio(run.time_range_us, winner.time_range_us),
        )
        return tuning, run if unbeaten else winner


def _hand_written(job: Job) -> Job:
    """The same job, no longer left to its library."""
    return job.scheduled({"style": load_style(author_of(job.case, job.chip).style).hand_written})


def batch_key(settings: Settings) -> str:
    """The key that a batch size sets."""
    if names_a_model(settings) or names_a_program(settings):
        return "batch"
    op = canonical(settings.get("op") or "matmul")
    if stated := [key for key in _FIXED_ROUTING_KEYS if settings.get(key) is not None]:
        raise InputError(f"--batch-sizes: {stated[0]} fixes the batch; state experts and top_k instead")
    for key in _BATCH_KEYS:
        if key in known_keys(op) and (op, key) != ("matmul", "batch") and op != "dequant":
            return key
    raise InputError(f"--batch-sizes: op {op} has no batch size; remove it")


def _shortlist(ranked: list[Timed], top: int, varied: bool) -> list[Timed]:
    """If `varied`, near copies of one tiling give way to other tilings, which are more worth timing."""
    distinct = {json.dumps(timed.schedule, sort_keys=True): timed for timed in ranked}
    seen: Counter[tuple[Any, ...]] = Counter()

    def is_surplus(timed: Timed) -> bool:
        tiling = tuple(timed.schedule.get(key) for key in _TILING_KEYS)
        seen[tiling] += 1
        return varied and seen[tiling] > _MOST_OF_ONE_TILING

    return sorted(sorted(distinct.values(), key=is_surplus)[:top], key=lambda timed: timed.time_ps)


def _candidate(timed: Timed, baseline: Timed) -> Candidate:
    speedup = round(baseline.time_ps / timed.time_ps, 6)
    return Candidate(
        time_us=timed.time_ps / 1e6, tflops=timed.tflops, speedup=speedup, schedule=timed.schedule
    )
