"""Converting a stored weight on the vector cores: to another type, or to the other layout."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt

from cubevec.arithmetic import power_of_two_within
from cubevec.ops.dequant.schedule import DequantSchedule, Slab, Weights, as_stored, layout_in_use
from cubevec.program.blocks import Blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.orders import tile_blocks
from cubevec.tile.pieces import held_bytes, piece_capacity
from cubevec.tile.spans import Span


def write_dequant(
    builder: ProgramBuilder,
    keys: VectorKeys,
    s: DequantSchedule,
    source: Tensor,
    target: Tensor,
    experts: Sequence[int] = (0,),
    name: str = "dequant",
    slab: Slab | None = None,
) -> None:
    """One launch over the listed matrices of `source`. The core counter runs on from one to the next."""
    t, layout = TileKernel(builder, name, keys), source.layout
    shape, tile = (
        as_stored(layout, slab.rows if slab else source.rows, source.cols),
        (s.dequant_rows, s.dequant_cols),
    )
    piece_n, piece_k = s.piece(Weights(source.rows, source.cols, source.dtype, layout))
    for block in t.listed_blocks(
        Blocks(*tile_blocks(shape, tile, s.dequant_order or "row", matrices=experts))
    ):
        along_n, along_k = as_stored(
            layout, Span(tile[0], block.row, block.rows), Span(tile[1], block.col, block.cols)
        )
        for rows in t.steps(along_n, piece_n):
            for cols in t.steps(along_k, piece_k):
                stored = t.load(source, rows + slab.first if slab else rows, cols, block.expert)
                values = t.convert(stored, target.dtype, s.dequant_chain)
                t.store(target, rows, cols, values, slab.slot if slab else block.expert)


def stored_weights(
    builder: ProgramBuilder,
    keys: VectorKeys,
    weights: Weights,
    transpose_weights: str | None,
    batch: int = 1,
    experts: Sequence[int] = (0,),
) -> Tensor:
    """The weight as later stages find it. A transpose on every call is a launch before them."""
    n, k, dtype, layout = weights
    if transpose_weights != "every_call":
        return builder.reused_tensor("w", n, k, dtype, batch=batch, layout=layout)
    source = builder.reused_tensor(
        "w", n, k, dtype, batch=batch, layout=layout_in_use(layout, transpose_weights)
    )
    target = builder.reused_tensor("transposed", n, k, dtype, batch=batch, layout=layout, temporary=True)
    _write_transpose(builder, replace(keys, working_copy=False), source, target, experts)
    if scales := builder.scales(source):
        # The scales are a small part of the bytes, and are read where they lie.
        builder.share_scales(target, scales)
    return target


def _write_transpose(
    builder: ProgramBuilder, keys: VectorKeys, source: Tensor, target: Tensor, experts: Sequence[int]
) -> None:
    t = TileKernel(builder, "transpose", keys)
    capacity = piece_capacity(builder.chip, held_bytes(keys, source.dtype, source.dtype))
    # Written runs are whole lines where they can be, since a line written in part is fetched first.
    written = min(builder.chip.l2.line_bytes * 8 // source.bits, 4 * isqrt(capacity))
    tile = as_stored(source.layout, written, power_of_two_within(capacity // written))
    order = "row" if source.layout == "nk" else "column"
    for block in t.listed_blocks(
        Blocks(*tile_blocks((source.rows, source.cols), tile, order, matrices=experts))
    ):
        rows, cols = Span(tile[0], block.row, block.rows), Span(tile[1], block.col, block.cols)
        t.transpose(source, target, rows, cols, block.expert)
