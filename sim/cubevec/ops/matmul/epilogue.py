"""What follows a product: its steps and their tensors, and which kernel runs each."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.number_formats.catalog import BF16, FP32, NumberFormat
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.epilogue_steps import ENDINGS
from cubevec.program.affine import Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tensor
from cubevec.tile.language import TileKernel
from cubevec.tile.spans import Span
from cubevec.tile.values import Value

_ROW_SUMS = ("row_sum", "row_sum_squares")
_EXTRA_OUTPUTS = (*_ROW_SUMS, "save")


class EpilogueStep(NamedTuple):
    """One step, and the tensor that it reads or writes."""

    name: str
    tensor: Tensor | None = None


class Epilogue(NamedTuple):
    """Steps that one kernel applies to each piece of a matrix, and where the result goes."""

    steps: tuple[EpilogueStep, ...]
    out: Tensor | None

    @property
    def narrowing(self) -> int:
        """Columns that go in for each that comes out."""
        return _narrowing(self.steps)

    @property
    def tensors_along_columns(self) -> list[Tensor]:
        """Those that a piece needs more of as it gets wider."""
        tensors = [tensor for name, tensor in self.steps if name not in (*_ROW_SUMS, "a_scales")]
        return [tensor for tensor in (*tensors, self.out) if tensor]

    def write(self, t: TileKernel, values: Value, rows: Span, cols: Span, expert: Index) -> None:
        """Run the steps on a tile of the product, and store what they give."""
        for name, tensor in self.steps:
            if tensor:
                values = _with_tensor(t, name, tensor, values, rows, cols, expert)
            elif name == "widen":  # so that the vector cores convert what the cube cannot
                values = t.convert(values, FP32)
            elif name == "relu":
                values = values.maximum(0)
            elif name == "silu":
                values = values.silu()
            elif name == "gelu":
                values = values.gelu()
            else:  # gate and up columns alternate
                cols = cols // 2
                gate = t.map(lambda pairs: pairs[:, 0::2], values, operations=(), axes=(rows, cols))
                values = gate.silu() * t.map(
                    lambda pairs: pairs[:, 1::2], values, operations=(), axes=(rows, cols)
                )
        if self.out:
            t.store(self.out, rows, cols, values)


def _with_tensor(
    t: TileKernel, name: str, tensor: Tensor, values: Value, rows: Span, cols: Span, expert: Index
) -> Value:
    match name:
        case "a_scales":
            return values * t.load(tensor, rows, 0)
        case "w_scales":
            return values * t.load(tensor, cols, 0, expert)
        case "scale":
            return values * t.load(tensor, 0, cols, expert)
        case "bias":
            return values + t.load(tensor, 0, cols, expert)
        case "residual":
            return values + t.load(tensor, rows, cols)
        case "save":
            t.store(tensor, rows, cols, values)
        case _:
            t.store(tensor, rows, 0, (values if name == "row_sum" else values * values).sum(cols), add=True)
    return values


def plan_epilogues(
    builder: ProgramBuilder, case: ProductCase, late_scales: Sequence[EpilogueStep], fused: bool, tile_n: int
) -> list[Epilogue]:
    """The matmul's own epilogue, then one for each further kernel. Each takes the last result before it."""
    steps = _steps(builder, case)
    groups = [(*late_scales, *steps)] if fused else [tuple(late_scales), *((step,) for step in steps)]
    out_format, discards = case.out_dtype.for_activations(), "discard" in case.epilogue
    if out_format.is_quantized and not discards and not (fused and _ends_in_place(case, groups[0], tile_n)):
        groups.append(())
    producers = [
        at for at, group in enumerate(groups) if at == 0 or not group or group[0].name not in _EXTRA_OUTPUTS
    ]
    epilogues, cols = [], case.n
    for at, group in enumerate(groups):
        cols //= _narrowing(group)
        out = None
        if at == producers[-1] and not discards:
            out = builder.tensor("out", case.rows, cols, out_format)
        elif at in producers and not (discards and fused):
            name = f"after_{group[-1].name}" if at else "product"
            out = builder.tensor(name, case.rows, cols, _between_kernels(case), temporary=True)
        epilogues.append(Epilogue(group, out))
    return epilogues


def _ends_in_place(case: ProductCase, steps: Sequence[EpilogueStep], tile_n: int) -> bool:
    """Whether the matmul can quantise its own result: a scale needs its whole block in one tile."""
    out = case.out_dtype
    return out.scale is None or (out.block_cols > 0 and tile_n % (out.block_cols * _narrowing(steps)) == 0)


def _steps(builder: ProgramBuilder, case: ProductCase) -> list[EpilogueStep]:
    steps, cols = [], case.n
    for name in (name for name in case.epilogue if name not in ENDINGS):
        tensor = None
        if name in ("scale", "bias"):
            tensor = builder.tensor(name, 1, cols, FP32, batch=len(case.counts))
        elif name in ("residual", "save"):
            tensor = builder.tensor(name, case.rows, cols, _between_kernels(case))
        elif name in _ROW_SUMS:
            tensor = builder.tensor(name, case.rows, 1, FP32)
        steps.append(EpilogueStep(name, tensor))
        cols //= _narrowing(steps[-1:])
    return steps


def _between_kernels(case: ProductCase) -> NumberFormat:
    return BF16 if case.out_dtype.is_quantized else case.out_dtype


def _narrowing(steps: Sequence[EpilogueStep]) -> int:
    return 2 if any(step.name == "swiglu" for step in steps) else 1
