"""A core that has both units, as a GPU's SM: scores stay where the cube leaves them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from cubevec.arithmetic import ceil_div
from cubevec.hardware.chains import dequant_chain
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import NumberFormat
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
    drained,
    finish,
    multiply,
    statistics_tile,
)
from cubevec.ops.matmul.shared_memory.tiling import loop_style
from cubevec.ops.vector.row_launch import FP32, Work, alongside, work_cost
from cubevec.program import costs
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.streams import Stream
from cubevec.tile.stored import Stored


class OneCore:
    """The units of one core. Bands of rows take turns on them, as the warp groups of a GPU do."""

    keeps_keys = True

    def __init__(
        self,
        builder: ProgramBuilder,
        launch: LaunchBuilder,
        tiling: Tiling,
        dtype: NumberFormat,
        schedule: Schedule,
    ) -> None:
        self.builder, self.launch, self.tiling, self.dtype = builder, launch, tiling, dtype
        self.core, self._swapped = launch.cores[0], schedule.swap_operands
        self.first, self.second = self.core.stream("scores"), self.core.stream("sums")
        self.turn_cycles = loop_style(schedule).step_cycles
        """The barriers and address arithmetic of a band's passing from one unit to the other."""

    def operand(self, tensor: Tensor, rows: int, slots: int, *readers: Stream) -> Operand:
        """Tiles of whole rows. What the cube cannot multiply as stored passes through the vector unit."""
        if tensor.dtype == self.dtype:
            return Staged(tensor, rows, slots, readers)
        return _Widened(self, tensor, rows, slots, readers)

    def scores(self, count: int = 1, returned: bool = True) -> Scores:
        """For `count` products at a time."""
        return _Scores(self, count, returned)

    def total(self, target: Tensor) -> Total:
        """For the rows of `target` that a block makes."""
        return _Total(self, target)

    def online_softmax(self, target: Tensor) -> tuple[Scores, Total]:
        """Scores whose rows' statistics go with them, and a total that is rescaled by those."""
        scores = _Scores(self, 1, returned=True, statistics=True)
        return scores, _Total(self, target, scores.statistics)

    def adder(self, target: Tensor) -> Adder:
        """For products with a row for each column of scores."""
        return _Adder(self, target)

    def compute(self, piece: Piece, meaning: Meaning, *work: Work) -> None:
        """Vector work on a band, at the clock that the cubes leave.

        A second vector pipe takes the exponentials. The band still waits for both, but another can start.
        """
        chip = self.launch.chip
        pipes = [
            self.core.pipe_named(name) for name, role in self.core.spec.pipes.items() if role == "vector"
        ]
        speed = costs.loaded_cube_speed(chip, self.launch.groups)
        if len(pipes) == 1:
            piece.stream.work(pipes[0], costs.slowed(work_cost(chip, work), speed), meaning)
            return
        shares = [
            (pipe, costs.slowed(work_cost(chip, _only(work, exponentials)), speed))
            for pipe, exponentials in zip(pipes[:2], (False, True), strict=True)
        ]
        (other_pipe, shorter), (pipe, longer) = sorted(shares, key=lambda share: share[1]["hold_ps"])
        beside = Hop(other_pipe, shorter["hold_ps"], latency_ps=shorter["hold_ps"])
        piece.stream.work(pipe, longer, meaning, [beside] if shorter["useful_ps"] else [])

    def multiply(self, cube: Stream, product: Product, meaning: Meaning) -> None:
        """One instruction, with the right operand on the cube's m side if the schedule swaps them."""
        as_issued = Product(product.right, product.left) if self._swapped else product
        multiply(cube, meaning, product, self._cost(as_issued))

    def _cost(self, product: Product) -> costs.Cost:
        """The cube's time, or that of reading its operands from the staging buffer."""
        chip, cube, (m, n, k) = self.launch.chip, self.launch.chip.cube_unit, product.shape
        pair = 2 if self.tiling.paired else 1
        if self.tiling.paired:
            cube = cube.model_copy(update={"fractal_m": cube.fractal_m // pair})
        cost = costs.multiply_cost(chip, cube, (m, n, k), self.dtype, self.dtype)
        if cube.operand_bytes_per_cycle is None:
            return cost
        rows_read = m * (product.left.view.tile.use == "staging") + n * ceil_div(m, cube.rows_per_pass) / pair
        reading_ps = rows_read * k * self.dtype.bits / 8 / cube.operand_bytes_per_cycle * chip.cycle_ps
        return cost | {"hold_ps": max(cost["hold_ps"], round(reading_ps))}


def _only(work: Sequence[Work], exponentials: bool) -> list[Work]:
    return [
        (tuple(name for name in chain if name.startswith("exp_") == exponentials), size)
        for chain, size in work
    ]


class _Widened:
    def __init__(
        self, units: OneCore, tensor: Tensor, rows: int, slots: int, readers: Sequence[Stream]
    ) -> None:
        launch, name = units.launch, tensor.name
        self._source, self._readers = Stored.for_vector(units.builder, tensor), readers
        self._loader, self._vector = units.core.stream(f"{name} loader"), units.core.stream(f"{name} dequant")
        self._chain = dequant_chain(launch.chip.vector_unit, tensor.dtype, units.dtype.element)
        stored, wide = (
            self._source.tiles("vector", rows, tensor.cols),
            Tile("staging", rows, tensor.cols, units.dtype),
        )
        self._stored = launch.ring(f"stored {name}", self._loader, self._vector, slots, stored)
        self._wide = launch.ring(name, self._vector, readers, slots, [wide])

    @contextmanager
    def holding(self, region: Region) -> Iterator[Matrix]:
        with self._stored.fill() as slot:
            views = self._source.load(self._loader, slot, region)
        with self._stored.drain(), self._wide.fill() as (wide,):
            wide = wide.part(region.rows, region.cols)
            self._vector.vector("convert", wide, views, self._chain, source=region)
        with drained(self._wide, self._readers):
            yield Matrix(wide)


class _Scores:
    """A band's next scores wait until its weights have been multiplied, as in one group of warps."""

    def __init__(self, units: OneCore, count: int, returned: bool, statistics: bool = False) -> None:
        launch, t = units.launch, units.tiling
        self._units, self._vector = units, units.core.stream("softmax")
        scores = [Tile("accumulator", t.band, t.cols, FP32)] * count
        users = [self._vector, units.second] if returned else [self._vector]
        self._scores = launch.ring("scores", units.first, users, t.in_flight, scores)
        weights = [Tile("vector", t.band, t.cols, units.dtype)] * count + [
            statistics_tile(t.band)
        ] * statistics
        self._weights = (
            launch.ring("weights", self._vector, units.second, t.in_flight, weights) if returned else None
        )
        self.statistics = self._weights.tiles[-1] if self._weights and statistics else None
        self._written: list[View] = []

    def pieces(self, *products: Product) -> Iterator[Piece]:
        rows, cols, _ = products[0].shape
        with self._scores.fill() as slot:
            scores = [view.part(rows, cols) for view in slot]
            for view, product in zip(scores, products, strict=True):
                self._units.multiply(self._units.first, product, product.into(view, adds=0))
        with (
            self._scores.drain(self._vector),
            self._weights.fill() if self._weights else nullcontext(()) as slot,
        ):
            self._written = [view.part(rows, cols) for view in slot[: len(scores)]]
            self._vector.pause(self._units.turn_cycles)
            yield Piece(
                self._vector, 0, scores, self._written, self.statistics and self.statistics.part(rows, 2)
            )

    @contextmanager
    def returned(self) -> Iterator[list[Matrix]]:
        assert self._weights
        with self._scores.drain(self._units.second), self._weights.drain():
            self._units.second.pause(self._units.turn_cycles)
            yield [Matrix(view) for view in self._written]


class _Total:
    """It stays in the accumulator, where the vector unit can rescale it."""

    def __init__(self, units: OneCore, target: Tensor, step_statistics: View | None = None) -> None:
        self._units, self._storer, rows = units, units.core.stream(f"{target.name} storer"), units.tiling.rows
        self._step_statistics = step_statistics
        tiles = [Tile("accumulator", rows, target.cols, FP32)] + [statistics_tile(rows)] * bool(
            step_statistics
        )
        self._ring = units.launch.ring(target.name, units.second, self._storer, 1, tiles)

    @contextmanager
    def summing(self) -> Iterator[None]:
        with self._ring.fill() as sums:
            cleared(self._units.second, sums)
            yield

    def rescaling(self, rows: int) -> list[Work]:
        return [(("mul_fp32",), rows * self._ring.tiles[0].cols)]

    def add(self, row: Index, product: Product) -> None:
        cube, rows = self._units.second, product.shape[0]
        total, *statistics = (view.part(rows, view.cols, row) for view in self._ring.tiles)
        if self._step_statistics:
            statistics.append(self._step_statistics.part(rows, 2))
        self._units.multiply(cube, product, product.into(total, adds=1, statistics=statistics))
        if statistics:
            alongside(cube, "merge_statistics", statistics[0], *statistics)

    def store(self, target: Region, statistics: Region | None = None) -> None:
        with self._ring.drain() as slot:
            sums = [view.part(target.rows, view.cols) for view in slot]
            finish(self._storer, sums[0], sums, target.tensor.dtype)
            self._storer.store(target, sums[0])
            if statistics:
                self._storer.store(statistics, sums[1])


class _Adder:
    def __init__(self, units: OneCore, target: Tensor) -> None:
        self._units, self._storer = units, units.core.stream(f"{target.name} storer")
        tile = Tile("accumulator", units.tiling.cols, target.cols, FP32)
        self._ring = units.launch.ring(target.name, units.second, self._storer, 1, [tile])

    def add(self, target: Region, product: Product) -> None:
        with self._ring.fill() as (slot,):
            self._units.multiply(self._units.second, product, product.into(slot, adds=0))
        with self._ring.drain():
            self._storer.store(target, slot, add=True)
