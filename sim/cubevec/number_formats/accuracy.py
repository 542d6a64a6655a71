"""What a number format does to a tensor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.errors import InputError
from cubevec.number_formats.catalog import NumberFormat
from cubevec.number_formats.elements import element_info
from cubevec.number_formats.pieces import LazyTensor, scaled_pieces
from cubevec.number_formats.quantize import Quantized, encode_elements, unscale, unscaled_limits
from cubevec.number_formats.scales import has_tensor_scale

_SCALE_ROUNDING = 2.0**-10  # a largest value that passes the top only by its scale's last bit is not clipped


@dataclass(frozen=True)
class Accuracy:
    """The error of quantising a tensor and dequantising it again. Shares are of all values."""

    sqnr_db: float
    """10 log10(sum of squared values / sum of squared errors); infinite where nothing changed."""
    max_abs_error: float
    clipped_share: float
    """Values beyond the range that their scale allows."""
    flushed_share: float
    """Values that were not zero and became zero."""


def without_non_finite(tensor: LazyTensor) -> tuple[LazyTensor, int]:
    """`tensor` with zeros for NaNs and infinities, which would hide every other error; and their count."""
    count = sum(piece.size - int(np.count_nonzero(np.isfinite(piece))) for piece in tensor.pieces())
    if count == math.prod(tensor.shape):
        raise InputError(f"{tensor.name}: every value is NaN or infinite, so there is nothing to measure")

    def read(rows: range, cols: range) -> Floats:
        return np.nan_to_num(tensor.read(rows, cols), posinf=0, neginf=0)

    return replace(tensor, read=read) if count else tensor, count


def measure_accuracy(tensor: LazyTensor, number_format: NumberFormat) -> Accuracy:
    """The error of a tensor of finite values in a format."""
    fp32_max = element_info("fp32").largest
    if tensor.largest_magnitude > fp32_max:
        raise InputError(f"{tensor.name}: holds {tensor.largest_magnitude:.3g}, beyond FP32; scale it down")
    is_rounded = has_tensor_scale(number_format) or number_format.scale not in (None, "ue8m0")
    slack = 1 + _SCALE_ROUNDING * is_rounded
    signal = noise = max_error = 0.0
    clipped = flushed = 0
    for values, scaling in scaled_pieces(tensor, number_format):
        elements = unscale(number_format, values, scaling)
        lowest, highest = unscaled_limits(number_format, elements, scaling)
        with np.errstate(over="ignore"):
            clipped += int(np.count_nonzero((elements < lowest * slack) | (elements > highest * slack)))
        codes = encode_elements(number_format, elements, scaling)
        restored = Quantized(number_format, codes, scaling).dequantize().clip(-fp32_max, fp32_max)
        flushed += int(np.count_nonzero((restored == 0) & (values != 0)))
        errors = restored - values
        max_error = max(max_error, float(np.abs(errors).max()))
        signal += _energy(values)
        noise += _energy(errors)
    count = math.prod(tensor.shape)
    # The squares of float64 values far below every format's range vanish, and so do those values.
    ratio = signal / noise if signal and noise else 1.0
    sqnr_db = 10 * math.log10(ratio) if max_error else math.inf
    return Accuracy(sqnr_db, max_error, clipped / count, flushed / count)


def _energy(values: Floats) -> float:
    """Summed by NumPy and not by BLAS, whose result depends on its number of threads."""
    return float(np.square(values, dtype=np.float64).sum())
