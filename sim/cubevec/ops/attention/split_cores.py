"""A cube core with vector cores of its own, as on Ascend: every result crosses from one to the other."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from math import isqrt

from cubevec.arithmetic import power_of_two_within, round_up
from cubevec.hardware.chains import dequant_chain
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.attention.exchange import Hold, Inbox, Lanes, Outbox, ToCube, ToVector
from cubevec.ops.attention.units import (
    Adder,
    Matrix,
    Operand,
    Piece,
    Product,
    Scores,
    Staged,
    Tiling,
    Total,
    cleared,
    finish,
    multiply,
    statistics_tile,
)
from cubevec.ops.vector.row_launch import FP32, Work, alongside, multiply_add, run_vector
from cubevec.program import costs
from cubevec.program.affine import Affine, Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import GroupCore, Stream
from cubevec.tile.stored import Stored

_STEPS_PAST_THE_WEIGHTS = 4  # in L0, on their way to the vector cores, and being summed there


class SplitCores:
    """The first core of the launch has the cube; the others share out the rows of each tile."""

    keeps_keys = False

    def __init__(
        self, builder: ProgramBuilder, launch: LaunchBuilder, tiling: Tiling, dtype: NumberFormat
    ) -> None:
        self.builder, self.launch, self.tiling, self.dtype = builder, launch, tiling, dtype
        self.before, self.after = (_Multiplier(launch.cores[0], name, dtype) for name in ("scores", "sums"))
        self.first, self.second = self.before.mover, self.after.mover

    def operand(self, tensor: Tensor, rows: int, slots: int, *readers: Stream) -> Operand:
        """Tiles of whole rows. What the cube cannot multiply as stored passes through the vector unit."""
        if tensor.dtype == self.dtype:
            return Staged(tensor, rows, slots, readers)
        return _Widened(self, tensor, rows, slots, readers)

    def compute(self, piece: Piece, meaning: Meaning, *work: Work) -> None:
        """Vector work on a piece of scores."""
        run_vector(piece.stream, meaning, *work)

    def scores(self, count: int = 1, returned: bool = True) -> Scores:
        """For `count` products at a time."""
        return _Scores(self, count, returned)

    def total(self, target: Tensor) -> Total:
        """For the rows of `target` that a block makes."""
        return _Total(self, target)

    def online_softmax(self, target: Tensor) -> tuple[Scores, Total]:
        """Scores whose rows' statistics go with them, and a total that is rescaled by those."""
        scores, total = _Scores(self, 1, returned=True), _Total(self, target, rescaled=True)
        tiles, pairs = (
            [statistics_tile(scores.lanes.share)],
            zip(scores.lanes.streams, total.lanes.streams, strict=True),
        )
        slots = 2 * self.tiling.stages + _STEPS_PAST_THE_WEIGHTS
        scores.statistics = total.step_statistics = [
            self.launch.ring("statistics", *pair, slots, tiles) for pair in pairs
        ]
        return scores, total

    def adder(self, target: Tensor) -> Adder:
        """For products with a row for each column of scores."""
        return self.after


