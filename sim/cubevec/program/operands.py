"""What instructions work on: regions of tensors in global memory, and tiles in buffers."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cubevec.arithmetic import Sizes, ceil_div, gcd, lesser, of_variant
from cubevec.hardware.core import BufferUse
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program.affine import Affine, Index

Layout = Literal["nk", "kn", "nz"]

FRACTAL_BITS = 256  # the width of one column of fractals in the `nz` layout


@dataclass(frozen=True, eq=False)
class Tensor:
    """`batch` matrices of rows x cols. Kernels address these; `layout` decides where they lie."""

    name: str
    rows: int
    cols: int
    dtype: NumberFormat
    batch: int = 1
    layout: Layout = "nk"
    """Stored by rows, by columns, or as columns of fractals."""
    scales_of: "Tensor | None" = None
    """If set, each entry is the scale and zero point of one block of that tensor."""
    bypass: bool = False
    temporary: bool = False
    """It is workspace: neither an input nor an output."""
    in_l2: bool = False
    """An earlier kernel left it in L2."""
    wraps: bool = False
    """A column past the end of a row lies in a later row, so that one number can say where a tile starts."""
    folded_cols: int | None = None
    """A stored row is only so long, and the rest of it is the rows after it, as in a convolution's operand."""
    prepared: "Callable[[Mapping[Tensor, Any]], Any] | None" = None
    """For a temporary that is made from the weights when they are loaded: its values, given theirs."""

    @property
    def bits(self) -> int:
        """Bits of one entry."""
        return self.dtype.block_bits if self.scales_of else self.dtype.bits

    @property
    def stored_bytes(self) -> int:
        """What it takes in HBM."""
        whole = self.tile(0, 0, self.rows, self.cols).stored()
        return self.batch * whole.rows * min(whole.row_bytes, whole.pitch_bytes)

    def tile(self, row: Index, col: Index, rows: int, cols: int, batch: Index = 0) -> "Region":
        """A region of one of its matrices."""
        return Region(self, Affine.of(batch), Affine.of(row), Affine.of(col), rows, cols)

    def covering(self, region: "Region") -> "Region":
        """Of a tensor of scales: the entries for a region of the tensor that it scales."""
        block_rows, block_cols = self.dtype.block_shape(region.tensor.rows, region.tensor.cols)
        rows = lesser(self.rows, blocks_spanned(region.rows, block_rows, region.row.alignment))
        cols = lesser(self.cols, blocks_spanned(region.cols, block_cols, region.col.alignment))
        return self.tile(region.row // block_rows, region.col // block_cols, rows, cols, region.batch)


def blocks_spanned(extent: int, block: int, alignment: int) -> int:
    """The most blocks that an extent touches when it starts on a multiple of `alignment`."""
    shared: int = gcd(block, alignment)
    return ceil_div(block - shared + extent, block)


class StoredRegion(NamedTuple):
    """A region as it lies in memory: runs of `row_bytes`, `pitch_bytes` apart."""

    row: Affine
    col: Affine
    col_bits: int
    rows: int
    row_bytes: int
    pitch_bytes: int


@dataclass(slots=True, eq=False)
class Region:
    """A rectangle of a tensor, in elements. Whatever lies outside the tensor is not moved."""

    tensor: Tensor
    batch: Affine
    row: Affine
    col: Affine
    rows: int
    cols: int

    def part(self, rows: int, cols: int, row: Index = 0, col: Index = 0) -> "Region":
        """A rectangle within it."""
        return Region(self.tensor, self.batch, self.row + row, self.col + col, rows, cols)

    def of_variant(self, variant: int) -> "Region":
        """As it is in one variant of its body."""
        batch, row, col = (index.of_variant(variant) for index in (self.batch, self.row, self.col))
        return Region(
            self.tensor, batch, row, col, of_variant(self.rows, variant), of_variant(self.cols, variant)
        )

    def stored(self) -> StoredRegion:
        """Where its bytes lie."""
        tensor, bits = self.tensor, self.tensor.bits
        if tensor.layout == "nk":
            row, col, rows, cols, width = self.row, self.col, self.rows, self.cols, tensor.cols
        elif tensor.layout == "kn":
            row, col, rows, cols, width = self.col, self.row, self.cols, self.rows, tensor.rows
        else:
            depth = FRACTAL_BITS // bits
            rows = blocks_spanned(self.cols, depth, self.col.alignment)
            row, col, cols, width, bits = self.col // depth, self.row, self.rows, tensor.rows, bits * depth
        width = tensor.folded_cols or width
        return StoredRegion(row, col, bits, rows, ceil_div(cols * bits, 8), ceil_div(width * bits, 8))


@dataclass(frozen=True, slots=True)
class Tile:
    """Room for rows x cols entries in the buffer that holds `use`."""

    use: BufferUse
    rows: int
    cols: int
    dtype: NumberFormat
    scales: bool = False
    """It holds the scales and zero points of `dtype`, not its elements."""

    @property
    def bits(self) -> int:
        """Bits of one entry."""
        return self.dtype.block_bits if self.scales else self.dtype.bits

    @property
    def size_bytes(self) -> int:
        """What it takes in its buffer."""
        return ceil_div(self.rows * self.cols * self.bits, 8)


@dataclass(frozen=True, eq=False)
class RingLayout:
    """`slots` copies of some tiles, in one core of a group."""

    name: str
    core: int
    slots: int
    tiles: tuple[Tile, ...]
    buffers: tuple[str, ...]
    """The buffer of each tile."""
    stored_slots: int
    """Fewer than `slots` where a slot is refilled while it drains."""
    held_bytes: int | None = None
    """What the group's cores together hold of all its slots, where that is not the tiles' own size."""

    def slot_bytes(self) -> Counter[str]:
        """What one slot takes in each buffer, summed over the group's cores."""
        if self.held_bytes is not None:
            return Counter({self.buffers[0]: self.held_bytes // self.stored_slots})
        sizes: Counter[str] = Counter()
        for tile, buffer in zip(self.tiles, self.buffers, strict=True):
            sizes[buffer] += tile.size_bytes
        return sizes


@dataclass(slots=True, eq=False)
class View:
    """A rectangle of one tile, in the slot that the stream holds."""

    ring: RingLayout
    index: int
    row: Affine
    col: Affine
    rows: int
    cols: int

    @property
    def tile(self) -> Tile:
        """The tile that it is part of."""
        return self.ring.tiles[self.index]

    @property
    def buffer(self) -> str:
        """The name of its buffer."""
        return self.ring.buffers[self.index]

    def part(self, rows: int, cols: int, row: Index = 0, col: Index = 0) -> "View":
        """A rectangle within it."""
        return View(self.ring, self.index, self.row + row, self.col + col, rows, cols)

    def of_variant(self, variant: int) -> "View":
        """As it is in one variant of its body."""
        row, col = self.row.of_variant(variant), self.col.of_variant(variant)
        return View(
            self.ring, self.index, row, col, of_variant(self.rows, variant), of_variant(self.cols, variant)
        )


Operand = Region | View


def dtype_of(operand: Operand) -> NumberFormat:
    """The format of an operand's entries."""
    return operand.tensor.dtype if isinstance(operand, Region) else operand.tile.dtype


@dataclass(slots=True, eq=False)
class Meaning:
    """What an instruction does to data.

    `copy` converts to the output's type. `multiply` adds inputs[0] x inputs[1]^T to the output, which is
    zero when its slot is taken. `pass_slot` moves the stream on to the next slot of `attributes["ring"]`.
    """

    operation: str
    output: Operand | None = None
    inputs: tuple[Operand, ...] = ()
    attributes: Mapping[Any, Any] = field(default_factory=dict)
    formula: Any = None
    """What a kernel in the tile language computes here. `operation` is then only a name."""
    further_outputs: tuple[Operand, ...] = ()

    @property
    def outputs(self) -> tuple[Operand, ...]:
        """All that it writes."""
        return (self.output, *self.further_outputs) if self.output else ()

    def of_variant(self, variant: int) -> "Meaning":
        """As it is in one variant of its body."""
        attributes = {key: _of_variant(value, variant) for key, value in self.attributes.items()}
        inputs, further = (
            tuple(each.of_variant(variant) for each in side) for side in (self.inputs, self.further_outputs)
        )
        output = self.output and self.output.of_variant(variant)
        return Meaning(self.operation, output, inputs, attributes, self.formula, further)

    def describe(self) -> str:
        """A few words for a timeline."""
        if self.output is None:
            return self.operation
        names = [_name(operand) for operand in self.inputs]
        return f"{self.operation} {', '.join(names)} -> {_name(self.output)} ({self.output.rows}x{self.output.cols})"


def _of_variant(value: Affine | Sizes, variant: int) -> Any:
    return value.of_variant(variant) if isinstance(value, Affine) else of_variant(value, variant)


def _name(operand: Operand) -> str:
    return operand.tensor.name if isinstance(operand, Region) else operand.buffer.upper()
