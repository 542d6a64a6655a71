"""`dequant` and `cast`: the vector stages of a pipeline, alone."""

from typing import Annotated

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case, case_for
from cubevec.ops.matmul.case import Layout
from cubevec.reading.schema import Size, Word


@case_for("dequant")
class DequantCase(Case):
    """An n x k weight from `w_dtype` to `out_dtype`."""

    n: Size
    k: Size
    w_dtype: Dtype = FORMATS["bf16"]
    out_dtype: Dtype = FORMATS["bf16"]
    w_layout: Annotated[Layout, Word] = "nk"
    m: Size | None = None
    """Unused. It is allowed, as is `a_dtype`, so that `op: dequant` isolates a matmul's first stage."""
    a_dtype: Dtype | None = None

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"dequant {self.n}x{self.k}, {self.w_dtype.name} -> {self.out_dtype.name}"


@case_for("cast")
class CastCase(Case):
    """An m x n matrix from `a_dtype` to `out_dtype`."""

    m: Size
    n: Size
    a_dtype: Dtype = FORMATS["bf16"]
    out_dtype: Dtype = FORMATS["bf16"]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"cast {self.m}x{self.n}, {self.a_dtype.name} -> {self.out_dtype.name}"
