"""The real weights that a case names, and what they say about its `upcast`."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.number_formats.pieces import LazyTensor, quantized_pieces
from cubevec.number_formats.tensor_files import open_tensor
from cubevec.number_formats.upcast import UpcastLoss, is_mx, upcast_loss
from cubevec.ops.case import Case
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.operand_types import operand_types

_FP8 = "fp8_e4m3"


def case_weights(case: ProductCase) -> LazyTensor:
    """The first experts x n rows and k columns of its `weights_file`."""
    assert case.weights_file
    return _corner(case.weights_file, case.weights_tensor, (len(case.counts) * case.n, case.k))


def settle_upcast(case: Case, chip: Chip) -> tuple[Case, dict[str, Any] | None]:
    """The case with `upcast: auto` decided; and, if it names MX weights to widen, what FP8 does to them."""
    if not isinstance(case, ProductCase) or case.weights_file is None:
        return case, None
    weights = case_weights(case)
    if case.schedule.upcast is None or not is_mx(case.w_dtype):
        return case, None
    saved = case.weights_file.expanduser().stat()
    version = (saved.st_mtime_ns, saved.st_size)
    loss = _loss(case.weights_file, version, case.weights_tensor, weights.matrix_shape, case.w_dtype)
    if case.schedule.upcast == "auto" and loss.proven_lossless and _fp8_route_exists(case, chip):
        case = case.model_copy(update={"schedule": case.schedule.model_copy(update={"upcast": _FP8})})
    return case, loss_figures(loss)


def loss_figures(loss: UpcastLoss) -> dict[str, Any]:
    """As JSON data."""
    return {
        "values": loss.values,
        "changed": loss.changed,
        "changed_share": loss.changed / loss.values,
        "proven_lossless": loss.proven_lossless,
        "lowest_exponent": min(loss.exponents, default=None),
        "highest_exponent": max(loss.exponents, default=None),
        "lossless_shift": loss.lossless_shift,
    }


def _fp8_route_exists(case: ProductCase, chip: Chip) -> bool:
    """Whether the weights need widening, and A is FP8 that the cube takes as it is."""
    a = case.a_format
    if a.element != _FP8 or a.block_cols or not chip.cube_unit.reads(FORMATS[_FP8]):
        return False
    weight = operand_types(case, chip, case.schedule)[1]
    return weight.multiplied != weight.stored


@lru_cache(maxsize=16)
def _loss(
    path: Path, version: tuple[int, int], name: str | None, shape: tuple[int, int], dtype: NumberFormat
) -> UpcastLoss:
    return upcast_loss(quantized_pieces(_corner(path, name, shape), dtype), _FP8)


def _corner(path: Path, name: str | None, shape: tuple[int, int]) -> LazyTensor:
    try:
        tensor = open_tensor(path.expanduser(), name)
    except InputError as error:
        raise InputError(f"weights_file: {error}") from None
    rows, cols = tensor.matrix_shape
    if rows < shape[0] or cols < shape[1]:
        raise InputError(
            f"weights_file: {tensor.name} has {rows:,} rows of {cols:,}, and the case needs {shape[0]:,} of "
            f"{shape[1]:,}; lower n or k, or name a larger tensor"
        )
    return replace(tensor, shape=shape)
