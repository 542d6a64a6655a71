"""`sparse_index`: score every cached token for every query, then choose the best `top_k`."""

from types import SimpleNamespace

from cubevec.arithmetic import ceil_div
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.attention.case import SparseIndexCase
from cubevec.ops.attention.defaults import (
    Wishes,
    choose_split,
    fitting_tiling,
    own_schedule,
    start_units,
    with_tiling,
)
from cubevec.ops.attention.queries import Queries, QueryBlocks
from cubevec.ops.attention.units import Piece, Product, Tiling
from cubevec.ops.catalog import KERNELS
from cubevec.ops.vector.row_launch import FP32, Rows, RowWork, multiply_add, write_rows
from cubevec.program.affine import Affine
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Meaning

# A radix select: a histogram of the scores' top bits finds the threshold, and a second pass keeps what is above it.
_HISTOGRAM, _KEEPING = ("mul_fp32", "add_fp32", "add_fp32"), ("max_fp32", "add_fp32")


@KERNELS.register("sparse_index")
def sparse_index(builder: ProgramBuilder, case: SparseIndexCase, styled: Schedule) -> Schedule:
    """index[query, key] = the weighted sum over heads of ReLU(q . k); out = each query's largest."""
    schedule, queries = own_schedule(case.schedule, styled, builder.chip), Queries(case.as_attention())
    assert schedule.cores and schedule.blocks_per_core
    wishes = Wishes(queries.rows, case.kv_len, schedule.tile_m, schedule.tile_n)
    tiling = fitting_tiling(
        builder.chip, schedule, wishes, lambda trial, tiling: _Kernel(trial, case, schedule, tiling).units
    )
    steps, workers = queries.blocks(tiling).spans.steps, schedule.cores * schedule.blocks_per_core
    parts = schedule.split_k or choose_split(steps, workers)
    kernel, blocks = _Kernel(builder, case, schedule, tiling), queries.blocks(tiling, parts)
    for block in blocks.dealt(kernel.units.launch, schedule):
        kernel.write_block(block, blocks)

    index = kernel.index
    out = builder.tensor("out", index.rows, min(case.top_k, case.kv_len), FORMATS["int32"])
    choose = RowWork(
        "top_k", index.rows, index.cols, [Rows(index)], [Rows(out, narrow=True)], _KEEPING, _HISTOGRAM
    )
    write_rows(builder, choose, schedule.only("style"))
    return with_tiling(schedule, tiling.rows, tiling.cols, tiling).with_defaults(split_k=parts)


class _Kernel:
    def __init__(
        self, builder: ProgramBuilder, case: SparseIndexCase, schedule: Schedule, tiling: Tiling
    ) -> None:
        self.case, self.tiling, tokens = case, tiling, case.batch * case.q_len
        self.q = builder.tensor("q", tokens * case.heads, case.head_dim, case.a_dtype)
        self.k = builder.tensor(
            "k", case.kv_len, case.head_dim, case.as_attention().cache_dtype, batch=case.batch
        )
        self.index = builder.tensor("index", tokens, case.kv_len, FP32, temporary=True)
        self.units = units = start_units(builder, case.op, schedule, tiling, case.a_dtype)
        self.queries = units.operand(self.q, tiling.rows, 1, units.first)
        self.keys = units.operand(self.k, tiling.cols, tiling.stages, units.first)
        self.scores = units.scores(returned=False)

    def write_block(self, block: SimpleNamespace, blocks: QueryBlocks) -> None:
        launch, depth = self.units.launch, self.case.head_dim
        with self.queries.holding(self.q.tile(block.row, 0, block.rows, depth)) as q:
            for key, masked in blocks.spans.walk(launch, block, self.tiling.cols):
                share = blocks.masked_useful_share if masked else 1
                with self.keys.holding(self.k.tile(key, 0, self.tiling.cols, depth, block.matrix)) as k:
                    for row, rows in launch.steps(block.rows, self.tiling.band):
                        for piece in self.scores.pieces(Product(q.part(rows, depth, row), k, share)):
                            self._sum_over_heads(piece, block.row + row, key)

    def _sum_over_heads(self, piece: Piece, row: Affine, key: Affine) -> None:
        """A piece may hold only some of a token's heads, so its sums are added to the index."""
        (scores,), heads = piece.inputs, self.case.heads
        chain = ("max_fp32", *multiply_add(self.units.launch.chip.vector_unit))
        meaning = Meaning("sum_over_heads", scores, (scores,))
        self.units.compute(piece, meaning, (chain, scores.rows * scores.cols))
        target = self.index.tile((row + piece.row) // heads, key, ceil_div(scores.rows, heads), scores.cols)
        piece.stream.store(target, scores, add=True)
