"""The orders in which a grid of tiles is visited."""

from collections.abc import Callable, Sequence

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.errors import ProgramError
from cubevec.program.blocks import check_block_count
from cubevec.program.format import Integers
from cubevec.registry import Registry

TileOrder = Callable[[int, int, int], tuple[Integers, Integers]]
"""(tiles down, tiles across, band) -> the row and the column of each tile in turn."""

ORDERS: Registry[TileOrder] = Registry("order")


def visit(order: str, down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """The row and the column of each tile in turn."""
    rows, cols = (np.asarray(index, np.int64) for index in ORDERS[order](down, across, band))
    inside = rows.shape == cols.shape == (down * across,) and min(rows.min(), cols.min()) >= 0
    if not (
        inside and rows.max() < down and cols.max() < across and np.bincount(rows * across + cols).max() == 1
    ):
        raise ProgramError(f"order '{order}' must visit each of {down}x{across} tiles once")
    return rows, cols


def tile_blocks(
    shape: tuple[int, int],
    tile: tuple[int, int],
    order: str = "row",
    band: int = 1,
    matrices: Sequence[int] = (0,),
) -> tuple[dict[str, Integers], dict[str, Integers]]:
    """A block for each tile of each listed matrix: extents `rows` and `cols`; fields `row`, `col` and `expert`."""
    down, across = ceil_div(shape[0], tile[0]), ceil_div(shape[1], tile[1])
    check_block_count(down * across * len(matrices))
    rows, cols = visit(order, down, across, band)
    row, col = np.tile(rows * tile[0], len(matrices)), np.tile(cols * tile[1], len(matrices))
    extents = {"rows": np.minimum(tile[0], shape[0] - row), "cols": np.minimum(tile[1], shape[1] - col)}
    return extents, {"row": row, "col": col, "expert": np.repeat(matrices, down * across)}


@ORDERS.register("row")
def row(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """Along n."""
    return banded(down, across, 1)


@ORDERS.register("column")
def column(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """Down m."""
    return banded(down, across, down)


@ORDERS.register("banded")
def banded(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """Down a band of tile rows, then along n: Triton's GROUP_M."""
    number, within = np.divmod(np.arange(down * across), band * across)
    cols, below_top = np.divmod(within, np.minimum(band, down - number * band))
    return number * band + below_top, cols


@ORDERS.register("swizzle_m")
def swizzle_m(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """As `banded`, with every other band walked backwards: CATLASS's direction 0."""
    rows, cols = banded(down, across, band)
    return rows, np.where(rows // band % 2, across - 1 - cols, cols)


@ORDERS.register("swizzle_n")
def swizzle_n(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """The transpose of `swizzle_m`: CATLASS's direction 1."""
    cols, rows = swizzle_m(across, down, band)
    return rows, cols


@ORDERS.register("diagonal")
def diagonal(down: int, across: int, band: int) -> tuple[Integers, Integers]:
    """Along the diagonals of band x band windows, where neighbours share no operand; `row` if none fills."""
    rows, cols = row(down, across, band)
    if down < band:
        return rows, cols
    width = np.minimum(band, across - cols // band * band)
    turn = np.lexsort((rows, (cols % band - rows % band) % width, cols // band, rows // band))
    return rows[turn], cols[turn]
