"""Casting on the vector cores, which also sums the partial results of a split K."""

from collections.abc import Mapping

import numpy as np

from cubevec.errors import InputError
from cubevec.kernels.catalog import KERNELS
from cubevec.kernels.chains import conversion_chain
from cubevec.kernels.orders import visit
from cubevec.kernels.stored import Stored
from cubevec.kernels.vector_launch import piece_shape, start_vector_launch, vector_dealing, vector_stages
from cubevec.kernels.vector_pipeline import VectorPipeline, bytes_per_element
from cubevec.program.affine import ceil_div
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import check_block_count
from cubevec.program.operands import Region, Tensor
from cubevec.spec.ops.convert import CastCase
from cubevec.spec.schedule import Schedule

Rectangles = Mapping[str, Integers]
"""Parts of the output (`row`, `col`, `rows`, `cols`), each summing `parts` matrices from `first_part`."""


def write_cast(
    builder: ProgramBuilder,
    source: Tensor,
    target: Tensor,
    schedule: Schedule,
    cores: int | None = None,
    rectangles: Rectangles | None = None,
) -> None:
    """target = the sum of `source`'s matrices; or, with `rectangles`, each from matrices of its own."""
    chip, stages, sums = builder.chip, vector_stages(schedule), source.batch > 1
    element_bytes = bytes_per_element(source.dtype, target.dtype, stages, working_copy=sums)
    tiles = 1 if rectangles is None else len(rectangles["row"])
    shape = (source.rows * tiles, source.cols)
    piece_rows, piece_cols = piece_shape(
        chip, schedule, shape, element_bytes, cores or chip.vector_core.count
    )
    piece = (min(piece_rows, source.rows), piece_cols)
    launch = start_vector_launch(builder, "cast", schedule, cores, int(piece[0] * piece[1] * element_bytes))
    pipeline = VectorPipeline(launch.cores[0], Stored(source), target.dtype, piece, stages, working_copy=sums)

    whole = {
        "row": 0,
        "col": 0,
        "rows": source.rows,
        "cols": source.cols,
        "first_part": 0,
        "parts": source.batch,
    }
    extents, fields = _pieces(
        rectangles or {key: np.array([value]) for key, value in whole.items()}, source, piece
    )
    for block in launch.blocks(extents, fields, vector_dealing(schedule)):
        pipeline.loader.set_up_block()
        first = source.tile(block.source_row, block.source_col, block.rows, block.cols, block.first_part)
        _sum_and_cast(pipeline, first, block.parts, target.tile(block.row, block.col, block.rows, block.cols))


def _sum_and_cast(pipeline: VectorPipeline, first: Region, parts: int, target: Region) -> None:
    launch = pipeline.vector.core.launch
    chain = conversion_chain(launch.chip.vector_unit, first.tensor.dtype.element, target.tensor.dtype.element)
    if parts == 1:
        with pipeline.converted(first, chain) as result:
            pipeline.storer.store(target, result)
        return
    total = pipeline.working[0].part(first.rows, first.cols)
    with pipeline.loaded(first) as views:
        pipeline.vector.vector("copy", total, views, ["add_fp32"])
    with launch.loop(parts - 1) as part:
        later = first.tensor.tile(first.row, first.col, first.rows, first.cols, first.batch + part + 1)
        with pipeline.loaded(later) as views:
            pipeline.vector.vector("add", total, views, ["add_fp32"])
    with pipeline.outputs.fill() as (slot,):
        pipeline.vector.vector("convert", slot.part(first.rows, first.cols), [total], chain)
    with pipeline.outputs.drain() as (slot,):
        pipeline.storer.store(target, slot)


def _pieces(rectangles: Rectangles, source: Tensor, piece: tuple[int, int]) -> tuple[Rectangles, Rectangles]:
    """The extents and fields of the blocks that cover the rectangles."""
    down, across, count = (
        ceil_div(source.rows, piece[0]),
        ceil_div(source.cols, piece[1]),
        len(rectangles["row"]),
    )
    check_block_count(down * across * count)
    band, strip = (np.tile(index, count) for index in visit("row", down, across, 1))
    row, col = band * piece[0], strip * piece[1]
    each = {key: np.repeat(values, down * across) for key, values in rectangles.items()}
    rows, cols = np.minimum(piece[0], each["rows"] - row), np.minimum(piece[1], each["cols"] - col)
    inside = (rows > 0) & (cols > 0)
    extents = {"rows": rows, "cols": cols, "parts": each["parts"]}
    fields = {"row": each["row"] + row, "col": each["col"] + col, "first_part": each["first_part"]}
    fields |= {"source_row": row, "source_col": col}
    return {key: values[inside] for key, values in extents.items()}, {
        key: values[inside] for key, values in fields.items()
    }


@KERNELS.register("cast")
def cast(builder: ProgramBuilder, case: CastCase, schedule: Schedule) -> Schedule:
    """The cast stage alone."""
    for key, dtype in (("a_dtype", case.a_dtype), ("out_dtype", case.out_dtype)):
        if dtype.scale:
            raise InputError(f"{key}: cast converts plain types, not {dtype.name}; see op: dequant")
    a, out = (
        builder.tensor("a", case.m, case.n, case.a_dtype),
        builder.tensor("out", case.m, case.n, case.out_dtype),
    )
    write_cast(builder, a, out, schedule, schedule.cores)
    return schedule.only("style", "cores", "l2_bypass", "dequant_stages")
