"""The first stage of a pipeline, alone."""

from typing import Annotated

from cubevec.errors import InputError
from cubevec.hardware.schedule import Schedule, flattened
from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case
from cubevec.ops.catalog import register_op, style_of
from cubevec.ops.dequant.kernel import stored_weights, write_dequant
from cubevec.ops.dequant.schedule import Weights, layout_in_use, plan_launch
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Layout
from cubevec.reading.schema import Size, Word
from cubevec.tile.pieces import vector_keys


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


def dequant(builder: ProgramBuilder, case: DequantCase, stated: Schedule) -> Schedule:
    """out = w, with its scales applied."""
    if case.out_dtype.scale:
        raise InputError(f"out_dtype: dequant gives a plain type such as bf16, not {case.out_dtype.name}")
    weights = Weights(case.n, case.k, case.w_dtype, layout_in_use(case.w_layout, stated.transpose_weights))
    schedule = plan_launch(builder.chip, stated, weights, case.out_dtype, stated.cores)
    keys = vector_keys(style_of(stated), stated.cores, schedule.dequant_stages)
    w = stored_weights(builder, keys, weights, stated.transpose_weights)
    write_dequant(
        builder, keys, schedule, w, builder.tensor("out", case.n, case.k, case.out_dtype, layout=w.layout)
    )
    return flattened(schedule).with_defaults(**stated.only("style", "cores", "transpose_weights").stated())


register_op("dequant", DequantCase, dequant, lambda case, inputs: {"out": inputs["w"]})
