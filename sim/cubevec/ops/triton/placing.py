"""From footprints to regions of the Program's tensors, whose addresses are looked up or follow a stride."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import ceil_div, round_up
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.triton.arithmetic import Array
from cubevec.ops.triton.footprints import SKIPPED, Footprint, Tour
from cubevec.ops.triton.ir import IrLoop, IrOp, IrScope
from cubevec.ops.triton.knowledge import buffers_of
from cubevec.program.affine import Affine
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import FIRST_FIELD, FIRST_LOOP, Integers
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Tensor

_CLOSE_ENOUGH = 0.03


class Extent(NamedTuple):
    """The memory that an access stays within: one buffer, or several that its pointers choose between."""

    name: str
    start: int
    size_bytes: int


class Placed(NamedTuple):
    """An access as a rectangle of a tensor. `origins` and `stride` count elements, and are as a Footprint's."""

    footprint: Footprint
    tensor: Tensor
    rows: int
    cols: int
    origins: Array
    stride: int | None


def extent_of(footprint: Footprint, tour: Tour) -> Extent:
    """Where the access stays."""
    launch, memory = tour.evaluator.launch, tour.evaluator.memory
    named = buffers_of(footprint.op, launch)
    reached = (
        list(named) if len(named) == 1 else memory.buffers(footprint.origins[footprint.origins != SKIPPED])
    )
    first, last = int(min(reached)), int(max(reached))
    start = int(memory.starts[first])
    return Extent(
        launch.buffers[first].name, start, int(memory.starts[last]) + launch.buffers[last].size_bytes - start
    )


def place_in_bytes(
    builder: ProgramBuilder, footprints: Sequence[Footprint], tour: Tour
) -> dict[IrOp, Placed]:
    """Accesses to the same memory share a tensor of bytes, whose rows are those of the access that moves most."""
    tensors: dict[Extent, Tensor] = {}
    placed = {}
    for footprint in sorted(footprints, key=lambda each: (each.runs.number == 1, -each.moved_bytes)):
        extent, runs = extent_of(footprint, tour), footprint.runs
        if extent not in tensors:
            line_bytes = builder.chip.l2.line_bytes
            pitch_bytes = runs.pitch_bytes or round_up(extent.size_bytes, line_bytes)
            if runs.scattered and pitch_bytes <= runs.size_bytes:  # each run still has its lines to itself
                pitch_bytes = round_up(runs.size_bytes, line_bytes)
            rows = max(runs.number, ceil_div(extent.size_bytes, pitch_bytes))
            tensors[extent] = builder.tensor(extent.name, rows, pitch_bytes, FORMATS["int8"], wraps=True)
        tensor = tensors[extent]
        pieces = ceil_div(runs.size_bytes, tensor.cols)
        rectangle = runs.number * pieces, ceil_div(runs.size_bytes, pieces)
        moved = runs.scattered or runs.pitch_bytes not in (0, tensor.cols)
        rectangle = _as_masked(footprint, tensor, extent, rectangle, moved)
        placed[footprint.op] = place(footprint, tensor, extent, rectangle, moved)
    return placed


def _as_masked(
    footprint: Footprint, tensor: Tensor, extent: Extent, full: tuple[int, int], moved: bool
) -> tuple[int, int]:
    """The whole tile where the tensor's edges do what the mask does, and else the mean of what the mask leaves."""
    (rows, cols), share = full, float(footprint.sampled_shares.mean())
    row, col = np.divmod(footprint.sampled_origins - extent.start, tensor.cols)
    inside = (tensor.rows - row).clip(0, rows) * (tensor.cols - col).clip(0, cols) / (rows * cols)
    if share == 1 or (not moved and abs(inside.mean() - share) < _CLOSE_ENOUGH * share):
        return full
    if footprint.masks_runs:
        return max(1, round(rows * share)), cols
    return rows, max(1, round(cols * share))


def place(
    footprint: Footprint,
    tensor: Tensor,
    extent: Extent,
    rectangle: tuple[int, int],
    moved: bool,
    width: int = 1,
) -> Placed:
    """A tile that is `moved` has its rows packed together, at a place that only tiles with the same rows share."""
    rows, cols = rectangle
    used = footprint.origins != SKIPPED
    offsets = (footprint.origins[used] - extent.start) // width
    stride = None if footprint.stride_bytes is None else footprint.stride_bytes // width
    if moved and stride is None:
        row, col = np.divmod(offsets, tensor.cols)
        rank = np.unique(row, return_inverse=True)[1]
        offsets = rank % max(1, tensor.rows // rows) * rows * tensor.cols + np.minimum(
            col, tensor.cols - cols
        )
    elif stride is None:
        offsets = np.where(offsets < 0, 0, offsets % (tensor.rows * tensor.cols))
    # Far past the end, and as aligned as any: no stride brings it back.
    origins = np.full(len(used), tensor.cols << (60 - tensor.cols.bit_length() - tensor.bits.bit_length()))
    origins[used] = offsets
    return Placed(footprint, tensor, rows, cols, origins, stride)


class Route:
    """A kernel's loops and branches in a launch whose first field is the block's number. It adds to `lookups`."""

    def __init__(self, tour: Tour, lookups: list[Integers]) -> None:
        self._tour, self._lookups = tour, lookups
        self._registers = {tour.evaluator.body: FIRST_FIELD}
        """The register that holds the number of each loop's visit."""
        self._loops: dict[IrScope, tuple[Affine, Affine, float]] = {}

    def enter(self, scope: IrScope) -> None:
        """Call this before asking for what lies inside. A branch is a loop of no steps or one."""
        assert scope.parent
        counts, around = self._counts(scope), self._registers[scope.parent.loop]
        if isinstance(scope, IrLoop) or not counts.all():
            self._registers[scope] = FIRST_LOOP + sum(each in self._loops for each in scope.outwards())
            firsts = self._tour.firsts(scope) if isinstance(scope, IrLoop) else np.zeros(1, np.int64)
            mean_count = counts.sum() / self.runs(scope.parent)
            self._loops[scope] = self._table(counts, around), self._table(firsts, around), mean_count

    def rounds(self, launch: LaunchBuilder, scope: IrScope) -> Iterator[None]:
        """Yields once, inside the scope."""
        with launch.counted_loop(*self._loops[scope]) if scope in self._loops else nullcontext():
            yield

    def runs(self, scope: IrScope) -> int:
        """How often the scope's body runs in the whole launch."""
        return int(self._counts(scope).sum()) if scope.parent else self._tour.blocks

    def origin(self, placed: Placed) -> Affine:
        """Where an access starts, in the running visit."""
        loop = placed.footprint.op.scope.loop
        if placed.stride is None or not isinstance(loop, IrLoop):
            return self._table(placed.origins, self._registers[loop])
        before_first = placed.origins - self._tour.firsts(loop) * placed.stride
        steps = Affine.register(self._registers[loop]) * placed.stride
        return self._table(before_first, self._registers[loop.outer]) + steps

    def _table(self, entries: Array, register: int) -> Affine:
        if (entries == entries[0]).all():
            return Affine.of(int(entries[0]))
        first = sum(map(len, self._lookups))
        self._lookups.append(entries)
        return Affine.looked_up(first, register, int(np.gcd.reduce(entries)))

    def _counts(self, scope: IrScope) -> Array:
        tour = self._tour
        if isinstance(scope, IrLoop):
            return tour.counts(scope)
        return tour.evaluator.taken(scope, tour.every(scope.loop)).astype(np.int64)
