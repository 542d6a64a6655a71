"""The `planes` pipeline: integer weights are multiplied as stored, by the digits of A.

Each row of A becomes two or three rows of digits in the weights' own type. Afterwards the vector cores weigh and
add the digits' products, and apply the weights' scales and zero points. So they work on A and on the result,
which are small in a decode, and never on the weight.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cubevec.number_formats.catalog import FORMATS, FP32, NumberFormat
from cubevec.ops.matmul.blocks import OutputBlocks
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.digits import Digits, digits_of
from cubevec.ops.matmul.epilogue import Epilogue
from cubevec.ops.matmul.finish import finishing_piece
from cubevec.ops.matmul.rectangles import Rectangles, bands, covering_blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import piece_capacity
from cubevec.tile.spans import At, Span
from cubevec.tile.transfers import scale_tensor

_LEAST_MAGNITUDE = 1e-30  # of a row of zeros


class Planes(NamedTuple):
    """The tensors of this pipeline. An expert's planes of digits lie one below the other."""

    digits: Digits
    counts: tuple[int, ...]
    planes: Tensor
    units: Tensor | None
    """For each row of A, what a first digit of 1 stands for, unless that is fixed."""
    scales: Tensor | None
    offsets: Tensor | None
    """A row for each group of k: the weights' scales, and their zero points times those."""
    a_sums: Tensor | None
    w_sums: Tensor | None
    """What the digits leave out, where they count from the middle of their range."""

    @property
    def grouped(self) -> bool:
        """Whether the weights' scales change along k."""
        return self.scales is not None and self.scales.rows > 1

    def rectangles(self, cols: int, parts: int = 1) -> Rectangles:
        """Each expert's rows; its first plane starts at `source_row`, and the next `plane_rows` further on."""
        own = bands(self.counts, cols, parts)
        return {**own, "source_row": own["row"] * self.digits.planes, "plane_rows": own["rows"]}


