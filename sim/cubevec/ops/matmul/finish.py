"""A launch on the vector cores that sums the parts of a split K, and runs an epilogue or only casts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cubevec.number_formats.catalog import FP32
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.program.blocks import Blocks, check_block_count
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import piece_shape
from cubevec.tile.rows import copy_rows
from cubevec.tile.spans import Span

Rectangles = Mapping[str, Integers]
"""Parts of the output (`row`, `col`, `rows`, `cols`, `expert`). Each sums `parts` matrices of the source
from `first_part` on, where it lies at `source_row`."""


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
    rectangles = rectangles or _bands(counts if by_expert else (sum(counts),), source)
    t = TileKernel(builder, "cast" if only_casts else name, keys)
    piece = _piece(t, keys, source, epilogue, rectangles, scales.dtype.block_cols if scales else 1)
    for block in t.listed_blocks(_blocks(rectangles, piece)):
        rows, cols = Span(piece[0], block.row, block.rows), Span(piece[1], block.col, block.cols)
        corner = (rows.starting_at(block.source_row), cols.starting_at(block.source_col))
        total = t.total(rows, cols)
        for part in t.loop(block.parts):
            total += t.load(source, *corner, part + block.first_part)
        epilogue.write(t, total, rows, cols, block.expert)


def _piece(
    t: TileKernel,
    keys: VectorKeys,
    source: Tensor,
    epilogue: Epilogue,
    rectangles: Rectangles,
    scale_cols: int,
) -> tuple[int, int]:
    """Pieces start on multiples of so many columns that pairs and scaled blocks stay whole."""
    moved_bits = source.bits + sum(tensor.bits for tensor in epilogue.tensors_along_columns)
    kept_bits = FP32.bits * ((source.batch > 1) + keys.working_copy)
    shape = int(rectangles["rows"].sum()), int(rectangles["cols"].max())
    rows, cols = piece_shape(t.chip, shape, (keys.stages * moved_bits + kept_bits) / 8, keys.cores)
    if cols < shape[1]:
        alignment = scale_cols * epilogue.narrowing
        cols = max(alignment, cols // alignment * alignment)
    return min(rows, int(rectangles["rows"].max())), cols


def _bands(counts: tuple[int, ...], source: Tensor) -> Rectangles:
    """The rows of each expert, whole."""
    sizes = np.array(counts, np.int64)
    used = np.flatnonzero(sizes)
    row, ones = (np.cumsum(sizes) - sizes)[used], np.ones_like(used)
    corner = {"row": row, "source_row": row, "col": 0 * ones, "expert": used, "first_part": 0 * ones}
    return corner | {"rows": sizes[used], "cols": source.cols * ones, "parts": source.batch * ones}


def _blocks(rectangles: Rectangles, piece: tuple[int, int]) -> Blocks:
    """Those that cover the rectangles, row by row."""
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
    return Blocks({"rows": rows, "cols": cols, "parts": each["parts"]}, fields)
