"""`pointwise`: each element of the results from the same place in the inputs, however those lie in memory."""

from math import prod
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case, case_for, check_plain_type
from cubevec.reading.limits import MAX_ELEMENTS, MAX_OPERANDS
from cubevec.reading.schema import Count, Spec, Word, as_shape

Extent = Annotated[int, Field(gt=0, le=MAX_ELEMENTS)]
Operation = Annotated[Literal["add", "mul", "fma", "max", "div", "exp", "log", "rsqrt"], Word]
Operations = Annotated[tuple[Operation, ...], Field(max_length=1024)]


class OperandRuns(NamedTuple):
    """An operand as it lies in memory, in elements."""

    number: int
    size: int
    pitch: int


class PointwiseOperand(Spec):
    """An input or a result."""

    dtype: Dtype = FORMATS["bf16"]
    """Its number format."""
    strides: tuple[Count, ...] | None = None
    """In elements, and 0 along an axis that it is broadcast over. By default it lies row by row, without gaps."""

    def strides_in(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Stated or not."""
        return self.strides or tuple(prod(shape[at + 1 :]) for at in range(len(shape)))

    def runs(self, shape: tuple[int, ...]) -> OperandRuns:
        """Its longest runs of neighbouring elements."""
        axes = sorted((stride, size) for stride, size in zip(self.strides_in(shape), shape, strict=True))
        axes, run = [(stride, size) for stride, size in axes if stride and size > 1], 1
        while axes and axes[0][0] <= run:
            run *= axes.pop(0)[1]
        return OperandRuns(prod(size for _, size in axes), run, axes[0][0] if axes else run)


@case_for("pointwise")
class PointwiseCase(Case):
    """Copies, casts and transposes are those without `operations`."""

    shape: Annotated[tuple[Extent, ...], Field(min_length=1, max_length=16), BeforeValidator(as_shape)]
    """That of the result."""
    inputs: Annotated[tuple[PointwiseOperand, ...], Field(max_length=MAX_OPERANDS)] = (PointwiseOperand(),)
    outputs: Annotated[tuple[PointwiseOperand, ...], Field(min_length=1, max_length=MAX_OPERANDS)] = (
        PointwiseOperand(),
    )
    operations: Operations = ()
    """What is computed for each element."""
    purpose: Annotated[str, Word] = ""
    """Such as `concatenate` or `optimiser`, where a library has a kernel of its own for that."""

    @property
    def access(self) -> str:
        """`contiguous`; or `strided`, with gaps or broadcasts; or `transposed`, if operands lie in different orders."""
        operands = [each for each in (*self.outputs, *self.inputs) if self._axes(each)]
        if len({self._axes(each)[0] for each in operands if self._size(each) == prod(self.shape)}) > 1:
            return "transposed"
        is_dense = all(each.runs(self.shape).size == prod(self.shape) for each in operands)
        return (
            "contiguous"
            if is_dense and len({tuple(self._axes(each)) for each in operands}) <= 1
            else "strided"
        )

    @property
    def widens(self) -> bool:
        """Whether an input is narrower than the results, and not a mask."""
        return any(8 < each.dtype.bits < self.outputs[0].dtype.bits for each in self.inputs)

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        types = (", ".join(each.dtype.name for each in side) for side in (self.inputs, self.outputs))
        how = "" if self.access == "contiguous" else f", {self.access}"
        return (
            f"{self.purpose or self.op} {'x'.join(map(str, self.shape))}, {' -> '.join(types).strip()}{how}"
        )

    def _axes(self, operand: PointwiseOperand) -> list[int]:
        """Those along which it has different elements, the closest first."""
        strides = operand.strides_in(self.shape)
        return sorted(
            (at for at, size in enumerate(self.shape) if size > 1 and strides[at]), key=strides.__getitem__
        )

    def _size(self, operand: PointwiseOperand) -> int:
        return prod(self.shape[at] for at in self._axes(operand))

    @model_validator(mode="after")
    def _operands_fit(self) -> Self:
        if prod(self.shape) > MAX_ELEMENTS:
            raise ValueError(f"shape has {prod(self.shape):,} elements, above the limit of {MAX_ELEMENTS:,}")
        for each in (*self.inputs, *self.outputs):
            if each.strides is not None and len(each.strides) != len(self.shape):
                raise ValueError(
                    f"strides {list(each.strides)} must have an entry for each axis of the shape"
                )
            check_plain_type("dtype", each.dtype)
        return self
