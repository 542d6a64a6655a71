"""Parts of a product's output, and the blocks in which the vector cores work through them."""

from collections.abc import Mapping

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.program.blocks import Blocks, check_block_count
from cubevec.program.format import Integers

Rectangles = Mapping[str, Integers]
"""Parts of the output (`row`, `col`, `rows`, `cols`, `expert`). Each sums `parts` matrices of the source
from `first_part` on, where it lies at `source_row`. Any other key becomes a field of its blocks."""


def bands(counts: tuple[int, ...], cols: int, parts: int) -> Rectangles:
    """The rows of each expert, whole."""
    sizes = np.array(counts, np.int64)
    used = np.flatnonzero(sizes)
    row, ones = (np.cumsum(sizes) - sizes)[used], np.ones_like(used)
    corner = {"row": row, "source_row": row, "col": 0 * ones, "expert": used, "first_part": 0 * ones}
    return corner | {"rows": sizes[used], "cols": cols * ones, "parts": parts * ones}


def covering_blocks(rectangles: Rectangles, piece: tuple[int, int]) -> Blocks:
    """Those that cover the rectangles, row by row."""
    across = ceil_div(rectangles["cols"], piece[1])
    counts = ceil_div(rectangles["rows"], piece[0]) * across
    check_block_count(int(counts.sum()))
    each = {key: np.repeat(values, counts) for key, values in rectangles.items()}
    number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    band, strip = np.divmod(number, np.repeat(across, counts))
    row, col = band * piece[0], strip * piece[1]
    rows, cols = np.minimum(piece[0], each.pop("rows") - row), np.minimum(piece[1], each.pop("cols") - col)
    extents = {"rows": rows, "cols": cols, "parts": each.pop("parts")}
    moved = {"row": each["row"] + row, "col": each["col"] + col, "source_row": each["source_row"] + row}
    return Blocks(extents, each | moved | {"source_col": col})
