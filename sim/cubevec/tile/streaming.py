"""Kernels that pass over whole tensors once, each in proportion to its size."""

from collections.abc import Sequence

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import FP32
from cubevec.program.operands import Tensor
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import piece_shape
from cubevec.tile.spans import Span


def stream_through(
    t: TileKernel,
    shape: tuple[int, int],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    operations: Sequence[str],
) -> None:
    """`operations` run once for each point of `shape`. A smaller tensor has an element for every few points."""
    assert isinstance(t.keys, VectorKeys)
    divisors = {
        each: (ceil_div(shape[0], each.rows), ceil_div(shape[1], each.cols)) for each in (*inputs, *outputs)
    }
    held_bits = sum(each.bits / (down * across) for each, (down, across) in divisors.items())
    element_bytes = (t.keys.stages * held_bits + FP32.bits) / 8
    for rows, cols in t.blocks(shape, piece_shape(t.chip, shape, element_bytes, t.keys.cores)):

        def place(tensor: Tensor, rows: Span = rows, cols: Span = cols) -> tuple[Span, Span]:
            return rows // divisors[tensor][0], cols // divisors[tensor][1]

        values = [t.load(each, *place(each)) for each in inputs]
        is_copy = not operations and len(values) == 1
        result = values[0] if is_copy else t.work((rows, cols), values, operations)
        for out in outputs:
            t.store(out, *place(out), t.regrouped(result, place(out)))
