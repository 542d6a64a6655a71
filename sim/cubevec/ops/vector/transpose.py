"""Turning the stored weight between `nk` and `kn` before it is used."""

from collections.abc import Sequence
from math import isqrt

from cubevec.arithmetic import power_of_two_within
from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.matmul.case import Layout
from cubevec.ops.vector.vector_launch import (
    piece_capacity,
    start_vector_launch,
    vector_dealing,
    vector_stages,
)
from cubevec.ops.vector.vector_pipeline import VectorPipeline, bytes_per_element
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.orders import tile_blocks
from cubevec.tile.stored import Stored


def layout_in_use(layout: Layout, schedule: Schedule) -> Layout:
    """The layout that the weight has once any transposing is done."""
    if schedule.transpose_weights in (None, "never"):
        return layout
    if layout == "nz":
        raise InputError("transpose_weights: it swaps nk and kn, but w_layout is nz; remove one of the two")
    return "kn" if layout == "nk" else "nk"


def stored_weights(
    builder: ProgramBuilder,
    shape: tuple[int, int, int],
    dtype: NumberFormat,
    layout: Layout,
    schedule: Schedule,
    cores: int | None,
    experts: Sequence[int] = (0,),
) -> Tensor:
    """The experts x n x k weight as later stages find it; a transpose on every call is a launch before them."""
    batch, n, k = shape
    turned = layout_in_use(layout, schedule)
    if schedule.transpose_weights != "every_call":
        return builder.reused_tensor("w", n, k, dtype, batch=batch, layout=turned)
    source = builder.reused_tensor("w", n, k, dtype, batch=batch, layout=layout)
    target = builder.reused_tensor("transposed", n, k, dtype, batch=batch, layout=turned, temporary=True)
    _write_transpose(builder, Stored(source), Stored(target), schedule, cores, experts)
    if source_scales := builder.scales(source):
        # The scales are a small part of the bytes, and are read where they lie.
        builder.share_scales(target, source_scales)
    return target


def _write_transpose(
    builder: ProgramBuilder,
    source: Stored,
    target: Stored,
    schedule: Schedule,
    cores: int | None,
    experts: Sequence[int],
) -> None:
    weight, stages = source.tensor, vector_stages(schedule)
    element_bytes = bytes_per_element(weight.dtype, weight.dtype, stages, working_copy=False)
    capacity = piece_capacity(builder.chip, element_bytes)
    # Written runs are whole lines where they can be, since a line written in part is fetched first.
    written = min(builder.chip.l2.line_bytes * 8 // weight.bits, 4 * isqrt(capacity))
    read = power_of_two_within(capacity // written)
    tile_n, tile_k = (written, read) if weight.layout == "nk" else (read, written)
    launch = start_vector_launch(builder, "transpose", schedule, cores, int(tile_n * tile_k * element_bytes))
    pipeline = VectorPipeline(
        launch.cores[0], source, weight.dtype, (tile_n, tile_k), stages, working_copy=False
    )

    order = "row" if weight.layout == "nk" else "column"
    extents, fields = tile_blocks((weight.rows, weight.cols), (tile_n, tile_k), order, matrices=experts)
    chain = (f"transpose_{max(8, weight.bits)}",)
    for block in launch.blocks(extents, fields, vector_dealing(schedule)):
        where = (block.row, block.col, block.rows, block.cols, block.expert)
        with pipeline.converted(weight.tile(*where), chain, "copy") as result:
            pipeline.storer.store(target.tensor.tile(*where), result)
