"""Load, compute, store: the three streams of a vector core and the two rings between them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cubevec.hardware.chains import Chain
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.program.operands import Region, Tile, View
from cubevec.program.streams import GroupCore
from cubevec.tile.stored import Stored

FP32 = FORMATS["fp32"]


def bytes_per_element(source: NumberFormat, target: NumberFormat, stages: int, working_copy: bool) -> float:
    """What a VectorPipeline holds for each element of a piece."""
    scale_bits = source.block_bits / (source.block_rows * source.block_cols or 128)
    return (stages * (source.bits + scale_bits + target.bits) + working_copy * FP32.bits) / 8


class VectorPipeline:
    """Takes pieces of up to `shape` from `source` to the type `target`. Without one, it only loads."""

    def __init__(
        self,
        core: GroupCore,
        source: Stored,
        target: NumberFormat | None,
        shape: tuple[int, int],
        stages: int,
        working_copy: bool,
    ) -> None:
        launch, self.source = core.launch, source
        self.loader, self.vector, self.storer = (core.stream(name) for name in ("loader", "vector", "storer"))
        self.inputs = launch.ring("input", self.loader, self.vector, stages, source.tiles("vector", *shape))
        results = [Tile("vector", *shape, target)] if target else []
        self.outputs = launch.ring("output", self.vector, self.storer, stages, results)
        self.working = launch.scratch("working copy", core, [Tile("vector", *shape, FP32)] * working_copy)

    @contextmanager
    def loaded(self, region: Region) -> Iterator[Sequence[View]]:
        """Load a piece; inside, the vector stream holds it and its scales."""
        with self.inputs.fill() as slot:
            views = self.source.load(self.loader, slot, region)
        with self.inputs.drain():
            yield views

    @contextmanager
    def converted(self, region: Region, chain: Chain, operation: str = "convert") -> Iterator[View]:
        """Load and convert a piece; inside, the storer holds the result."""
        with self.loaded(region) as views, self.outputs.fill() as (slot,):
            result = slot.part(region.rows, region.cols)
            self.vector.vector(operation, result, views, chain, source=region)
        with self.outputs.drain():
            yield result
