"""On a chip without a library, the default schedule is what a short search by simulation finds."""

from collections.abc import Iterator
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from cubevec.analysis.lower_bound import lower_bound_ps
from cubevec.analysis.summary import summarise
from cubevec.engine.driver import run_program
from cubevec.engine.results import Run
from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import has_library
from cubevec.ops.catalog import lower
from cubevec.ops.collectives.case import DistributedMatmulCase, LinkCase
from cubevec.ops.settings import Job
from cubevec.ops.spaces.built_in import built_in_space
from cubevec.ops.spaces.neighbours import neighbours, with_tiling
from cubevec.ops.spaces.space import Point, doublings_apart

_GOOD_SHARE = 0.9  # of a peak that no schedule passes
_LEAST_GAIN, _CLOSE = 0.99, 1.7
_STARTS = 16
_MOST_TRIALS, _MOST_INSTRUCTIONS = 160, 40_000_000


class Trial(NamedTuple):
    """A run, and the schedule that it used."""

    run: Run
    schedule: Schedule


def refines(job: Job) -> bool:
    """Only a case that leaves its whole schedule to the chip. A user's kernel keeps its author's defaults."""
    case = job.case
    is_built_in = type(case).__module__.startswith("cubevec.ops.") and not case.own_kernel()
    is_plain = is_built_in and not isinstance(case, LinkCase | DistributedMatmulCase)
    return is_plain and not case.schedule.stated() and not has_library(job.chip.style)


def refined(job: Job, first: Trial, engine: str) -> Trial:
    """The best that is found from the estimate's choice, and from the starts of `tune` that are nearest to it."""
    if _is_near_a_peak(job, first):
        return first
    search = _Descent(job, first, engine)
    starts = search.starts()
    least_ps = min(trial.run.time_ps for trial, _ in starts)
    ends = (search.descend(*start) for start in starts if start[0].run.time_ps <= _CLOSE * least_ps)
    return min(ends, key=lambda trial: trial.run.time_ps)


class _Descent:
    """It simulates no schedule twice."""

    def __init__(self, job: Job, first: Trial, engine: str) -> None:
        self._job, self._first, self._engine = job, first, engine
        self._space = built_in_space(job, first.schedule.stated())
        self._budget = min(_MOST_TRIALS, _MOST_INSTRUCTIONS // max(1, first.run.program.instructions))
        self._stated: list[Point] = []
        self._simulated = {first.schedule}

    def starts(self) -> list[tuple[Trial, Point]]:
        """The estimate's choice and the best other start of each pipeline, with the keys that each states."""
        distance = partial(doublings_apart, default=self._first.schedule.stated())
        nearest = nsmallest(min(_STARTS, self._budget // 4), self._space.points(leading_only=True), distance)
        pipelines = [point for point in self._space.axes[0].options({}) if "pipeline" in point]
        best: dict[str | None, tuple[Trial, Point]] = {}
        for point in (*pipelines, *nearest):
            known = best.get(point.get("pipeline"))
            cutoff_ps = known[0].run.time_ps if known else round(_CLOSE * self._first.run.time_ps)
            if (trial := self._tried(point, cutoff_ps)) and trial.run.time_ps < cutoff_ps:
                best[point.get("pipeline")] = trial, point
        return [(self._first, {}), *best.values()]

    def descend(self, best: Trial, stated: Point) -> Trial:
        """Change a key or two at a time while that helps, until the run is near a peak or the budget is spent."""
        trials_left, place = self._budget, 0
        moves = list(self._moves(best, stated))
        while trials_left and (
            left := [move for move in moves[place:] + moves[:place] if move not in self._stated]
        ):
            place = moves.index(move := left[0])
            if trial := self._tried(move, best.run.time_ps):
                trials_left -= 1
                if trial.run.time_ps < _LEAST_GAIN * best.run.time_ps:
                    best, moves = trial, list(self._moves(trial, move))
        return best

    def _moves(self, trial: Trial, stated: Point) -> Iterator[Point]:
        if _is_near_a_peak(self._job, trial):
            return
        used = trial.schedule.stated()
        yield from neighbours(self._job, used, stated)
        kept = with_tiling(used, stated)
        for axis in self._space.axes:
            if not axis.leading:
                others = {key: value for key, value in kept.items() if key not in axis.keys}
                yield from (others | option for option in axis.options(kept))

    def _tried(self, stated: Point, cutoff_ps: int) -> Trial | None:
        """None for a schedule that does not fit, cannot win, or has been tried."""
        job = self._job
        self._stated.append(stated)
        try:
            program, used = lower(job.scheduled(stated).case, job.chip, suggest_fit=False)
        except InputError:
            return None
        if used in self._simulated or lower_bound_ps(program) >= _LEAST_GAIN * cutoff_ps:
            return None
        self._simulated.add(used)
        return Trial(run_program(program, job.chip, self._engine, job.case.l2 == "warm"), used)


def _is_near_a_peak(job: Job, trial: Trial) -> bool:
    """That of the cubes, or of HBM on bytes that it moves only once."""
    report = summarise(job, *trial)
    needed_bytes = min(report.hbm_bytes, sum(report.tensor_bytes.values()) - report.workspace_bytes)
    hbm_share = needed_bytes / report.time_us / 1e3 / report.hbm_peak_gb_s
    return max(report.cube_useful_share, hbm_share) >= _GOOD_SHARE
