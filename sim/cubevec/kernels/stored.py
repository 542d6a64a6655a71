"""An operand on its way into a buffer, together with the scales that belong to each tile."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.program.builder import ProgramBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Region, Tensor, Tile, View, blocks_spanned
from cubevec.program.streams import Stream
from cubevec.spec.core import BufferUse


class Stored(NamedTuple):
    """A tensor and, if they travel with its tiles, its scales."""

    tensor: Tensor
    scales: Tensor | None = None

    @staticmethod
    def for_vector(builder: ProgramBuilder, tensor: Tensor) -> "Stored":
        """To be dequantised, which takes every scale."""
        return Stored(tensor, builder.scales(tensor))

    @staticmethod
    def for_cube(builder: ProgramBuilder, tensor: Tensor) -> "Stored":
        """To be multiplied as it is; a scale for a whole row waits for the result."""
        return Stored(tensor, builder.scales(tensor) if tensor.dtype.block_cols else None)

    def tiles(self, use: BufferUse, rows: int, cols: int) -> list[Tile]:
        """Room for any rows x cols of it."""
        dtype = self.tensor.dtype
        if self.scales is None:
            return [Tile(use, rows, cols, dtype)]
        block_rows, block_cols = dtype.block_shape(self.tensor.rows, self.tensor.cols)
        scale_shape = blocks_spanned(rows, block_rows, 1), blocks_spanned(cols, block_cols, 1)
        return [Tile(use, rows, cols, dtype), Tile(use, *scale_shape, dtype, scales=True)]

    def load(
        self, loader: Stream, slot: Sequence[View], region: Region, also: Sequence[Hop] = ()
    ) -> list[View]:
        """Load a region, and its scales, into a slot made of `tiles`. Returns the parts that were filled."""
        if self.scales is None:
            return [loader.load(slot[0], region, also)]
        scales = loader.load(slot[1], self.scales.covering(region))
        return [loader.load(slot[0], region, also), scales]
