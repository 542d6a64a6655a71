"""Whole numbers, or arrays of them. A kernel is priced for all of its tiles' sizes at once."""

import math
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Sizes = Any
"""A number, or an array with one for each variant. NumPy is slow on plain numbers, so those stay plain."""

Floats = NDArray[np.floating[Any]]

MIB, GIB = 2**20, 2**30
GOLDEN_SHARE = (5**0.5 - 1) / 2  # its multiples fall evenly over the unit interval
WHOLE = 1024  # shares are in these parts, so that both engines round alike


@overload
def ceil_div(total: int, part: int) -> int: ...
@overload
def ceil_div(total: Sizes, part: Sizes) -> Sizes: ...
def ceil_div(total: Sizes, part: Sizes) -> Sizes:
    """How many parts cover the total."""
    return -(-total // part)


def round_up(value: int, multiple: int) -> int:
    """The least multiple that is not below the value."""
    return ceil_div(value, multiple) * multiple


def power_of_two_within(limit: int) -> int:
    """The greatest power of two that is not above the limit; at least 1."""
    return 1 << max(1, limit).bit_length() - 1


def varies(sizes: Sizes) -> bool:
    """Whether it is an array."""
    return type(sizes) is np.ndarray


def of_variant(sizes: Sizes, variant: int) -> Any:
    """Its value in one variant."""
    return sizes[variant].item() if varies(sizes) else sizes


def largest(sizes: Sizes) -> int:
    """Its greatest value."""
    return int(sizes.max() if varies(sizes) else sizes)


def greater(first: Sizes, second: Sizes) -> Sizes:
    """The greater of the two, variant by variant."""
    return np.maximum(first, second) if varies(first) or varies(second) else max(first, second)


def lesser(first: Sizes, second: Sizes) -> Sizes:
    """The lesser of the two, variant by variant."""
    return np.minimum(first, second) if varies(first) or varies(second) else min(first, second)


def gcd(first: Sizes, second: Sizes) -> Sizes:
    """The greatest common divisor, variant by variant."""
    return np.gcd(first, second) if varies(first) or varies(second) else math.gcd(first, second)


def either(condition: Sizes, if_so: Sizes, if_not: Sizes) -> Sizes:
    """One or the other, variant by variant."""
    if varies(condition):
        return np.where(condition, if_so, if_not)
    return if_so if condition else if_not


def nearest(value: Sizes) -> Sizes:
    """Rounded to a whole number."""
    return np.rint(value).astype(np.int64) if varies(value) else round(value)


def ceiling(value: Sizes) -> Sizes:
    """Rounded up to a whole number."""
    return np.ceil(value).astype(np.int64) if varies(value) else math.ceil(value)
