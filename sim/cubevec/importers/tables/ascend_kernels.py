"""The case that a profiled Ascend kernel stands for, from its type and its operands."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import prod

from cubevec.importers.tables.ascend_attention import read_attention
from cubevec.importers.tables.ascend_operands import KernelCase, ProfiledKernel, ProfiledTensor, float_type
from cubevec.importers.tables.matmuls import dtype_name, matmul
from cubevec.importers.tables.table import RowError, Settings

_MX_FORMATS = {"fp8_e4m3": "mxfp8", "fp8_e5m2": "mxfp8_e5m2", "fp4_e2m1": "mxfp4"}
_INT4_IN_A_WORD = 8


@lru_cache(maxsize=2**14)
def read_kernel(kernel: ProfiledKernel) -> KernelCase:
    """A matmul or cast that cannot be read is a failure. Any other kernel then counts as another op."""
    name = re.sub(r"(v\d+|common|nd|aicore)+$", "", kernel.op_type.lower())
    read = next((read for pattern, read in _READERS.items() if re.fullmatch(pattern, name)), None)
    if read is None or kernel.on_cpu:
        op = f"{kernel.op_type} on the AI CPU" if read else kernel.op_type
        return KernelCase({}, failure=f"{op} is not an op that cubevec simulates", other_op=op)
    try:
        return read(kernel)
    except RowError as error:
        is_fault = name.endswith(("matmul", "cast"))
        return KernelCase({}, failure=str(error), other_op=None if is_fault else kernel.op_type)


def _matmul(kernel: ProfiledKernel) -> KernelCase:
    a, weight, out = kernel.inputs.tensor(0), kernel.inputs.tensor(1), kernel.outputs.tensor(0)
    if min(len(a.shape), len(weight.shape), len(out.shape)) < 2 or out.shape[-2] not in a.shape[-2:]:
        raise RowError(f"the shapes {a.shape} and {weight.shape} do not multiply to {out.shape}")
    rows, n = out.shape[-2:]
    return KernelCase(_product(kernel, prod(out.shape[:-1]), n, prod(a.shape[-2:]) // rows))


def _grouped_matmul(kernel: ProfiledKernel) -> KernelCase:
    settings = _matmul(kernel).settings
    if len(kernel.outputs.tensor(0).shape) > 2:
        raise RowError("this grouped matmul has its groups along k, which cubevec does not simulate")
    if settings["w_layout"] == "nk" and settings["n"] == settings["k"]:
        settings["w_layout"] = "kn"  # as experts' weights are kept
    return KernelCase(settings, ("a profile lacks the tokens of each expert, so they are spread evenly",))


def _transposed_matmul(kernel: ProfiledKernel) -> KernelCase:
    """The batch may be any axis of A and of the result, so only their sizes count."""
    a, out = kernel.inputs.tensor(0), kernel.outputs.tensor(0)
    m = prod(a.shape[:-1])
    settings = _product(kernel, m, prod(out.shape) // m, a.shape[-1])
    return KernelCase(settings, ("its batches are simulated as if each lay together in memory",))


def _product(kernel: ProfiledKernel, m: int, n: int, k: int) -> Settings:
    a, weight = kernel.inputs.tensor(0), kernel.inputs.tensor(1)
    a_dtype, w_dtype = dtype_name(a.dtype), "int4" if weight.dtype == "int32" else dtype_name(weight.dtype)
    if a_dtype == w_dtype == "fp32" and kernel.allows_hf32:
        a_dtype = w_dtype = "tf32"
    if mx_scales := sum("e8m0" in dtype for dtype in kernel.inputs.dtypes()):
        w_dtype = _MX_FORMATS.get(w_dtype, w_dtype)
        a_dtype = _MX_FORMATS.get(a_dtype, a_dtype) if mx_scales > 1 else a_dtype
    return matmul(m, n, k, groups=prod(weight.shape[:-2])) | {
        "a_dtype": a_dtype,
        "w_dtype": w_dtype,
        "out_dtype": dtype_name(kernel.outputs.tensor(0).dtype),
        "w_layout": _weight_layout(weight, n, k),
    }


def _weight_layout(weight: ProfiledTensor, n: int, k: int) -> str:
    """No column says whether the weight is transposed. A square one is taken as a linear layer's."""
    values = prod(weight.shape[-2:]) * (_INT4_IN_A_WORD if weight.dtype == "int32" else 1)
    if weight.fractal and n * k <= values <= (n + 64) * (k + 64):
        return "nz"
    if values == n * k and len(weight.shape) > 1 and weight.shape[-2] in (n, k):
        return "nk" if weight.shape[-2] == n else "kn"
    raise RowError(f"the weight's shape {weight.shape} does not fit n = {n} and k = {k}")


def _cast(kernel: ProfiledKernel) -> KernelCase:
    """A cast of indices or masks counts as another op."""
    source, result = kernel.inputs.tensor(0), kernel.outputs.tensor(0)
    size: Settings = {"op": "cast", "m": prod(source.shape[:-1]), "n": source.shape[-1]}
    try:
        return KernelCase(size | {"a_dtype": dtype_name(source.dtype), "out_dtype": dtype_name(result.dtype)})
    except RowError as error:
        other_op = f"Cast from {source.dtype} to {result.dtype}" if source.dtype and result.dtype else None
        return KernelCase(size, failure=str(error), other_op=other_op)


def _tokenwise(op: str, result: ProfiledTensor, **more: str) -> KernelCase:
    sizes: Settings = {"op": op, "m": prod(result.shape[:-1]), "n": result.shape[-1]}
    return KernelCase(sizes | {"a_dtype": float_type(result), **more})


def _add(kernel: ProfiledKernel) -> KernelCase:
    if kernel.inputs.tensor(0) != kernel.inputs.tensor(1):
        raise RowError("an add is simulated only on two tensors of one shape and type")
    return _tokenwise("add", kernel.inputs.tensor(0))


_READERS: dict[str, Callable[[ProfiledKernel], KernelCase]] = {
    "((weight)?quant)?(batch)?matmul": _matmul,
    "groupedmatmul": _grouped_matmul,
    "transposebatchmatmul": _transposed_matmul,
    "cast": _cast,
    "add": _add,
    "(gemma)?rmsnorm": lambda kernel: _tokenwise("rmsnorm", kernel.inputs.tensor(0)),
    "(inplace)?addrmsnorm": lambda kernel: _tokenwise("rmsnorm", kernel.inputs.tensor(0), residual="true"),
    "swiglu": lambda kernel: _tokenwise("swiglu", kernel.outputs.tensor(0)),
    "flashattentionscore|(prompt|incre)flashattention|fusedinferattentionscore": read_attention,
}
