"""Element types: rounding to them, and their codes. Rounding is always to nearest, ties to even.

A code is an element's bit pattern, in the low bits of an unsigned integer. Values are float32, which holds
every type exactly but int32, whose values are float64.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubevec.arithmetic import Floats, ceil_div
from cubevec.number_formats.catalog import ELEMENT_BITS

Codes = NDArray[np.unsignedinteger[Any]]

_FLOAT_TYPES: dict[str, Any] = {
    "fp32": np.float32,
    "tf32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8_e4m3": ml_dtypes.float8_e4m3fn,
    "fp8_e5m2": ml_dtypes.float8_e5m2,
    "fp8_e4m3_fnuz": ml_dtypes.float8_e4m3fnuz,
    "fp8_e5m2_fnuz": ml_dtypes.float8_e5m2fnuz,
    "fp6_e2m3": ml_dtypes.float6_e2m3fn,
    "fp6_e3m2": ml_dtypes.float6_e3m2fn,
    "fp4_e2m1": ml_dtypes.float4_e2m1fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
}
_TF32_DROPPED_BITS = 13
UE8M0_BIAS = 127


@dataclass(frozen=True)
class Element:
    """The range of an element type."""

    bits: int
    largest: float
    smallest: float
    """The smallest positive value, subnormals included."""
    is_integer: bool
    has_nan: bool

    @property
    def code_dtype(self) -> np.dtype[Any]:
        """The unsigned integer type that holds one code."""
        return np.dtype(f"u{ceil_div(self.bits, 8)}")


@cache
def element_info(element: str) -> Element:
    """The range of one of `ELEMENT_BITS`."""
    bits = ELEMENT_BITS[element]
    if element not in _FLOAT_TYPES:
        return Element(bits, 2.0 ** (bits - 1) - 1, 1.0, is_integer=True, has_nan=False)
    if element == "tf32":
        return Element(bits, (2 - 2.0**-10) * 2.0**127, 2.0**-136, is_integer=False, has_nan=True)
    limits = ml_dtypes.finfo(_FLOAT_TYPES[element])  # type: ignore[no-untyped-call]
    smallest = 2.0**-UE8M0_BIAS if element == "ue8m0" else float(limits.smallest_subnormal)
    return Element(bits, float(limits.max), smallest, is_integer=False, has_nan=bits >= 8)


def as_floats(values: ArrayLike) -> Floats:
    """`values` as float32 where that is exact for their type, and otherwise as float64."""
    array = np.asarray(values)
    return array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, copy=False)


def round_to(values: ArrayLike, element: str, *, saturate: bool = False) -> Floats:
    """The nearest values of the element type, in a new array. See `encode` for overflow and NaN."""
    return decode(encode(values, element, saturate=saturate), element)


def encode(values: ArrayLike, element: str, *, saturate: bool = False) -> Codes:
    """The codes of the nearest values of the element type.

    Overflow gives infinity, or NaN in a type without one; with `saturate`, the largest finite value.
    Integers, FP6 and FP4 have neither: they always saturate, and NaN becomes zero.
    """
    info = element_info(element)
    with np.errstate(over="ignore", invalid="ignore"):
        floats = as_floats(values)
        flat = np.atleast_1d(floats)
        if info.is_integer:
            codes = _encode_integers(flat, info)
        elif element == "fp32":
            codes = _cast(flat, element, saturate)
        elif info.bits <= 8:
            codes = _code_table(element, saturate).take(_sticky_high_half(_sticky_float32(flat)))
        else:
            codes = _cast(_sticky_float32(flat), element, saturate)
    return codes.reshape(floats.shape)


def decode(codes: ArrayLike, element: str) -> Floats:
    """The values of codes. Integers are two's complement, and may also come in a signed array."""
    info = element_info(element)
    unsigned = np.asarray(codes).astype(info.code_dtype, copy=False)
    if info.bits <= 8:
        return np.asarray(_value_table(element).take(unsigned))
    if info.is_integer:
        return unsigned.view(np.int32).astype(np.float64)
    return np.array(unsigned.view(_FLOAT_TYPES[element]), np.float32)


def _encode_integers(values: Floats, info: Element) -> Codes:
    whole = np.rint(values, dtype=np.float64 if info.bits > 8 else None)
    np.clip(whole, -info.largest - 1, info.largest, out=whole)
    whole[np.isnan(whole)] = 0
    codes: Codes = whole.astype(f"i{info.code_dtype.itemsize}").view(info.code_dtype)
    codes &= 2**info.bits - 1
    return codes


def _cast(values: Floats, element: str, saturate: bool) -> Codes:
    info = element_info(element)
    if saturate:
        values = np.clip(values, -info.largest, info.largest)
    if not info.has_nan:
        values = np.where(np.isnan(values), 0, values)
    codes: Codes = values.astype(_FLOAT_TYPES[element]).view(info.code_dtype)
    if element == "tf32":
        unit = 1 << _TF32_DROPPED_BITS
        rounded = (codes + (unit // 2 - 1) + (codes // unit & 1)) // unit * unit
        return np.where(np.isnan(values), np.float32(np.nan).view(np.uint32), rounded)
    return codes


def _sticky_float32(values: Floats) -> Floats:
    """Narrow by rounding to odd, so that the rounding that follows is the only one that shows."""
    if values.dtype == np.float32:
        return values
    narrow = values.astype(np.float32)
    inexact = (narrow != values) & ~np.isnan(values)
    too_large = np.abs(narrow) > np.abs(values)
    sticky: Floats = ((narrow.view(np.uint32) - too_large) | inexact).view(np.float32)
    return sticky


def _sticky_high_half(values: Floats) -> Codes:
    """Each float32 rounded to odd in 16 bits, which decide its rounding to any type of 8 bits or fewer."""
    bits: Codes = values.view(np.uint32)
    high: Codes = bits & np.uint32(0xFFFF)
    high += 0xFFFF  # carries into bit 16 unless the low half is zero
    high |= bits
    high >>= 16
    return high


@cache
def _code_table(element: str, saturate: bool) -> Codes:
    """A look-up is several times as fast as the cast that fills it."""
    return _cast((np.arange(2**16, dtype=np.uint32) << 16).view(np.float32), element, saturate)


@cache
def _value_table(element: str) -> Floats:
    info = element_info(element)
    codes = np.arange(256) % 2**info.bits
    if info.is_integer:
        return np.array(np.where(codes > info.largest, codes - 2**info.bits, codes), np.float32)
    return np.array(codes.astype(np.uint8).view(_FLOAT_TYPES[element]), np.float32)
