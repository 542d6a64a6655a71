"""Rules for convolution, pooling and resampling."""

from collections.abc import Iterator
from math import prod
from typing import Any

from cubevec.arithmetic import ceil_div
from cubevec.importers.pytorch.calls import Operand, TorchCall, dense
from cubevec.importers.pytorch.steps import (
    KernelStep,
    format_of,
    made_contiguous,
    pointwise,
    reduction,
    result_of,
    rule,
)
from cubevec.ops.convolution.case import ConvolutionCase, along_axes
from cubevec.ops.convolution.op import needs_turning


def _channels_last(*operands: Operand) -> list[int] | None:
    """That order of axes, if any of them has it."""
    rank = len(operands[0].shape)
    is_last = any(each.shape[1] > 1 and each.strides[1] == 1 < each.strides[-1] for each in operands)
    return [0, *range(2, rank), 1] if is_last and rank > 3 else None


def _settings(source: Operand, weights: Operand, options: tuple[Any, ...]) -> dict[str, Any]:
    stride, padding, dilation, transposed, _, groups = options
    return {
        "op": "convolution",
        "batch": source.shape[0],
        "channels": source.shape[1],
        "out_channels": weights.shape[1] * groups if transposed else weights.shape[0],
        "size": source.shape[2:],
        "kernel": weights.shape[2:],
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "transposed": transposed,
        "layout": "channels_last" if _channels_last(source, weights) else "channels_first",
        "a_dtype": "tf32" if source.dtype == "fp32" else format_of(source),  # as cuDNN does by default
    }


@rule("convolution _convolution")
def _convolution(call: TorchCall) -> list[KernelStep]:
    """A bias is added by a kernel of its own."""
    steps: list[KernelStep] = []
    order, settings = _channels_last(call[0], call[1]), _settings(call[0], call[1], call.arguments[3:9])
    source, case = made_contiguous(call[0], steps, order), ConvolutionCase.model_validate(settings)
    out = result_of(call, (case.batch, case.out_channels, *case.out_size), source.dtype, order)
    steps.append(KernelStep(settings, {"a": source}, {"out": out}))
    if call[2] is not None and not (case.is_depthwise and order is None):
        steps.append(
            pointwise([out, dense((case.out_channels, *[1] * len(case.size)), out.dtype)], [out], "add")
        )
    return steps


@rule("convolution_backward")
def _convolution_backward(call: TorchCall) -> list[KernelStep]:
    steps: list[KernelStep] = []
    order, settings = _channels_last(call[1], call[2]), _settings(call[1], call[2], call.arguments[4:10])
    change, (of_input, of_weight, of_bias) = made_contiguous(call[0], steps, order), call[10]
    if of_input:
        out = result_of(call, call[1].shape, change.dtype, order)
        steps.append(KernelStep(settings | {"gradient": "input"}, {"a": change}, {"out": out}))
    if of_weight:
        source = made_contiguous(call[1], steps, order)
        steps.append(KernelStep(settings | {"gradient": "weight"}, {"a": change}, {"w": source}))
    if of_bias:
        steps.append(reduction([change], [0, *range(2, len(change.shape))], "add"))
    return steps


def workspace_bytes(call: TorchCall) -> int:
    """What cuDNN borrows during a call: a turned copy of a convolution's input, and of its result."""
    if call.name not in ("convolution", "convolution_backward"):
        return 0
    first = 1 if call.name == "convolution_backward" else 0
    source, options = call[first], call.arguments[first + 3 : first + 9]
    try:
        case = ConvolutionCase.model_validate(_settings(source, call[first + 1], options))
    except ValueError:  # it is empty, or will be priced by its bytes
        return 0
    values = source.size + case.batch * case.out_channels * prod(case.out_size)
    return values * case.a_dtype.bits // 8 if needs_turning(case) else 0


def _window(purpose: str, source: Operand, out: Operand, taps: int) -> KernelStep:
    settings = {"op": "window", "input_size": source.size, "output_size": out.size, "taps": max(1, taps)}
    layout = "channels_last" if _channels_last(source) else "channels_first"
    return KernelStep(
        settings | {"purpose": purpose, "layout": layout, "a_dtype": format_of(source)},
        {"in0": source},
        {"out0": out},
    )


@rule("max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d")
def _pool(call: TorchCall) -> Iterator[KernelStep]:
    source, rank = call[0], 3 if "3d" in call.name else 2
    kernel, stride, padding = (
        along_axes(each, rank) for each in (call[1], call[2] or call[1], call[3] or (0,))
    )
    sides = zip(source.shape[-rank:], kernel, stride, padding, strict=True)
    shape = (
        *source.shape[:-rank],
        *((size + 2 * pad - width) // step + 1 for size, width, step, pad in sides),
    )
    yield _window("pool", source, result_of(call, shape, source.dtype, source.order()), prod(kernel))


@rule(
    "max_pool2d_with_indices_backward max_pool3d_with_indices_backward avg_pool2d_backward avg_pool3d_backward"
)
def _pool_backward(call: TorchCall) -> Iterator[KernelStep]:
    out = result_of(call, call[1].shape, call[1].dtype, call[1].order())
    taps = prod(along_axes(call[2], 3 if "3d" in call.name else 2))
    yield pointwise([], [out])
    yield _window("pool_backward", call[0], out, ceil_div(taps * call[0].size, out.size))


@rule("_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d")
def _adaptive_pool(call: TorchCall) -> Iterator[KernelStep]:
    out = result_of(call, (*call[0].shape[: -len(call[1])], *call[1]), call[0].dtype, call[0].order())
    yield _window("pool", call[0], out, call[0].size // out.size)


@rule("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward")
def _adaptive_pool_backward(call: TorchCall) -> Iterator[KernelStep]:
    yield _window("pool_backward", call[0], result_of(call, call[1].shape, call[1].dtype, call[1].order()), 1)


_RESAMPLING_TAPS = {
    "nearest1d": 1,
    "nearest2d": 1,
    "nearest3d": 1,
    "linear1d": 2,
    "bilinear2d": 4,
    "trilinear3d": 8,
    "bicubic2d": 16,
}


@rule(" ".join(f"upsample_{name} upsample_{name}_backward" for name in _RESAMPLING_TAPS))
def _resample(call: TorchCall) -> Iterator[KernelStep]:
    source, taps = call[0], _RESAMPLING_TAPS[call.name.split("_")[1]]
    is_backward = call.name.endswith("backward")
    sizes = call[1] or [
        int(size * factor) for size, factor in zip(source.shape[2:], call.arguments[-1], strict=True)
    ]
    out = result_of(
        call, call[2] if is_backward else (*source.shape[:2], *sizes), source.dtype, source.order()
    )
    taps = taps * source.size // out.size if is_backward else taps
    blending = "resample_backward" if is_backward else "resample"
    yield _window("nearest" if "nearest" in call.name else blending, source, out, taps)
