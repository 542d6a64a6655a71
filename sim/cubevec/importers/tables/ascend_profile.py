"""msprof's op_summary and torch_npu's kernel_details: one row for each kernel that ran."""

import re
from dataclasses import replace
from math import prod
from typing import NamedTuple

from cubevec.importers.tables.matmuls import dtype_name, matmul
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, RowError, Settings

_MATMUL = re.compile(r"((weight)?quant)?(batch)?matmul(v\d+)?")
_GROUPED = re.compile(r"groupedmatmul(v\d+)?")
_DTYPES = {"float8_e4m3": "fp8_e4m3", "float4_e2m1": "fp4_e2m1", "uint8": "int8"}
_INT4_IN_A_WORD = 8


class _Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    fractal: bool


def is_op_summary(keys: list[str]) -> bool:
    return "op_type" in keys and "task_duration_us" in keys


def is_kernel_details(keys: list[str]) -> bool:
    return "type" in keys and "duration_us" in keys and ("input_shapes" in keys or "accelerator_core" in keys)


def _tensor(record: Record, side: str, index: int) -> _Tensor:
    def part(column: str) -> str:
        parts = record.text(f"{side}_{column}").replace('"', "").split(";")
        return parts[index].strip().lower() if index < len(parts) else ""

    if not re.fullmatch(r"[1-9]\d{0,11}(\s*,\s*[1-9]\d{0,11}){0,8}", part("shapes")):
        raise RowError(f"{side} {index + 1} has no usable shape; profile at level 1, which records shapes")
    shape = tuple(map(int, part("shapes").split(",")))
    fractal = "nz" in part("formats")
    if fractal and len(shape) >= 4:
        *batch, col_blocks, row_blocks, rows, cols = shape
        shape = (*batch, row_blocks * rows, col_blocks * cols)
    dtype = part("data_types").removeprefix("dt_")
    return _Tensor(shape, _DTYPES.get(dtype, dtype), fractal)


def _weight_layout(weight: _Tensor, n: int, k: int) -> str:
    """No column says whether the weight is transposed. A square one is taken as a linear layer's."""
    values = prod(weight.shape[-2:]) * (_INT4_IN_A_WORD if weight.dtype == "int32" else 1)
    if weight.fractal and n * k <= values <= (n + 64) * (k + 64):
        return "nz"
    if values == n * k and weight.shape[-2] in (n, k):
        return "nk" if weight.shape[-2] == n else "kn"
    raise RowError(f"the weight's shape {weight.shape} does not fit n = {n} and k = {k}")


def _matmul(record: Record, grouped: bool) -> Settings:
    a, weight, out = _tensor(record, "input", 0), _tensor(record, "input", 1), _tensor(record, "output", 0)
    if min(len(a.shape), len(weight.shape), len(out.shape)) < 2 or out.shape[-2] not in a.shape[-2:]:
        raise RowError(f"the shapes {a.shape} and {weight.shape} do not multiply to {out.shape}")
    if grouped and len(out.shape) > 2:
        raise RowError("this grouped matmul has its groups along k, which cubevec does not simulate")
    rows, n = out.shape[-2:]
    k = prod(a.shape[-2:]) // rows
    settings = matmul(prod(out.shape[:-1]), n, k, groups=prod(weight.shape[:-2]))
    a_dtype, w_dtype = dtype_name(a.dtype), "int4" if weight.dtype == "int32" else dtype_name(weight.dtype)
    if a_dtype == w_dtype == "fp32" and record.text("hf32_eligible").lower() == "yes":
        a_dtype = w_dtype = "tf32"
    layout = _weight_layout(weight, n, k)
    if grouped and layout == "nk" and n == k:
        layout = "kn"  # as experts' weights are kept
    return settings | {
        "a_dtype": a_dtype,
        "w_dtype": w_dtype,
        "out_dtype": dtype_name(out.dtype),
        "w_layout": layout,
    }


def _cast(record: Record, row: Row) -> Row:
    """A cast of indices or masks counts as another op."""
    source, result = _tensor(record, "input", 0), _tensor(record, "output", 0)
    size: Settings = {"op": "cast", "m": prod(source.shape[:-1]), "n": source.shape[-1]}
    try:
        types: Settings = {"a_dtype": dtype_name(source.dtype), "out_dtype": dtype_name(result.dtype)}
    except RowError as error:
        other_op = f"Cast from {source.dtype} to {result.dtype}" if source.dtype and result.dtype else None
        return replace(row, settings=size, other_op=other_op, failure=str(error))
    return _with_ratios(record, replace(row, settings=size | types), on_vector=True)


def _with_ratios(record: Record, row: Row, on_vector: bool) -> Row:
    core_time_us = record.measure("aiv_time_us" if on_vector else "aicore_time_us")
    if core_time_us and row.time_us and core_time_us > row.time_us:
        note = "its core time exceeds its duration, so its pipe ratios are left out"
        return replace(row, notes=(*row.notes, note))
    return replace(row, pipe_ratios=record.pipe_ratios("aiv_" if on_vector else "aic_"))


def read_row(record: Record) -> Row:
    op_type = record.text(record.first("op_type", "type")) or "unnamed"
    row = record.row(
        name=record.text(record.first("op_name", "name")),
        time_us=record.measure(record.first("task_duration_us", "duration_us")) or None,
    )
    is_cast, grouped = op_type.lower() == "cast", bool(_GROUPED.fullmatch(op_type.lower()))
    if not (is_cast or grouped or _MATMUL.fullmatch(op_type.lower())):
        return replace(row, other_op=op_type, failure=f"{op_type} is not a matmul, grouped matmul or cast")
    try:
        if is_cast:
            return _cast(record, row)
        settings = _matmul(record, grouped)
    except RowError as error:
        return replace(row, failure=str(error))
    notes = ("a profile lacks the tokens of each expert, so they are spread evenly",) if grouped else ()
    return _with_ratios(record, replace(row, settings=settings, notes=notes), on_vector=False)
