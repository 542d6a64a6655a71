"""`attention_backward`: a block keeps a tile of one head's keys, and steps through the queries that see them."""

from types import SimpleNamespace

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.attention.defaults import (
    Wishes,
    dealt_blocks,
    fitting_tiling,
    own_schedule,
    start_units,
    with_tiling,
)
from cubevec.ops.attention.spans import Range, Spans, visible_scores
from cubevec.ops.attention.units import Piece, Product, Tiling
from cubevec.ops.catalog import KERNELS
from cubevec.ops.vector.row_launch import FP32, Rows, RowWork, alongside, multiply_add, narrowing, write_rows
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import check_block_count
from cubevec.program.operands import Meaning, Region, Tensor


@KERNELS.register("attention_backward")
def attention_backward(builder: ProgramBuilder, case: AttentionCase, styled: Schedule) -> Schedule:
    """dQ, dK and dV from dO: prepare, the fused kernel, then convert dQ and sum over each group of heads."""
    schedule = own_schedule(case.schedule, styled, builder.chip)
    if case.cache_dtype != case.a_dtype:
        raise InputError(
            f"kv_dtype: the backward pass takes keys and values in a_dtype ({case.a_dtype.name}); leave it out"
        )
    if (schedule.split_k or 1) > 1:
        raise InputError("split_k: the backward pass already has a block for each tile of keys; leave it out")
    wishes = Wishes(case.keys, case.q_len, schedule.tile_n, schedule.tile_m, banded=False)
    tiling = fitting_tiling(
        builder.chip,
        schedule,
        wishes,
        lambda trial, tiling: _Kernel(trial, _Tensors(trial, case), schedule, tiling).units,
    )
    t, vector_schedule = _Tensors(builder, case), schedule.only("style")

    row_dots = multiply_add(builder.chip.vector_unit)
    outputs = [
        Rows(t.row_dots, narrow=True, operation="row_dots"),
        Rows(t.dq_sum, narrow=True, operation="clear"),
    ]
    prepare = RowWork(
        "prepare", t.q.rows, case.value_width, [Rows(t.out), Rows(t.d_out)], outputs, survey=row_dots
    )
    write_rows(builder, prepare, vector_schedule)
    _Kernel(builder, t, schedule, tiling).write(schedule)
    for source, target in ((t.dq_sum, t.dq), (t.head_dk, t.dk), (t.head_dv, t.dv)):
        if source is not target:
            chain = ("add_fp32",) * source.batch
            work = RowWork(
                f"finish_{target.name}",
                target.rows,
                target.cols,
                [Rows(source)],
                [Rows(target, operation="sum_of_parts")],
                chain,
            )
            write_rows(builder, work, vector_schedule)
    return with_tiling(schedule, tiling.cols, tiling.rows, tiling)


class _Tensors:
    """Rows run head by head. Where heads share keys, each first writes gradients of its own."""

    def __init__(self, builder: ProgramBuilder, case: AttentionCase) -> None:
        self.case, self.group = case, case.heads // case.key_heads
        queries, keys = case.batch * case.heads * case.q_len, case.batch * case.key_heads * case.keys
        depth, width, given, result = case.head_dim, case.value_width, case.a_dtype, case.result_dtype
        self.q, self.dq = (
            builder.tensor("q", queries, depth, given),
            builder.tensor("dq", queries, depth, result),
        )
        self.k, self.dk = builder.tensor("k", keys, depth, given), builder.tensor("dk", keys, depth, result)
        self.v, self.dv = builder.tensor("v", keys, width, given), builder.tensor("dv", keys, width, result)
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


