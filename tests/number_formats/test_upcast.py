"""MXFP4 widened to FP8."""

import ml_dtypes
import numpy as np
import pytest

from cubevec.errors import InputError
from cubevec.number_formats.catalog import FORMATS
from cubevec.number_formats.quantize import quantize
from cubevec.number_formats.upcast import exact_exponents, upcast_loss

MXFP4 = FORMATS["mxfp4"]


def blocks_at(*exponents):
    """A block of every FP4 magnitude at each scale."""
    return quantize(np.outer(2.0 ** np.array(exponents), [0, 0.5, 1, 1.5, 2, 3, 4, 6]), MXFP4)


@pytest.mark.parametrize(
    ("target", "lowest", "highest"),
    [
        ("fp8_e4m3", -8, 6),
        ("fp8_e5m2", -15, 13),
        ("fp8_e4m3_fnuz", -9, 5),
        ("fp8_e5m2_fnuz", -16, 13),
        ("fp16", -23, 13),
        ("bf16", -127, 125),
    ],
)
def test_the_range_check_is_tight(target, lowest, highest):
    assert exact_exponents(MXFP4, target) == range(lowest, highest + 1)
    inside = upcast_loss(blocks_at(lowest, highest), target)
    assert (inside.changed, inside.proven_lossless) == (0, True)
    above = upcast_loss(blocks_at(highest + 1), target)
    assert (above.changed, above.proven_lossless) == (2, False)


def test_the_count_equals_a_plain_cast_whole_or_in_pieces():
    matrix = np.random.default_rng(0).standard_normal((64, 100)) * np.logspace(-5, 4, 64)[:, None]
    weights = quantize(matrix, MXFP4)
    values = weights.dequantize()
    widened = values.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
    loss = upcast_loss(weights)
    assert 0 < loss.changed == (widened != values).sum()
    assert (loss.values, loss.lossless_shift) == (6400, None)
    assert upcast_loss(quantize(part, MXFP4) for part in np.split(matrix, 4)) == loss


def test_blocks_of_zeros_do_not_fail_the_check():
    assert upcast_loss(quantize([[0.0], [1.0]], MXFP4)).exponents == range(-2, -1)
    assert upcast_loss(quantize([[0.0]], MXFP4)).proven_lossless


def test_a_shared_power_of_two_helps_only_a_span_of_14():
    low = upcast_loss(blocks_at(-20, -6))
    assert (low.proven_lossless, low.lossless_shift) == (False, -12)
    assert upcast_loss(blocks_at(8, 9)).lossless_shift == 3
    assert upcast_loss(blocks_at(-20, -5)).lossless_shift is None


def test_other_formats():
    assert not upcast_loss(quantize([1.0], FORMATS["mxint8"])).proven_lossless
    with pytest.raises(InputError, match="not an MX format"):
        upcast_loss(quantize([1.0], FORMATS["nvfp4"]))
