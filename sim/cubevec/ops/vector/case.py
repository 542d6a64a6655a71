"""The ops of a decoder layer that work on one token at a time, on the vector unit."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype, NumberFormat
from cubevec.ops.case import Case, case_for
from cubevec.reading.limits import MAX_EXPERTS
from cubevec.reading.schema import Size


@case_for("add", "swiglu", "quantize", "kv_write")
class TokenwiseCase(Case):
    """A result of `m` tokens, each `n` wide."""

    m: Size
    n: Size
    a_dtype: Dtype = FORMATS["bf16"]
    out_dtype: Dtype | None = None
    """Default: `a_dtype`. A format with scales is quantised on the way out."""

    @property
    def result_dtype(self) -> NumberFormat:
        """`out_dtype`, stated or not. Tokens never share a scale."""
        return (self.out_dtype or self.a_dtype).for_activations()

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        result = f" -> {(self.out_dtype or self.a_dtype).name}" * (self.result_dtype != self.a_dtype)
        return f"{self.op} {self.m}x{self.n}, {self.a_dtype.name}{result}"

    @model_validator(mode="after")
    def _plain_input(self) -> Self:
        if self.a_dtype.scale:
            raise ValueError(f"a_dtype must be a plain type such as bf16, not {self.a_dtype.name}")
        return self


@case_for("rmsnorm")
class RmsNormCase(TokenwiseCase):
    """Each row over its root mean square, times a weight for each column."""

    residual: bool = False
    """First add a second input, and write that sum out too."""


@case_for("rope")
class RopeCase(TokenwiseCase):
    """Rotary embedding of `n` columns: the rotated parts of all query and key heads, side by side."""

    head_dim: Size = 128
    """The rotated width of one head."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.head_dim % 2 or self.n % self.head_dim:
            raise ValueError(f"head_dim ({self.head_dim}) must be even and divide n ({self.n})")
        return self


@case_for("moe_dispatch", "moe_combine")
class ExpertRowsCase(TokenwiseCase):
    """Between `m` tokens and their `top_k` rows each, sorted by expert: copied there, or summed back."""

    top_k: Annotated[Size, Field(le=MAX_EXPERTS)]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{super().title()}, top {self.top_k}"


@case_for("moe_route")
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
        if self.a_dtype.scale:
            raise ValueError(f"a_dtype must be a plain type such as bf16, not {self.a_dtype.name}")
        return self
