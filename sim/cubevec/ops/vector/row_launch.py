"""A launch on the vector unit that makes each row of its outputs from the same row of its inputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import lcm
from types import SimpleNamespace
from typing import Any, NamedTuple

from cubevec.arithmetic import ceil_div, round_up
from cubevec.hardware.chains import Chain, conversion_chain, largest_chain, quantize_chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import VectorUnit
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.ops.vector.vector_launch import (
    piece_capacity,
    piece_shape,
    start_vector_launch,
    vector_dealing,
    vector_stages,
)
from cubevec.program import costs
from cubevec.program import format as fmt
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Meaning, Operand, Region, Tensor, Tile, View
from cubevec.program.streams import Stream
from cubevec.tile.orders import tile_blocks

FP32 = FORMATS["fp32"]

Work = tuple[Chain, int]
"""A chain of vector instructions, and the elements that each runs over."""


def work_cost(chip: Chip, work: Sequence[Work]) -> costs.Cost:
    """Several chains that run back to back."""
    parts = [costs.vector_cost(chip, chip.vector_unit, chain, elements) for chain, elements in work]
    totals = {key: sum(part[key] for part in parts) for key in ("hold_ps", "useful_ps", "padding_ps")}
    return parts[0] | totals


def run_vector(stream: Stream, meaning: Meaning, *work: Work) -> None:
    """One instruction for several chains."""
    stream.work(stream.core.pipe("vector"), work_cost(stream.core.launch.chip, work), meaning)


def alongside(stream: Stream, operation: str, output: View, *inputs: Operand, **attributes: Any) -> None:
    """A further result of the instruction beside it, whose cost covers it."""
    stream.emit(fmt.PAUSE, Meaning(operation, output, inputs, attributes))


def multiply_add(vector: VectorUnit) -> Chain:
    """x * a + b, fused if the unit can."""
    return ("fma_fp32",) if "fma_fp32" in vector.elements_per_cycle else ("mul_fp32", "add_fp32")


def narrowing(vector: VectorUnit, dtype: NumberFormat) -> Chain:
    """From FP32 to a stored format."""
    if dtype.scale:
        return largest_chain(dtype) + quantize_chain(vector, dtype)
    return conversion_chain(vector, "fp32", dtype.element)


class Rows(NamedTuple):
    """How a tensor lines up with the rows being made. All its matrices take part."""

    tensor: Tensor
    first_col: int = 0
    narrow: bool = False
    """A few numbers for each row, moved whole whichever columns are being made."""
    shared: bool = False
    """Its one row serves every row."""
    operation: str = ""
    """What makes an output, if that is not the launch's name."""

    def shape(self, rows: int, cols: int) -> tuple[int, int]:
        """Its part of one matrix, for a piece of that size."""
        return 1 if self.shared else rows, self.tensor.cols if self.narrow else cols

    def region(self, row: Index, col: Index, rows: int, cols: int, matrix: Index) -> Region:
        """Where that part lies."""
        corner = (0 if self.shared else row, 0 if self.narrow else col + self.first_col)
        return self.tensor.tile(*corner, *self.shape(rows, cols), matrix)

    def tile(self, rows: int, cols: int) -> Tile:
        """Room for its part of every matrix, one below the other."""
        rows, cols = self.shape(rows, cols)
        return Tile("vector", rows * self.tensor.batch, cols, self.tensor.dtype)


@dataclass(frozen=True)
class RowWork:
    """`chain` runs in FP32 over rows x cols elements. Without one, values are only converted or copied."""

    name: str
    rows: int
    cols: int
    inputs: Sequence[Rows]
    outputs: Sequence[Rows]
    chain: Chain = ()
    survey: Chain = ()
    """What must first run over a whole row, such as a sum of squares."""
    col_multiple: int = 1
    """Columns that only make sense together."""


def write_rows(builder: ProgramBuilder, work: RowWork, schedule: Schedule, cores: int | None = None) -> None:
    """Write the launch. A surveyed row too long for the buffer is read twice."""
    kernel = _Kernel(builder, work, schedule, cores)
    (piece_rows, piece_cols), whole_rows = kernel.piece, bool(kernel.survey)
    block_cols = work.cols if whole_rows else piece_cols
    extents, fields = tile_blocks((work.rows, work.cols), (piece_rows, block_cols))
    for block in kernel.launch.blocks(extents, fields, vector_dealing(schedule)):
        kernel.write_block(block)


