"""Where an operand lies when an instruction runs."""

from typing import NamedTuple

from cubevec.checking.walk import Walker
from cubevec.errors import ProgramError
from cubevec.number_formats.catalog import NumberFormat, SparseFormat
from cubevec.program.operands import Region, RingLayout, Tensor, View


class Rectangle(NamedTuple):
    """Rows from `top` up to `bottom`, and columns from `left` up to `right`."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """As an index of an array."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns."""
        return self.bottom - self.top, self.right - self.left

    def overlaps(self, other: "Rectangle") -> bool:
        """Whether they share an entry."""
        rows = self.top < other.bottom and other.top < self.bottom
        return rows and self.left < other.right and other.left < self.right


class TileKey(NamedTuple):
    """One tile of one slot, in one worker."""

    worker: int
    ring: RingLayout
    slot: int
    number: int


def tile_of(walker: Walker, view: View) -> tuple[TileKey, Rectangle]:
    """The tile that a view is part of just now, and which part."""
    top, left = view.row.evaluate(walker.registers), view.col.evaluate(walker.registers)
    part, tile = Rectangle(top, top + view.rows, left, left + view.cols), view.tile
    if min(top, left) < 0 or part.bottom > tile.rows or part.right > tile.cols:
        raise ProgramError(
            f"{view.rows}x{view.cols} at ({top}, {left}) lies outside the {tile.rows}x{tile.cols} "
            f"of ring '{view.ring.name}'"
        )
    return TileKey(walker.clock.worker, view.ring, walker.slot(view.ring), view.index), part


def matrix_of(walker: Walker, region: Region) -> tuple[int, Rectangle]:
    """Which of its tensor's matrices a region is in, and the part of it that lies inside."""
    tensor = region.tensor
    batch, top, left = (at.evaluate(walker.registers) for at in (region.batch, region.row, region.col))
    if min(batch, top, left) < 0 or batch >= tensor.batch:
        raise ProgramError(f"tensor '{tensor.name}' has no entry ({top}, {left}) in a matrix {batch}")
    bottom, right = min(top + region.rows, tensor.rows), min(left + region.cols, tensor.cols)
    return batch, Rectangle(top, max(top, bottom), left, max(left, right))


def companions(ring: RingLayout, number: int) -> range:
    """The tiles that hold the scales and metadata of a slot's tile. They follow it directly."""
    tile, end = ring.tiles[number], number + 1
    wanted: list[NumberFormat] = [tile.dtype] if tile.dtype.scale and not tile.scales else []
    if isinstance(tile.dtype, SparseFormat) and not tile.scales:
        wanted.append(tile.dtype.metadata)
    for dtype in wanted:
        end += end < len(ring.tiles) and ring.tiles[end].scales and ring.tiles[end].dtype == dtype
    return range(number + 1, end)


def is_metadata(tensor: Tensor) -> bool:
    """Whether it holds the positions of a sparse weight's values."""
    owner = tensor.scales_of
    return owner is not None and isinstance(owner.dtype, SparseFormat) and tensor.name.endswith("_metadata")
