"""Codes to bytes and back. A row is a little-endian stream of bits: its first code takes the lowest bits."""

import math

import numpy as np
from numpy.typing import NDArray

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.number_formats.blocks import Pair
from cubevec.number_formats.catalog import ELEMENT_BITS, NumberFormat
from cubevec.number_formats.elements import Codes
from cubevec.number_formats.quantize import Quantized, Scaling
from cubevec.number_formats.scales import has_tensor_scale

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


def pack(quantized: Quantized) -> bytes:
    """The rows of elements, then the scales, the zero points and the tensor scale, where it has them."""
    number_format, scaling = quantized.number_format, quantized.scaling
    parts = [pack_codes(quantized.codes, number_format.bits)]
    if scaling.scales is not None and number_format.scale:
        parts.append(pack_codes(scaling.scales, ELEMENT_BITS[number_format.scale]))
    if scaling.zero_points is not None:
        parts.append(pack_codes(scaling.zero_points.ravel(), number_format.bits))
    if has_tensor_scale(number_format):
        parts.append(np.array([scaling.tensor_scale], "<f4").view(np.uint8))
    return b"".join(part.tobytes() for part in parts)


def unpack(data: bytes, number_format: NumberFormat, shape: Pair) -> Quantized:
    """The matrix that `pack` turned into `data`."""
    with_tensor_scale = number_format.model_copy(update={"tensor_scale": has_tensor_scale(number_format)})
    if len(data) != (size := with_tensor_scale.stored_bytes(*shape)):
        matrix = f"{shape[0]} x {shape[1]} in {number_format.name}"
        raise InputError(f"{matrix} takes {size:,} bytes, but {len(data):,} were given")
    codes, rest = _take(np.frombuffer(data, np.uint8), number_format.bits, shape)
    scales = zero_points = None
    scale_shape = number_format.scale_shape(*shape)
    if number_format.scale:
        scales, rest = _take(rest, ELEMENT_BITS[number_format.scale], scale_shape)
    if number_format.zero_point:
        zero_points, rest = _take(rest, number_format.bits, (1, math.prod(scale_shape)))
        zero_points = zero_points.reshape(scale_shape)
    tensor_scale = float(rest.view("<f4")[0]) if rest.size else 1.0
    return Quantized(number_format, codes, Scaling(scales, zero_points, tensor_scale))


def _take(data: Bytes, bits: int, shape: Pair) -> tuple[Codes, Bytes]:
    rows, cols = shape
    size = rows * _row_bytes(cols, bits)
    return unpack_codes(data[:size].reshape(rows, -1), bits, cols), data[size:]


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