class _Multiplier:
    """L1 -> L0 -> cube -> out, in half of each L0 buffer: the other half is for the other product."""

    def __init__(self, core: GroupCore, name: str, dtype: NumberFormat) -> None:
        self._launch, self._dtype = core.launch, dtype
        self.mover, self._cube, self.storer = (
            core.stream(f"{name} {job}") for job in ("mover", "cube", "storer")
        )
        self._edge = edge = power_of_two_within(
            isqrt(core.spec.capacity_bytes("accumulator") // 2 * 8 // FP32.bits)
        )
        slot_bytes = min(core.spec.capacity_bytes("left"), core.spec.capacity_bytes("right")) // 4
        self._depth = depth = power_of_two_within(slot_bytes * 8 // (edge * dtype.bits))
        ring = self._launch.ring
        self._left = ring(f"{name} left", self.mover, self._cube, 2, [Tile("left", edge, depth, dtype)])
        self._right = ring(f"{name} right", self.mover, self._cube, 2, [Tile("right", edge, depth, dtype)])
        total = Tile("accumulator", edge, edge, FP32)
        self._results = ring(
            f"{name} result", self._cube, self.storer, 1, [total], refills_while_draining=True
        )

    def results(self, product: Product) -> Iterator[tuple[View, int, Affine]]:
        """Yields each part of the result, and its row and column, while the storer holds it."""
        m, n, k = product.shape
        for row in range(0, m, self._edge):
            rows = min(self._edge, m - row)
            for col, cols in self._launch.steps(n, self._edge):
                with self._results.fill() as (total,):
                    for at, depth in self._launch.steps(k, self._depth):
                        left, right = (
                            product.left.part(rows, depth, row, at),
                            product.right.part(cols, depth, col, at),
                        )
                        self._multiply(total, Product(left, right, product.useful_share), adds=at)
                with self._results.drain():
                    yield total.part(rows, cols), row, col

    def send(self, channel: ToVector, *products: Product) -> None:
        """Multiply, and pass the results to the vector cores."""
        with channel.sending():
            for index, product in enumerate(products):
                for result, row, col in self.results(product):
                    channel.send(index, result, row, col, product.shape[0])

    def add(self, target: Region, product: Product) -> None:
        """target += product."""
        for result, row, col in self.results(product):
            self.storer.store(target.part(result.rows, result.cols, row, col), result, add=True)

    def _multiply(self, total: View, product: Product, adds: Index) -> None:
        moved = []
        for ring, operand in ((self._left, product.left), (self._right, product.right)):
            with ring.fill() as (slot,):
                moved.append(Matrix(self._move(slot, operand)))
        chip, in_l0 = self._launch.chip, Product(moved[0], moved[1], product.useful_share)
        cost = costs.multiply_cost(chip, chip.cube_unit, product.shape, self._dtype, self._dtype)
        with self._left.drain(), self._right.drain():
            multiply(self._cube, in_l0.into(total, adds), in_l0, cost)

    def _move(self, slot: View, operand: Matrix) -> View:
        """A transposed tile is turned as it moves, at no further cost."""
        core, (rows, cols), cube = self.mover.core, operand.shape, self._launch.chip.cube_unit
        path, row_bytes = core.path(operand.view.buffer, slot.buffer), cols * self._dtype.bits // 8
        fractal_rows = cube.fractal_n if slot.tile.use == "right" else cube.fractal_m
        moved_bytes = round_up(rows, fractal_rows) * round_up(row_bytes, cube.fractal_k_bytes)
        cost = costs.move_cost(self._launch.chip, path, rows * row_bytes, moved_bytes)
        meaning = Meaning("turn" if operand.transposed else "copy", slot.part(rows, cols), (operand.view,))
        self.mover.work(core.pipe_named(path.pipe), cost, meaning)
        return slot.part(rows, cols)


class _Widened:
    def __init__(
        self, units: SplitCores, tensor: Tensor, rows: int, slots: int, readers: Sequence[Stream]
    ) -> None:
        name, self._source = tensor.name, Stored.for_vector(units.builder, tensor)
        self._lanes = lanes = Lanes(
            units.launch, f"{name} dequant", rows, tensor.cols, units.tiling.piece_elements
        )
        self._inbox = Inbox(
            lanes, f"stored {name}", self._source.tiles("vector", lanes.piece_rows, tensor.cols)
        )
        self._to_cube = ToCube(units.builder, lanes, name, readers, units.dtype, 1, slots)
        self._chain = dequant_chain(units.launch.chip.vector_unit, tensor.dtype, units.dtype.element)

    @contextmanager
    def holding(self, region: Region) -> Iterator[Matrix]:
        for vector, at in self._lanes.places(region.rows, region.cols, self._to_cube.hold):
            part, scales = region.part(at.rows, at.cols, at.tile_row), self._source.scales
            regions = [part, scales.covering(part)] if scales else [part]
            with self._inbox.loaded(at.lane, regions) as stored, self._to_cube.piece(at) as (wide,):
                vector.vector("convert", wide, stored, self._chain)
        with self._to_cube.arrived(region.rows, region.cols) as (matrix,):
            yield matrix


class _Scores:
    def __init__(self, units: SplitCores, count: int, returned: bool) -> None:
        builder, t, self._before = units.builder, units.tiling, units.before
        self.lanes = lanes = Lanes(units.launch, "softmax", t.rows, t.cols, t.piece_elements)
        self._to_vector = ToVector(builder, lanes, "scores", units.before.storer, count, t.in_flight)
        self._to_cube = None
        if returned:
            self._to_cube = ToCube(builder, lanes, "weights", [units.second], units.dtype, count, t.stages)
        self.statistics: list[Ring] = []
        self._shape = (0, 0)

    def pieces(self, *products: Product) -> Iterator[Piece]:
        there, back, rings, self._shape = (
            self._to_vector,
            self._to_cube,
            self.statistics,
            products[0].shape[:2],
        )
        self._before.send(there, *products)
        holds: list[Hold] = [there.hold, back.hold] if back else [there.hold]
        if rings:
            holds.append(lambda lane: rings[lane].fill())
        for vector, at in self.lanes.places(*self._shape, *holds):
            with there.piece(at) as scores, back.piece(at) if back else nullcontext(()) as weights:
                statistics = at.of_share(rings[at.lane].tiles[0]) if rings else None
                yield Piece(vector, at.tile_row, scores, weights, statistics)

    def returned(self) -> AbstractContextManager[list[Matrix]]:
        assert self._to_cube
        return self._to_cube.arrived(*self._shape)


class _Total:
    """The cube cannot rescale what it holds, so each step's product is summed on the vector cores."""

    def __init__(self, units: SplitCores, target: Tensor, rescaled: bool = False) -> None:
        launch, t, name = units.launch, units.tiling, target.name
        self._after = units.after
        self._chain = multiply_add(launch.chip.vector_unit) if rescaled else ("add_fp32",)
        self.lanes = lanes = Lanes(launch, f"{name} sum", t.rows, target.cols, t.piece_elements // 2)
        slots = min(2, t.in_flight)
        self._to_vector = ToVector(units.builder, lanes, f"{name}_step", units.after.storer, 1, slots)
        tiles = [Tile("vector", lanes.share, target.cols, FP32)] + [statistics_tile(lanes.share)] * rescaled
        self._sums = [launch.scratch(name, stream.core, tiles) for stream in lanes.streams]
        self._outbox = Outbox(lanes, name, target.dtype, slots=1)
        self.step_statistics: list[Ring] = []

    def summing(self) -> AbstractContextManager[object]:
        for vector, sums in zip(self.lanes.streams, self._sums, strict=True):
            cleared(vector, sums)
        return nullcontext()

    def rescaling(self, rows: int) -> list[Work]:
        return []

    def add(self, row: Index, product: Product) -> None:
        channel, rings = self._to_vector, self.step_statistics
        self._after.send(channel, product)
        holds: list[Hold] = [channel.hold, lambda lane: rings[lane].drain()] if rings else [channel.hold]
        for vector, at in self.lanes.places(*product.shape[:2], *holds):
            total, *statistics = map(at.of_share, self._sums[at.lane])
            if rings:
                statistics.append(at.of_share(rings[at.lane].tiles[0]))
            with channel.piece(at) as (step,):
                vector.vector("rescale_and_add" if rings else "add", total, [step, *statistics], self._chain)
            if rings:
                alongside(vector, "merge_statistics", statistics[0], *statistics)

    def store(self, target: Region, statistics: Region | None = None) -> None:
        for vector, at in self.lanes.places(target.rows, target.cols):
            sums = [at.of_share(view) for view in self._sums[at.lane]]
            with self._outbox.filled(at) as (result,):
                finish(vector, result, sums, target.tensor.dtype)
            with self._outbox.leaving(at) as (result,):
                self._outbox.storers[at.lane].store(target.part(at.rows, at.cols, at.tile_row), result)
            if statistics:
                vector.store(statistics.part(at.rows, statistics.cols, at.tile_row), sums[1])
