"""A matrix to a number format and back: value = (element - zero point) x block scale x tensor scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cubevec.arithmetic import Floats
from cubevec.number_formats.blocks import Pair, reduce_blocks, spread_blocks
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import Codes, as_floats, decode, element_info, encode
from cubevec.number_formats.scales import (
    choose_scales,
    choose_tensor_scale,
    element_limits,
    element_unit,
    has_tensor_scale,
)


@dataclass(frozen=True, eq=False)
class Scaling:
    """What turns a matrix's elements into values."""

    scales: Codes | None = None
    """The code of each block's scale, in the format's `scale_shape`."""
    zero_points: Codes | None = None
    """One for each block. They are unsigned, and so are the elements that go with them."""
    tensor_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Quantized:
    """A matrix in a number format, with one code in each entry of `codes`."""

    number_format: NumberFormat
    codes: Codes
    scaling: Scaling

    def dequantize(self) -> Floats:
        """The values that it stands for."""
        scaling = self.scaling
        return dequantize_tile(
            self.number_format,
            self.codes,
            scaling.scales,
            scaling.zero_points,
            tensor_scale=scaling.tensor_scale,
        )


def quantize(values: ArrayLike, number_format: NumberFormat) -> Quantized:
    """`values` in a format. Blocks run along the last axis, and all other axes are taken as rows.

    Elements saturate. A block that holds a NaN or an infinity gets a NaN scale.
    """
    floats = np.atleast_2d(as_floats(values))
    matrix = floats.reshape(-1, floats.shape[-1])
    largest = largest_finite(matrix) if has_tensor_scale(number_format) else 0.0
    scaling = choose_scaling(number_format, matrix, choose_tensor_scale(number_format, largest))
    elements = unscale(number_format, matrix, scaling)
    return Quantized(number_format, encode_elements(number_format, elements, scaling), scaling)


def round_trip(values: Floats, number_format: NumberFormat) -> Floats:
    """`values` quantised as a kernel does it, with a tensor scale of 1, and dequantised again."""
    matrix = np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[-1])
    scaling = choose_scaling(number_format, matrix, 1.0)
    codes = encode_elements(number_format, unscale(number_format, matrix, scaling), scaling)
    return Quantized(number_format, codes, scaling).dequantize().reshape(values.shape)


def dequantize_tile(
    number_format: NumberFormat,
    codes: Codes,
    scales: Codes | None = None,
    zero_points: Codes | None = None,
    *,
    offset: Pair = (0, 0),
    tensor_scale: float = 1.0,
) -> Floats:
    """The values of a 2-D tile of codes, as float32.

    `codes[0, 0]` lies `offset` rows and columns from the start of the block of `scales[0, 0]`. So pass either
    the tile's own scales and its offset within its first block, or all scales and its place in the matrix.
    """
    return apply_scales(
        number_format,
        decode_elements(number_format, codes),
        decode(scales, number_format.scale) if scales is not None and number_format.scale else None,
        zero_points,
        offset=offset,
        tensor_scale=tensor_scale,
    )


def decode_elements(number_format: NumberFormat, codes: Codes) -> Floats:
    """The elements before zero points and scales: what a cube that takes the format multiplies."""
    if number_format.zero_point:
        return codes.astype(np.float32)
    elements = decode(codes, number_format.element)
    unit = element_unit(number_format)
    return elements if unit == 1 else elements * unit