def write_planes(
    builder: ProgramBuilder, keys: VectorKeys, case: ProductCase, a: Tensor, w: Tensor
) -> Planes:
    """Make the tensors, and write the launches before the product."""
    digits, stored, rows = digits_of(a.dtype, w.dtype), case.w_dtype, sum(case.counts)
    group = stored.block_shape(case.n, case.k)[1]
    groups = stored.scale_shape(case.n, case.k)[1]
    entries = scale_tensor(builder, w, stored) if stored.scale else None

    def of_columns(tensors: Mapping[Tensor, Any]) -> Any:
        """Scales and zero points, as experts x groups x n x 2."""
        if entries is None:
            return np.array([1.0, 0.0]).reshape(1, 1, 1, 2)
        return tensors[entries][:, np.arange(case.n) // (stored.block_rows or case.n)].swapaxes(1, 2)

    def summed_weights(tensors: Mapping[Tensor, Any]) -> Any:
        scales = of_columns(tensors)[..., 0][:, np.arange(case.k) // group if entries else [0]]
        return (tensors[w].swapaxes(1, 2) * scales).sum(1, keepdims=True)

    def prepared(name: str, count: int, dtype: NumberFormat, values: Callable[[Any], Any]) -> Tensor:
        return builder.reused_tensor(
            name, count, case.n, dtype, batch=w.batch, temporary=True, prepared=values
        )

    scale_type = FORMATS["fp16" if stored.scale == "fp16" else "fp32"]
    planes = Planes(
        digits,
        case.counts,
        builder.tensor("a_planes", rows * digits.planes, case.k, w.dtype, temporary=True),
        None if digits.unit else builder.tensor("a_units", rows, 1, FP32, temporary=True),
        prepared("w_factors", groups, scale_type, lambda known: of_columns(known)[..., 0])
        if entries
        else None,
        prepared("w_offsets", groups, FP32, lambda known: of_columns(known).prod(-1))
        if stored.zero_point
        else None,
        builder.tensor("a_sums", rows, groups, FP32, temporary=True) if stored.zero_point else None,
        prepared("w_sums", 1, FP32, summed_weights) if digits.centre else None,
    )
    _split(TileKernel(builder, "split_a", keys), keys, a, planes)
    if planes.a_sums:
        _sum_groups(TileKernel(builder, "sum_a", keys), keys, a, planes.a_sums, group)
    return planes


def _split(t: TileKernel, keys: VectorKeys, a: Tensor, p: Planes) -> None:
    digits = p.digits
    bits = keys.stages * (a.bits + digits.planes * p.planes.bits) + FP32.bits
    capacity = piece_capacity(t.chip, bits / 8) // 2 * 2
    piece_rows = max(1, min(capacity // a.cols, sum(p.counts) // (keys.cores or t.chip.vector_core.count)))
    for block in t.listed_blocks(covering_blocks(p.rectangles(a.cols), (piece_rows, a.cols))):
        rows, whole, top = Span(piece_rows, block.row, block.rows), t.span(a.cols), None
        if p.units:
            top = t.total(rows, start=_LEAST_MAGNITUDE)
            for cols in t.steps(whole, capacity):
                top.set(top.maximum(abs(t.load(a, rows, cols)).max(cols)))
            t.store(p.units, rows, 0, top / digits.largest)
        inverse = 1 / digits.unit if top is None else digits.largest / top
        for cols in t.steps(whole, capacity):
            rest = (t.load(a, rows, cols) + -digits.centre) * inverse
            for plane in range(digits.planes):
                digit = t.map(_nearest, rest, operations=())  # the conversion rounds
                t.store(p.planes, rows.starting_at(block.source_row + block.plane_rows * plane), cols, digit)
                rest = (rest - digit) * digits.radix


def _nearest(values: Any) -> Any:
    return np.floor(values + 0.5)


def _sum_groups(t: TileKernel, keys: VectorKeys, a: Tensor, sums: Tensor, group: int) -> None:
    capacity = piece_capacity(t.chip, (keys.stages * a.bits + FP32.bits) / 8)
    tile = max(1, min(sums.rows, capacity // group // 2)), group
    for block in t.listed_blocks(covering_blocks(bands((sums.rows,), a.cols, 1), tile)):
        rows = Span(tile[0], block.row, block.rows)
        total = t.total(rows)
        for cols in t.steps(Span(group, block.col, block.cols), capacity):
            total += t.load(a, rows, cols).sum(cols)
        t.store(sums, rows, block.col // group, total)


def product_by_groups(
    t: TileKernel, blocks: OutputBlocks, p: Planes, w: Tensor, group: int, partials: Tensor
) -> None:
    """Where scales change along k, each group's product is scaled before it is added."""
    assert p.scales
    for block in t.listed_blocks(blocks.listed):
        rows, cols = Span(blocks.tile[0], block.row, block.rows), Span(blocks.tile[1], block.col, block.cols)
        total = t.total(rows, cols)
        for k in t.steps(t.span(w.cols), group):
            product = t.dot(t.load(p.planes, rows, k), t.load(w, cols, k, block.expert))
            total += product * t.load(p.scales, At(k // group, single=True), cols, block.expert)
        t.store(partials, rows, cols, total)


def join_planes(
    builder: ProgramBuilder, keys: VectorKeys, p: Planes, partials: Tensor, epilogue: Epilogue
) -> None:
    """The launch after the product."""
    t, digits = TileKernel(builder, "join_planes", keys), p.digits
    rectangles = p.rectangles(partials.cols, partials.batch)
    read_bits = FP32.bits * (
        digits.planes + sum(each is not None for each in (p.scales, p.offsets, p.w_sums))
    )
    piece = finishing_piece(t, keys, read_bits, True, epilogue, rectangles)
    for block in t.listed_blocks(covering_blocks(rectangles, piece)):
        rows, cols = Span(piece[0], block.row, block.rows), Span(piece[1], block.col, block.cols)
        in_digits, total = t.total(rows, cols), t.total(rows, cols)
        for part in t.loop(block.parts):
            for plane in range(digits.planes):
                own_rows = rows.starting_at(block.source_row + block.plane_rows * plane)
                in_digits += t.load(partials, own_rows, cols, part) * digits.radix**-plane
        values = in_digits * (t.load(p.units, rows, 0) if p.units else digits.unit)
        if p.scales and not p.grouped:
            values *= t.load(p.scales, 0, cols, block.expert)
        total.set(values + t.load(p.w_sums, 0, cols, block.expert) * digits.centre if p.w_sums else values)
        if p.a_sums and p.offsets:
            for group in t.loop(p.offsets.rows):
                total.set(
                    total - t.load(p.a_sums, rows, group) * t.load(p.offsets, group, cols, block.expert)
                )
        epilogue.write(t, total, rows, cols, block.expert)
