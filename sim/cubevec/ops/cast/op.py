"""The last stage of a pipeline, alone."""

from typing import Self

from pydantic import model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case
from cubevec.ops.row_wise import row_wise_op
from cubevec.reading.schema import Size
from cubevec.tile.keys import VectorKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import held_bytes, piece_shape


class CastCase(Case):
    """An m x n matrix from `a_dtype` to `out_dtype`."""

    m: Size
    n: Size
    a_dtype: Dtype = FORMATS["bf16"]
    out_dtype: Dtype = FORMATS["bf16"]

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"cast {self.m}x{self.n}, {self.a_dtype.name} -> {self.out_dtype.name}"

    @model_validator(mode="after")
    def _plain_types(self) -> Self:
        for key, dtype in (("a_dtype", self.a_dtype), ("out_dtype", self.out_dtype)):
            if dtype.scale:
                raise ValueError(f"{key}: cast converts plain types, not {dtype.name}; see op: dequant")
        return self


@row_wise_op("cast", CastCase, lambda case, inputs: {"out": inputs["a"]}, working_copy=False)
def cast(t: TileKernel, case: CastCase) -> None:
    """out = a."""
    assert isinstance(t.keys, VectorKeys)
    shape, element_bytes = (case.m, case.n), held_bytes(t.keys, case.a_dtype, case.out_dtype)
    a, out = t.tensor("a", *shape, case.a_dtype), t.tensor("out", *shape, case.out_dtype)
    for rows, cols in t.blocks(shape, piece_shape(t.chip, shape, element_bytes, t.keys.cores)):
        t.store(out, rows, cols, t.load(a, rows, cols))