class _Kernel:
    def __init__(
        self, builder: ProgramBuilder, tensors: _Tensors, schedule: Schedule, tiling: Tiling
    ) -> None:
        self.tensors, self.case, self.tiling, t = tensors, tensors.case, tiling, tensors
        self.units = units = start_units(builder, self.case.op, schedule, tiling, self.case.a_dtype)
        both = (units.first, units.second)
        self.keys, self.values = (
            units.operand(t.k, tiling.rows, 1, *both),
            units.operand(t.v, tiling.rows, 1, units.first),
        )
        self.queries, self.d_outs = (
            units.operand(each, tiling.cols, tiling.stages, *both) for each in (t.q, t.d_out)
        )
        self.scores = units.scores(count=2)
        self.dk, self.dv, self.dq = units.total(t.head_dk), units.total(t.head_dv), units.adder(t.dq_sum)

    def write(self, schedule: Schedule) -> None:
        case, (height, step), group = self.case, self.tiling[:2], self.tensors.group
        heads, tiles = case.batch * case.heads, ceil_div(case.keys, height)
        check_block_count(heads * tiles)
        key = np.arange(tiles) * height
        rows = np.minimum(height, case.keys - key)
        spans = Spans.of(self._seen_by(key), self._seen_by(key + rows - 1), step)
        share = spans.masked_useful_share(
            rows, step, visible_scores(case.q_len, case.keys, case.masked, case.window)
        )
        head, tile = np.divmod(np.arange(heads * tiles), tiles)
        fields = {
            "key": head // group * case.keys + key[tile],
            "member": head % group,
            "query": head * case.q_len,
        }
        for block in dealt_blocks(self.units.launch, schedule, rows[tile], fields, spans.at(tile)):
            self._write_block(block, spans, share)

    def _write_block(self, block: SimpleNamespace, spans: Spans, masked_share: float) -> None:
        t, step = self.tensors, self.tiling.cols
        with (
            self.keys.holding(_rows(t.k, block.key, block.rows)) as k,
            self.values.holding(_rows(t.v, block.key, block.rows)) as v,
            self.dk.summing(),
            self.dv.summing(),
        ):
            for offset, masked in spans.walk(self.units.launch, block, step):
                query, share = block.query + offset, masked_share if masked else 1
                with (
                    self.queries.holding(_rows(t.q, query, step)) as q,
                    self.d_outs.holding(_rows(t.d_out, query, step)) as d_out,
                ):
                    for piece in self.scores.pieces(Product(k, q, share), Product(v, d_out, share)):
                        self._gradients(piece, block, offset, masked)
                    with self.scores.returned() as (weights, d_scores):
                        self.dv.add(0, Product(weights, d_out.T, share))
                        self.dq.add(_rows(t.dq_sum, query, step), Product(d_scores.T, k.T, share))
                        self.dk.add(0, Product(d_scores, q.T, share))
        self.dv.store(_rows(t.head_dv, block.key, block.rows, block.member))
        self.dk.store(_rows(t.head_dk, block.key, block.rows, block.member))

    def _gradients(self, piece: Piece, block: SimpleNamespace, offset: Index, masked: bool) -> None:
        """weights = exp(scale * scores - log sums); d_scores = scale * weights * (d_weights - row dots)."""
        t, unit = self.tensors, self.units.launch.chip.vector_unit
        (scores, d_weights), (weights, d_scores) = piece.inputs, piece.outputs
        # Two numbers for each query: reading them is not timed.
        log_sums, row_dots = (
            _rows(each, block.query + offset, scores.cols) for each in (t.log_sums, t.row_dots)
        )
        place = {"case": self.case, "query": offset, "key": block.key + piece.row, "masked": masked}
        chain = (*["add_fp32"] * masked, *multiply_add(unit), "exp_fp32", "add_fp32", "mul_fp32")
        work = chain + narrowing(unit, self.case.a_dtype) * 2, scores.rows * scores.cols
        self.units.compute(piece, Meaning("softmax_again", weights, (scores, log_sums), place), work)
        alongside(piece.stream, "softmax_gradient", d_scores, weights, d_weights, row_dots, **place)

    def _seen_by(self, key: Integers) -> Range:
        case = self.case
        if not case.masked:
            return np.zeros_like(key), np.full_like(key, case.q_len)
        own_query = key - (case.keys - case.q_len)
        return np.maximum(0, own_query), np.clip(own_query + (case.window or case.keys), 0, case.q_len)


def _rows(tensor: Tensor, row: Index, rows: int, matrix: Index = 0) -> Region:
    return tensor.tile(row, 0, rows, tensor.cols, matrix)
