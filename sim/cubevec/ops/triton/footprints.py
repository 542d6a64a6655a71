"""Where each access of a launch lies in memory, in every block and step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from cubevec.errors import LimitError
from cubevec.ops.triton.arithmetic import Array
from cubevec.ops.triton.case import Descriptor
from cubevec.ops.triton.ir import IrLoop, IrOp, IrScope, bytes_of, tile_of
from cubevec.ops.triton.knowledge import placing_values, slice_of
from cubevec.ops.triton.visits import ONE, Evaluator, Points, Visits, whole
from cubevec.program.blocks import check_block_count
from cubevec.reading.limits import MAX_TABULATED_VISITS

SECTOR_BYTES = 32
SKIPPED = np.iinfo(np.int64).min
"""The origin of a visit that moves nothing."""

_SAMPLES, _SORTED_SAMPLES = 96, 3
_VISITS_AT_ONCE = 2**16


class TileRuns(NamedTuple):
    """A tile as it lies in memory."""

    number: int
    size_bytes: int
    pitch_bytes: int
    """Of scattered runs: what their distances are all multiples of. 0 for a single run."""
    scattered: bool


@dataclass
class Footprint:
    """Of an access that moves something. Visits are numbered as `Tour` numbers them."""

    op: IrOp
    runs: TileRuns
    """Of its fullest tile."""
    origins: Array
    """Its lowest address in each visit or, with a `stride_bytes`, in the first step of each run of its loop."""
    stride_bytes: int | None
    visits: int
    """How many move something."""
    sampled_origins: Array
    sampled_shares: Array
    """How much of the fullest tile some of those move."""
    masks_runs: bool
    """A mask leaves out whole runs, rather than their ends."""
    extents: tuple[int, ...]
    """The mean number of indices along each axis that the mask keeps."""
    fast_axis: int | None
    """The axis along which addresses are closest."""
    lane_addresses: Array | None
    """On an NVIDIA core: where each thread of a warp starts, in one of its requests."""

    @property
    def moved_bytes(self) -> int:
        """In the whole launch."""
        return round(
            self.visits * float(self.sampled_shares.mean()) * self.runs.number * self.runs.size_bytes
        )


class Tour:
    """Numbers the visits of each loop: all steps of its first run, then those of its second, and so on."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.blocks = evaluator, prod(evaluator.launch.grid)
        check_block_count(self.blocks)
        self.every = cache(self._every)
        self.firsts = cache(self._firsts)

    def counts(self, loop: IrLoop) -> Array:
        """Its steps in each visit of the loop around it."""
        return self.evaluator.run(loop, self.every(loop.outer)).counts

    def total(self, scope: IrScope) -> int:
        """How many visits a loop, or the kernel's body, has."""
        return int(self.counts(scope).sum()) if isinstance(scope, IrLoop) else self.blocks

    def visits(self, scope: IrScope, numbers: Array) -> Visits:
        """Those with these numbers."""
        if not isinstance(scope, IrLoop):
            return Visits(scope, numbers)
        parents = np.searchsorted(self.firsts(scope), numbers, "right") - 1
        return self.evaluator.inside(
            scope, self.every(scope.outer), parents, numbers - self.firsts(scope)[parents]
        )

    def tabulated(self, scope: IrScope, figure: Callable[[Visits], Array]) -> Array:
        """A figure for every visit."""
        numbers = self._numbers(scope)
        parts = np.split(numbers, range(_VISITS_AT_ONCE, len(numbers), _VISITS_AT_ONCE))
        return np.concatenate(
            [np.broadcast_to(figure(self.visits(scope, part)), len(part)) for part in parts]
        )

    def _every(self, scope: IrScope) -> Visits:
        return self.visits(scope, self._numbers(scope))

    def _firsts(self, loop: IrLoop) -> Array:
        return np.cumsum(self.counts(loop)) - self.counts(loop)

    def _numbers(self, scope: IrScope) -> Array:
        if (total := self.total(scope)) > MAX_TABULATED_VISITS:
            raise LimitError(
                f"a loop whose steps each need their own look has {total:,} of them, above the limit of "
                f"{MAX_TABULATED_VISITS:,}; use larger tiles or a smaller case"
            )
        return np.arange(total)


