"""Dequantising a stored tensor into another, block by block on the vector cores."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from cubevec.arithmetic import ceil_div, power_of_two_within
from cubevec.errors import InputError
from cubevec.hardware.chains import Chain, dequant_chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.catalog import KERNELS
from cubevec.ops.vector.convert_case import DequantCase
from cubevec.ops.vector.transpose import stored_weights
from cubevec.ops.vector.vector_launch import (
    piece_capacity,
    piece_shape,
    start_vector_launch,
    vector_dealing,
    vector_stages,
)
from cubevec.ops.vector.vector_pipeline import VectorPipeline, bytes_per_element
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import FRACTAL_BITS, Tensor
from cubevec.tile.orders import tile_blocks
from cubevec.tile.stored import Stored

_BLOCKS_FOR_EACH_CORE = 32  # enough that the last round of blocks hardly shows
_FRACTALS_ACROSS_A_PIECE = 8
_Size = TypeVar("_Size")


class DequantPlan(NamedTuple):
    """The dequant keys of a schedule, all filled in. Rows and columns are those of the stored tensor."""

    rows: int
    cols: int
    transfer_rows: int
    transfer_cols: int
    stages: int
    chain: Chain

    def keys(self) -> dict[str, object]:
        """As keys of a schedule. A transfer as wide as its block goes without saying."""
        plan = self._asdict() | {
            "transfer_cols": None if self.transfer_cols == self.cols else self.transfer_cols
        }
        return {f"dequant_{name}": value for name, value in plan.items()}


def as_stored(tensor: Tensor, rows: _Size, cols: _Size) -> tuple[_Size, _Size]:
    """Between a shape over the stored tensor and the same shape over n x k, either way."""
    return (cols, rows) if tensor.layout == "kn" else (rows, cols)


def chain_for(chip: Chip, schedule: Schedule, source: NumberFormat, target: NumberFormat) -> Chain:
    """The case's own chain, or else its style's, or else the best that the chip allows."""
    assert schedule.style
    styled = load_style(schedule.style).chains.get(source.name)
    return schedule.dequant_chain or styled or dequant_chain(chip.vector_unit, source, target.element)


def plan_dequant(
    chip: Chip, schedule: Schedule, source: Tensor, target: NumberFormat, shape: tuple[int, int], cores: int
) -> DequantPlan:
    """Fill in the dequant keys, for `cores` that share a stored `shape`."""
    stages = vector_stages(schedule)
    element_bytes = bytes_per_element(source.dtype, target, stages, working_copy=True)
    width = shape[1]
    if source.layout == "nz":  # here it is the columns of fractals that are contiguous
        width = min(width, _FRACTALS_ACROSS_A_PIECE * FRACTAL_BITS // source.bits)
    piece_rows, cols = piece_shape(
        chip, schedule, (shape[0] * shape[1] // width, width), element_bytes, cores
    )
    if schedule.dequant_cols or schedule.dequant_rows or schedule.dequant_transfer_cols:
        cols = schedule.dequant_transfer_cols or schedule.dequant_cols or cols
        piece_rows = max(1, piece_capacity(chip, element_bytes) // min(cols, shape[1]))
        piece_rows = power_of_two_within(piece_rows)
    elif schedule.dequant_transfer_rows:
        cols = min(cols, max(1, piece_capacity(chip, element_bytes) // schedule.dequant_transfer_rows))
    transfer_rows = schedule.dequant_transfer_rows or min(piece_rows, schedule.dequant_rows or shape[0])
    block_cols = schedule.dequant_cols or cols
    if cols > block_cols:
        raise InputError(f"dequant_transfer_cols: {cols} exceeds dequant_cols = {block_cols}; lower it")
    transfers = ceil_div(shape[0], transfer_rows) * ceil_div(shape[1], block_cols)
    rows = schedule.dequant_rows or transfer_rows * ceil_div(transfers, cores * _BLOCKS_FOR_EACH_CORE)
    if transfer_rows > rows:
        raise InputError(f"dequant_transfer_rows: {transfer_rows} exceeds dequant_rows = {rows}; lower it")
    chain = chain_for(chip, schedule, source.dtype, target)
    return DequantPlan(rows, block_cols, transfer_rows, cols, stages, chain)


def write_dequant(
    builder: ProgramBuilder,
    source: Tensor,
    target: Tensor,
    schedule: Schedule,
    cores: int | None = None,
    experts: Sequence[int] = (0,),
    name: str = "dequant",
) -> Schedule:
    """One launch over the listed matrices of `source`. The core counter runs on from one to the next."""
    chip = builder.chip
    height, width = as_stored(source, source.rows, source.cols)
    shape = (height * len(experts), width)
    plan = plan_dequant(chip, schedule, source, target.dtype, shape, cores or chip.vector_core.count)
    order = schedule.dequant_order or "row"
    piece = as_stored(source, min(plan.transfer_rows, height), min(plan.transfer_cols, width))

    block_bytes = piece[0] * piece[1] * bytes_per_element(source.dtype, target.dtype, plan.stages, True)
    launch = start_vector_launch(builder, name, schedule, cores, int(block_bytes))
    stored = Stored.for_vector(builder, source)
    pipeline = VectorPipeline(launch.cores[0], stored, target.dtype, piece, plan.stages, working_copy=True)

    extents, fields = tile_blocks((height, width), (plan.rows, plan.cols), order, matrices=experts)
    extents["rows"], extents["cols"] = as_stored(source, extents["rows"], extents["cols"])
    fields["row"], fields["col"] = as_stored(source, fields["row"], fields["col"])
    for block in launch.blocks(extents, fields, vector_dealing(schedule)):
        pipeline.loader.set_up_block()
        for row, rows in launch.steps(block.rows, piece[0]):
            for col, cols in launch.steps(block.cols, piece[1]):
                where = (block.row + row, block.col + col, rows, cols, block.expert)
                with pipeline.converted(source.tile(*where), plan.chain) as result:
                    pipeline.storer.store(target.tile(*where), result)
    return schedule.with_defaults(dequant_order=order, **plan.keys())


@KERNELS.register("dequant")
def dequant(builder: ProgramBuilder, case: DequantCase, schedule: Schedule) -> Schedule:
    """The dequant stage alone."""
    if case.out_dtype.scale:
        raise InputError(f"out_dtype: dequant gives a plain type such as bf16, not {case.out_dtype.name}")
    w = stored_weights(builder, (1, case.n, case.k), case.w_dtype, case.w_layout, schedule, schedule.cores)
    out = builder.tensor("out", case.n, case.k, case.out_dtype, layout=w.layout)
    used = write_dequant(builder, w, out, schedule, schedule.cores)
    return used.only("style", "cores", "l2_bypass", "transpose_weights", "dequant_order", *_PLAN_KEYS)


_PLAN_KEYS = [f"dequant_{name}" for name in DequantPlan._fields]
