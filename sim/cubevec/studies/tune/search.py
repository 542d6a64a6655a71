"""The search. It goes in rounds that are fixed beforehand, so its result is the same on any workers.

First it tries every combination of the leading axes. Then, from the best few of those, it moves along
one axis at a time until nothing improves. A schedule whose lower bound shows that it cannot matter
is not simulated, and a search that is already close to the least possible time is cut short.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple

from cubevec.analysis.result import RunResult
from cubevec.errors import InputError, LimitError
from cubevec.graph.result import WorkloadResult
from cubevec.ops.settings import Job
from cubevec.ops.spaces.space import Point, Space, doublings_apart
from cubevec.reading.limits import MAX_SWEEP_POINTS
from cubevec.runner.outcomes import Failure, Pruned
from cubevec.runner.runner import Runner

_ROUND = 64
_EXHAUSTIVE_ROUND = 1024
_SEEDS_BY_PASS = (6, 3, 2, 1)
_SEEDS_NEAR_THE_FLOOR = (2,)
_NEAR_THE_FLOOR = 1.04
_RUNNERS_UP = 4
_SLACK = 1.15  # how far behind a start may be, since the other axes may yet make it the best
# A search may simulate this many times its first run's instructions, within these limits.
_BUDGET_RUNS, _LEAST_INSTRUCTIONS, _MOST_INSTRUCTIONS = 200, 80_000_000, 1_000_000_000
_LEAST_SIMULATIONS = 40  # what a case gets if each run is so long that the above allows fewer


class Timed(NamedTuple):
    """All that a search keeps of a run, since it may make a million."""

    time_ps: int
    tflops: float
    schedule: Point
    """With every choice filled in."""

    @classmethod
    def of(cls, result: WorkloadResult) -> "Timed":
        """That of a result."""
        return cls(round(result.time_us * 1e6), result.tflops, result.schedule)


class Search:
    """The trials of one job, and what came of them."""

    def __init__(self, job: Job, runner: Runner, keep: int = 1, later_searches: int = 0) -> None:
        """The `keep` best are wanted. `later_searches` like this one will follow on the same runner."""
        self._job, self._runner, self._keep, self._later_searches = job, runner, keep, later_searches
        self.tried: dict[str, tuple[Point, Timed | Pruned | Failure]] = {}
        self._times_ps: list[int] = []
        self._instructions: list[int] = []

    def ranked(self) -> list[tuple[Point, Timed]]:
        """The simulated points, fastest first; of two that tie, the one tried first."""
        simulated = [(point, timed) for point, timed in self.tried.values() if isinstance(timed, Timed)]
        return sorted(simulated, key=lambda entry: entry[1].time_ps)

    def try_points(self, points: Iterable[Point], cutoff_ps: int | None = None, to_follow: int = 0) -> None:
        """Run the points whose outcome is not known yet. About `to_follow` more will follow."""
        self._try([(point, cutoff_ps) for point in points], to_follow)

    def exhaust(self, space: Space) -> None:
        """Simulate every legal point."""
        left = sum(1 for _ in islice(space.points(), MAX_SWEEP_POINTS + 1))
        if left > MAX_SWEEP_POINTS:
            raise LimitError(
                f"this space has over {MAX_SWEEP_POINTS:,} schedules; hold some keys fixed with --set, "
                "or leave out --exhaustive"
            )
        for points in _rounds(space.points(), _EXHAUSTIVE_ROUND):
            left -= len(points)
            self.try_points(points, to_follow=left)

    def explore(self, space: Space, default: Point, floor_ps: int = 0) -> None:
        """The pruned search. No schedule of the space is faster than `floor_ps`."""
        starts = sorted(space.points(leading_only=True), key=lambda point: doublings_apart(point, default))
        moves = sum(len(space.moves(starts[0], axis)) for axis in space.axes)
        refines = not all(axis.leading for axis in space.axes)
        left = len(starts) + (moves * sum(_SEEDS_BY_PASS) if refines else 0)
        for points in _rounds(starts, _ROUND, first=_ROUND // 8):
            if refines and (self._spent(0.5) or self._is_near(floor_ps)):
                break
            left -= len(points)
            self.try_points(points, self._cutoff_ps(), left)
        seeds = self._seeds(space)
        passes = _SEEDS_NEAR_THE_FLOOR if self._is_near(floor_ps) else _SEEDS_BY_PASS
        if passes == _SEEDS_NEAR_THE_FLOOR:
            seeds.sort(key=self._time_ps)
        for number, count in enumerate(passes if refines else ()):
            to_follow = moves * sum(passes[number + 1 :])
            if count == 1:
                seeds = [self._best_of_pairs(space, seed, moves) for seed in seeds[:1]]
            seeds = self._descend(space, seeds[:count], to_follow)

    def _best_of_pairs(self, space: Space, seed: Point, to_follow: int) -> Point:
        """Two changes at once: from the next best along each minor axis, every move along the later ones."""
        minor, points = [axis for axis in space.axes if not axis.leading], [seed]
        for at, axis in enumerate(minor):
            for turn in sorted(space.moves(seed, axis), key=self._time_ps)[:_RUNNERS_UP]:
                points += [point for later in minor[at + 1 :] for point in space.moves(turn, later)]
        if not self._spent(1):
            self.try_points(points, self._time_ps(seed), to_follow)
        return min(points, key=self._time_ps)

    def _descend(self, space: Space, seeds: list[Point], to_follow: int) -> list[Point]:
        """Move each seed to the best point along each axis in turn. Returns them, fastest first."""
        for axis in sorted(space.axes, key=lambda axis: axis.leading):
            if self._spent(1):
                break
            lines = [[seed, *space.moves(seed, axis)] for seed in seeds]
            self._try([(point, self._time_ps(line[0])) for line in lines for point in line], to_follow)
            seeds = [min(line, key=self._time_ps) for line in lines]
        return sorted({_key(seed): seed for seed in seeds}.values(), key=self._time_ps)

    def _seeds(self, space: Space) -> list[Point]:
        """The best start of each family, then the best of the others."""
        points = [point for point, _ in self.ranked() if space.nearest(point) == point]
        families: dict[tuple[object, ...], Point] = {}
        for point in points:
            if self._time_ps(point) <= self._time_ps(points[0]) * _SLACK**2:
                family = (point.get("pipeline"), point.get("stream_k"), point.get("split_k", 1) > 1)
                families.setdefault(family, point)
        first = list(families.values())[: _SEEDS_BY_PASS[0] - 2]
        return first + [point for point in points if point not in first]

    def _try(self, points: list[tuple[Point, int | None]], to_follow: int) -> None:
        new = {_key(point): (point, cutoff) for point, cutoff in points if self._open(point, cutoff)}
        left = len(new) + to_follow
        self._runner.expect(left + (len(self.tried) + left) * self._later_searches)
        jobs = {}
        for key, (point, cutoff_ps) in new.items():
            try:
                jobs[key] = replace(self._job.scheduled(point), cutoff_ps=cutoff_ps)
            except InputError as error:
                self.tried[key] = point, Failure.of(error)
        for key, outcome in zip(jobs, self._runner.ordered(list(jobs.values())), strict=True):
            if isinstance(outcome, RunResult):
                timed = Timed.of(outcome)
                self._times_ps.append(timed.time_ps)
                self._instructions.append(outcome.instructions)
            self.tried[key] = new[key][0], timed if isinstance(outcome, RunResult) else outcome

    def _open(self, point: Point, cutoff_ps: int | None) -> bool:
        """Whether it is new, or was pruned against a stricter cutoff."""
        _, known = self.tried.get(_key(point), (point, Pruned(0)))
        return isinstance(known, Pruned) and (cutoff_ps is None or known.bound_ps <= cutoff_ps)

    def _time_ps(self, point: Point) -> int:
        _, known = self.tried.get(_key(point), (point, None))
        return known.time_ps if isinstance(known, Timed) else 2**63

    def _cutoff_ps(self) -> int | None:
        best_ps = nsmallest(self._keep, self._times_ps)
        return max(round(best_ps[0] * _SLACK), best_ps[-1]) if len(best_ps) == self._keep else None

    def _is_near(self, floor_ps: int) -> bool:
        """Whether enough has been tried to fill the list, and the best leaves next to nothing to gain."""
        enough = len(self._times_ps) > max(_ROUND // 4, 2 * self._keep)
        return enough and min(self._times_ps) <= floor_ps * _NEAR_THE_FLOOR

    def _spent(self, share: float) -> bool:
        """Whether that share of the budget is used up."""
        if len(self._instructions) <= _LEAST_SIMULATIONS * share:
            return False
        budget = min(_MOST_INSTRUCTIONS, max(_LEAST_INSTRUCTIONS, _BUDGET_RUNS * self._instructions[0]))
        return sum(self._instructions) > budget * share


def _key(point: Point) -> str:
    return json.dumps(point, sort_keys=True)


def _rounds(points: Iterable[Point], size: int, first: int | None = None) -> Iterator[list[Point]]:
    remaining, count = iter(points), first or size
    while taken := list(islice(remaining, count)):
        yield taken
        count = min(size, 2 * count)
