"""Rows that do not start on a multiple of 16 bytes, which a GPU's copy engine and wide loads need."""

from math import gcd

from cubevec.number_formats.catalog import NumberFormat

WIDEST_ACCESS_BYTES = 16


def row_alignment_bytes(length: int, dtype: NumberFormat) -> int:
    """Of rows that are so many elements long. Rows of one element lie together, as a vector."""
    if length == 1:
        return WIDEST_ACCESS_BYTES
    return max(1, gcd(length * dtype.bits, 8 * WIDEST_ACCESS_BYTES) // 8)
