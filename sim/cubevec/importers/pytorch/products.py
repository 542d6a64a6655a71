"""Rules for matmuls and attention."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cubevec.importers.pytorch.calls import Operand, TorchCall, dense
from cubevec.importers.pytorch.steps import KernelStep, format_of, made_contiguous, pointwise, result_of, rule

_ATTENTION_ARGUMENTS = {
    # Where the query, `is_causal`, the dropout's probability and the bias are among the arguments.
    "_scaled_dot_product_cudnn_attention": (0, 6, 5, 3),
    "_scaled_dot_product_efficient_attention": (0, 6, 5, 3),
    "_scaled_dot_product_flash_attention": (0, 4, 3, None),
    "_scaled_dot_product_flash_attention_for_cpu": (0, 4, 3, None),
    "_scaled_dot_product_cudnn_attention_backward": (1, 14, 13, 8),
    "_scaled_dot_product_efficient_attention_backward": (1, 11, 9, 4),
    "_scaled_dot_product_flash_attention_backward": (1, 11, 10, None),
    "_scaled_dot_product_flash_attention_for_cpu_backward": (1, 7, 6, None),
}


def _is_turned(matrix: Operand) -> bool:
    """Whether its columns, and not its rows, lie together."""
    return matrix.strides[-1] != 1 and matrix.strides[-2] == 1 and min(matrix.shape[-2:]) > 1


def _product(call: TorchCall, left: Operand, right: Operand, **more: Any) -> list[KernelStep]:
    steps: list[KernelStep] = []
    left, right = (
        each if 1 in each.strides[-2:] or 1 in each.shape[-2:] else made_contiguous(each, steps)
        for each in (left, right)
    )
    (*batch, m, k), n = left.shape, right.shape[-1]
    dtype = "tf32" if call.allows_tf32 and left.dtype == "fp32" else format_of(left)
    out = result_of(
        call, (*batch, m, n), "bf16" if "fp8" in dtype else "int32" if dtype == "int8" else left.dtype
    )
    settings = {"op": "matmul", "m": m, "n": n, "k": k, "batch": batch[0] if batch else 1}
    settings |= {"a_dtype": dtype, "w_dtype": dtype, "out_dtype": format_of(out)}
    settings |= {
        "a_layout": "km" if _is_turned(left) else "mk",
        "w_layout": "nk" if _is_turned(right) or n == 1 else "kn",
    }
    return [*steps, KernelStep(settings | more, {"a": left, "w": right}, {"out": out})]


@rule("mm bmm _int_mm _scaled_mm")
def _matmul(call: TorchCall) -> list[KernelStep]:
    return _product(call, call[0], call[1])


@rule("addmm addmm_ _addmm_activation baddbmm baddbmm_")
def _matmul_and_add(call: TorchCall) -> Iterator[KernelStep]:
    """Only a bias for each column is added in the epilogue. Anything else is first copied into the result."""
    steps = _product(call, call[1], call[2], epilogue=["bias"] if len(call[0].shape) == 1 else [])
    if len(call[0].shape) != 1 and call[3] != 0 and not call.name.endswith("_"):
        yield pointwise([call[0]], [steps[-1].writes["out"]])
    yield from steps


@rule("mv dot addmv")
def _vector_product(call: TorchCall) -> list[KernelStep]:
    left, right = call.operands()[-2:]
    rows = left if len(left.shape) == 2 else left._replace(shape=(1, left.size), strides=(left.size, 1))
    return _product(call, rows, right._replace(shape=(right.size, 1), strides=(1, 1)))


@rule("_grouped_mm _scaled_grouped_mm")
def _grouped(call: TorchCall) -> list[KernelStep]:
    """Where the groups' ends are not known, they are taken to be equal."""
    left, right = call[0], call[1]
    ends = next((each for each in call.operands()[2:] if each.dtype == "int32"), None)
    if ends is None or len(right.shape) == 2:
        if ends is not None:  # the weights' gradient, where the groups divide k
            depth = max(1, left.shape[-1] // ends.size)
            left = left._replace(shape=(ends.size, left.shape[-2], depth), strides=(0, *left.strides[-2:]))
            right = right._replace(shape=(ends.size, depth, right.shape[-1]), strides=(0, *right.strides))
        return _product(call, left, right)
    rows, groups = left.shape[0], ends.size
    totals = (
        ends.values
        if ends.values and ends.values[-1]
        else [rows * (at + 1) // groups for at in range(groups)]
    )
    counts = [end - start for start, end in pairwise((0, *totals))]
    return _product(call, left, right, op="grouped_matmul", group_counts=counts, batch=None, m=None)


@rule(" ".join(_ATTENTION_ARGUMENTS))
def _attention(call: TorchCall) -> Iterator[KernelStep]:
    first, causal, dropout, bias = _ATTENTION_ARGUMENTS[call.name]
    query, key, value = call.arguments[first : first + 3]
    batch, heads, q_len, head_dim = query.shape
    settings = {"op": "attention_backward" if first else "attention", "batch": batch, "heads": heads}
    settings |= {"kv_heads": key.shape[1], "q_len": q_len, "kv_len": key.shape[2], "head_dim": head_dim}
    settings |= {"v_head_dim": value.shape[3], "causal": bool(call[causal]) and q_len <= key.shape[2]}
    settings |= {"a_dtype": "tf32" if query.dtype == "fp32" else format_of(query)}
    settings |= {
        "dropout": bool(call[dropout]) or None,
        "bias": (bias is not None and call[bias] is not None) or None,
    }
    out = result_of(call, (batch, heads, q_len, value.shape[3]), query.dtype)
    yield KernelStep(
        settings, {"q": query}, {"out": out} if not first else {"dq": dense(query.shape, query.dtype)}
    )
