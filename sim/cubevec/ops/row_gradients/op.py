"""The gradients of a softmax and of a norm. Each needs sums over a whole row before it can make that row."""

import numpy as np

from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op, tokens_and_result
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks


def _softmax_reference(case: TokenwiseCase, inputs: Arrays) -> Arrays:
    shares, change = inputs["a"], inputs["change"]
    return {"out": shares * (change - (shares * change).sum(axis=2, keepdims=True))}


@row_wise_op("softmax_backward", TokenwiseCase, _softmax_reference)
def softmax_backward(t: TileKernel, case: TokenwiseCase) -> None:
    """`a` is the softmax's result, and `change` that result's gradient."""
    a, out = tokens_and_result(t, case)
    change = t.tensor("change", case.m, case.n, case.a_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a, change], whole_rows=True):
        total = t.total(block.rows)
        for cols in block.strips():
            total += (t.load(a, block.rows, cols) * t.load(change, block.rows, cols)).sum(cols)
        for cols in block.output_strips():
            block.store(cols, t.load(a, block.rows, cols) * (t.load(change, block.rows, cols) - total))


def _norm_reference(case: TokenwiseCase, inputs: Arrays) -> Arrays:
    normed, weighted = inputs["a"], inputs["change"] * inputs["w"]
    along, mean = (np.mean(each, axis=2, keepdims=True) for each in (weighted * normed, weighted))
    return {"out": weighted - mean - normed * along}


@row_wise_op("norm_backward", TokenwiseCase, _norm_reference)
def norm_backward(t: TileKernel, case: TokenwiseCase) -> None:
    """The input's gradient, for a normalised input `a` and up to each row's scale. The weight's is a `reduce`."""
    a, out = tokens_and_result(t, case)
    change, w = t.tensor("change", case.m, case.n, case.a_dtype), t.tensor("w", 1, case.n, case.a_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a, change, w], whole_rows=True):
        along, total = t.total(block.rows), t.total(block.rows)
        for cols in block.strips():
            weighted = t.load(change, block.rows, cols) * t.load(w, 0, cols)
            along += (weighted * t.load(a, block.rows, cols)).sum(cols)
            total += weighted.sum(cols)
        for cols in block.output_strips():
            weighted = t.load(change, block.rows, cols) * t.load(w, 0, cols)
            block.store(cols, weighted - total / case.n - t.load(a, block.rows, cols) * (along / case.n))
