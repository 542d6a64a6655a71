"""`sparse_index`: score every cached token for every query, then choose the best `top_k`."""

from dataclasses import replace

from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FORMATS, FP32
from cubevec.ops.attention.case import SparseIndexCase
from cubevec.ops.attention.queries import Queries
from cubevec.ops.attention.schedule import AttentionSchedule, Scores, choose_split, fitting_schedule
from cubevec.ops.catalog import KERNELS
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys
from cubevec.tile.rows import row_blocks

# A radix select: a histogram of the scores' top bits finds the threshold, and a second pass keeps what is above it.
_HISTOGRAM, _KEEPING = ("mul", "add", "add"), ("max", "add")


def score(t: TileKernel, queries: Queries, s: AttentionSchedule) -> Tensor:
    """index[query, key] = the weighted sum over heads of ReLU(q . k)."""
    case, depth = queries.case, t.span(queries.case.head_dim)
    q = t.tensor("q", case.batch * queries.rows, case.head_dim, case.a_dtype)
    k = t.tensor("k", case.keys, case.head_dim, case.cache_dtype, case.batch)
    index = t.tensor("index", case.batch * case.q_len, case.keys, FP32, temporary=True)
    for block, rows, steps in queries.blocks(s).dealt(t, s):
        query, tokens = t.load(q, rows, depth), rows // case.heads
        for keys in steps:
            scores = t.dot(query, t.convert(t.load(k, keys, depth, block.matrix), case.a_dtype)).named(
                "scores"
            )
            summed = t.map(None, scores.maximum(0), operations=("fma",), axes=(tokens, keys))
            t.store(index, tokens, keys, summed, add=True)  # a piece may hold only some of a token's heads
    return index


def choose_best(t: TileKernel, index: Tensor, out: Tensor) -> None:
    """The columns of each row's largest scores."""
    for block in row_blocks(t, (index.rows, index.cols), out, [index], whole_rows=True):
        threshold, chosen = t.total(block.rows), t.span(out.cols)
        for keys in block.strips():
            threshold += t.map(
                None, t.load(index, block.rows, keys), operations=_HISTOGRAM, axes=(block.rows,)
            )
        for keys in block.strips():
            scores = t.load(index, block.rows, keys)
            t.store(
                out,
                block.rows,
                chosen,
                t.map(None, scores, threshold, operations=_KEEPING, axes=(block.rows, chosen)),
            )


@KERNELS.register("sparse_index")
def sparse_index(builder: ProgramBuilder, case: SparseIndexCase, styled: Schedule) -> Schedule:
    """out = the `top_k` keys of each query."""
    queries = Queries(case.as_attention())
    scores = Scores(queries.rows, case.kv_len, case.a_dtype)
    s = fitting_schedule(builder.chip, case.schedule, styled, scores, lambda t, s: score(t, queries, s))
    s = replace(s, split_k=case.schedule.split_k or choose_split(queries.blocks(s).runs.steps, s.workers))
    index = score(TileKernel(builder, case.op, s.keys), queries, s)
    out = builder.tensor("out", index.rows, min(case.top_k, case.kv_len), FORMATS["int32"])
    choose_best(TileKernel(builder, "top_k", vector_keys(s.style, None)), index, out)
    return s.reported(scores)
