"""Finding layouts: the nearest one that works, and the fastest."""

import heapq
from collections.abc import Collection, Iterator
from itertools import product
from math import log2
from typing import Any

from cubevec.arithmetic import round_up
from cubevec.graph.model.shards import tensor_parallel_sizes
from cubevec.graph.training.run import LAYOUT_KEYS, TrainingRun, faults, layers_of_stages
from cubevec.reading.limits import MAX_RANKS, MAX_TRAINING_CHIPS
from cubevec.studies.training.planner import TrainingPlanner
from cubevec.studies.training.result import TriedLayout

_RECOMPUTE = ("none", "selective", "full")
_LEAST_BYTES_A_PARAMETER = 16
_MOST_CANDIDATES, _MOST_MEMORY_CHECKS = 30_000, 300
_OTHER_BATCH, _OTHER_CHIPS = 1.5, 4  # how much further away a change to the job is than one to its layout
_KERNEL_KEYS = ("tp", "cp", "ep", "micro_batch")
_MOST_VP, _MOST_MICRO_BATCH_TOKENS, _LEAST_CONTEXT_TOKENS = 8, 2**15, 2048


def nearest_working(run: TrainingRun, planner: TrainingPlanner) -> TrainingRun | None:
    """The one that divides and fits with the fewest and smallest changes."""
    enough = _LEAST_BYTES_A_PARAMETER * planner.model.total_params / planner.capacity_bytes
    chips = [
        size
        for size in {run.chips, *(2**power for power in range(18))}
        if enough <= size <= MAX_TRAINING_CHIPS
    ]
    choices: dict[str, list[Any]] = _choices(run, planner) | {"chips": chips, "rounds_batch": [False, True]}
    axes = [
        sorted((_distance(run, key, value), value) for value in values) for key, values in choices.items()
    ]
    checks = 0
    for values in _nearest_first(axes) if chips else ():
        changes = dict(zip(choices, values, strict=True))
        rounds_batch, other = changes.pop("rounds_batch"), run.model_copy(update=changes)
        if rounds_batch and other.dp:
            at_once = other.dp * other.micro_batch * (other.pp if other.vp > 1 else 1)
            other = other.model_copy(update={"global_batch": round_up(run.global_batch, at_once)})
        if not any(faults(other, planner.model)):
            if planner.fits(other):
                return other
            if (checks := checks + 1) == _MOST_MEMORY_CHECKS:
                break
    leanest = run.model_copy(update={"zero": 3, "recompute": "full", "micro_batch": 1, "pp": 1, "vp": 1})
    return nearest_working(leanest, planner) if leanest != run else None


def search(run: TrainingRun, fixed: Collection[str], planner: TrainingPlanner) -> list[TriedLayout]:
    """Those that were timed, the fastest first. Keys that are `fixed` keep their values.

    Keys that change the kernels move a step at a time while that helps. For each such point, all else is tried.
    """
    choices = _worth_trying(run, planner) | {key: [getattr(run, key)] for key in fixed if key in LAYOUT_KEYS}
    points = list(product(*(range(len(choices[key])) for key in _KERNEL_KEYS)))
    tried: dict[tuple[int, ...], list[TriedLayout]] = {}

    def best_us(point: tuple[int, ...]) -> float:
        if point not in tried:
            kernels = {key: choices[key][at] for key, at in zip(_KERNEL_KEYS, point, strict=True)}
            tried[point] = [_timed(each, planner) for each in _fitting(run, choices, kernels, planner)]
        return min((each.time_us for each in tried[point]), default=float("inf"))

    here = next((point for point in points if best_us(point) < float("inf")), None)
    while here is not None:
        near = [point for point in points if sum(abs(a - b) for a, b in zip(point, here, strict=True)) == 1]
        near += [
            point
            for point in points
            if point[1:3] == here[1:3] and point[0] - here[0] == point[3] - here[3] == 1
        ]
        best = min(near, key=best_us, default=here)
        here = best if best_us(best) < best_us(here) else None
    return sorted((each for own in tried.values() for each in own), key=lambda each: each.time_us)


