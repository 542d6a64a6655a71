"""A cube core with vector cores of its own, as on Ascend: every result crosses from one to the other."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from math import isqrt

from cubevec.kernels.chains import Chain, dequant_chain
from cubevec.kernels.flash.exchange import Inbox, Lanes, Outbox, Place, ToCube, ToVector
from cubevec.kernels.flash.units import (
    Adder,
    Matrix,
    Operand,
    Piece,
    Product,
    Scores,
    Staged,
    Tiling,
    Total,
    multiply,
)
from cubevec.kernels.row_launch import FP32, Work, multiply_add, narrowing, run_vector
from cubevec.kernels.stored import Stored
from cubevec.program import costs
from cubevec.program.affine import Affine, Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.streams import GroupCore, Stream
from cubevec.spec.formats import NumberFormat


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
        self._edge = edge = _power_of_two_within(
            isqrt(core.spec.capacity_bytes("accumulator") // 2 * 8 // FP32.bits)
        )
        slot_bytes = min(core.spec.capacity_bytes("left"), core.spec.capacity_bytes("right")) // 4
        self._depth = depth = _power_of_two_within(slot_bytes * 8 // (edge * dtype.bits))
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
                        self._multiply(total, Product(left, right, product.useful_share))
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

    def _multiply(self, total: View, product: Product) -> None:
        moved = []
        for ring, operand in ((self._left, product.left), (self._right, product.right)):
            with ring.fill() as (slot,):  # a transposed tile is turned as it moves, and keeps its size
                room = slot.part(operand.view.rows, operand.view.cols)
                moved.append(Matrix(self.mover.move(room, operand.view), operand.transposed))
        chip = self._launch.chip
        cost = costs.multiply_cost(chip, chip.cube_unit, product.shape, self._dtype, self._dtype)
        with self._left.drain(), self._right.drain():
            multiply(self._cube, total, Product(moved[0], moved[1], product.useful_share), self._dtype, cost)


def _power_of_two_within(limit: int) -> int:
    return 1 << max(1, limit).bit_length() - 1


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
        def stored(at: Place) -> AbstractContextManager[Sequence[View]]:
            part, scales = region.part(at.rows, at.cols, at.row + at.first), self._source.scales
            return self._inbox.loaded(at.lane, [part, scales.covering(part)] if scales else [part])

        for piece in self._lanes.pieces(
            region.rows, region.cols, stored, self._to_cube.piece, self._to_cube.hold
        ):
            (wide,) = piece.outputs
            source = region.part(wide.rows, wide.cols, piece.row)
            piece.stream.vector("convert", wide, piece.inputs, self._chain, source=source)
        with self._to_cube.arrived(region.rows, region.cols) as (matrix,):
            yield matrix


class _Scores:
    def __init__(self, units: SplitCores, count: int, returned: bool) -> None:
        builder, t, self._before = units.builder, units.tiling, units.before
        self._lanes = lanes = Lanes(units.launch, "softmax", t.rows, t.cols, t.piece_elements)
        self._to_vector = ToVector(builder, lanes, "scores", units.before.storer, count, t.in_flight)
        self._to_cube = None
        if returned:
            self._to_cube = ToCube(builder, lanes, "weights", [units.second], units.dtype, count, t.stages)
        self._shape = (0, 0)

    def pieces(self, *products: Product) -> Iterator[Piece]:
        there, back, self._shape = self._to_vector, self._to_cube, products[0].shape[:2]
        self._before.send(there, *products)
        if back is None:
            return self._lanes.pieces(*self._shape, there.piece, lambda _: nullcontext(()), there.hold)
        return self._lanes.pieces(*self._shape, there.piece, back.piece, there.hold, back.hold)

    def returned(self) -> AbstractContextManager[list[Matrix]]:
        assert self._to_cube
        return self._to_cube.arrived(*self._shape)


class _Total:
    """The cube cannot rescale what it holds, so each step's product is summed on the vector cores."""

    def __init__(self, units: SplitCores, target: Tensor) -> None:
        launch, t, name = units.launch, units.tiling, target.name
        self._after, self._unit = units.after, launch.chip.vector_unit
        self._lanes = lanes = Lanes(launch, f"{name} sum", t.rows, target.cols, t.piece_elements // 2)
        self._to_vector = ToVector(
            units.builder, lanes, f"{name}_step", units.after.storer, 1, min(2, t.in_flight)
        )
        tile = Tile("vector", lanes.share, target.cols, FP32)
        self._sums = [launch.scratch(name, stream.core, [tile])[0] for stream in lanes.streams]
        self._outbox = Outbox(lanes, name, target.dtype, slots=1)

    def summing(self) -> AbstractContextManager[object]:
        return nullcontext()

    def rescaling(self, rows: int) -> list[Work]:
        return []

    def add(self, row: Index, product: Product, rescale: bool = False) -> None:
        channel, chain = self._to_vector, multiply_add(self._unit) if rescale else ("add_fp32",)
        self._after.send(channel, product)
        for piece in self._lanes.pieces(*product.shape[:2], channel.piece, self._sum, channel.hold):
            piece.stream.vector(
                "rescale_and_add" if rescale else "add", piece.outputs[0], piece.inputs, chain
            )

    def store(self, target: Region, chain: Chain, statistics: Region | None = None) -> None:
        def written(at: Place) -> AbstractContextManager[Sequence[View]]:
            def send(storer: Stream, views: list[View]) -> None:
                for region in filter(None, (target, statistics)):
                    storer.store(region.part(at.rows, region.cols, at.row + at.first), views[0])

            return self._outbox.filled(at, send)

        chain += narrowing(self._unit, target.tensor.dtype)
        for piece in self._lanes.pieces(target.rows, target.cols, self._sum, written):
            (result,) = piece.outputs
            run_vector(
                piece.stream,
                Meaning("finish", result, tuple(piece.inputs)),
                (chain, result.rows * result.cols),
            )

    def _sum(self, at: Place) -> AbstractContextManager[Sequence[View]]:
        return nullcontext([self._sums[at.lane].part(at.rows, at.cols, at.row)])
