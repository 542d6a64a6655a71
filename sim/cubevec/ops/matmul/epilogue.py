"""What follows a product: its steps and their tensors, and which kernel runs each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cubevec.hardware.chains import Chain
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.epilogue_steps import ENDINGS
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.stored import scale_tensor

FP32, BF16 = FORMATS["fp32"], FORMATS["bf16"]
_SILU = ("mul_fp32", "exp_fp32", "add_fp32", "div_fp32")  # x / (1 + exp(-x))

Reach = Literal["none", "columns", "matrix", "rows", "a_scales", "w_scales"]
"""What a step's tensor has an entry for."""


class StepKind(NamedTuple):
    """What a step costs and touches. All work in FP32."""

    chain: Chain
    reach: Reach = "none"
    writes: bool = False
    """Its tensor is an extra output, and the values pass on unchanged."""


STEP_KINDS = {
    "a_scales": StepKind(("mul_fp32",), "a_scales"),
    "w_scales": StepKind(("mul_fp32",), "w_scales"),
    "scale": StepKind(("mul_fp32",), "columns"),
    "bias": StepKind(("add_fp32",), "columns"),
    "residual": StepKind(("add_fp32",), "matrix"),
    "relu": StepKind(("max_fp32",)),
    "silu": StepKind(_SILU),
    "gelu": StepKind(("mul_fp32", "mul_fp32", "add_fp32", *_SILU)),  # the tanh form, as a sigmoid
    "swiglu": StepKind((*_SILU, "mul_fp32")),
    "row_sum": StepKind(("add_fp32",), "rows", writes=True),
    "row_sum_squares": StepKind(("mul_fp32", "add_fp32"), "rows", writes=True),
    "save": StepKind((), "matrix", writes=True),
}


class Step(NamedTuple):
    """One step, and the tensor that it reads or writes."""

    name: str
    tensor: Tensor | None = None

    @property
    def kind(self) -> StepKind:
        """What it costs and touches."""
        return STEP_KINDS[self.name]


@dataclass(frozen=True)
class Epilogue:
    """Steps that one kernel applies to each piece of a matrix, and where the result goes."""

    steps: tuple[Step, ...]
    out: Tensor | None
    out_scales: Tensor | None = None

    @property
    def only_casts(self) -> bool:
        """Whether a plain store can do it."""
        return not self.steps and self.out_scales is None

    @property
    def narrowing(self) -> int:
        """Columns that go in for each that comes out."""
        return _narrowing(self.steps)

    @property
    def alignment(self) -> int:
        """Pieces start on multiples of this many columns, which keeps pairs and scaled blocks whole."""
        return self.narrowing * (self.out_scales.dtype.block_cols if self.out_scales else 1)


def plan_epilogues(
    builder: ProgramBuilder, case: ProductCase, late_scales: Sequence[Step], fused: bool, tile_n: int
) -> list[Epilogue]:
    """The matmul's own epilogue, then one for each further kernel. Each takes the last result before it."""
    steps = _steps(builder, case)
    groups = [(*late_scales, *steps)] if fused else [tuple(late_scales), *((step,) for step in steps)]
    out_format, discards = case.out_dtype.for_activations(), "discard" in case.epilogue
    if out_format.is_quantized and not discards and not _ends_in_place(case, groups[0], fused, tile_n):
        groups.append(())
    producers = [at for at, group in enumerate(groups) if at == 0 or not group or not group[0].kind.writes]
    epilogues, cols = [], case.n
    for at, group in enumerate(groups):
        cols //= _narrowing(group)
        out = None
        if at == producers[-1] and not discards:
            out = builder.tensor("out", case.rows, cols, out_format)
        elif at in producers and not (discards and fused):
            name = f"after_{group[-1].name}" if at else "product"
            out = builder.tensor(name, case.rows, cols, _between_kernels(case), temporary=True)
        epilogues.append(Epilogue(group, out, out and builder.scales(out)))
    return epilogues


def quantizing(builder: ProgramBuilder, target: Tensor, late_scales: NumberFormat | None) -> Epilogue:
    """No step but the quantising into `target`."""
    epilogue = Epilogue((), target, builder.scales(target))
    return (
        replace(epilogue, out_scales=scale_tensor(builder, target, late_scales)) if late_scales else epilogue
    )


def _ends_in_place(case: ProductCase, steps: Sequence[Step], fused: bool, tile_n: int) -> bool:
    """Whether the matmul can quantise its own result: a scale needs its whole block in one tile."""
    out = case.out_dtype
    if not fused:
        return False
    return out.scale is None or (out.block_cols > 0 and tile_n % (out.block_cols * _narrowing(steps)) == 0)


def _steps(builder: ProgramBuilder, case: ProductCase) -> list[Step]:
    steps, cols = [], case.n
    for name in (name for name in case.epilogue if name not in ENDINGS):
        reach, tensor = STEP_KINDS[name].reach, None
        if reach == "columns":
            tensor = builder.tensor(name, 1, cols, FP32, batch=len(case.counts))
        elif reach == "matrix":
            tensor = builder.tensor(name, case.rows, cols, _between_kernels(case))
        elif reach == "rows":
            tensor = builder.tensor(name, case.rows, 1, FP32)
        steps.append(Step(name, tensor))
        cols //= _narrowing(steps[-1:])
    return steps


def _between_kernels(case: ProductCase) -> NumberFormat:
    return BF16 if case.out_dtype.is_quantized else case.out_dtype


def _narrowing(steps: Sequence[Step]) -> int:
    return 2 if any(step.name == "swiglu" for step in steps) else 1
