"""Each row less its mean, over its standard deviation, times a weight and plus a bias for each column."""

import numpy as np

from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op, tokens_and_result
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks

_EPSILON = 1e-5


def reference(case: TokenwiseCase, inputs: Arrays) -> Arrays:
    """The plain formula."""
    a = inputs["a"]
    normed = (a - a.mean(axis=2, keepdims=True)) / np.sqrt(a.var(axis=2, keepdims=True) + _EPSILON)
    return {"out": normed * inputs["w"] + inputs["bias"]}


@row_wise_op("layernorm", TokenwiseCase, reference)
def layernorm(t: TileKernel, case: TokenwiseCase) -> None:
    """One pass finds both the mean and the mean square."""
    a, out = tokens_and_result(t, case)
    w, bias = (t.tensor(name, 1, case.n, case.a_dtype) for name in ("w", "bias"))
    for block in row_blocks(t, (case.m, case.n), out, [a, w, bias], whole_rows=True):
        total, squares = t.total(block.rows), t.total(block.rows)
        for cols in block.strips():
            values = t.load(a, block.rows, cols)
            total += values.sum(cols)
            squares += (values * values).sum(cols)
        mean = total / case.n
        scale = (squares / case.n - mean * mean + _EPSILON).rsqrt()
        for cols in block.output_strips():
            normed = (t.load(a, block.rows, cols) - mean) * scale
            block.store(cols, normed * t.load(w, 0, cols) + t.load(bias, 0, cols))