def apply_scales(
    number_format: NumberFormat,
    elements: Floats,
    scales: Floats | None,
    zero_points: Floats | Codes | None = None,
    *,
    offset: Pair = (0, 0),
    tensor_scale: float = 1.0,
) -> Floats:
    """`dequantize_tile` for elements and scales that are already numbers. Its inputs are left as they are."""
    if (number_format.scale and scales is None) or (number_format.zero_point and zero_points is None):
        raise ValueError(f"{number_format.name} cannot be dequantised without its scales and zero points")
    block, shape = _block(number_format), (elements.shape[0], elements.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        if zero_points is not None:
            elements = elements - spread_blocks(as_floats(zero_points), block, shape, offset)
        if scales is not None:
            elements = elements * spread_blocks(scales, block, shape, offset)
        return elements if tensor_scale == 1 else elements * np.float32(tensor_scale)


def largest_finite(matrix: Floats) -> float:
    """The largest magnitude that is not NaN or infinite."""
    magnitudes = np.abs(matrix)
    largest = magnitudes.max()
    return float(largest if np.isfinite(largest) else magnitudes[np.isfinite(magnitudes)].max(initial=0))


def choose_scaling(number_format: NumberFormat, matrix: Floats, tensor_scale: float) -> Scaling:
    """The scales and zero points of a matrix, or of a part of one that starts at a block's corner."""
    if number_format.scale is None:
        return Scaling(tensor_scale=tensor_scale)
    block = _block(number_format)
    with np.errstate(over="ignore", invalid="ignore"):
        if not number_format.zero_point:
            # Magnitudes order as their bits do, NaN last, and integers reduce faster.
            magnitude_bits = np.abs(matrix).view(f"i{matrix.itemsize}")
            largest = reduce_blocks(np.maximum, magnitude_bits, block).view(matrix.dtype)
            spans = largest.astype(np.float64) / tensor_scale
            return Scaling(choose_scales(number_format, spans), None, tensor_scale)
        lowest = np.minimum(reduce_blocks(np.minimum, matrix, block), 0, dtype=np.float64) / tensor_scale
        highest = np.maximum(reduce_blocks(np.maximum, matrix, block), 0, dtype=np.float64) / tensor_scale
        scales = choose_scales(number_format, highest - lowest)
        zero_points = np.nan_to_num(np.rint(-lowest / decode(scales, number_format.scale)))
    return Scaling(scales, zero_points.clip(*element_limits(number_format)).astype(np.uint8), tensor_scale)


def unscale(number_format: NumberFormat, matrix: Floats, scaling: Scaling) -> Floats:
    """`matrix` divided by its scales, not yet rounded. Blocks with a NaN scale become zero."""
    if number_format.element == "int32":
        matrix = matrix.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        if scaling.scales is None or number_format.scale is None:
            return matrix if scaling.tensor_scale == 1 else matrix / np.float32(scaling.tensor_scale)
        steps = decode(scaling.scales, number_format.scale) * np.float32(scaling.tensor_scale)
        steps = _for_each(number_format, np.maximum(steps, element_info("fp32").smallest), matrix)
        elements: Floats = matrix / steps
        if (unit := element_unit(number_format)) != 1:
            elements /= unit
    np.copyto(elements, 0, where=np.isnan(steps))
    return elements


def unscaled_limits(
    number_format: NumberFormat, elements: Floats, scaling: Scaling
) -> tuple[Floats | float, Floats | float]:
    """The range outside which the results of `unscale` are clipped."""
    lowest, highest = element_limits(number_format)
    if scaling.zero_points is None:
        return lowest, highest
    zero_points = _for_each(number_format, as_floats(scaling.zero_points), elements)
    return lowest - zero_points, highest - zero_points


def encode_elements(number_format: NumberFormat, elements: Floats, scaling: Scaling) -> Codes:
    """The codes of the results of `unscale`."""
    if not element_info(number_format.element).is_integer:
        return encode(elements, number_format.element, saturate=True)
    if scaling.zero_points is None:
        return encode(elements.clip(*element_limits(number_format)), number_format.element)
    shifted: Floats = np.rint(elements) + _for_each(number_format, as_floats(scaling.zero_points), elements)
    return shifted.clip(*element_limits(number_format)).astype(np.uint8)


def _block(number_format: NumberFormat) -> Pair:
    return number_format.block_rows, number_format.block_cols


def _for_each(number_format: NumberFormat, per_block: Floats, matrix: Floats) -> Floats:
    return spread_blocks(per_block, _block(number_format), (matrix.shape[0], matrix.shape[1]))
