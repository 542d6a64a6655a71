"""Sums, extremes and statistics along one axis."""

from typing import Annotated

from pydantic import Field

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import FORMATS, FP32, Dtype
from cubevec.ops.case import Case
from cubevec.ops.pointwise.case import Extent, Operations
from cubevec.ops.row_wise import row_wise_op
from cubevec.reading.schema import Size, Word
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import piece_shape

_WIDEST_PIECE = 256  # columns; a taller piece has fewer partial sums to add


class ReduceCase(Case):
    """The inputs are `outer` x `length` x `inner`, and the result `outer` x `inner`."""

    outer: Extent = 1
    """The size of the axes before the reduced one."""
    length: Extent
    """How many values make one result."""
    inner: Extent = 1
    """The size of the axes after it."""
    inputs: Annotated[Size, Field(le=8)] = 1
    """How many tensors are read."""
    a_dtype: Dtype = FORMATS["bf16"]
    operations: Operations = ("add",)
    """What is computed for each element of the inputs."""
    purpose: Annotated[str, Word] = ""
    """Such as `batch_norm`, where a library has a kernel of its own for that."""

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        shape = f"{self.outer}x{self.length}x{self.inner}"
        return f"{self.purpose or self.op} along the middle of {shape}, {self.a_dtype.name}"


@row_wise_op("reduce", ReduceCase)
def reduce(t: TileKernel, case: ReduceCase) -> None:
    """Each block reduces one piece, and adds that to the result."""
    assert isinstance(t.keys, VectorKeys)
    down = case.inner > 1
    shape = (case.outer * case.length, case.inner) if down else (case.outer, case.length)
    inputs = [t.tensor(f"in{at}", *shape, case.a_dtype) for at in range(case.inputs)]
    out = t.tensor("out0", case.outer, case.inner, FP32)
    element_bytes = (t.keys.stages * case.inputs * case.a_dtype.bits + FP32.bits) / 8
    width = min(shape[1], _WIDEST_PIECE) if down else shape[1]
    tall, wide = piece_shape(
        t.chip, (shape[0] * ceil_div(shape[1], width), width), element_bytes, t.keys.cores
    )
    is_serial = bool(t.builder.costs.serial_cycles) and not down
    for rows, whole in t.blocks(shape, (1, shape[1]) if is_serial else (min(tall, shape[0]), wide)):
        for cols in t.steps(whole, wide):
            result = t.work((rows, cols), [t.load(each, rows, cols) for each in inputs], case.operations)
            kept = (rows // case.length, cols) if down else (rows, cols // case.length)
            t.store(out, *kept, t.regrouped(result, kept), add=True)
