"""`attention_backward`: a block keeps a tile of one head's keys, and steps through the queries that see them."""

from typing import Any

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FP32
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.attention.masks import Range, StepRuns, is_visible, visible_scores
from cubevec.ops.attention.schedule import AttentionSchedule, Scores, fitting_schedule
from cubevec.ops.catalog import KERNELS
from cubevec.program.blocks import Blocks, check_block_count
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.operands import Tensor
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys
from cubevec.tile.rows import row_blocks
from cubevec.tile.spans import Span
from cubevec.tile.trace import unchanged


class _Tensors:
    """Rows run head by head. Where heads share keys, each first writes gradients of its own."""

    def __init__(self, builder: ProgramBuilder, case: AttentionCase) -> None:
        self.case, self.group = case, case.heads // case.key_heads
        queries, keys = case.batch * case.heads * case.q_len, case.batch * case.key_heads * case.keys
        depth, width, given, result = case.head_dim, case.value_width, case.a_dtype, case.result_dtype
        self.q = builder.tensor("q", queries, depth, given)
        self.dq = builder.tensor("dq", queries, depth, result)
        self.k = builder.tensor("k", keys, depth, given)
        self.dk = builder.tensor("dk", keys, depth, result)
        self.v = builder.tensor("v", keys, width, given)
        self.dv = builder.tensor("dv", keys, width, result)
        self.out, self.d_out = (builder.tensor(name, queries, width, given) for name in ("out", "d_out"))
        self.log_sums = builder.tensor("log_sums", queries, 1, FP32)
        self.row_dots = builder.tensor("row_dots", queries, 1, FP32, temporary=True)
        self.dq_sum = builder.tensor("dq_sum", queries, depth, FP32, temporary=True)
        self.head_dk, self.head_dv = (
            builder.tensor(f"head_{whole.name}", keys, whole.cols, result, batch=self.group, temporary=True)
            if self.group > 1
            else whole
            for whole in (self.dk, self.dv)
        )


def _gradients(t: TileKernel, x: _Tensors, s: AttentionSchedule) -> None:
    """The weights are computed again from the scores and each query's logarithm of their sum."""
    case, (blocks, runs, useful_share) = x.case, _key_blocks(x.case, s, t.only_fit)
    depth, width, scale = t.span(case.head_dim), t.span(case.value_width), case.head_dim**-0.5

    def visible(key: Any, query: Any) -> Any:
        return is_visible(case, query, key % case.keys)

    for block in t.listed_blocks(blocks):
        keys = Span(s.rows, block.key, block.rows)
        k, v = t.load(x.k, keys, depth), t.load(x.v, keys, width)
        dk, dv = t.total(keys, depth, name=x.head_dk.name), t.total(keys, width, name=x.head_dv.name)
        for step in runs.walk(t, block, s.cols, useful_share):
            queries = step + block.query
            q, d_out = t.load(x.q, queries, depth), t.load(x.d_out, queries, width)
            scores, d_weights = t.dot(k, q).named("scores"), t.dot(v, d_out).named("d_weights")
            if case.score_operations:
                scores = t.map(unchanged, scores, operations=case.score_operations)
            weights = (t.masked(scores, visible) * scale - t.load(x.log_sums, queries, 0)).exp()
            d_scores = t.convert(weights * (d_weights * scale - t.load(x.row_dots, queries, 0)), case.a_dtype)
            t.dot(t.convert(weights, case.a_dtype).named("weights"), d_out, into=dv)
            t.store(x.dq_sum, queries, depth, t.dot(d_scores.named("d_scores"), k), add=True)
            t.dot(d_scores, q, into=dk)
        t.store(x.head_dv, keys, width, dv, block.member)
        t.store(x.head_dk, keys, depth, dk, block.member)


def _prepare(t: TileKernel, x: _Tensors) -> None:
    """Each query's scaled dot product of its output and that's gradient. It also clears the sum of dQ."""
    for block in row_blocks(
        t, (x.out.rows, x.out.cols), x.row_dots, [x.out, x.d_out, x.dq_sum], whole_rows=True
    ):
        dots = t.total(block.rows)
        for cols in block.strips():
            dots += (t.load(x.out, block.rows, cols) * t.load(x.d_out, block.rows, cols)).sum(cols)
        t.store(x.row_dots, block.rows, 0, dots * x.case.head_dim**-0.5)
        t.store(x.dq_sum, block.rows, t.span(x.dq_sum.cols), t.map(np.zeros_like, dots, operations=()))


def _sum_parts(t: TileKernel, source: Tensor, target: Tensor) -> None:
    parts = t.span(source.batch)
    for block in row_blocks(t, (target.rows, target.cols), target, [source]):
        for cols in block.output_strips():
            block.store(cols, t.load(source, block.rows, cols, parts).sum(parts))


@KERNELS.register("attention_backward")
def attention_backward(builder: ProgramBuilder, case: AttentionCase, styled: Schedule) -> Schedule:
    """dQ, dK and dV from dO: prepare, the fused kernel, then convert dQ and sum over each group of heads."""
    if case.cache_dtype != case.a_dtype:
        raise InputError(
            f"kv_dtype: the backward pass takes keys and values in a_dtype ({case.a_dtype.name}); leave it out"
        )
    scores = Scores(case.keys, case.q_len, case.a_dtype, backward=True)
    s = fitting_schedule(
        builder.chip, case.schedule, styled, scores, lambda t, s: _gradients(t, _Tensors(t.builder, case), s)
    )
    x, keys = _Tensors(builder, case), vector_keys(s.style, None)
    _prepare(TileKernel(builder, "prepare", keys), x)
    _gradients(TileKernel(builder, case.op, s.keys), x, s)
    for source, target in ((x.dq_sum, x.dq), (x.head_dk, x.dk), (x.head_dv, x.dv)):
        if source is not target:
            _sum_parts(TileKernel(builder, f"finish_{target.name}", keys), source, target)
    return s.reported(scores)


def _key_blocks(case: AttentionCase, s: AttentionSchedule, trial: bool) -> tuple[Blocks, StepRuns, float]:
    """The blocks, their steps, and the useful share of a masked step."""
    heads = case.batch * case.heads
    tiles = ceil_div(case.keys, s.rows)
    group = case.heads // case.key_heads
    check_block_count(heads * tiles)
    key = np.arange(tiles) * s.rows
    rows = np.minimum(s.rows, case.keys - key)
    runs = StepRuns.of(_seen_by(case, key), _seen_by(case, key + rows - 1), s.cols)
    share = runs.masked_useful_share(
        rows, s.cols, visible_scores(case.q_len, case.keys, case.masked, case.window)
    )
    head, tile = np.divmod(np.arange(heads * tiles), tiles)
    fields = {
        "key": head // group * case.keys + key[tile],
        "member": head % group,
        "query": head * case.q_len,
    }
    return s.dealt(rows[tile], fields, runs.at(tile), trial), runs, share


def _seen_by(case: AttentionCase, key: Integers) -> Range:
    if not case.masked:
        return np.zeros_like(key), np.full_like(key, case.q_len)
    own_query = key - (case.keys - case.q_len)
    return np.maximum(0, own_query), np.clip(own_query + (case.window or case.keys), 0, case.q_len)
