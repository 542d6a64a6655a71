"""The dequant keys, and their defaults. Rows and columns are those of the tensor as it is stored."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from cubevec.arithmetic import ceil_div, power_of_two_within
from cubevec.errors import InputError
from cubevec.hardware.chain_types import chain_fault
from cubevec.hardware.chains import Chain, dequant_chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.prices import cycles_an_element
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.catalog import style_of
from cubevec.program.operands import FRACTAL_BITS, Layout
from cubevec.tile.pieces import held_bytes, piece_capacity, piece_shape, vector_keys

_BLOCKS_FOR_EACH_CORE = 32  # enough that the last round of blocks hardly shows
_FRACTALS_ACROSS_A_PIECE = 8

_Size = TypeVar("_Size")


class Weights(NamedTuple):
    """An n x k matrix as it is stored."""

    n: int
    k: int
    dtype: NumberFormat
    layout: Layout


class Slab(NamedTuple):
    """Some rows of a weight, and the matrix of the workspace that holds them converted."""

    first: int
    rows: int
    slot: int


@dataclass(frozen=True, kw_only=True)
class DequantSchedule:
    """A core takes a block, and converts it one transfer at a time."""

    dequant_rows: int
    dequant_cols: int
    dequant_transfer_rows: int
    dequant_transfer_cols: int | None
    """A transfer as wide as its block goes without saying."""
    dequant_stages: int
    dequant_chain: Chain
    dequant_order: str | None = None

    def piece(self, weights: Weights) -> tuple[int, int]:
        """A transfer's extents along n and k."""
        transfer = self.dequant_transfer_rows, self.dequant_transfer_cols or self.dequant_cols
        along_n, along_k = as_stored(weights.layout, *transfer)
        return min(along_n, weights.n), min(along_k, weights.k)


def as_stored(layout: Layout, rows: _Size, cols: _Size) -> tuple[_Size, _Size]:
    """Between a shape over the stored tensor and the same shape over n x k, either way."""
    return (cols, rows) if layout == "kn" else (rows, cols)


def layout_in_use(layout: Layout, transpose_weights: str | None) -> Layout:
    """The layout that the weight has once any transposing is done."""
    if transpose_weights in (None, "never"):
        return layout
    if layout == "nz":
        raise InputError("transpose_weights: it swaps nk and kn, but w_layout is nz; remove one of the two")
    return "kn" if layout == "nk" else "nk"


def chain_for(chip: Chip, stated: Schedule, source: NumberFormat, target: NumberFormat) -> Chain:
    """The case's own chain, or else its style's, or else the best that the chip allows."""
    style = load_style(style_of(stated))
    if (applied := style.plain_weights.get(source.name)) and not target.is_quantized:
        source = source.model_copy(update={"scale": target.element, "zero_point": applied != "scale"})
    best = dequant_chain(chip.vector_unit, source, target.element)
    if stated.dequant_chain:
        cycles_an_element(chip, stated.dequant_chain)  # refuses an instruction that the chip lacks
        if fault := chain_fault(stated.dequant_chain, source, target.element):
            raise InputError(
                f"dequant_chain: it does not lead from {source.name} to {target.name}: {fault}; "
                f"this does: {', '.join(best)}"
            )
        return stated.dequant_chain
    styled = style.chains.get(source.name)
    return styled if styled and not chain_fault(styled, source, target.element) else best


def plan_launch(
    chip: Chip, stated: Schedule, weights: Weights, target: NumberFormat, cores: int | None, matrices: int = 1
) -> DequantSchedule:
    """For a launch that converts so many matrices whole."""
    schedule = _plan(chip, stated, weights, target, cores or chip.vector_core.count, matrices)
    return replace(schedule, dequant_order=stated.dequant_order or "row")


def plan_share(chip: Chip, stated: Schedule, share: Weights, target: NumberFormat) -> DequantSchedule:
    """For one core's share of a tile or a panel, inside a matmul."""
    schedule = _plan(chip, stated, share, target, 1, 1)
    return replace(schedule, dequant_rows=stated.dequant_rows or schedule.dequant_transfer_rows)


def _plan(
    chip: Chip, s: Schedule, weights: Weights, target: NumberFormat, cores: int, matrices: int
) -> DequantSchedule:
    keys = vector_keys(style_of(s), cores, s.dequant_stages)
    element_bytes = held_bytes(keys, weights.dtype, target)
    capacity = piece_capacity(chip, element_bytes)
    (height, width) = as_stored(weights.layout, weights.n, weights.k)
    height, run = height * matrices, width
    if weights.layout == "nz":  # here it is the columns of fractals that are contiguous
        run = min(width, _FRACTALS_ACROSS_A_PIECE * FRACTAL_BITS // weights.dtype.bits)
    piece_rows, cols = piece_shape(chip, (height * width // run, run), element_bytes, cores)
    if s.dequant_cols or s.dequant_rows or s.dequant_transfer_cols:
        cols = s.dequant_transfer_cols or s.dequant_cols or cols
        piece_rows = power_of_two_within(capacity // min(cols, width))
    elif s.dequant_transfer_rows:
        cols = min(cols, max(1, capacity // s.dequant_transfer_rows))
    transfer_rows = s.dequant_transfer_rows or min(piece_rows, s.dequant_rows or height)
    block_cols = s.dequant_cols or cols
    if cols > block_cols:
        raise InputError(f"dequant_transfer_cols: {cols} exceeds dequant_cols = {block_cols}; lower it")
    transfers = ceil_div(height, transfer_rows) * ceil_div(width, block_cols)
    rows = s.dequant_rows or transfer_rows * ceil_div(transfers, cores * _BLOCKS_FOR_EACH_CORE)
    if transfer_rows > rows:
        raise InputError(f"dequant_transfer_rows: {transfer_rows} exceeds dequant_rows = {rows}; lower it")
    return DequantSchedule(
        dequant_rows=rows,
        dequant_cols=block_cols,
        dequant_transfer_rows=transfer_rows,
        dequant_transfer_cols=s.dequant_transfer_cols,
        dequant_stages=keys.stages,
        dequant_chain=chain_for(chip, s, weights.dtype, target),
    )
