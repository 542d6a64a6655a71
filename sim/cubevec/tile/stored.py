"""An operand on its way into a buffer, together with the scales and metadata that belong to each tile."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.hardware.core import BufferUse
from cubevec.number_formats.catalog import NumberFormat, SparseFormat
from cubevec.program.builder import ProgramBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Region, Tensor, Tile, View, blocks_spanned
from cubevec.program.streams import Stream


def scale_tensor(
    builder: ProgramBuilder, tensor: Tensor, dtype: NumberFormat, suffix: str = "scales"
) -> Tensor:
    """An entry for each block of `dtype` in `tensor`. Asking again gives the same one."""
    name = f"{tensor.name}_{suffix}"
    for known in builder.tensors:
        if known.scales_of is tensor and known.name == name:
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


class Stored(NamedTuple):
    """A tensor and what travels with its tiles: scales, and the positions of a sparse weight's values."""

    tensor: Tensor
    scales: Tensor | None = None
    metadata: Tensor | None = None

    @staticmethod
    def for_vector(builder: ProgramBuilder, tensor: Tensor) -> "Stored":
        """To be dequantised, which takes every scale."""
        return Stored(tensor, builder.scales(tensor))

    @staticmethod
    def for_cube(builder: ProgramBuilder, tensor: Tensor) -> "Stored":
        """To be multiplied as it is; a scale for a whole row waits for the result."""
        dtype = tensor.dtype
        scales = builder.scales(tensor) if dtype.block_cols else None
        if isinstance(dtype, SparseFormat):
            return Stored(tensor, scales, scale_tensor(builder, tensor, dtype.metadata, "metadata"))
        return Stored(tensor, scales)

    @property
    def companions(self) -> list[Tensor]:
        """Its scales and its metadata, where it has them."""
        return [tensor for tensor in (self.scales, self.metadata) if tensor]

    def tiles(self, use: BufferUse, rows: int, cols: int) -> list[Tile]:
        """Room for any rows x cols of it: the elements, then the companions."""
        elements = Tile(use, rows, cols, self.tensor.dtype)
        return [elements, *(scale_tile(use, tensor, rows, cols) for tensor in self.companions)]

    def load(
        self, loader: Stream, slot: Sequence[View], region: Region, also: Sequence[Hop] = ()
    ) -> list[View]:
        """Load a region into a slot made of `tiles`. Returns the parts that were filled."""
        companions = [
            loader.load(slot[at], tensor.covering(region)) for at, tensor in enumerate(self.companions, 1)
        ]
        return [loader.load(slot[0], region, also), *companions]
