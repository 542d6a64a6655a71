"""What the ops share that work on the vector unit, a token at a time: their case and their schedule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import model_validator

from cubevec.hardware.schedule import Schedule, flattened
from cubevec.number_formats.catalog import FORMATS, Dtype, NumberFormat
from cubevec.ops.case import Case, check_plain_type
from cubevec.ops.catalog import register_op, style_of
from cubevec.ops.references import Formula
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import vector_keys

RowKernel = Callable[[TileKernel, Any], None]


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
        result = f" -> {self.out_dtype.name}" if self.out_dtype and self.result_dtype != self.a_dtype else ""
        return f"{self.op} {self.m}x{self.n}, {self.a_dtype.name}{result}"

    @model_validator(mode="after")
    def _plain_input(self) -> Self:
        check_plain_type("a_dtype", self.a_dtype)
        return self


@dataclass(frozen=True)
class RowSchedule:
    """The sizes of their pieces follow from the chip."""

    style: str
    cores: int | None
    dequant_stages: int


def tokens_and_result(t: TileKernel, case: TokenwiseCase) -> tuple[Tensor, Tensor]:
    """The tensors `a` and `out`."""
    return t.tensor("a", case.m, case.n, case.a_dtype), t.tensor("out", case.m, case.n, case.result_dtype)


def row_wise_op(
    name: str, case_type: type[Case], reference: Formula | None = None, working_copy: bool = True
) -> Callable[[RowKernel], RowKernel]:
    """Register `function(t, case)` as an op."""

    def register(function: RowKernel) -> RowKernel:
        def write(builder: ProgramBuilder, case: Case, stated: Schedule) -> Schedule:
            keys = vector_keys(style_of(stated), stated.cores, stated.dequant_stages)
            function(TileKernel(builder, name, replace(keys, working_copy=working_copy)), case)
            return flattened(RowSchedule(style_of(stated), keys.cores, keys.stages))

        register_op(name, case_type, write, reference)
        return function

    return register
