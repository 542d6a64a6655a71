"""The product, for every chip, pipeline and format."""

from cubevec.ops.dequant.schedule import Slab
from cubevec.ops.matmul.blocks import OutputBlocks
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.ops.matmul.schedule import LoopChoice, Problem
from cubevec.program.operands import Tensor
from cubevec.reading.limits import MAX_DIMENSION
from cubevec.tile.language import TileKernel
from cubevec.tile.spans import Span


def product(
    t: TileKernel,
    problem: Problem,
    s: LoopChoice,
    blocks: OutputBlocks,
    a: Tensor,
    w: Tensor,
    partials: Tensor | None,
    epilogue: Epilogue,
    slab: Slab | None = None,
) -> None:
    """Each block sums one tile of A x W^T over its part of K. A part of a sum waits in `partials` for the others."""
    for block in t.listed_blocks(blocks.listed):
        rows = Span(blocks.tile[0], block.row, block.rows)
        cols = Span(blocks.tile[1], block.col, block.cols)
        total = t.total(rows, cols)
        for k in t.steps(Span(MAX_DIMENSION + 1, block.k, block.depth), s.tiles.tile_k):
            stored = t.load(w, cols + -slab.first, k, slab.slot) if slab else t.load(w, cols, k, block.expert)
            weights = t.convert(stored, problem.right, s.w_chain)
            t.dot(t.convert(t.load(a, rows, k), problem.left, s.a_chain), weights, into=total)
        if partials:
            for _ in t.only_if(block.partial):
                t.store(
                    partials,
                    rows.starting_at(block.part_row),
                    cols.starting_at(block.part_col),
                    total,
                    block.part,
                )
        for _ in t.only_if(block.partial == 0):
            epilogue.write(t, total, rows, cols, block.expert)
