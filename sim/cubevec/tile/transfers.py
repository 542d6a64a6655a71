"""Tiles in buffers, and their way from and to global memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cubevec.hardware.core import BufferUse
from cubevec.number_formats.catalog import NumberFormat, SparseFormat
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Region, Tensor, Tile, View, blocks_spanned
from cubevec.program.streams import Stream
from cubevec.tile.spans import Axes, Cut, Places, Rooms, Span, room_of
from cubevec.tile.statements import Access, Load, Store, TileStatement, Variable


class Arrangement(NamedTuple):
    """How a tile's axes lie in a buffer. Several matrices lie one below the other."""

    stack: Span | None
    rows: Span | None
    cols: Span | None

    @staticmethod
    def of(axes: Axes) -> "Arrangement":
        """A tile with one axis is a column."""
        return Arrangement(*axes) if len(axes) == 3 else Arrangement(None, *(*axes, None, None)[:2])

    def tile(self, use: BufferUse, dtype: NumberFormat, rooms: Rooms) -> Tile:
        """Room for it."""
        return Tile(
            use, room_of(self.stack, rooms) * room_of(self.rows, rooms), room_of(self.cols, rooms), dtype
        )

    def part(self, view: View, at: Places, cuts: tuple[Cut, ...] = ()) -> View:
        """What is wanted here of a tile that holds it as it was before those cuts."""
        rows = view.rows if self.stack else at.size(self.rows)
        return view.part(rows, at.size(self.cols), at.offset(self.rows, cuts), at.offset(self.cols, cuts))


def tile_of(value: TileStatement | Variable, use: BufferUse, rooms: Rooms) -> Tile:
    """Room for a value, in its own type."""
    return Arrangement.of(value.axes).tile(use, value.dtype, rooms)


def layout_of(access: Access) -> Arrangement:
    """As the tensor has it."""
    return Arrangement(access.matrix.axis, access.row.axis, access.col.axis)


def scale_tensor(
    builder: ProgramBuilder, tensor: Tensor, dtype: NumberFormat, suffix: str = "scales"
) -> Tensor:
    """An entry for each block of `dtype` in `tensor`. Asking again gives the same one."""
    name = f"{tensor.name}_{suffix}"
    if (known := builder.named.get(name)) and known.scales_of is tensor:
        return known
    shape = dtype.scale_shape(tensor.rows, tensor.cols)
    return builder.tensor(
        name, *shape, dtype, batch=tensor.batch, layout="kn", scales_of=tensor, temporary=tensor.temporary
    )


def scale_tile(use: BufferUse, scales: Tensor, rows: int, cols: int) -> Tile:
    """Room for the entries of any rows x cols of the tensor that they belong to."""
    assert scales.scales_of
    block_rows, block_cols = scales.dtype.block_shape(scales.scales_of.rows, scales.scales_of.cols)
    shape = blocks_spanned(rows, block_rows, 1), blocks_spanned(cols, block_cols, 1)
    return Tile(use, min(shape[0], scales.rows), min(shape[1], scales.cols), scales.dtype, scales=True)


class Incoming:
    """A load, and what travels with its tiles: scales, and the positions of a sparse weight's values."""

    def __init__(self, builder: ProgramBuilder, load: Load, use: BufferUse, for_cube: bool = False) -> None:
        self.item = load
        self.access = load.access
        self.layout = layout_of(load.access)
        self._use = use
        tensor, dtype = load.access.tensor, load.dtype
        # The cube leaves a scale for a whole row to the result.
        scaled = dtype.scale and not load.raw and (dtype.block_cols or not for_cube)
        scales = builder.scales(tensor) if scaled else None
        self._companions = [scales] if scales else []
        if isinstance(dtype, SparseFormat):
            self._companions.append(scale_tensor(builder, tensor, dtype.metadata, "metadata"))

    def tiles(self, rooms: Rooms) -> list[Tile]:
        """Room for the elements, then for the companions."""
        tensor, use = self.access.tensor, self._use
        tile = self.layout.tile(use, tensor.dtype, rooms)
        if tensor.scales_of:
            return [scale_tile(use, tensor, tile.rows, 1)]
        return [tile, *(scale_tile(use, each, tile.rows, tile.cols) for each in self._companions)]

    def load(self, loader: Stream, slot: Sequence[View], at: Places, whole: bool = False) -> View:
        """Into a slot made of `tiles`. A `whole` tile has all of its rows, even past the tensor's edge."""
        tensor = self.access.tensor
        for region, row in _regions(loader, self.access, at, slot[0].rows):
            if tensor.scales_of:
                owner = tensor.scales_of.tile(region.row, 0, region.rows, 1, region.batch)
                return loader.load(slot[0], tensor.covering(owner))
            if whole and self.access.row.first_lookup is None:
                region = region.part(slot[0].rows, region.cols)
            for view, companion in zip(slot[1:], self._companions, strict=True):
                loader.load(view, companion.covering(region))
            loader.load(slot[0].part(region.rows, region.cols, row), region)
        return self.layout.part(slot[0], at)


class Outgoing:
    """A store, and the scales that are chosen for it. A tile without the stack's axis goes to each matrix."""

    def __init__(self, store: Store) -> None:
        self.item, self.layout = store, layout_of(store.access)
        if self.layout.stack not in store.value.axes:
            self.layout = self.layout._replace(stack=None)

    def tiles(self, rooms: Rooms) -> list[Tile]:
        """Room for the elements, then for the scales."""
        tile = self.layout.tile("vector", self.item.access.tensor.dtype, rooms)
        scales = self.item.scales
        return [tile, scale_tile("vector", scales, tile.rows, tile.cols)] if scales else [tile]

    def parts(self, slot: Sequence[View], at: Places) -> list[View]:
        """What is filled here of a slot made of `tiles`."""
        elements = self.layout.part(slot[0], at)
        if self.item.scales is None:
            return [elements]
        covering = self.item.scales.covering(region_of(self.item.access, at))
        return [elements, slot[1].part(covering.rows, covering.cols)]

    def send(self, storer: Stream, slot: Sequence[View], at: Places) -> None:
        """From a slot made of `tiles`."""
        access, scales = self.item.access, self.item.scales
        for region, row in _regions(storer, access, at, slot[0].rows if self.layout.stack else 0):
            storer.store(region, slot[0].part(region.rows, region.cols, row), add=self.item.add)
            if scales:
                storer.store(scales.covering(region), slot[1])


def region_of(access: Access, at: Places) -> Region:
    """In its first matrix, and as if its rows were not gathered."""
    sizes = at.size(access.row.axis), at.size(access.col.axis)
    return access.tensor.tile(at.index(access.row), at.index(access.col), *sizes, at.index(access.matrix))


def _regions(stream: Stream, access: Access, at: Places, stack_rows: int) -> Iterator[tuple[Region, Index]]:
    """Each rectangle of an access, inside the loops that it takes, and the row of the tile where it lies."""
    first, stack, launch = region_of(access, at), access.matrix.axis, at.launch
    if stack is None and access.row.first_lookup is None:
        yield first, 0
        return
    with launch.loop(at.size(stack)) as matrix:
        top = matrix * (stack_rows // stack.room if stack else 0)
        if access.row.first_lookup is None:
            yield access.tensor.tile(first.row, first.col, first.rows, first.cols, first.batch + matrix), top
            return
        with launch.loop(first.rows) as row:
            named = stream.look_up(access.row.first_lookup, first.row + row)
            yield access.tensor.tile(named, first.col, 1, first.cols, first.batch + matrix), top + row
