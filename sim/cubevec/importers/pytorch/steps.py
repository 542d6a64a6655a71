"""What a rule makes of a call: cases, each with the tensors that it reads and writes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from cubevec.importers.pytorch.calls import DTYPE_BYTES, Operand, TorchCall, dense

_STAND_INS = {"bool": "int8", "int16": "fp16", "int64": "int32", "fp64": "fp32", "complex128": "fp32"}


class KernelStep(NamedTuple):
    """One kernel. The tensors go by that kernel's names for them."""

    settings: dict[str, Any]
    reads: Mapping[str, Operand] = {}
    writes: Mapping[str, Operand] = {}
    repeats: int = 1
    in_library: "KernelStep | None" = None
    """The op that runs in its place on a chip whose vendor's library supplies PyTorch's kernels."""


Rule = Callable[[TorchCall], Iterable[KernelStep]]
RULES: dict[str, Rule] = {}
NEED_RESULTS: set[str] = set()
"""The ops whose rules need the call's results. A trace has none, but shows the ops that these call in turn."""


def rule(names: str, needs_results: bool = False) -> Callable[[Rule], Rule]:
    """Register the decorated function for these ops."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        NEED_RESULTS.update(names.split() if needs_results else ())
        return function

    return register


def format_of(operand: Operand) -> str:
    """The number format that stands for its type."""
    return _STAND_INS.get(operand.dtype, operand.dtype)


def result_of(call: TorchCall, shape: Sequence[int], dtype: str, order: Any = None, at: int = 0) -> Operand:
    """A result as the program gave it, or else as it must have been."""
    return call.results[at] if at < len(call.results) else dense(shape, dtype, order)


def like(call: TorchCall, operand: Operand, at: int = 0) -> Operand:
    """A result with the shape, the type and the order of an operand."""
    return result_of(call, operand.shape, operand.dtype, operand.order(), at)


def flat(operand: Operand) -> Operand:
    """The same memory as one run."""
    return operand._replace(shape=(operand.stored_size,), strides=(1,))


def pointwise(
    inputs: Sequence[Operand], outputs: Sequence[Operand], operations: str = "", purpose: str = ""
) -> KernelStep:
    """Over the first output's shape. A type wider than any format counts as several operands."""
    shape = outputs[0].shape or (1,)

    def described(prefix: str, operands: Sequence[Operand]) -> tuple[list[Any], dict[str, Operand]]:
        words = [each for each in operands for _ in range(max(1, DTYPE_BYTES[each.dtype] // 4))]
        listed = [{"dtype": format_of(each), "strides": _broadcast_strides(each, shape)} for each in words]
        return listed, {f"{prefix}{at}": each for at, each in enumerate(words)}

    (read, reads), (written, writes) = (
        described("in", [each for each in inputs if each.shape]),
        described("out", outputs),
    )
    settings = {"op": "pointwise", "shape": shape, "inputs": read, "outputs": written}
    return KernelStep(settings | {"operations": operations.split(), "purpose": purpose}, reads, writes)


def made_contiguous(operand: Operand, steps: list[KernelStep], order: Any = None) -> Operand:
    """The operand, or a copy that lies in that order. The copying is added to the steps."""
    if operand.is_laid_out(order):
        return operand
    steps.append(pointwise([operand], [copy := dense(operand.shape, operand.dtype, order)]))
    return copy


def reduction(
    inputs: Sequence[Operand],
    axes: Iterable[int],
    operations: str,
    out: Operand | None = None,
    purpose: str = "",
) -> KernelStep:
    """Along some axes of the first input. What lies closer in memory than all of them is `inner`."""
    source = inputs[0]
    reduced = {axis % len(source.shape) for axis in axes} if source.shape else set()
    order = [axis for axis in source.order() if source.shape[axis] > 1 and source.strides[axis]]
    last = max((at for at, axis in enumerate(order) if axis in reduced), default=len(order))
    inner = prod(source.shape[axis] for axis in order[last + 1 :])
    length = prod(source.shape[axis] for axis in reduced)
    settings = {"op": "reduce", "outer": source.size // length // inner, "length": length, "inner": inner}
    more = {
        "inputs": len(inputs),
        "a_dtype": format_of(source),
        "operations": operations.split(),
        "purpose": purpose,
    }
    return KernelStep(
        settings | more, {f"in{at}": each for at, each in enumerate(inputs)}, {"out0": out} if out else {}
    )


def by_bytes(call: TorchCall) -> list[KernelStep]:
    """For an op that no rule knows: reading its inputs, and writing its results or as much as its first input."""
    inputs = [flat(each) for each in call.operands() if each.size]
    outputs = [flat(each) for each in call.results or inputs[:1] if each.size] or [dense((1,), "fp32")]
    sizes = [sum(each.size_bytes for each in side) for side in (inputs, outputs)]
    words = [dense((max(1, size // 4),), "fp32") for size in sizes]
    settings = {"op": "window", "input_size": words[0].size, "output_size": words[1].size, "taps": 1}
    return [KernelStep(settings | {"a_dtype": "fp32", "purpose": "unknown"})]


def _broadcast_strides(operand: Operand, shape: tuple[int, ...]) -> tuple[int, ...]:
    own = (stride if size > 1 else 0 for size, stride in zip(operand.shape, operand.strides, strict=True))
    return ((0,) * len(shape) + tuple(own))[-len(shape) :]
