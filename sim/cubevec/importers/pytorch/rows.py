"""Rules for reductions, norms, softmaxes, losses and sorting."""

from collections.abc import Iterator
from math import prod

from cubevec.importers.pytorch.calls import Operand, TorchCall, dense
from cubevec.importers.pytorch.steps import (
    KernelStep,
    flat,
    format_of,
    like,
    made_contiguous,
    pointwise,
    reduction,
    result_of,
    rule,
)

_MOMENTS = "add fma div fma"  # Welford's running mean and variance
_AXES_AT = {"linalg_vector_norm": 2, "norm": 2}


@rule(
    "sum mean nansum prod amax amin max min argmax argmin all any var std var_mean "
    "std_mean linalg_vector_norm norm aminmax count_nonzero histc"
)
def _reduce(call: TorchCall) -> Iterator[KernelStep]:
    source, given = call[0], call[_AXES_AT.get(call.name, 1)]
    if isinstance(given, Operand):  # `max` of two tensors
        yield pointwise([source, given], [like(call, source)], "max")
        return
    axes = (
        (given,) if type(given) is int and call.name != "histc" else given if isinstance(given, tuple) else ()
    )
    axes = tuple(axis % max(1, len(source.shape)) for axis in axes) or tuple(range(len(source.shape)))
    out = result_of(call, [size for axis, size in enumerate(source.shape) if axis not in axes], source.dtype)
    yield reduction([source], axes, _MOMENTS if call.name.startswith(("var", "std")) else "add", out)


