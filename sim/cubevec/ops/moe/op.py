"""The ops around the experts: choosing them, copying each token to its rows, and summing those back."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from cubevec.number_formats.catalog import FORMATS, FP32, Dtype
from cubevec.ops.case import Case, check_plain_type
from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op
from cubevec.reading.limits import MAX_EXPERTS
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks

_INT32 = FORMATS["int32"]
_TAKE_THE_LARGEST = ("max", "add")
_COUNT_OFFSET_AND_PLACE = ("add", "add", "add")


class ExpertRowsCase(TokenwiseCase):
    """Between `m` tokens and their `top_k` rows each, sorted by expert: copied there, or summed back."""

    top_k: Annotated[Size, Field(le=MAX_EXPERTS)]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{super().title()}, top {self.top_k}"


class MoeRouteCase(Case):
    """From the router's scores for `m` tokens to each one's `top_k` experts and weights, sorted by expert."""

    m: Size
    experts: Annotated[Size, Field(le=MAX_EXPERTS)]
    top_k: Size
    a_dtype: Dtype = FORMATS["bf16"]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{self.op} {self.m} tokens, top {self.top_k} of {self.experts} experts"

    @model_validator(mode="after")
    def _enough_experts(self) -> Self:
        if self.top_k > self.experts:
            raise ValueError(f"top_k ({self.top_k}) must be at most experts ({self.experts})")
        check_plain_type("a_dtype", self.a_dtype)
        return self


@row_wise_op("moe_route", MoeRouteCase)
def moe_route(t: TileKernel, case: MoeRouteCase) -> None:
    """A softmax and `top_k` rounds of taking the largest; then a counting sort of the choices by expert."""
    scores = t.tensor("a", case.m, case.experts, case.a_dtype)
    weights = t.tensor("weights", case.m, case.top_k, FP32)
    choices, order = (t.tensor(name, case.m, case.top_k, _INT32) for name in ("choices", "order"))
    for block in row_blocks(t, (case.m, case.experts), weights, [scores, choices], whole_rows=True):
        total, chosen = t.total(block.rows), t.span(case.top_k)
        for experts in block.strips():
            values = t.load(scores, block.rows, experts)
            total += (values - values.max(experts)).exp().sum(experts)
        for experts in block.strips():
            values, rounds = t.load(scores, block.rows, experts), _TAKE_THE_LARGEST * case.top_k
            best = t.map(None, values, total, operations=rounds, axes=(block.rows, chosen))
            t.store(weights, block.rows, chosen, best)
            t.store(choices, block.rows, chosen, best)
    t.name = "moe_sort"
    for block in row_blocks(t, (case.m, case.top_k), order, [choices]):
        for cols in block.output_strips():
            block.store(
                cols, t.map(None, t.load(choices, block.rows, cols), operations=_COUNT_OFFSET_AND_PLACE)
            )


@row_wise_op(
    "moe_dispatch", ExpertRowsCase, lambda case, inputs: {"out": inputs["a"].repeat(case.top_k, axis=0)}
)
def moe_dispatch(t: TileKernel, case: ExpertRowsCase) -> None:
    """Copy each token to its `top_k` rows among the experts'."""
    a = t.tensor("a", case.m, case.n, case.a_dtype)
    out = t.tensor("out", case.m, case.n, case.result_dtype, batch=case.top_k)
    for block in row_blocks(t, (case.m, case.n), out, [a]):
        for cols in block.output_strips():
            block.store(cols, t.load(a, block.rows, cols), t.span(case.top_k))


def _combined(case: ExpertRowsCase, inputs: Arrays) -> Arrays:
    return {"out": np.einsum("kmn,bmk->bmn", inputs["a"], inputs["weights"])}


@row_wise_op("moe_combine", ExpertRowsCase, _combined)
def moe_combine(t: TileKernel, case: ExpertRowsCase) -> None:
    """Each token is the weighted sum of its `top_k` rows."""
    a, chosen = t.tensor("a", case.m, case.n, case.a_dtype, batch=case.top_k), t.span(case.top_k)
    weights = t.tensor("weights", case.m, case.top_k, FP32)
    out = t.tensor("out", case.m, case.n, case.result_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [a, weights]):
        for cols in block.output_strips():
            weighted = t.load(a, block.rows, cols, chosen) * t.load(weights, block.rows, chosen)
            block.store(cols, weighted.sum(chosen))
