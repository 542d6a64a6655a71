"""The operands are read as runs of one length, with the gaps that they have between them."""

from math import prod

from cubevec.arithmetic import ceil_div
from cubevec.ops.pointwise.case import PointwiseCase, PointwiseOperand
from cubevec.ops.row_wise import row_wise_op
from cubevec.program.operands import Tensor
from cubevec.tile.language import TileKernel
from cubevec.tile.streaming import stream_through


@row_wise_op("pointwise", PointwiseCase)
def pointwise(t: TileKernel, case: PointwiseCase) -> None:
    """Its tensors are `in0`, `in1`, ... and `out0`, `out1`, ..."""
    total, sector_bits = prod(case.shape), 8 * t.chip.l2.sector_bytes
    runs = {each: each.runs(case.shape) for each in (*case.inputs, *case.outputs)}
    long_runs = {
        each: own
        for each, own in runs.items()
        if own.number * own.size == total and own.size * each.dtype.bits >= sector_bits
    }
    cols = min((own.size for own in long_runs.values()), default=total)
    rows = ceil_div(total, cols)

    def tensor(name: str, operand: PointwiseOperand) -> Tensor:
        count, size, pitch = runs[operand]
        if operand in long_runs:
            return t.tensor(name, rows, pitch if size == cols else cols, operand.dtype)
        kept_rows = min(rows, ceil_div(count * size, cols))
        return t.tensor(name, kept_rows, min(cols, count * size), operand.dtype)

    inputs = [tensor(f"in{at}", each) for at, each in enumerate(case.inputs)]
    outputs = [tensor(f"out{at}", each) for at, each in enumerate(case.outputs)]
    turning = [f"transpose_{min(32, max(8, outputs[0].bits))}"] if case.access == "transposed" else []
    stream_through(t, (rows, cols), inputs, outputs, [*case.operations, *turning])
