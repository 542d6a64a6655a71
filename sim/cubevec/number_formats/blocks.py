"""Between a matrix and an array with one entry for each of its blocks.

A block is (rows, columns), where 0 means all of them, as in a NumberFormat. Last blocks may be ragged.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubevec.arithmetic import ceil_div

Pair = tuple[int, int]


def reduce_blocks(operation: np.ufunc, matrix: NDArray[Any], block: Pair) -> NDArray[Any]:
    """`operation` (such as `np.maximum`) over each block."""
    for axis in (1, 0):
        length = matrix.shape[axis]
        if block[axis] != 1:
            matrix = operation.reduceat(matrix, np.arange(0, length, block[axis] or length), axis=axis)
    return matrix


def spread_blocks(per_block: NDArray[Any], block: Pair, shape: Pair, offset: Pair = (0, 0)) -> NDArray[Any]:
    """Each element's entry of `per_block`, as an array that broadcasts to `shape`.

    The first element lies `offset` rows and columns from the start of block [0, 0]. Spare entries are
    ignored, and too few raise ValueError.
    """
    touched = [blocks_touched(*along) for along in zip(block, shape, offset, strict=True)]
    if any(span.stop > held for span, held in zip(touched, per_block.shape, strict=True)):
        needed = tuple(span.stop for span in touched)
        raise ValueError(f"a {shape} tile at {offset} needs {needed} scales, but has {per_block.shape}")
    spread = per_block[touched[0].start : touched[0].stop, touched[1].start : touched[1].stop]
    for axis in (1, 0):
        if len(touched[axis]) > 1 and block[axis] > 1:
            edges = np.arange(touched[axis].start, touched[axis].stop + 1) * block[axis] - offset[axis]
            edges[0], edges[-1] = 0, shape[axis]
            spread = spread.repeat(edges[1:] - edges[:-1], axis=axis)
    return spread


def blocks_touched(block: int, length: int, offset: int) -> range:
    """The blocks along one axis that hold `length` elements from `offset` on."""
    return range(offset // block, ceil_div(offset + length, block)) if block else range(1)
