"""Rotary embedding."""

from typing import Self

import numpy as np
from pydantic import model_validator

from cubevec.arithmetic import Floats
from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op, tokens_and_result
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks


class RopeCase(TokenwiseCase):
    """Rotary embedding of `n` columns: the rotated parts of all query and key heads, side by side."""

    head_dim: Size = 128
    """The rotated width of one head."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.head_dim % 2 or self.n % self.head_dim:
            raise ValueError(f"head_dim ({self.head_dim}) must be even and divide n ({self.n})")
        return self


def _rotated(a: Floats, cos_sin: Floats) -> Floats:
    cos, sin = np.split(cos_sin[:, None], 2, axis=2)
    first, second = np.split(a.reshape(len(a), -1, cos_sin.shape[1]), 2, axis=2)
    rotated: Floats = np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=2)
    return rotated.reshape(a.shape)


def reference(case: RopeCase, inputs: Arrays) -> Arrays:
    """One formula serves a piece and the whole, so what is checked is the tiling and the rounding."""
    return {"out": _rotated(inputs["a"][0], inputs["cos_sin"][0])[None]}


@row_wise_op("rope", RopeCase, reference)
def rope(t: TileKernel, case: RopeCase) -> None:
    """out = a * cos + rotated(a) * sin, with each token's cosines and sines from a table."""
    (a, out) = tokens_and_result(t, case)
    table = t.tensor("cos_sin", case.m, case.head_dim, case.a_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a, table], col_multiple=case.head_dim):
        for cols in block.output_strips():
            values = t.load(a, block.rows, cols)
            angles = t.load(table, block.rows, t.span(case.head_dim))
            block.store(cols, t.map(_rotated, values, angles, operations=("mul", "fma")))
