"""A launch on the vector cores that sums the parts of a split K, and runs an epilogue or only casts."""

from dataclasses import replace

from cubevec.number_formats.catalog import FP32
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.ops.matmul.rectangles import Rectangles, bands, covering_blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import piece_shape
from cubevec.tile.rows import copy_rows
from cubevec.tile.spans import Span


def write_finish(
    builder: ProgramBuilder,
    keys: VectorKeys,
    name: str,
    source: Tensor,
    epilogue: Epilogue,
    counts: tuple[int, ...],
    rectangles: Rectangles | None = None,
) -> None:
    """Over the experts' rows and all of `source`'s matrices or, with `rectangles`, over those."""
    scales = epilogue.out and builder.scales(epilogue.out)
    if epilogue.out and scales and not scales.dtype.block_cols:
        copy_rows(TileKernel(builder, name, keys), source, epilogue.out, sum(counts))
        return
    only_casts = not (epilogue.steps or scales)
    keys = replace(keys, working_copy=not only_casts)
    by_expert = any(step.tensor and step.tensor.batch > 1 for step in epilogue.steps)
    rectangles = rectangles or bands(counts if by_expert else (sum(counts),), source.cols, source.batch)
    t = TileKernel(builder, "cast" if only_casts else name, keys)
    piece = finishing_piece(t, keys, source.bits, source.batch > 1, epilogue, rectangles)
    for block in t.listed_blocks(covering_blocks(rectangles, piece)):
        rows, cols = Span(piece[0], block.row, block.rows), Span(piece[1], block.col, block.cols)
        corner = (rows.starting_at(block.source_row), cols.starting_at(block.source_col))
        total = t.total(rows, cols)
        for part in t.loop(block.parts):
            total += t.load(source, *corner, part + block.first_part)
        epilogue.write(t, total, rows, cols, block.expert)


def finishing_piece(
    t: TileKernel, keys: VectorKeys, read_bits: int, sums: bool, epilogue: Epilogue, rectangles: Rectangles
) -> tuple[int, int]:
    """Pieces start on multiples of so many columns that pairs and scaled blocks stay whole."""
    scales = epilogue.out and t.builder.scales(epilogue.out)
    scale_cols = scales.dtype.block_cols if scales else 1
    moved_bits = read_bits + sum(tensor.bits for tensor in epilogue.tensors_along_columns)
    kept_bits = FP32.bits * (sums + keys.working_copy)
    shape = int(rectangles["rows"].sum()), int(rectangles["cols"].max())
    rows, cols = piece_shape(t.chip, shape, (keys.stages * moved_bits + kept_bits) / 8, keys.cores)
    if cols < shape[1]:
        alignment = scale_cols * epilogue.narrowing
        cols = max(alignment, cols // alignment * alignment)
    return min(rows, int(rectangles["rows"].max())), cols