class _Access:
    """Its addresses and its mask, whether it has pointers or a descriptor."""

    def __init__(self, op: IrOp, evaluator: Evaluator) -> None:
        self.op, self.evaluator = op, evaluator
        self.shape, element = tile_of(op)
        self.element_bytes = bytes_of(element)

    def addresses(self, visits: Visits, points: Points) -> Array:
        if "descriptor" not in self.op.name:
            return self.evaluator.at(self.op.operands[0], visits, points)
        base, _, strides = self._described(visits)
        indices = self._indices(visits, points)
        return (
            base
            + sum(index * stride for index, stride in zip(indices, strides, strict=True)) * self.element_bytes
        )

    def kept(self, visits: Visits, points: Points) -> Array:
        taken = self.evaluator.taken(self.op.scope, visits)
        if "descriptor" in self.op.name:
            sides = zip(self._indices(visits, points), self._described(visits)[1], strict=True)
            return reduce(np.logical_and, ((index >= 0) & (index < size) for index, size in sides), taken)
        masks = placing_values(self.op)[1:]
        return taken & ((self.evaluator.at(masks[0], visits, points) if masks else ONE) != 0)

    def _indices(self, visits: Visits, points: Points) -> list[Array]:
        offsets = placing_values(self.op)[1:]
        padded = [0] * (len(offsets) - len(points)) + list(points)
        return [
            self.evaluator.at(offset, visits, (point,)) + (0 if offset.shape else point)
            for offset, point in zip(offsets, padded, strict=True)
        ]

    def _described(self, visits: Visits) -> tuple[Array, list[Array], list[Array]]:
        """Of several descriptors that may reach the access, the first stands for all."""
        found = slice_of(self.op.operands[:1], lambda op: op.name != "tt.make_tensor_descriptor")
        makers = (each.op for each in found if "tensordesc" in each.element and each.op.text)
        maker = min((op for op in makers if op.name != "arith.select"), key=lambda op: op.line)
        if maker.name == "argument":
            given = self.evaluator.launch.arguments[maker.number("number")]
            assert isinstance(given, Descriptor)
            return self.evaluator.memory.address(given.base), list(given.shape), list(given.strides)
        base, *sizes = (self.evaluator.at(each, visits) for each in maker.operands)
        return base, sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]


def footprint_of(op: IrOp, tour: Tour) -> Footprint | None:
    """None if it never moves anything."""
    access, scope = _Access(op, tour.evaluator), op.scope.loop
    if (numbers := _sampled(access, tour)) is None:
        return None
    samples, points = tour.visits(scope, numbers), whole(access.shape)
    kept = access.kept(samples, points)
    kept = kept.reshape((1,) * (len(points) + 1 - kept.ndim) + kept.shape)
    sizes = kept.reshape(-1, len(numbers)).mean(0)
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    chosen = [*by_size[:_SORTED_SAMPLES], by_size[-1]]
    *fullest, emptiest = tiles = _tiles(access, samples.pick(np.array(chosen)))
    lowest = np.unravel_index(np.where(tiles[0] == SKIPPED, -(SKIPPED + 1), tiles[0]).argmin(), access.shape)
    origin = _origin_of(access, tuple(np.array([index]) for index in lowest))
    runs = _runs(fullest, access.element_bytes, _is_gathered(op))
    origins, stride_bytes, visits = _origins(scope, tour, origin, tabulate=runs.scattered)
    axes, machine = range(len(points)), tour.evaluator.launch.kernel.machine
    reached = (
        kept[..., by_size].any(tuple(other for other in axes if other != axis)).mean() for axis in axes
    )
    return Footprint(
        op=op,
        runs=runs,
        origins=origins,
        stride_bytes=stride_bytes,
        visits=visits,
        sampled_origins=np.broadcast_to(origin(samples), len(numbers))[by_size],
        sampled_shares=sizes[by_size] / sizes.max(),
        masks_runs=_runs([emptiest], access.element_bytes, False).number < runs.number,
        extents=tuple(max(1, round(share * size)) for share, size in zip(reached, access.shape, strict=True)),
        fast_axis=_fast_axis(access, samples.pick(by_size[:1])),
        lane_addresses=_lane_addresses(tiles[0], machine.lanes.get(op.line)) if machine else None,
    )


def _sampled(access: _Access, tour: Tour) -> Array | None:
    """The numbers of some visits, of which at least one moves something."""
    scope = access.op.scope.loop
    if not (total := tour.total(scope)):
        return None
    generator, is_used = np.random.default_rng(0), _uses(access)
    numbers = np.append(0, generator.choice(total, min(total, _SAMPLES), replace=False))
    if np.mean(is_used(tour.visits(scope, numbers))) > 0.25:
        return np.unique(numbers)
    used = np.flatnonzero(tour.tabulated(scope, is_used))
    return generator.choice(used, min(len(used), _SAMPLES), replace=False) if len(used) else None