def _choices(run: TrainingRun, planner: TrainingPlanner) -> dict[str, list[Any]]:
    model, doubling = planner.model, [2**power for power in range(MAX_RANKS.bit_length())]
    stages = [count for count in range(1, len(model.layers) + 4) if layers_of_stages(model, count)]
    return {
        "tp": tensor_parallel_sizes(model),
        "pp": stages,
        "vp": [count for count in range(1, len(model.layers) + 1) if count in (run.vp, *range(_MOST_VP + 1))],
        "cp": sorted({run.cp, *(size for size in doubling if 2 * size <= run.seq_len)}),
        "ep": [size for size in range(1, max(1, model.experts) + 1) if max(1, model.experts) % size == 0],
        "micro_batch": sorted({run.micro_batch, *(size for size in doubling if size < run.micro_batch)}),
        "zero": [0, 1, 2, 3],
        "recompute": list(_RECOMPUTE),
    }


def _distance(run: TrainingRun, key: str, value: Any) -> float:
    if key == "rounds_batch":
        return _OTHER_BATCH * bool(value)
    if value == (stated := getattr(run, key)):
        return 0
    if key == "recompute":
        return 1 + abs(_RECOMPUTE.index(value) - _RECOMPUTE.index(stated)) / 2
    steps = abs(value - stated) / 2 if key == "zero" else abs(log2(value / stated)) / 2
    return float((_OTHER_CHIPS if key == "chips" else 1) + steps)


def _nearest_first(axes: list[list[tuple[float, Any]]]) -> Iterator[list[Any]]:
    """A value from each axis, by the sum of their distances."""
    heap = [(0.0, (0,) * len(axes), 0)]
    for _ in range(_MOST_CANDIDATES):
        if not heap:
            return
        distance, places, first = heapq.heappop(heap)
        yield [axis[at][1] for axis, at in zip(axes, places, strict=True)]
        for number in range(first, len(axes)):
            axis, at = axes[number], places[number]
            if at + 1 < len(axis):
                further = (*places[:number], at + 1, *places[number + 1 :])
                heapq.heappush(heap, (distance + axis[at + 1][0] - axis[at][0], further, number))


def _worth_trying(run: TrainingRun, planner: TrainingPlanner) -> dict[str, list[Any]]:
    """The first of each kernel key is where the search starts: experts begin spread over a node."""
    links, choices = planner.pricing.chip.links, _choices(run, planner)
    node = min(links.ranks_per_node if links else 1, 16)
    return choices | {
        "tp": [size for size in choices["tp"] if size <= node and run.chips % size == 0],
        "cp": [size for size in choices["cp"] if size == 1 or run.seq_len // size >= _LEAST_CONTEXT_TOKENS],
        "ep": [size for size in choices["ep"] if run.chips % size == 0],
        "micro_batch": [
            size for size in (1, 2, 4, 8, 16) if size == 1 or size * run.seq_len <= _MOST_MICRO_BATCH_TOKENS
        ],
        "zero": [1, 3],
    }


def _fitting(
    run: TrainingRun, choices: dict[str, list[Any]], kernels: dict[str, int], planner: TrainingPlanner
) -> Iterator[TrainingRun]:
    """Each with the least recomputation that fits. A pipeline would gather ZeRO 3's weights too often."""
    for pp, vp, zero in product(choices["pp"], choices["vp"], choices["zero"]):
        layout = run.model_copy(update=kernels | {"pp": pp, "vp": vp, "zero": zero})
        if (pp == 1 or zero < 3 or len(choices["zero"]) == 1) and not any(faults(layout, planner.model)):
            ways = (layout.model_copy(update={"recompute": way}) for way in choices["recompute"])
            if found := next(filter(planner.fits, ways), None):
                yield found


def _timed(run: TrainingRun, planner: TrainingPlanner) -> TriedLayout:
    figures, memory_bytes = planner.step(run).figures(), sum(planner.memory(run).values())
    layout = {key: getattr(run, key) for key in LAYOUT_KEYS}
    return TriedLayout(
        layout=layout, time_us=figures["time_us"], mfu=figures["mfu"], memory_bytes=memory_bytes
    )
