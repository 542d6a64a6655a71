"""Ops in which each element of the result needs only the same place in the inputs."""

import numpy as np

from cubevec.ops.references import Arrays, plain_gelu
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op, tokens_and_result
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import copy_rows, row_blocks


@row_wise_op("add", TokenwiseCase, lambda case, inputs: {"out": inputs["a"] + inputs["residual"]})
def add(t: TileKernel, case: TokenwiseCase) -> None:
    """out = a + residual."""
    (a, out) = tokens_and_result(t, case)
    residual = t.tensor("residual", case.m, case.n, case.a_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a, residual]):
        for cols in block.output_strips():
            block.store(cols, t.load(a, block.rows, cols) + t.load(residual, block.rows, cols))


@row_wise_op("gelu", TokenwiseCase, lambda case, inputs: {"out": plain_gelu(inputs["a"])})
def gelu(t: TileKernel, case: TokenwiseCase) -> None:
    """out = gelu(a)."""
    a, out = tokens_and_result(t, case)
    for block in row_blocks(t, (case.m, case.n), out, [a]):
        for cols in block.output_strips():
            block.store(cols, t.load(a, block.rows, cols).gelu())


def _swiglu_reference(case: TokenwiseCase, inputs: Arrays) -> Arrays:
    gate, up = np.split(inputs["a"], 2, axis=2)
    return {"out": gate / 2 * (1 + np.tanh(gate / 2)) * up}


@row_wise_op("swiglu", TokenwiseCase, _swiglu_reference)
def swiglu(t: TileKernel, case: TokenwiseCase) -> None:
    """out = silu(gate) * up, where each row of a holds gate and then up."""
    a = t.tensor("a", case.m, 2 * case.n, case.a_dtype)
    out = t.tensor("out", case.m, case.n, case.result_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a]):
        for cols in block.output_strips():
            block.store(cols, t.load(a, block.rows, cols).silu() * t.load(a, block.rows, cols + case.n))


@row_wise_op("quantize", TokenwiseCase, lambda case, inputs: {"out": inputs["a"]})
@row_wise_op("kv_write", TokenwiseCase, lambda case, inputs: {"out": inputs["a"]})
def convert(t: TileKernel, case: TokenwiseCase) -> None:
    """out = a, in another place and perhaps another format."""
    copy_rows(t, *tokens_and_result(t, case), case.m)
