"""2:4 sparsity: of every four units along k, two are kept, and metadata says which.

A unit is one element, or for FP4 a pair of them (4:8 in pairs). For a block-scaled sparse weight, quantise
the kept values: a block of 32 of them spans 64 along k, as the hardware has it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubevec.arithmetic import Floats
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import as_floats
from cubevec.number_formats.packing import Bytes, pack_codes, unpack_codes

_GROUP = 4
_KEPT = 2
_POSITION_BITS = 2


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Half of a matrix, and where that half stood."""

    kept: Floats
    """Rows x half the columns. A ragged last group is first padded with zeros."""
    metadata: Bytes
    """Two bits for each kept unit: its position in its group, the lower position first."""


def sparse_unit(number_format: NumberFormat) -> int:
    """Neighbouring elements that are kept or dropped together."""
    return 2 if number_format.bits == 4 else 1


def prune(values: ArrayLike, unit: int = 1) -> SparseMatrix:
    """Keep the two units of largest magnitude in each group of a matrix; of equal ones, the first."""
    matrix = np.atleast_2d(as_floats(values))
    rows, cols = matrix.shape
    groups = np.pad(matrix, ((0, 0), (0, -cols % (_GROUP * unit)))).reshape(rows, -1, _GROUP, unit)
    magnitudes = np.abs(groups).sum(axis=-1)
    magnitudes[np.isnan(magnitudes)] = np.inf  # pruning must not hide a NaN
    positions = np.sort(np.argsort(-magnitudes, axis=-1, kind="stable")[..., :_KEPT], axis=-1)
    kept = np.take_along_axis(groups, positions[..., np.newaxis], axis=2)
    metadata = pack_codes(positions.reshape(rows, -1).astype(np.uint8), _POSITION_BITS)
    return SparseMatrix(kept.reshape(rows, -1), metadata)


def expand(kept: NDArray[Any], metadata: Bytes, cols: int, unit: int = 1) -> NDArray[Any]:
    """The dense matrix of `cols` columns, with zeros where values were dropped."""
    rows = kept.shape[0]
    units = kept.reshape(rows, -1, _KEPT, unit)
    positions = unpack_codes(metadata, _POSITION_BITS, kept.shape[1] // unit).reshape(rows, -1, _KEPT, 1)
    dense = np.zeros((rows, units.shape[1], _GROUP, unit), kept.dtype)
    np.put_along_axis(dense, positions, units, axis=2)
    return dense.reshape(rows, -1)[:, :cols]
