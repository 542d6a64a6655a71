"""Turning a matrix of real values into what a Program's input tensors hold."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.checking.places import is_metadata
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.number_formats.elements import decode
from cubevec.number_formats.packing import Bytes, unpack_codes
from cubevec.number_formats.quantize import Scaling, decode_elements, largest_finite, quantize
from cubevec.number_formats.scales import choose_tensor_scale
from cubevec.number_formats.sparsity import expand, prune, sparse_unit
from cubevec.program.operands import Tensor


class StoredMatrix(NamedTuple):
    """One matrix of an input."""

    original: Floats
    dequantized: Floats
    entries: dict[Tensor, Floats]
    """For the tensor, and for those of its scales and metadata."""


def store_matrix(
    values: Floats, tensor: Tensor, companions: Sequence[Tensor], unit_scale: bool
) -> StoredMatrix:
    """Prune and quantise. `companions` hold its scales and metadata.

    A tensor's own scale is a kernel argument, which no instruction loads. So the values are first stretched
    to make it a power of two (with `unit_scale`, 1), and it is folded in without error.
    """
    scales = next((each for each in companions if not is_metadata(each)), None)
    dtype = NumberFormat(**(scales or tensor).dtype.model_dump())
    tensor_scale = choose_tensor_scale(dtype, largest_finite(values))
    if tensor_scale != 1:
        values = values * np.float32((1 if unit_scale else _power_of_two(tensor_scale)) / tensor_scale)
    unit = sparse_unit(FORMATS[dtype.element])
    pruned = prune(values, unit) if tensor.dtype.sparse else None
    quantized = quantize(expand(pruned.kept, pruned.metadata, tensor.cols, unit) if pruned else values, dtype)
    scaling = replace(quantized.scaling, tensor_scale=_power_of_two(quantized.scaling.tensor_scale))
    elements = decode_elements(dtype, quantized.codes).astype(np.float32, copy=False)
    if scales:
        entries = {tensor: elements, scales: scale_entries(dtype, scaling)}
    else:
        entries = {tensor: elements * np.float32(scaling.tensor_scale)}
    if pruned:
        entries[tensor] = _kept_first(entries[tensor], pruned.metadata, unit)
        metadata = next(each for each in companions if is_metadata(each))
        entries[metadata] = np.stack([pruned.metadata] * 2, axis=-1, dtype=np.float32)
    return StoredMatrix(values, replace(quantized, scaling=scaling).dequantize(), entries)


def scale_entries(dtype: NumberFormat, scaling: Scaling) -> Floats:
    """Scales and zero points as tensors and tiles of scales hold them, the tensor's own scale included."""
    assert dtype.scale and scaling.scales is not None
    scales = decode(scaling.scales, dtype.scale) * np.float32(scaling.tensor_scale)
    zero_points = np.zeros_like(scales) if scaling.zero_points is None else scaling.zero_points
    return np.stack([scales, zero_points], axis=-1, dtype=np.float32)


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value))


def _kept_first(dense: Floats, metadata: Bytes, unit: int) -> Floats:
    """The kept values moved to the first half of their group, so that only the metadata can place them."""
    rows, cols = dense.shape
    groups = np.pad(dense, ((0, 0), (0, -cols % (4 * unit)))).reshape(rows, -1, 4, unit)
    positions = unpack_codes(metadata, 2, 2 * groups.shape[1]).reshape(rows, -1, 2, 1)
    packed = np.zeros_like(groups)
    packed[:, :, :2] = np.take_along_axis(groups, positions, axis=2)
    return packed.reshape(rows, -1)[:, :cols]
