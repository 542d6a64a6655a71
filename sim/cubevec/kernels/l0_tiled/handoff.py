"""A fused epilogue: the cube core hands each finished tile to its vector cores, and goes on to the next."""

from types import SimpleNamespace

from cubevec.kernels.finisher import Finisher, Place, fitting_piece
from cubevec.kernels.product import Product
from cubevec.kernels.stored import Stored
from cubevec.kernels.vector_pipeline import VectorPipeline
from cubevec.program.affine import ceil_div
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import View
from cubevec.program.streams import Stream

_SLOTS = 2


class Handoff:
    """Tiles pass through a small workspace, which stays in L2. Each vector core takes a share of the rows."""

    def __init__(
        self, builder: ProgramBuilder, product: Product, storer: Stream, tile: tuple[int, int]
    ) -> None:
        assert product.epilogue
        self.launch, self.storer = storer.core.launch, storer
        cores, sums = self.launch.cores[1:], product.problem.accumulator
        groups = min(self.launch.groups, len(product.blocks.columns["row"]))
        self.workspace = builder.tensor("handoff", *tile, sums, batch=groups * _SLOTS, temporary=True)
        share = (ceil_div(tile[0], len(cores)), tile[1])
        self.piece = fitting_piece(cores[0], product.epilogue, share, _SLOTS * sums.bits / 8)
        self.pipelines = [
            VectorPipeline(core, Stored(self.workspace), None, self.piece, _SLOTS, working_copy=False)
            for core in cores
        ]
        self.finishers = [
            Finisher(product.epilogue, self.piece, each.vector, (each.loader, each.storer))
            for each in self.pipelines
        ]
        self.ring = self.launch.ring("handoff", storer, [each.loader for each in self.pipelines], _SLOTS)
        self.slot = self.launch.worker * _SLOTS + self.ring.slot_number()

    def write(self, total: View, block: SimpleNamespace) -> None:
        """Finish a block whose sums the cube core's storer holds."""
        with self.ring.fill():
            self.storer.store(self.workspace.tile(0, 0, block.rows, block.cols, self.slot), total)
        share = ceil_div(block.rows, len(self.pipelines))
        for number, (pipeline, finisher) in enumerate(zip(self.pipelines, self.finishers, strict=True)):
            start = number * share
            with self.ring.drain(pipeline.loader):
                for row, rows in self.launch.steps(max(0, min(share, block.rows - start)), self.piece[0]):
                    for col, cols in self.launch.steps(block.cols, self.piece[1]):
                        place = Place(block.row + row + start, block.col + col, rows, cols, block.expert)
                        sums = self.workspace.tile(row + start, col, rows, cols, self.slot)
                        with pipeline.loaded(sums) as (values,):
                            finisher.finish(values, place)
