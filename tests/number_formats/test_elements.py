"""Every code, tie and near-tie of every element type, against gfloat."""

from dataclasses import replace

import gfloat
import numpy as np
import pytest
from gfloat import formats as reference

from cubevec.number_formats.elements import decode, element_info, encode, round_to


def _fnuz(ocp, bias):
    return replace(ocp, bias=bias, has_nz=False, num_high_nans=0, domain=gfloat.Domain.Finite)


FLOATS = {
    "fp16": reference.format_info_binary16,
    "bf16": reference.format_info_bfloat16,
    "fp8_e4m3": reference.format_info_ocp_e4m3,
    "fp8_e5m2": reference.format_info_ocp_e5m2,
    "fp8_e4m3_fnuz": _fnuz(reference.format_info_ocp_e4m3, 8),
    "fp8_e5m2_fnuz": _fnuz(reference.format_info_ocp_e5m2, 16),
    "fp6_e2m3": reference.format_info_ocp_e2m3,
    "fp6_e3m2": reference.format_info_ocp_e3m2,
    "fp4_e2m1": reference.format_info_ocp_e2m1,
    "tf32": replace(reference.format_info_binary32, k=19, precision=11, num_high_nans=2**10 - 1),
}


def every_code(element):
    """gfloat's codes, and ours: TF32 sits at the top of 32 bits."""
    codes = np.arange(2 ** FLOATS[element].k)
    return codes, codes << 13 if element == "tf32" else codes


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("element", FLOATS)
def test_every_code_decodes_as_gfloat_says_and_encodes_back(element):
    their_codes, codes = every_code(element)
    values = decode(codes, element)
    assert_identical(values, gfloat.decode_ndarray(FLOATS[element], their_codes))
    numbers = ~np.isnan(values)
    np.testing.assert_array_equal(encode(values[numbers], element), codes[numbers])
    info = element_info(element)
    assert (info.largest, info.smallest) == (FLOATS[element].max, FLOATS[element].smallest)
    assert info.has_nan == (not numbers.all())


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("element", FLOATS)
def test_ties_and_their_neighbours_round_as_gfloat_says(element, dtype, saturate):
    values = gfloat.decode_ndarray(FLOATS[element], every_code(element)[0])
    grid = np.unique(np.abs(values[np.isfinite(values)]))
    grid = np.append(grid, 2 * grid[-1] - grid[-2])
    ties = ((grid[:-1] + grid[1:]) / 2).astype(dtype)
    far = np.array([0, np.finfo(dtype).smallest_subnormal, 3.4e38], dtype)
    probes = np.concatenate([ties, np.nextafter(ties, dtype(0)), np.nextafter(ties, dtype(np.inf)), far])
    probes = np.concatenate([probes, -probes])
    must_saturate = saturate or not element_info(element).has_nan
    expected = gfloat.round_ndarray(FLOATS[element], probes.astype(np.float64), sat=must_saturate)
    assert_identical(round_to(probes, element, saturate=saturate), expected)


def test_every_scale_code_and_mx_integer_decodes_as_gfloat_says():
    codes = np.arange(256)
    scales = [gfloat.decode_float(reference.format_info_ocp_e8m0, code).fval for code in range(256)]
    integers = [gfloat.decode_float(reference.format_info_ocp_int8, code).fval for code in range(256)]
    np.testing.assert_array_equal(decode(codes, "ue8m0"), scales)
    np.testing.assert_array_equal(decode(codes, "int8") / 64, integers)


@pytest.mark.parametrize("element", [*FLOATS, "fp32", "int8", "int4", "int32"])
def test_nan_and_infinity(element):
    info = element_info(element)
    quiet_and_signalling = np.array([0x7FC00000, 0x7F800001, 0xFFFFFFFF], np.uint32).view(np.float32)
    np.testing.assert_array_equal(round_to(quiet_and_signalling, element), np.nan if info.has_nan else 0)
    saturated = round_to([np.inf, -np.inf, 1e300], element, saturate=True)
    assert saturated.tolist() == [info.largest, -info.largest - info.is_integer, info.largest]


def test_integers_round_to_even_and_are_twos_complement():
    assert round_to([0.5, 1.5, -2.5, 7.5, -9], "int4").tolist() == [0, 2, -2, 7, -8]
    assert encode([-1, -8, 7], "int4").tolist() == [15, 8, 7]
    assert decode(np.array([-1, -8], np.int8), "int4").tolist() == [-1, -8]
    assert round_to(np.array([2**24 + 1]), "int32").tolist() == [2**24 + 1]


@pytest.mark.parametrize("element", ["fp32", "tf32", "bf16", "fp8_e4m3", "int8"])
def test_rounding_takes_any_layout_and_leaves_its_input_alone(element):
    matrix = np.arange(12, dtype=np.float32).reshape(3, 4)
    rounded = round_to(matrix.T[::2], element)
    np.testing.assert_array_equal(rounded, matrix.T[::2])
    assert not np.shares_memory(rounded, matrix)
    assert round_to(3.0, element) == 3
