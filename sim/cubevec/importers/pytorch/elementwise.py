"""Rules for ops that work element by element: arithmetic, fills, copies and optimisers."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.importers.pytorch.calls import DTYPE_BYTES, Operand, TorchCall, dense
from cubevec.importers.pytorch.steps import (
    RULES,
    KernelStep,
    flat,
    format_of,
    like,
    pointwise,
    result_of,
    rule,
)

_RANDOM = "mul add " * 10  # ten rounds of Philox give four numbers
_OPERATIONS = {
    "add": "add sub rsub neg abs sign sgn floor ceil round trunc frac where masked_fill relu threshold "
    "threshold_backward "
    "hardtanh_backward leaky_relu leaky_relu_backward bitwise_and bitwise_or bitwise_xor bitwise_not __lshift__ "
    "__rshift__ bitwise_left_shift bitwise_right_shift nan_to_num copysign tril triu",
    "mul": "mul square native_dropout_backward",
    "max": "clamp clamp_min clamp_max hardtanh maximum minimum fmax fmin",
    "fma fma": "addcmul lerp tanh_backward sigmoid_backward hardsigmoid hardswish hardswish_backward "
    "hardsigmoid_backward mse_loss_backward _prelu_kernel",
    "div mul": "div reciprocal sqrt rsqrt remainder fmod floor_divide addcdiv",
    "mul exp add": "exp exp2 expm1 log log2 log10 log1p sin cos elu elu_backward",
    "exp add div mul": "sigmoid silu tanh softplus softplus_backward silu_backward mish mish_backward logit atan2 "
    "log_sigmoid_forward log_sigmoid_backward xlogy",
    "fma " * 30 + "exp": "gelu erf erfc erfinv gelu_backward",
}
_COMPARISONS = (
    "eq ne lt le gt ge isnan isinf isneginf isposinf logical_and logical_or logical_not logical_xor"
)
_OPTIMISER_CHUNK, _CHUNKS_A_LAUNCH, _TENSORS_A_LAUNCH = 65536, 320, 36  # multi_tensor_apply's limits


def _arithmetic(operations: str, dtype: str | None, call: TorchCall) -> Iterator[KernelStep]:
    operands = call.operands()
    if not call.results and call.name in ("clamp", "abs") and len(operands) > 1:
        operands.pop()  # a trace shows the variant with `out`
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    tiles = [each for each in operands if each.shape] or operands
    widest = max(
        tiles, key=lambda each: (each.dtype[0] in "fc" or each.dtype == "bf16", DTYPE_BYTES[each.dtype])
    )
    order = next(
        (each.order() for each in operands if each.shape == shape and each.stored_size == each.size), None
    )
    out = (
        operands[0]
        if call.name.endswith("_") and call.name[0] != "_"
        else result_of(call, shape, dtype or widest.dtype, order)
    )
    step = pointwise(operands, [out], operations)
    if call.name == "gelu" and out.shape and out.stored_size == operands[0].stored_size == out.size:
        sizes = {"op": "gelu", "m": out.size // out.shape[-1], "n": out.shape[-1], "a_dtype": format_of(out)}
        step = step._replace(in_library=KernelStep(sizes, {"a": operands[0]}, {"out": out}))
    yield step


for _operations, _names in {**_OPERATIONS, "max add": _COMPARISONS}.items():
    for _name in _names.split():
        RULES[_name] = RULES[f"{_name}_"] = partial(
            _arithmetic, _operations, "bool" if _names == _COMPARISONS else None
        )


@rule("masked_fill", needs_results=True)
def _filled_copy(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([call[0]], call.results)
    yield pointwise([*call.results, call[1]], call.results, "add")


@rule("pow pow_")
def _power(call: TorchCall) -> Iterator[KernelStep]:
    yield from _arithmetic("mul" if call[1] in (1, 2, 3) else "log mul exp", None, call)


@rule("fill_ zero_")
def _fill(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([], [call[0]])


@rule("uniform_ normal_ bernoulli_ random_ exponential_")
def _draw(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([], [call[0]], _RANDOM)


@rule("arange linspace eye")
def _count(call: TorchCall) -> Iterator[KernelStep]:
    steps = call[1] - call[0] if call.name == "arange" and all(type(call[at]) is int for at in (0, 1)) else 1
    yield pointwise([], [result_of(call, (max(1, steps),), "int64")], "fma")


@rule(
    "zeros ones full zeros_like ones_like full_like new_zeros new_ones new_full scalar_tensor",
    needs_results=True,
)
def _filled(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([], call.results)


@rule("rand randn randint rand_like randn_like randint_like bernoulli normal randperm", needs_results=True)
def _drawn(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([], call.results, _RANDOM)


@rule("copy_")
def _copy(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([call[1]], [call[0]])


@rule("_to_copy clone", needs_results=True)
def _copied(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([call[0]], call.results)


@rule("constant_pad_nd slice_backward select_backward", needs_results=True)
def _padded(call: TorchCall) -> Iterator[KernelStep]:
    source, (out,) = call[0], call.results
    strides = list(out.strides)
    if call.name == "select_backward":
        del strides[call[2]]
    yield pointwise([], [out])
    yield pointwise([source], [out._replace(shape=source.shape, strides=tuple(strides))])


@rule(
    "repeat unfold_backward reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d pixel_shuffle",
    True,
)
def _spread(call: TorchCall) -> Iterator[KernelStep]:
    (out,) = call.results
    shape = (ceil_div(out.size, call[0].size), min(out.size, call[0].size))
    yield pointwise(
        [call[0]._replace(shape=shape, strides=(0, 1))], [out._replace(shape=shape, strides=(shape[1], 1))]
    )


@rule("roll flip")
def _shifted(call: TorchCall) -> Iterator[KernelStep]:
    step = pointwise([flat(call[0])], [flat(like(call, call[0]))], purpose="indexed")
    yield step._replace(repeats=len(call[1] or (1,)) if call.name == "roll" else 1)


@rule("native_dropout")
def _dropout(call: TorchCall) -> Iterator[KernelStep]:
    out = like(call, call[0])
    yield pointwise([call[0]], [out, result_of(call, out.shape, "bool", out.order(), at=1)], _RANDOM)


@rule("cat")
def _concatenate(call: TorchCall) -> Iterator[KernelStep]:
    """One kernel copies all the parts, and it is a slow one if any has gaps or lies in another order."""
    parts = [each for each in call[0] or () if each.size]
    if parts:
        out = flat(result_of(call, (sum(each.size for each in parts),), parts[0].dtype))
        is_plain = all(each.is_laid_out() for each in parts) or all(
            each.is_laid_out(parts[0].order()) and each.strides[1:2] == (1,) for each in parts
        )
        is_plain = is_plain and len(parts) == len(call[0])  # an empty part counts as one in another order
        run = 1 if is_plain else min(each.shape[-1] for each in parts)
        shape = (1, out.size) if is_plain else (max(1, out.size // run), run)
        source = parts[0]._replace(shape=shape, strides=(2 * shape[1], 1))
        yield pointwise([source], [out._replace(shape=shape, strides=(shape[1], 1))], purpose="concatenate")


@rule("stack", needs_results=True)
def _stack(call: TorchCall) -> Iterator[KernelStep]:
    yield from _concatenate(call)


def _over_lists(tensors: Sequence[Operand], reads: int, writes: int, operations: str) -> Iterator[KernelStep]:
    """Each launch takes a limited number of tensors, and of chunks of them."""
    if tensors:
        chunks = sum(ceil_div(each.size, _OPTIMISER_CHUNK) for each in tensors)
        launches = max(ceil_div(chunks, _CHUNKS_A_LAUNCH), ceil_div(len(tensors), _TENSORS_A_LAUNCH))
        each = dense((max(1, sum(each.size for each in tensors) // launches),), tensors[0].dtype)
        step = pointwise([each] * reads, [each] * writes, operations, "optimiser")
        yield KernelStep(step.settings, repeats=launches)


@rule("_fused_adam_ _fused_adamw_")
def _adam(call: TorchCall) -> Iterator[KernelStep]:
    yield from _over_lists(call[0] or (), 4, 3, "fma fma fma fma rsqrt div fma")


@rule("_fused_sgd_ _fused_adagrad_")
def _momentum(call: TorchCall) -> Iterator[KernelStep]:
    yield from _over_lists(call[0] or (), 3, 2, "fma fma")


_FOREACH = "add sub mul div lerp addcmul addcdiv sqrt neg abs pow reciprocal "
_FOREACH += "maximum minimum clamp_min clamp_max copy zero norm"


@rule(" ".join(f"_foreach_{name} _foreach_{name}_" for name in _FOREACH.split()))
def _foreach(call: TorchCall) -> Iterator[KernelStep]:
    lists = [
        each for each in call.arguments if isinstance(each, tuple) and each and isinstance(each[0], Operand)
    ]
    yield from _over_lists(lists[0] if lists else (), len(lists), 1, "fma")
