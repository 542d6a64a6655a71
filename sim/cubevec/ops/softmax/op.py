"""Each row's exponentials over their sum."""

import numpy as np

from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op, tokens_and_result
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks
from cubevec.tile.values import LOWEST


def reference(case: TokenwiseCase, inputs: Arrays) -> Arrays:
    """The plain formula."""
    powers = np.exp(inputs["a"] - inputs["a"].max(axis=2, keepdims=True))
    return {"out": powers / powers.sum(axis=2, keepdims=True)}


@row_wise_op("softmax", TokenwiseCase, reference)
def softmax(t: TileKernel, case: TokenwiseCase) -> None:
    """The first pass keeps a running maximum, and corrects the sum whenever that moves."""
    a, out = tokens_and_result(t, case)
    for block in row_blocks(t, (case.m, case.n), out, [a], whole_rows=True):
        top, total = t.total(block.rows, start=LOWEST), t.total(block.rows)
        for cols in block.strips():
            values = t.load(a, block.rows, cols)
            new_top = top.maximum(values.max(cols))
            total.set(total * (top - new_top).exp() + (values - new_top).exp().sum(cols))
            top.set(new_top)
        inverse = 1 / total
        for cols in block.output_strips():
            block.store(cols, (t.load(a, block.rows, cols) - top).exp() * inverse)