class _Kernel:
    def __init__(self, builder: ProgramBuilder, work: RowWork, schedule: Schedule, cores: int | None) -> None:
        self.work, self.unit = work, builder.chip.vector_unit
        result = work.outputs[0].tensor.dtype
        scaled_by_row = result.scale is not None and not result.block_cols
        self.survey = work.survey or (largest_chain(result) if scaled_by_row else ())
        stages = vector_stages(schedule)
        self.piece = self._piece(builder.chip, schedule, stages, cores or builder.chip.vector_core.count)
        inputs, outputs = ([each.tile(*self.piece) for each in side] for side in (work.inputs, work.outputs))
        self.scales = builder.scales(work.outputs[0].tensor)
        if self.scales:
            dtype = self.scales.dtype
            outputs.append(Tile("vector", *dtype.scale_shape(*self.piece), dtype, scales=True))
        working = Tile("vector", *self.piece, FP32)
        block_bytes = stages * sum(tile.size_bytes for tile in inputs + outputs) + working.size_bytes
        self.launch = launch = start_vector_launch(builder, work.name, schedule, cores, block_bytes)
        core = launch.cores[0]
        self.loader, self.vector, self.storer = (core.stream(name) for name in ("loader", "vector", "storer"))
        self.inputs = launch.ring("input", self.loader, self.vector, stages, inputs)
        self.outputs = launch.ring("output", self.vector, self.storer, stages, outputs)
        (self.working,) = launch.scratch("working copy", core, [working])

    def write_block(self, block: SimpleNamespace) -> None:
        self.loader.set_up_block()
        survey, piece_cols = self.survey, self.piece[1]
        if survey and block.cols > piece_cols:
            for col, cols in self.launch.steps(block.cols, piece_cols):
                with self._loaded(block, col, cols) as inputs:
                    meaning = Meaning(f"survey_{self.work.name}", self.working, tuple(inputs))
                    run_vector(self.vector, meaning, *self._widening(inputs), (survey, block.rows * cols))
            survey = ()
        for col, cols in self.launch.steps(block.cols, piece_cols):
            with self._loaded(block, block.col + col, cols) as inputs, self.outputs.fill() as slot:
                self._compute(inputs, slot, block.rows, cols, survey)
            with self.outputs.drain() as slot:
                self._store(slot, block, block.col + col, cols)

    @contextmanager
    def _loaded(self, block: SimpleNamespace, col: Index, cols: int) -> Iterator[list[View]]:
        views = []
        with self.inputs.fill() as slot:
            for source, view in zip(self.work.inputs, slot, strict=True):
                rows, width = source.shape(block.rows, cols)
                with self.launch.loop(source.tensor.batch) as matrix:
                    region = source.region(block.row, col, block.rows, cols, matrix)
                    self.loader.load(view.part(rows, width, matrix * rows), region)
                views.append(view.part(rows * source.tensor.batch, width))
        with self.inputs.drain():
            yield views

    def _compute(self, inputs: list[View], slot: Sequence[View], rows: int, cols: int, survey: Chain) -> None:
        work = self.work
        outputs = [slot[at].part(*out.shape(rows, cols)) for at, out in enumerate(work.outputs)]
        steps = [(survey + work.chain, rows * cols)]
        if work.chain or survey or inputs[0].tile.dtype != outputs[0].tile.dtype:
            steps += self._widening(inputs)
            steps += [(narrowing(self.unit, view.tile.dtype), view.rows * view.cols) for view in outputs]
        result = self.working.part(rows, cols) if self.scales else outputs[0]
        run_vector(
            self.vector, Meaning(work.outputs[0].operation or work.name, result, tuple(inputs)), *steps
        )
        if self.scales:
            scales = slot[-1].part(*self.scales.dtype.scale_shape(rows, cols))
            alongside(self.vector, "choose_scales", scales, result)
            alongside(self.vector, "quantize", outputs[0], result, scales)
        for output, view in zip(work.outputs[1:], outputs[1:], strict=True):
            alongside(self.vector, output.operation or work.name, view, *inputs)

    def _widening(self, inputs: Sequence[View]) -> list[Work]:
        return [
            (conversion_chain(self.unit, view.tile.dtype.element, "fp32"), view.rows * view.cols)
            for view in inputs
        ]

    def _store(self, slot: Sequence[View], block: SimpleNamespace, col: Index, cols: int) -> None:
        for at, output in enumerate(self.work.outputs):
            with self.launch.loop(output.tensor.batch) as matrix:
                region = output.region(block.row, col, block.rows, cols, matrix)
                self.storer.store(region, slot[at])
                if self.scales and at == 0:
                    self.storer.store(self.scales.covering(region), slot[-1])

    def _piece(self, chip: Chip, schedule: Schedule, stages: int, cores: int) -> tuple[int, int]:
        """Rows and columns of one pass."""
        work, tensors = self.work, (*self.work.inputs, *self.work.outputs)
        row_bytes = sum(each.tile(1, work.cols).size_bytes for each in tensors)
        element_bytes = stages * row_bytes / work.cols + FP32.bits / 8
        rows, cols = piece_shape(chip, schedule, (work.rows, work.cols), element_bytes, cores)
        if self.survey and cols < work.cols:
            # A strip of a row still takes the whole of each narrow tensor.
            narrow_bytes = stages * sum(each.tile(1, 1).size_bytes for each in tensors if each.narrow)
            room = max(1, piece_capacity(chip, element_bytes) - int(narrow_bytes / element_bytes))
            cols = ceil_div(work.cols, ceil_div(work.cols, room))
        multiple = lcm(work.col_multiple, work.outputs[0].tensor.dtype.block_cols or 1)
        return rows, min(work.cols, round_up(cols, multiple))
