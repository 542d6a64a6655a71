"""How scales and zero points are chosen."""

import math

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import UE8M0_BIAS, Codes, element_info, encode, round_to

_UE8M0_NAN = 0xFF


def has_tensor_scale(number_format: NumberFormat) -> bool:
    """Plain types of 8 bits or fewer get one too: their range is too narrow for real data."""
    return number_format.tensor_scale or (number_format.scale is None and number_format.bits <= 8)


def element_unit(number_format: NumberFormat) -> float:
    """What 1 in an element stands for. An MX integer is fixed-point, with two bits before the point."""
    return 2.0 ** (2 - number_format.bits) if _is_mx_integer(number_format) else 1.0


def element_limits(number_format: NumberFormat) -> tuple[float, float]:
    """The lowest and highest element that quantising gives. Symmetric integers leave out the lowest code."""
    info = element_info(number_format.element)
    if number_format.zero_point:
        return 0.0, 2.0**info.bits - 1
    return -info.largest - _is_mx_integer(number_format), info.largest


def choose_tensor_scale(number_format: NumberFormat, largest_magnitude: float) -> float:
    """The FP32 scale that brings a tensor's largest magnitude to the top of what the format can hold."""
    if not has_tensor_scale(number_format) or largest_magnitude == 0:
        return 1.0
    top = _full_scale(number_format.element) * element_unit(number_format)
    if number_format.scale:
        top *= _full_scale(number_format.scale)
    scale = round_to(largest_magnitude / top, "fp32", saturate=True)
    return max(float(scale), element_info("fp32").smallest)


def choose_scales(number_format: NumberFormat, spans: Floats) -> Codes:
    """The code of each block's scale, from its largest magnitude (with zero points: its whole range).

    A span that is not finite gives a NaN scale.
    """
    assert number_format.scale is not None
    if number_format.zero_point:
        top = element_limits(number_format)[1]
    else:
        top = _full_scale(number_format.element) * element_unit(number_format)
    if number_format.scale == "ue8m0":
        # The floor rule would cut up to half of an asymmetric range off one side.
        return _power_of_two(spans, top, number_format.scale_rule == "round_up" or number_format.zero_point)
    scales = np.maximum(spans / top, element_info(number_format.scale).smallest)
    scales[spans == 0] = 1
    scales[~np.isfinite(spans)] = np.nan
    return encode(scales, number_format.scale, saturate=True)


def _power_of_two(spans: Floats, top: float, round_up: bool) -> Codes:
    """Exponents come from frexp, since log2 of a value just below a power of two rounds up to it."""
    fractions, exponents = np.frexp(spans)
    top_fraction, top_exponent = math.frexp(top)
    exponents -= top_exponent
    if round_up:
        exponents += fractions > top_fraction
    codes: Codes = (np.clip(exponents, -UE8M0_BIAS, UE8M0_BIAS) + UE8M0_BIAS).astype(np.uint8)
    codes[spans == 0] = 0
    codes[~np.isfinite(spans)] = _UE8M0_NAN
    return codes


def _full_scale(element: str) -> float:
    """Where scaling puts the largest value. A type with FP32's range would push its scale out of range."""
    largest = element_info(element).largest
    return largest if largest < 2.0**64 else 1.0


def _is_mx_integer(number_format: NumberFormat) -> bool:
    is_integer = element_info(number_format.element).is_integer
    return is_integer and number_format.scale == "ue8m0" and not number_format.zero_point
