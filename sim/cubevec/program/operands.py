"""What instructions work on: regions of tensors in global memory, and tiles in buffers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import gcd
from typing import Any, Literal, NamedTuple

from cubevec.arithmetic import ceil_div
from cubevec.hardware.core import BufferUse
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program.affine import Affine, Index

FRACTAL_BITS = 256  # the width of one column of fractals in the `nz` layout


@dataclass(frozen=True, eq=False)
class Tensor:
    """`batch` matrices of rows x cols. Kernels address these; `layout` decides where they lie."""

    name: str
    rows: int
    cols: int
    dtype: NumberFormat
    batch: int = 1
    layout: Literal["nk", "kn", "nz"] = "nk"
    """Stored by rows, by columns, or as columns of fractals."""
    scales_of: "Tensor | None" = None
    """If set, each entry is the scale and zero point of one block of that tensor."""
    bypass: bool = False
    temporary: bool = False
    """It is workspace: neither an input nor an output."""
    in_l2: bool = False
    """An earlier kernel left it in L2."""

    @property
    def bits(self) -> int:
        """Bits of one entry."""
        return self.dtype.block_bits if self.scales_of else self.dtype.bits

    @property
    def stored_bytes(self) -> int:
        """What it takes in HBM."""
        whole = self.tile(0, 0, self.rows, self.cols).stored()
        return self.batch * whole.rows * whole.row_bytes

    def tile(self, row: Index, col: Index, rows: int, cols: int, batch: Index = 0) -> "Region":
        """A region of one of its matrices."""
        return Region(self, Affine.of(batch), Affine.of(row), Affine.of(col), rows, cols)

    def covering(self, region: "Region") -> "Region":
        """Of a tensor of scales: the entries for a region of the tensor that it scales."""
        block_rows, block_cols = self.dtype.block_shape(region.tensor.rows, region.tensor.cols)
        rows = min(self.rows, blocks_spanned(region.rows, block_rows, region.row.alignment))
        cols = min(self.cols, blocks_spanned(region.cols, block_cols, region.col.alignment))
        return self.tile(region.row // block_rows, region.col // block_cols, rows, cols, region.batch)


def blocks_spanned(extent: int, block: int, alignment: int) -> int:
    """The most blocks that an extent touches when it starts on a multiple of `alignment`."""
    return ceil_div(block - gcd(block, alignment) + extent, block)


class StoredRegion(NamedTuple):
    """A region as it lies in memory: runs of `row_bytes`, `pitch_bytes` apart."""

    row: Affine
    col: Affine
    col_bits: int
    rows: int
    row_bytes: int
    pitch_bytes: int


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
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


Operand = Region | View


def dtype_of(operand: Operand) -> NumberFormat:
    """The format of an operand's entries."""
    return operand.tensor.dtype if isinstance(operand, Region) else operand.tile.dtype


@dataclass(frozen=True, slots=True)
class Meaning:
    """What an instruction does to data.

    `copy` converts to the output's type. `multiply` adds inputs[0] x inputs[1]^T to the output, which is
    zero when its slot is taken. `pass_slot` moves the stream on to the next slot of `attributes["ring"]`.
    """

    operation: str
    output: Operand | None = None
    inputs: tuple[Operand, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def describe(self) -> str:
        """A few words for a timeline."""
        if self.output is None:
            return self.operation
        names = [_name(operand) for operand in self.inputs]
        return f"{self.operation} {', '.join(names)} -> {_name(self.output)} ({self.output.rows}x{self.output.cols})"


def _name(operand: Operand) -> str:
    return operand.tensor.name if isinstance(operand, Region) else operand.buffer.upper()
