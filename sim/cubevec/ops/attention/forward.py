"""`attention` and `mla_decode`: flash attention, whose keys may be split between blocks."""

from dataclasses import replace
from typing import Any

from cubevec.arithmetic import power_of_two_within
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import FP32
from cubevec.ops.attention.case import AttentionCase, MlaDecodeCase
from cubevec.ops.attention.key_splits import parts_in_one_wave, with_short_tile
from cubevec.ops.attention.masks import is_visible
from cubevec.ops.attention.queries import Queries
from cubevec.ops.attention.schedule import AttentionSchedule, Scores, choose_split, fitting_schedule
from cubevec.ops.catalog import KERNELS
from cubevec.ops.library import author_of
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys
from cubevec.tile.rows import row_blocks
from cubevec.tile.trace import unchanged
from cubevec.tile.values import LOWEST

_LEAST_WEIGHT = 1e-30  # a part of the keys may be hidden altogether
_IDLE_WORTH_SHORTER_TILES, _LEAST_ROWS = 4, 32  # cores for each block


def attend(t: TileKernel, queries: Queries, s: AttentionSchedule) -> tuple[Tensor, Tensor | None]:
    """Returns each part's result and, if there are several, the logarithms of their sums of weights."""
    case, rows_in_all, parts = queries.case, queries.matrices * queries.rows, s.split_k or 1
    q = t.tensor("q", rows_in_all, case.head_dim, case.a_dtype)
    k = v = t.tensor("k", case.keys, case.head_dim, case.cache_dtype, queries.matrices)
    if not isinstance(case, MlaDecodeCase):
        v = t.tensor("v", case.keys, case.value_width, case.cache_dtype, queries.matrices)
    out, log_sums = t.tensor("out", rows_in_all, case.value_width, case.result_dtype), None
    if parts > 1:
        out = t.tensor("partials", rows_in_all, case.value_width, FP32, parts, temporary=True)
        log_sums = t.tensor("statistics", rows_in_all, 1, FP32, parts, temporary=True)
    # One tile serves as keys and values if it need not wait long, or would have to be dequantised twice.
    one_tile = v is k and (s.keys.cube_keeps(rescaled=True, after_another=True) or k.dtype != case.a_dtype)
    depth, width, scale = t.span(case.head_dim), t.span(case.value_width), case.head_dim**-0.5

    def visible(row: Any, key: Any) -> Any:
        return is_visible(case, row // queries.group % case.q_len, key)

    for block, rows, steps in queries.blocks(s).dealt(t, s):
        query = t.load(q, rows, depth)
        top, weight, total = t.total(rows, start=LOWEST), t.total(rows), t.total(rows, width, name=out.name)
        for keys in steps:
            key = t.convert(t.load(k, keys, depth, block.matrix), case.a_dtype)
            value = (
                key.corner(keys, width)
                if one_tile
                else t.convert(t.load(v, keys, width, block.matrix), case.a_dtype)
            )
            scores = t.masked(t.dot(query, key).named("scores"), None if queries.top_k else visible)
            if case.score_operations:
                scores = t.map(unchanged, scores, operations=case.score_operations)
            new_top = top.maximum(scores.max(keys) * scale)
            weights, shrink = (scores * scale - new_top).exp(), (top - new_top).exp()
            weight.set(weight * shrink + weights.sum(keys))
            top.set(new_top)
            t.dot(t.convert(weights, case.a_dtype).named("weights"), value, into=total, rescale=shrink)
        divisor = weight.maximum(_LEAST_WEIGHT)
        if log_sums:
            t.store(log_sums, rows, 0, top + divisor.log(), block.part)
        t.store(out, rows, width, total * (1 / divisor), block.part)
    return out, log_sums


def merge(t: TileKernel, partials: Tensor, log_sums: Tensor, out: Tensor) -> None:
    """The mean of the parts' results, each weighted by its sum of exponentials."""
    parts = t.span(partials.batch)
    for block in row_blocks(t, (out.rows, out.cols), out, [partials, log_sums]):
        logs = t.load(log_sums, block.rows, 0, parts)
        weights = (logs - logs.max(parts)).exp()
        shares = weights / weights.sum(parts)
        for cols in block.output_strips():
            block.store(cols, (t.load(partials, block.rows, cols, parts) * shares).sum(parts))


@KERNELS.register("attention")
@KERNELS.register("mla_decode")
def attention(builder: ProgramBuilder, case: AttentionCase, styled: Schedule) -> Schedule:
    """out = softmax(Q K^T) V."""
    queries = Queries(case, case.top_k if isinstance(case, MlaDecodeCase) else None)
    stated = case.schedule
    scores = Scores(
        queries.rows_sharing_keys, min(case.keys, queries.top_k or case.window or case.keys), case.a_dtype
    )

    chooses_split = not (stated.split_k or stated.tile_m or stated.tile_n)
    library_kernel = author_of(case, builder.chip).kernel
    if rule := library_kernel.key_splits if library_kernel and chooses_split else None:
        stated = with_short_tile(rule, queries, scores, stated.cores or builder.chip.cube_core.count)

    def fitting(parts: int) -> AttentionSchedule:
        s = fitting_schedule(
            builder.chip, stated, styled, scores, lambda t, s: attend(t, queries, replace(s, split_k=parts))
        )
        return replace(s, split_k=parts)

    s = fitting(stated.split_k or 1)
    if rule:
        parts = parts_in_one_wave(rule, scores, len(queries.blocks(s).runs.steps), s.workers)
        s = s if parts == 1 else fitting(parts)
    elif chooses_split:
        part_cost = FP32.stored_bytes(s.rows, case.value_width) / case.cache_dtype.stored_bytes(
            s.cols, case.head_dim
        )
        parts = choose_split(queries.blocks(s).runs.steps, s.workers, part_cost)
        s = s if parts == 1 else fitting(parts)
        shares = s.workers // (len(queries.blocks(s).runs.steps) * parts)
        if shares >= _IDLE_WORTH_SHORTER_TILES and case.q_len > s.rows:
            stated = stated.with_defaults(tile_m=max(_LEAST_ROWS, s.rows // power_of_two_within(shares)))
            s = fitting(parts)
    result, log_sums = attend(TileKernel(builder, case.op, s.keys), queries, s)
    if log_sums:
        walking_cycles = builder.costs.block_cycles + builder.costs.part_cycles * result.batch
        builder.costs = builder.costs.model_copy(update={"block_cycles": walking_cycles})
        merge(
            TileKernel(builder, "merge", vector_keys(s.style, None)), result, log_sums, builder.named["out"]
        )
    return s.reported(scores)
