"""A fused epilogue: the cube core hands each finished tile to its vector cores, and goes on to the next."""

from collections.abc import Iterator
from types import SimpleNamespace

from cubevec.arithmetic import ceil_div
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.ops.matmul.finisher import Finisher, Place, fitting_piece, free_bytes
from cubevec.ops.matmul.product import Product
from cubevec.ops.vector.vector_pipeline import VectorPipeline
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tile, View
from cubevec.program.streams import Stream
from cubevec.tile.stored import Stored

_SLOTS = 2
_ROOM_FOR_SUMS = 0.6  # of the vector buffer; the steps work in the rest


def handoff(
    builder: ProgramBuilder, product: Product, storer: Stream, tile: tuple[int, int]
) -> "_OnChip | _ThroughMemory | None":
    """On chip where a path and the room exist. Each vector core takes a share of the tile's rows."""
    if product.epilogue is None:
        return None
    cube, *vectors = storer.core.launch.cores
    share = Tile("vector", ceil_div(tile[0], len(vectors)), tile[1], product.problem.accumulator)
    path = cube.spec.find_path(cube.spec.buffer_for("accumulator"), vectors[0].spec.buffer_for("vector"))
    if path and share.size_bytes <= _ROOM_FOR_SUMS * free_bytes(vectors[0]):
        return _OnChip(product.epilogue, storer, share)
    groups = min(cube.launch.groups, len(product.blocks.columns["row"]))
    workspace = builder.tensor("handoff", *tile, share.dtype, batch=groups * _SLOTS, temporary=True)
    return _ThroughMemory(product.epilogue, storer, share, Stored(workspace))


def _shares(block: SimpleNamespace, cores: int) -> Iterator[tuple[int, Place]]:
    """For each vector core: its first row within the block, and its part of the product, which may be empty."""
    share = ceil_div(block.rows, cores)
    for start in range(0, share * cores, share):
        rows = max(0, min(share, block.rows - start))
        yield start, Place(block.row + start, block.col, rows, block.cols, block.expert)


class _OnChip:
    def __init__(self, epilogue: Epilogue, storer: Stream, share: Tile) -> None:
        launch, self.storer = storer.core.launch, storer
        vectors = [core.stream("epilogue") for core in launch.cores[1:]]
        self.rings = [launch.ring("handoff", storer, vector, 1, [share]) for vector in vectors]
        piece = fitting_piece(vectors[0].core, epilogue, (share.rows, share.cols))
        self.finishers = [Finisher(epilogue, piece, vector) for vector in vectors]

    def write(self, total: View, block: SimpleNamespace) -> None:
        for ring, finisher, (start, place) in zip(
            self.rings, self.finishers, _shares(block, len(self.rings)), strict=True
        ):
            if place.rows:
                with ring.fill() as (slot,):
                    self.storer.move(slot, total.part(place.rows, place.cols, start))
                with ring.drain() as (slot,):
                    finisher.write(slot, place)


class _ThroughMemory:
    """The workspace is small, and stays in L2."""

    def __init__(self, epilogue: Epilogue, storer: Stream, share: Tile, workspace: Stored) -> None:
        self.launch, self.storer, self.workspace = storer.core.launch, storer, workspace.tensor
        cores = self.launch.cores[1:]
        self.piece = fitting_piece(cores[0], epilogue, (share.rows, share.cols), _SLOTS * share.bits / 8)
        self.pipelines = [VectorPipeline(core, workspace, None, self.piece, _SLOTS, False) for core in cores]
        self.finishers = [
            Finisher(epilogue, self.piece, each.vector, (each.loader, each.storer)) for each in self.pipelines
        ]
        self.ring = self.launch.ring("handoff", storer, [each.loader for each in self.pipelines], _SLOTS)
        self.slot = self.launch.worker * _SLOTS + self.ring.slot_number()

    def write(self, total: View, block: SimpleNamespace) -> None:
        with self.ring.fill():
            self.storer.store(self.workspace.tile(0, 0, block.rows, block.cols, self.slot), total)
        for pipeline, finisher, (start, place) in zip(
            self.pipelines, self.finishers, _shares(block, len(self.pipelines)), strict=True
        ):
            with self.ring.drain(pipeline.loader):
                for row, rows in self.launch.steps(place.rows, self.piece[0]):
                    for col, cols in self.launch.steps(place.cols, self.piece[1]):
                        sums = self.workspace.tile(row + start, col, rows, cols, self.slot)
                        with pipeline.loaded(sums) as (values,):
                            finisher.finish(values, place.part(rows, cols, row, col))
