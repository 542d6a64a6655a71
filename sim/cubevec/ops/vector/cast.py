"""Casting on the vector cores, which also sums the partial results of a split K and runs epilogues."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from cubevec.errors import InputError
from cubevec.hardware.chains import conversion_chain
from cubevec.hardware.schedule import Schedule
from cubevec.ops.catalog import KERNELS
from cubevec.ops.matmul.epilogue import FP32, Epilogue
from cubevec.ops.matmul.finisher import Finisher, Place, needed_bytes
from cubevec.ops.vector.convert_case import CastCase
from cubevec.ops.vector.vector_launch import piece_shape, start_vector_launch, vector_dealing, vector_stages
from cubevec.ops.vector.vector_pipeline import VectorPipeline, bytes_per_element
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import check_block_count
from cubevec.program.operands import Region, Tensor, View
from cubevec.tile.stored import Stored

Rectangles = Mapping[str, Integers]
"""Parts of the output (`row`, `col`, `rows`, `cols`, `expert`). Each sums `parts` matrices of the source
from `first_part` on, where it lies at `source_row`."""

_SAMPLE_PIECE = (8, 256)


def bands(counts: tuple[int, ...], source: Tensor) -> Rectangles:
    """The rows of each expert, whole."""
    sizes = np.array(counts, np.int64)
    used = np.flatnonzero(sizes)
    row, ones = (np.cumsum(sizes) - sizes)[used], np.ones_like(used)
    return {
        "row": row,
        "source_row": row,
        "col": 0 * ones,
        "rows": sizes[used],
        "cols": source.cols * ones,
        "expert": used,
        "first_part": 0 * ones,
        "parts": source.batch * ones,
    }


def write_cast(
    builder: ProgramBuilder,
    source: Tensor,
    target: Tensor,
    schedule: Schedule,
    cores: int | None = None,
    rectangles: Rectangles | None = None,
) -> None:
    """target = the sum of `source`'s matrices; or, with `rectangles`, each from matrices of its own."""
    rectangles = rectangles or bands((source.rows,), source)
    stages, sums = vector_stages(schedule), source.batch > 1
    element_bytes = bytes_per_element(source.dtype, target.dtype, stages, working_copy=sums)
    piece = _piece(builder, schedule, cores, rectangles, element_bytes)
    launch = start_vector_launch(builder, "cast", schedule, cores, int(piece[0] * piece[1] * element_bytes))
    pipeline = VectorPipeline(launch.cores[0], Stored(source), target.dtype, piece, stages, working_copy=sums)
    for values, place in _summed_pieces(pipeline, schedule, rectangles, piece):
        chain = conversion_chain(builder.chip.vector_unit, values.tile.dtype.element, target.dtype.element)
        with pipeline.outputs.fill() as (slot,):
            pipeline.vector.vector("convert", slot.part(place.rows, place.cols), [values], chain)
        with pipeline.outputs.drain() as (slot,):
            pipeline.storer.store(target.tile(place.row, place.col, place.rows, place.cols), slot)


def write_epilogue(
    builder: ProgramBuilder,
    source: Tensor,
    epilogue: Epilogue,
    schedule: Schedule,
    cores: int | None,
    rectangles: Rectangles,
    name: str,
) -> None:
    """`write_cast`, with steps on the way."""
    stages, sums = vector_stages(schedule), source.batch > 1
    element_bytes = needed_bytes(epilogue, _SAMPLE_PIECE) / (_SAMPLE_PIECE[0] * _SAMPLE_PIECE[1])
    element_bytes += (stages * source.bits + sums * FP32.bits) / 8
    element_bytes += sum(8 for step in epilogue.steps if step.kind.reach in ("columns", "w_scales"))
    piece = _piece(builder, schedule, cores, rectangles, element_bytes, epilogue.alignment)
    launch = start_vector_launch(builder, name, schedule, cores, int(piece[0] * piece[1] * element_bytes))
    pipeline = VectorPipeline(launch.cores[0], Stored(source), None, piece, stages, working_copy=sums)
    finisher = Finisher(epilogue, piece, pipeline.vector, (pipeline.loader, pipeline.storer))
    for values, place in _summed_pieces(pipeline, schedule, rectangles, piece):
        finisher.finish(values, place)


def _piece(
    builder: ProgramBuilder,
    schedule: Schedule,
    cores: int | None,
    rectangles: Rectangles,
    element_bytes: float,
    alignment: int = 1,
) -> tuple[int, int]:
    chip, shape = builder.chip, (int(rectangles["rows"].sum()), int(rectangles["cols"].max()))
    rows, cols = piece_shape(chip, schedule, shape, element_bytes, cores or chip.vector_core.count)
    if cols < shape[1]:
        cols = max(alignment, cols // alignment * alignment)
    return min(rows, int(rectangles["rows"].max())), cols


def _summed_pieces(
    pipeline: VectorPipeline, schedule: Schedule, rectangles: Rectangles, piece: tuple[int, int]
) -> Iterator[tuple[View, Place]]:
    """Deal the blocks. Yields the sum of each one's parts, which the vector stream then holds."""
    launch, source = pipeline.vector.core.launch, pipeline.source.tensor
    for block in launch.blocks(*_blocks(rectangles, piece), vector_dealing(schedule)):
        pipeline.loader.set_up_block()
        first = source.tile(block.source_row, block.source_col, block.rows, block.cols, block.first_part)
        with _summed(pipeline, first, block.parts) as values:
            yield values, Place(block.row, block.col, block.rows, block.cols, block.expert)


@contextmanager
def _summed(pipeline: VectorPipeline, first: Region, parts: int) -> Iterator[View]:
    if parts == 1:
        with pipeline.loaded(first) as (values,):
            yield values
        return
    total = pipeline.working[0].part(first.rows, first.cols)
    with pipeline.loaded(first) as views:
        pipeline.vector.vector("copy", total, views, ["add_fp32"])
    with pipeline.vector.core.launch.loop(parts - 1) as part:
        later = first.tensor.tile(first.row, first.col, first.rows, first.cols, first.batch + part + 1)
        with pipeline.loaded(later) as views:
            pipeline.vector.vector("add", total, views, ["add_fp32"])
    yield total


def _blocks(rectangles: Rectangles, piece: tuple[int, int]) -> tuple[Rectangles, Rectangles]:
    """The extents and fields of the blocks that cover the rectangles, row by row."""
    across = -(-rectangles["cols"] // piece[1])
    counts = -(-rectangles["rows"] // piece[0]) * across
    check_block_count(int(counts.sum()))
    each = {key: np.repeat(values, counts) for key, values in rectangles.items()}
    number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    band, strip = np.divmod(number, np.repeat(across, counts))
    row, col = band * piece[0], strip * piece[1]
    rows, cols = np.minimum(piece[0], each["rows"] - row), np.minimum(piece[1], each["cols"] - col)
    fields = {"row": each["row"] + row, "col": each["col"] + col, "first_part": each["first_part"]}
    fields |= {"source_row": each["source_row"] + row, "source_col": col, "expert": each["expert"]}
    return {"rows": rows, "cols": cols, "parts": each["parts"]}, fields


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
