"""Codes to bytes and back. A row is a little-endian stream of bits: its first code takes the lowest bits."""

import math

import numpy as np
from numpy.typing import NDArray

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.elements import Codes

Bytes = NDArray[np.uint8]


def pack_codes(codes: Codes, bits: int) -> Bytes:
    """Codes of `bits` bits, packed along the last axis. Each row is padded with zeros to a whole byte."""
    if bits % 8 == 0:
        return codes.astype(f"<u{bits // 8}", order="C").view(np.uint8)
    return _regroup(codes & (2**bits - 1), bits, 8, _row_bytes(codes.shape[-1], bits))


def unpack_codes(packed: Bytes, bits: int, count: int) -> Codes:
    """The first `count` codes of each row of `packed`."""
    if packed.shape[-1] < _row_bytes(count, bits):
        raise ValueError(f"{packed.shape[-1]} bytes cannot hold {count} codes of {bits} bits")
    if bits % 8 == 0:
        size = bits // 8
        return np.ascontiguousarray(packed[..., : count * size]).view(f"<u{size}").astype(f"u{size}")
    return _regroup(packed, 8, bits, count)


def _row_bytes(count: int, bits: int) -> int:
    return ceil_div(count * bits, 8)


def _regroup(fields: Codes, bits: int, new_bits: int, new_count: int) -> Bytes:
    """The same stream of bits, cut into fields of another width, by way of words that hold both whole."""
    word_bits = math.lcm(bits, new_bits)
    per_word, new_per_word = word_bits // bits, word_bits // new_bits
    word_type = np.min_scalar_type(2**word_bits - 1)
    words = np.zeros((*fields.shape[:-1], ceil_div(fields.shape[-1], per_word)), word_type)
    for place in range(per_word):
        field = fields[..., place::per_word]
        words[..., : field.shape[-1]] |= field.astype(word_type) << place * bits
    regrouped = np.empty((*words.shape, new_per_word), np.uint8)
    for place in range(new_per_word):
        regrouped[..., place] = (words >> place * new_bits) & (2**new_bits - 1)
    return regrouped.reshape(*words.shape[:-1], -1)[..., :new_count]
