"""What is lost when MX weights are widened, with their scales folded in, to a type such as FP8."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cubevec.errors import InputError
from cubevec.number_formats.blocks import spread_blocks
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import UE8M0_BIAS, round_to
from cubevec.number_formats.quantize import Quantized, decode_elements

_SCALE_CODES = 256
_EXPONENTS = np.arange(_SCALE_CODES) - UE8M0_BIAS


@dataclass(frozen=True)
class UpcastLoss:
    """What widening does to given weights, and what their scales alone prove."""

    values: int
    changed: int
    """Values that the wider type rounds, flushes or saturates."""
    exponents: range
    """From the lowest to the highest exponent of the scales. Blocks of zeros do not count."""
    exact_exponents: range
    """The exponents at which the wider type holds every element exactly."""

    @property
    def proven_lossless(self) -> bool:
        """The range check: no weights with these scales can change."""
        return self.lossless_shift == 0

    @property
    def lossless_shift(self) -> int | None:
        """The s nearest 0 such that the check passes with 2^s taken out of every scale, if there is one."""
        if not self.exponents:
            return 0
        least = self.exponents.stop - self.exact_exponents.stop
        most = self.exponents.start - self.exact_exponents.start
        return min(max(0, least), most) if least <= most else None


def upcast_loss(weights: Quantized | Iterable[Quantized], target: str = "fp8_e4m3") -> UpcastLoss:
    """Widen `weights`, whole or in pieces, to the element type `target`."""
    values = changed = 0
    used_scales = np.zeros(_SCALE_CODES, bool)
    exact = range(0)
    for piece in [weights] if isinstance(weights, Quantized) else weights:
        number_format = piece.number_format
        exact = exact_exponents(number_format, target)
        counts = _count_pairs(piece)
        values += piece.codes.size
        changed += int(counts[_changes(number_format, target)].sum())
        used_scales |= counts[:, _elements(number_format) != 0].any(axis=1)
    return UpcastLoss(values, changed, _span(_EXPONENTS[used_scales]), exact)


def exact_exponents(number_format: NumberFormat, target: str) -> range:
    """The scale exponents at which `target` holds every finite element exactly: MXFP4 in E4M3, -8 to 6."""
    if not is_mx(number_format):
        raise InputError(f"{number_format.name} is not an MX format, so it has no scale exponents to check")
    changes = _changes(number_format, target)[:-1, np.isfinite(_elements(number_format))]
    return _span(_EXPONENTS[:-1][~changes.any(axis=1)])


def is_mx(number_format: NumberFormat) -> bool:
    """Whether its values are narrow elements times a power of two, and nothing else."""
    extras = number_format.zero_point or number_format.tensor_scale
    return number_format.scale == "ue8m0" and number_format.bits <= 8 and not extras


def _span(exponents: NDArray[np.int64]) -> range:
    return range(exponents.min(), exponents.max() + 1) if exponents.size else range(0)


def _elements(number_format: NumberFormat) -> NDArray[np.float64]:
    codes = np.arange(2**number_format.bits).astype(np.uint8)
    return decode_elements(number_format, codes).astype(np.float64)


@cache
def _changes(number_format: NumberFormat, target: str) -> NDArray[np.bool_]:
    """For each scale code and element code, whether `target` fails to hold their product."""
    products = np.outer(2.0**_EXPONENTS, _elements(number_format))
    products[-1] = np.nan
    widened = round_to(products, target, saturate=True)
    changes: NDArray[np.bool_] = (widened != products) & ~(np.isnan(widened) & np.isnan(products))
    return changes


def _count_pairs(weights: Quantized) -> NDArray[np.int64]:
    """How often each scale code meets each element code."""
    number_format, (rows, cols) = weights.number_format, weights.codes.shape
    assert weights.scaling.scales is not None
    block = number_format.block_shape(rows, cols)
    scales = spread_blocks(weights.scaling.scales.astype(np.uint16), block, (rows, cols))
    pairs = scales << number_format.bits | weights.codes
    return np.bincount(pairs.ravel(), minlength=_SCALE_CODES << number_format.bits).reshape(_SCALE_CODES, -1)
