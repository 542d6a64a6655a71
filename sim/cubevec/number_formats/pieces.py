"""Quantising a matrix that is too large to hold, a piece at a time, with the same result as at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cubevec.arithmetic import Floats
from cubevec.errors import InputError
from cubevec.number_formats.blocks import Pair
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import as_floats
from cubevec.number_formats.quantize import (
    Quantized,
    Scaling,
    choose_scaling,
    encode_elements,
    largest_finite,
    unscale,
)
from cubevec.number_formats.scales import choose_tensor_scale, has_tensor_scale

PIECE_VALUES = 2**17  # a piece and its temporaries stay in a CPU's cache


@dataclass(frozen=True)
class LazyTensor:
    """Values that are read on demand, as a matrix: the last axis is k, and all others are rows."""

    name: str
    shape: tuple[int, ...]
    stored_as: str
    read: Callable[[range, range], Floats]
    """The values in these rows and columns."""

    @property
    def matrix_shape(self) -> Pair:
        """Rows and columns."""
        return int(np.prod(self.shape[:-1])), self.shape[-1]

    def pieces(self) -> Iterator[Floats]:
        """Every value, once."""
        rows, cols = self.matrix_shape
        return (self.read(*piece) for piece in _cut(range(rows), range(cols)))

    @cached_property
    def largest_magnitude(self) -> float:
        """Of the finite values."""
        return max(map(largest_finite, self.pieces()))


def array_tensor(name: str, values: ArrayLike) -> LazyTensor:
    """An array that is already in memory."""
    try:
        array = np.atleast_1d(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: cannot be read as a NumPy array: {error}") from None
    if not array.size or not np.can_cast(array.dtype, np.float64):
        raise InputError(f"{name}: must hold real numbers, not {array.dtype} of shape {array.shape}")
    matrix = array.reshape(-1, array.shape[-1])

    def read(rows: range, cols: range) -> Floats:
        return as_floats(matrix[rows.start : rows.stop, cols.start : cols.stop])

    return LazyTensor(name, array.shape, array.dtype.name, read)


def scaled_pieces(tensor: LazyTensor, number_format: NumberFormat) -> Iterator[tuple[Floats, Scaling]]:
    """Each piece's values and scales. A piece is whole blocks, or a part of one block."""
    largest = tensor.largest_magnitude if has_tensor_scale(number_format) else 0.0
    tensor_scale = choose_tensor_scale(number_format, largest)
    block = number_format.block_shape(*tensor.matrix_shape) if number_format.scale else (1, 1)
    all_rows, all_cols = map(range, tensor.matrix_shape)
    for rows, cols in _cut(all_rows, all_cols, block):
        if len(rows) * len(cols) <= PIECE_VALUES:
            values = tensor.read(rows, cols)
            yield values, choose_scaling(number_format, values, tensor_scale)
        else:
            # One block, whose scale depends on its extremes alone.
            parts = (tensor.read(*part) for part in _cut(rows, cols))
            extremes = np.array([(part.min(), part.max()) for part in parts])
            one_block = number_format.model_copy(update={"block_rows": 0, "block_cols": 0})
            scaling = choose_scaling(one_block, extremes, tensor_scale)
            yield from ((tensor.read(*part), scaling) for part in _cut(rows, cols))


def quantized_pieces(tensor: LazyTensor, number_format: NumberFormat) -> Iterator[Quantized]:
    """`tensor` in a format, piece by piece."""
    for values, scaling in scaled_pieces(tensor, number_format):
        elements = unscale(number_format, values, scaling)
        yield Quantized(number_format, encode_elements(number_format, elements, scaling), scaling)


def _cut(rows: range, cols: range, block: Pair = (1, 1)) -> Iterator[tuple[range, range]]:
    """Regions of as many whole blocks as fit a piece, and at least one."""
    block_rows, block_cols = min(block[0], len(rows)), min(block[1], len(cols))
    width = min(len(cols), max(1, PIECE_VALUES // (block_rows * block_cols)) * block_cols)
    height = max(1, PIECE_VALUES // (block_rows * width)) * block_rows
    for row in range(0, len(rows), height):
        for col in range(0, len(cols), width):
            yield rows[row : row + height], cols[col : col + width]
