"""The calls that a program makes, without their data."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from cubevec.ops.triton.case import TritonLaunch

DTYPE_BYTES = {"bool": 1, "int8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1, "int16": 2, "fp16": 2, "bf16": 2}
DTYPE_BYTES |= {"int32": 4, "fp32": 4, "int64": 8, "fp64": 8, "complex128": 16}


class Storage(NamedTuple):
    """The memory that a tensor and its views share."""

    number: int
    size_bytes: int


class Operand(NamedTuple):
    """A tensor. Its strides count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    storage: Storage | None = None
    """A profiler trace does not say."""
    values: tuple[int, ...] | None = None
    """Of a short list of integers that the program computed."""

    @property
    def size(self) -> int:
        """How many elements it has."""
        return prod(self.shape)

    @property
    def stored_size(self) -> int:
        """The same without the repeats of a broadcast."""
        return prod(size for size, stride in zip(self.shape, self.strides, strict=True) if stride or not size)

    @property
    def size_bytes(self) -> int:
        """Of its stored elements."""
        return self.stored_size * DTYPE_BYTES[self.dtype]

    def order(self) -> list[int]:
        """Its axes, from the one with the longest stride to the one with the shortest."""
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def is_laid_out(self, order: Any = None) -> bool:
        """Whether it lies without gaps in this order of axes; by default, as `is_contiguous` asks."""
        expected = dense(self.shape, self.dtype, order).strides
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, expected, strict=True))


def dense(shape: Any, dtype: str, order: Any = None) -> Operand:
    """A new tensor whose axes lie in that order."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], stride = stride, stride * max(1, shape[axis])
    return Operand(tuple(shape), tuple(strides), dtype)


@dataclass(frozen=True)
class TorchCall:
    """`arguments` are in the order of the op's schema."""

    name: str
    """Without `aten::` and the overload."""
    arguments: tuple[Any, ...]
    results: tuple[Operand, ...] = ()
    """With the arguments that it changes. A profiler trace has none."""
    origin: str = ""
    measured_us: float | None = None
    allows_tf32: bool = False

    def __getitem__(self, position: int) -> Any:
        return self.arguments[position] if position < len(self.arguments) else None

    def operands(self) -> list[Operand]:
        """The tensors among its arguments, and in their lists."""
        return list(_operands(self.arguments))


def _operands(value: Any) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from _operands(each)


class TritonCall(NamedTuple):
    """A launch, or one for each config that its autotuner would try."""

    launches: tuple[TritonLaunch, ...]
    reads: dict[str, Storage]
    writes: dict[str, Storage]
    origin: str


class Recording(NamedTuple):
    """What a program or a trace did, in order."""

    calls: tuple[TorchCall | TritonCall, ...]
    peak_bytes: int | None
    assumptions: tuple[str, ...]
