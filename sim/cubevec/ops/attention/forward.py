"""`attention` and `mla_decode`: flash attention, whose keys may be split between blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from cubevec.hardware.schedule import Schedule
from cubevec.ops.attention.case import AttentionCase, MlaDecodeCase
from cubevec.ops.attention.defaults import (
    Wishes,
    choose_split,
    fitting_tiling,
    own_schedule,
    start_units,
    with_tiling,
)
from cubevec.ops.attention.queries import Queries, QueryBlocks
from cubevec.ops.attention.units import Matrix, Piece, Product, Tiling
from cubevec.ops.catalog import KERNELS
from cubevec.ops.vector.row_launch import FP32, Rows, RowWork, alongside, multiply_add, narrowing, write_rows
from cubevec.program.affine import Affine
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Meaning, Region, Tensor

_ROW_UPDATE = ("max_fp32", "add_fp32", "exp_fp32", "mul_fp32", "add_fp32")  # its maximum, correction and sum


@KERNELS.register("attention")
@KERNELS.register("mla_decode")
def attention(builder: ProgramBuilder, case: AttentionCase, styled: Schedule) -> Schedule:
    """out = softmax(Q K^T) V."""
    schedule = own_schedule(case.schedule, styled, builder.chip)
    queries = Queries(case, case.top_k if isinstance(case, MlaDecodeCase) else None)
    tiling, parts = _plan(builder, queries, schedule)
    kernel, blocks = _Kernel(builder, queries, schedule, tiling, parts), queries.blocks(tiling, parts)
    for block in blocks.dealt(kernel.units.launch, schedule):
        kernel.write_block(block, blocks)
    if kernel.statistics:
        _merge(builder, kernel.sums, kernel.statistics, kernel.out, schedule)
    return with_tiling(schedule, tiling.rows, tiling.cols, tiling).with_defaults(split_k=parts)


class _Kernel:
    def __init__(
        self, builder: ProgramBuilder, queries: Queries, schedule: Schedule, tiling: Tiling, parts: int
    ) -> None:
        self.case, self.tiling, self.vector_unit = queries.case, tiling, builder.chip.vector_unit
        case, rows = queries.case, queries.matrices * queries.rows
        self.softmax_name = "softmax_of_chosen" if queries.top_k else "softmax"
        self.q = builder.tensor("q", rows, case.head_dim, case.a_dtype)
        self.k = self.v = builder.tensor(
            "k", case.keys, case.head_dim, case.cache_dtype, batch=queries.matrices
        )
        if not isinstance(case, MlaDecodeCase):
            self.v = builder.tensor(
                "v", case.keys, case.value_width, case.cache_dtype, batch=queries.matrices
            )
        self.out = self.sums = builder.tensor("out", rows, case.value_width, case.result_dtype)
        self.statistics: Tensor | None = None
        if parts > 1:
            self.sums = builder.tensor("partials", rows, case.value_width, FP32, batch=parts, temporary=True)
            self.statistics = builder.tensor("statistics", rows, 2, FP32, batch=parts, temporary=True)

        self.units = units = start_units(builder, case.op, schedule, tiling, case.a_dtype)
        # One tile serves as keys and values if it need not wait long, or would have to be dequantised twice.
        one_tile = self.v is self.k and (units.keeps_keys or self.k.dtype != case.a_dtype)
        self.queries = units.operand(self.q, tiling.rows, 1, units.first)
        self.keys = units.operand(self.k, tiling.cols, tiling.stages, units.first, *[units.second] * one_tile)
        self.values = None if one_tile else units.operand(self.v, tiling.cols, tiling.stages, units.second)
        self.scores, self.total = units.online_softmax(self.sums)

    def write_block(self, block: SimpleNamespace, blocks: QueryBlocks) -> None:
        launch, case = self.units.launch, self.case
        with (
            self.queries.holding(self.q.tile(block.row, 0, block.rows, case.head_dim)) as q,
            self.total.summing(),
        ):
            for key, masked in blocks.spans.walk(launch, block, self.tiling.cols):
                share = blocks.masked_useful_share if masked else 1
                with self._keys_and_values(block, key) as (k, v):
                    for row, rows in launch.steps(block.rows, self.tiling.band):
                        for piece in self.scores.pieces(Product(q.part(rows, case.head_dim, row), k, share)):
                            self._softmax(piece, block.row + row, key, masked)
                        with self.scores.returned() as (weights,):
                            self.total.add(row, Product(weights, v.T, share))
        statistics = _rows_of(self.statistics, block) if self.statistics else None
        self.total.store(_rows_of(self.sums, block), statistics)

    @contextmanager
    def _keys_and_values(self, block: SimpleNamespace, key: Affine) -> Iterator[tuple[Matrix, Matrix]]:
        count, width = self.tiling.cols, self.case.value_width
        with self.keys.holding(self.k.tile(key, 0, count, self.k.cols, block.matrix)) as k:
            if self.values is None:
                yield k, k.part(count, width)
                return
            with self.values.holding(self.v.tile(key, 0, count, self.v.cols, block.matrix)) as v:
                yield k, v.part(count, width)

    def _softmax(self, piece: Piece, row: Affine, key: Affine, masked: bool) -> None:
        """weights = exp(scale * scores - each row's maximum), and each row's sum of them."""
        assert piece.statistics
        (scores,), (weights,), unit = piece.inputs, piece.outputs, self.vector_unit
        chain = (*["add_fp32"] * masked, "max_fp32", *multiply_add(unit), "exp_fp32", "add_fp32")
        place = {"case": self.case, "row": row + piece.row, "key": key, "masked": masked}
        alongside(piece.stream, "softmax_statistics", piece.statistics, scores, **place)
        self.units.compute(
            piece,
            Meaning(self.softmax_name, weights, (scores, piece.statistics), place),
            (chain + narrowing(unit, self.case.a_dtype), scores.rows * scores.cols),
            (_ROW_UPDATE, scores.rows),
            *self.total.rescaling(scores.rows),
        )


def _rows_of(tensor: Tensor, block: SimpleNamespace) -> Region:
    return tensor.tile(block.row, 0, block.rows, tensor.cols, block.part)


def _plan(builder: ProgramBuilder, queries: Queries, schedule: Schedule) -> tuple[Tiling, int]:
    """The tiles, and the number of parts that the keys are cut into."""
    assert schedule.cores and schedule.blocks_per_core
    case = queries.case
    wishes = Wishes(
        queries.rows_sharing_keys,
        min(case.keys, queries.top_k or case.window or case.keys),
        schedule.tile_m,
        schedule.tile_n,
    )

    def tiling_for(parts: int) -> Tiling:
        return fitting_tiling(
            builder.chip,
            schedule,
            wishes,
            lambda trial, tiling: _Kernel(trial, queries, schedule, tiling, parts).units,
        )

    if schedule.split_k or schedule.tile_m or schedule.tile_n:
        return tiling_for(schedule.split_k or 1), schedule.split_k or 1
    whole = tiling_for(1)
    steps = queries.blocks(whole).spans.steps
    step_bytes = case.cache_dtype.stored_bytes(whole.cols, case.head_dim)
    part_bytes = FP32.stored_bytes(whole.rows, case.value_width)
    parts = choose_split(steps, schedule.cores * schedule.blocks_per_core, part_bytes / step_bytes)
    return (whole if parts == 1 else tiling_for(parts)), parts


def _merge(
    builder: ProgramBuilder, sums: Tensor, statistics: Tensor, out: Tensor, schedule: Schedule
) -> None:
    """The mean of the parts' results, each weighted by its sum of exponentials."""
    inputs = [Rows(sums), Rows(statistics, narrow=True)]
    chain = multiply_add(builder.chip.vector_unit) * sums.batch
    write_rows(
        builder, RowWork("merge", out.rows, out.cols, inputs, [Rows(out)], chain), schedule.only("style")
    )
