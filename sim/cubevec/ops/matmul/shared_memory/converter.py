"""The `fused` pipeline's dequant: from shared memory into registers, on the way to the cube."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.product import Product
from cubevec.ops.matmul.shared_memory.tiling import Tiling, activation_chain, fused_chain, loop_style
from cubevec.program.operands import Region, Tile, View
from cubevec.program.streams import Stream

Staged = tuple[Region, Sequence[View]]
"""A region of an operand, and the tiles that hold it and its scales."""


class Converter:
    """Converts on the cube's own stream or, in a kernel with warps for each job, on one beside it."""

    def __init__(self, cube: Stream, product: Product, tiling: Tiling, schedule: Schedule) -> None:
        launch, problem, self._style = cube.core.launch, product.problem, loop_style(schedule)
        operands = [(product.a, tiling.tile_m, problem.left), (product.w, tiling.tile_n, problem.right)]
        narrow = [(tensor, rows, wide) for tensor, rows, wide in operands if tensor.dtype != wide]
        chain_of = {product.a: activation_chain, product.w: fused_chain}
        self._chains = {
            tensor: chain_of[tensor](launch.chip, schedule, tensor.dtype, wide) for tensor, _, wide in narrow
        }
        tiles = [Tile("vector", rows, tiling.tile_k, wide) for _, rows, wide in narrow]
        self.stream, self._ring = cube, None
        if not self._style.producer_warp:
            self._tiles = launch.scratch("converted", cube.core, tiles)
        elif tiles:
            self.stream = cube.core.stream("converter")
            # Such kernels hold only the fractal being multiplied and the next.
            held_bytes = 2 * sum(tile.rows for tile in tiles) * launch.chip.cube_unit.fractal_k_bytes
            self._ring = launch.sized_ring("converted", self.stream, [cube], 2, tiles, held_bytes)
            self._tiles = self._ring.tiles
        else:
            self._tiles = ()

    @contextmanager
    def converted(self, operands: Sequence[Staged]) -> Iterator[list[View]]:
        """Inside, the cube holds each operand in the type that it multiplies."""
        if self._ring is None:
            self.stream.pause(self._style.conversion_step_cycles)
            yield self._convert(operands)
            return
        with self._ring.fill():
            views = self._convert(operands)
        with self._ring.drain():
            yield views

    def _convert(self, operands: Sequence[Staged]) -> list[View]:
        views, targets = [], iter(self._tiles)
        for region, (elements, *scales) in operands:
            view = elements.part(region.rows, region.cols)
            if region.tensor in self._chains:
                inputs, view = [view, *scales], next(targets).part(region.rows, region.cols)
                self.stream.vector("convert", view, inputs, self._chains[region.tensor], source=region)
            views.append(view)
        return views