@rule("cumsum cumsum_ cumprod cummax cummin logcumsumexp")
def _scan(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([flat(call[0])], [flat(like(call, call[0]))], "add add", "indexed")


@rule("mse_loss smooth_l1_loss huber_loss binary_cross_entropy")
def _loss(call: TorchCall) -> Iterator[KernelStep]:
    each = dense(call[0].shape, call[0].dtype)
    yield pointwise([call[0], call[1]], [each], "add mul")
    yield reduction([each], range(len(each.shape)), "add")


def _row_op(op: str, call: TorchCall, width: int, **tensors: Operand) -> list[KernelStep]:
    steps: list[KernelStep] = []
    reads = {name: made_contiguous(each, steps) for name, each in tensors.items()}
    source = reads["a"]
    out = result_of(call, source.shape, source.dtype)
    settings = {"op": op, "m": source.size // width, "n": width, "a_dtype": format_of(source)}
    return [*steps, KernelStep(settings | {"out_dtype": format_of(out)}, reads, {"out": out})]


def _axis_size(operand: Operand, axis: int | None) -> int:
    return operand.shape[-1 if axis is None else axis] if operand.shape else 1


@rule("_softmax _log_softmax")
def _softmax(call: TorchCall) -> list[KernelStep]:
    return _row_op("softmax", call, _axis_size(call[0], call[1]), a=call[0])


@rule("_safe_softmax", needs_results=True)
def _safe_softmax(call: TorchCall) -> Iterator[KernelStep]:
    """It then looks for rows that were all masked, and clears them."""
    (out,), masked = call.results, dense(call[0].shape, "bool")
    yield from _softmax(call)
    yield pointwise([call[0]], [masked], "max")
    yield reduction([masked], [-1], "add")
    yield pointwise([dense((*out.shape[:-1], 1), "bool"), out], [out], "add")


@rule("_softmax_backward_data _log_softmax_backward_data")
def _softmax_backward(call: TorchCall) -> Iterator[KernelStep]:
    if call.name == "_softmax_backward_data":
        yield pointwise([call[0], call[1]], [like(call, call[1])], "mul")
    yield from _row_op("softmax_backward", call, _axis_size(call[0], call[2]), a=call[1], change=call[0])


@rule("nll_loss_forward nll_loss2d_forward")
def _picked_loss(call: TorchCall) -> Iterator[KernelStep]:
    yield reduction([flat(call[1])], [0], "add")


@rule("nll_loss_backward nll_loss2d_backward")
def _picked_loss_backward(call: TorchCall) -> Iterator[KernelStep]:
    yield pointwise([], [like(call, call[1])])
    yield pointwise([call[2]], [dense(call[2].shape, call[1].dtype)], "div", "indexed")


@rule("native_layer_norm _fused_rms_norm")
def _norm(call: TorchCall) -> list[KernelStep]:
    op = "layernorm" if call.name == "native_layer_norm" else "rmsnorm"
    return _row_op(op, call, prod(call[1] or call[0].shape[-1:]), a=call[0])


@rule("native_layer_norm_backward _fused_rms_norm_backward")
def _norm_backward(call: TorchCall) -> Iterator[KernelStep]:
    width, wanted = prod(call[2] or call[1].shape[-1:]), call.arguments[-1] or (True, True)
    steps = _row_op("norm_backward", call, width, a=call[1], change=call[0])
    yield from steps if wanted[0] else steps[:-1]
    if any(wanted[1:]):
        rows = [
            each._replace(shape=(each.size // width, width), strides=(width, 1))
            for each in steps[-1].reads.values()
        ]
        yield reduction(rows, [0], "add fma fma", purpose="norm_weights")


def _not_channels(source: Operand) -> list[int]:
    return [axis for axis in range(len(source.shape)) if axis != 1]


def _batch_norm_pass(inputs: list[Operand], out: Operand) -> KernelStep:
    return pointwise([flat(each) for each in inputs], [flat(out)], "add mul fma", "batch_norm")


@rule(
    "native_batch_norm _native_batch_norm_legit cudnn_batch_norm "
    "_native_batch_norm_legit_no_training _batch_norm_with_update"
)
def _batch_norm(call: TorchCall) -> Iterator[KernelStep]:
    """Small kernels update the statistics, or turn the stored ones into a mean and a scale."""
    source, channels = call[0], dense(call[0].shape[1:2], "fp32")
    learns = call[5] is True or call[3] is True or call.name == "_batch_norm_with_update"
    if learns:
        yield reduction([source], _not_channels(source), _MOMENTS, purpose="batch_norm")
    yield KernelStep(pointwise([channels], [channels], "rsqrt").settings, repeats=1 if learns else 2)
    yield _batch_norm_pass([source], like(call, source))


@rule("native_batch_norm_backward cudnn_batch_norm_backward")
def _batch_norm_backward(call: TorchCall) -> Iterator[KernelStep]:
    yield reduction([call[1], call[0]], _not_channels(call[1]), "add add fma", purpose="batch_norm")
    yield _batch_norm_pass([call[1], call[0]], like(call, call[1]))


def _by_channel(operand: Operand) -> tuple[Operand, Operand]:
    """A contiguous tensor as a row for each channel of each sample, and a number for each row."""
    rows, width = prod(operand.shape[:2]), prod(operand.shape[2:])
    return operand._replace(shape=(rows, width), strides=(width, 1)), dense((rows, 1), "fp32")


@rule("native_group_norm")
def _group_norm(call: TorchCall) -> Iterator[KernelStep]:
    (source, factors), groups = _by_channel(call[0]), call[0].shape[0] * (call[6] or 1)
    grouped = source._replace(shape=(groups, source.size // groups), strides=(source.size // groups, 1))
    yield reduction([grouped], [1], _MOMENTS, purpose="group_norm")
    yield pointwise([factors], [factors], "fma")
    yield pointwise([source, factors, factors], [_by_channel(like(call, call[0]))[0]], "fma")


@rule("native_group_norm_backward")
def _group_norm_backward(call: TorchCall) -> Iterator[KernelStep]:
    (change, factors), (source, _) = _by_channel(call[0]), _by_channel(call[1])
    yield reduction([change, source], [1], "add fma", purpose="batch_norm")
    yield pointwise([factors], [factors], "fma")._replace(repeats=3)
    yield pointwise([change, source, factors], [_by_channel(like(call, call[1]))[0]], "fma fma")


@rule("_weight_norm_interface _weight_norm_interface_backward")
def _weight_norm(call: TorchCall) -> Iterator[KernelStep]:
    yield reduction([flat(call[0])], [0], "fma")
    yield pointwise([flat(call[0])], [flat(like(call, call[0]))], "mul")


@rule("sort topk")
def _sort(call: TorchCall) -> Iterator[KernelStep]:
    source = call[0]
    axis = call[2] if call.name == "topk" or isinstance(call[1], bool) else call[1]
    yield sorting(
        source,
        _axis_size(source, axis if type(axis) is int else None),
        call[1] if call.name == "topk" else None,
    )


def sorting(keys: Operand, width: int, top_k: int | None = None) -> KernelStep:
    """Of rows of that width. Keys of 64 bits take two rounds."""
    settings = {"op": "sort", "m": keys.size // width, "n": width, "a_dtype": format_of(keys), "top_k": top_k}
    return KernelStep(settings, {"a": keys}, repeats=2 if keys.dtype == "int64" else 1)