def _uses(access: _Access) -> Callable[[Visits], Array]:
    """Whether a visit moves anything, judged by the mask along the tile's diagonal and at its far corners."""
    shares = np.array([0, 0.25, 0.5, 0.75, 1])[:, None]
    corners = np.eye(len(access.shape))[..., None]
    points = tuple(
        (np.concatenate([shares, corner]) * (size - 1)).astype(np.int64)
        for size, corner in zip(access.shape, corners, strict=True)
    )
    return lambda visits: np.atleast_2d(access.kept(visits, points)).any(0)


def _origin_of(access: _Access, corner: Points) -> Callable[[Visits], Array]:
    is_used = _uses(access)
    return lambda visits: np.where(
        is_used(visits) | access.kept(visits, corner), access.addresses(visits, corner), SKIPPED
    )


def _tiles(access: _Access, visits: Visits) -> list[Array]:
    """The addresses of each visit's whole tile, with SKIPPED where it is masked."""
    points = whole(access.shape)
    addresses = np.where(access.kept(visits, points), access.addresses(visits, points), SKIPPED)
    return list(np.moveaxis(np.broadcast_to(addresses, (*access.shape, len(visits))), -1, 0))


def _is_gathered(op: IrOp) -> bool:
    offsets = placing_values(op)[1:] if "descriptor" in op.name else op.operands[:1]
    return any(each.op.name == "tt.load" and each.size > 1 for each in slice_of(offsets))


def _runs(tiles: list[Array], element_bytes: int, gathered: bool) -> TileRuns:
    """Addresses less than a sector apart lie in one run."""
    gaps, lengths = [], []
    for tile in tiles:
        addresses = np.unique(tile[tile != SKIPPED])
        breaks = np.flatnonzero(np.diff(addresses) >= SECTOR_BYTES + element_bytes)
        starts = addresses[np.append(0, breaks + 1)]
        gaps.append(np.diff(starts))
        lengths.append(addresses[np.append(breaks, -1)] + element_bytes - starts)
    size_bytes = int(np.sort(lengths[0])[(len(lengths[0]) - 1) // 2])
    if len(lengths[0]) == 1:
        return TileRuns(1, size_bytes, 0, False)
    scattered = gathered or np.ptp(gaps[0]) > 0
    pitch_bytes = np.gcd.reduce(np.concatenate(gaps)) if scattered else gaps[0][0]
    return TileRuns(round(lengths[0].sum() / size_bytes), size_bytes, int(pitch_bytes), bool(scattered))


def _origins(
    scope: IrScope, tour: Tour, origin: Callable[[Visits], Array], tabulate: bool
) -> tuple[Array, int | None, int]:
    """A loop is first tried at a few of its steps, to see whether each adds the same to the address."""
    if isinstance(scope, IrLoop) and not tabulate:
        counts, firsts = tour.counts(scope), tour.firsts(scope)
        running = np.flatnonzero(counts)
        last = counts[running] - 1
        somewhere = np.random.default_rng(0).integers(last + 1)
        start = origin(tour.visits(scope, firsts[running]))
        used, strides = start != SKIPPED, set()
        for steps in (np.minimum(1, last), last // 2, somewhere, last):
            there, moved = origin(tour.visits(scope, firsts[running] + steps)), used & (steps > 0)
            strides |= set(np.unique((there - start)[moved] / steps[moved]))
            tabulate = tabulate or ((there != SKIPPED) != used).any()
        if len(strides) <= 1 and not tabulate:
            origins = np.full(len(counts), SKIPPED)
            origins[running] = start
            return origins, int(min(strides, default=0)), int(counts[running][used].sum())
    origins = tour.tabulated(scope, origin)
    return origins, None, int(np.count_nonzero(origins != SKIPPED))


def _fast_axis(access: _Access, visit: Visits) -> int | None:
    spans = {}
    for axis, size in enumerate(access.shape):
        line = tuple(np.arange(size if at == axis else 1)[:, None] for at in range(len(access.shape)))
        if span := np.ptp(access.addresses(visit, line)):
            spans[axis] = span / (size - 1)
    return min(spans, key=spans.__getitem__, default=None)


def _lane_addresses(tile: Array, lanes: tuple[tuple[int, int], ...] | None) -> Array | None:
    if lanes is None or len(lanes) != tile.ndim:
        return None
    addresses = tile[tuple(slice(0, threads * apart, apart) for threads, apart in lanes)]
    return addresses[addresses != SKIPPED]
