"""Scales, zero points, tiles and packing."""

import itertools

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats as reference

from cubevec.errors import InputError
from cubevec.number_formats.catalog import ELEMENT_BITS, FORMATS, NumberFormat
from cubevec.number_formats.elements import decode, element_info
from cubevec.number_formats.packing import pack_codes, unpack_codes
from cubevec.number_formats.quantize import dequantize_tile, quantize
from cubevec.reading.schema import parse

pytestmark = pytest.mark.filterwarnings("error")

MX = {
    "mxfp8": reference.format_info_mxfp8_e4m3,
    "mxfp8_e5m2": reference.format_info_mxfp8_e5m2,
    "mxfp6": reference.format_info_mxfp6_e2m3,
    "mxfp6_e3m2": reference.format_info_mxfp6_e3m2,
    "mxfp4": reference.format_info_mxfp4_e2m1,
    "mxint8": reference.format_info_mxint8,
}
SPELLED_OUT = [
    NumberFormat(element="int8", scale="fp32", block_rows=0, zero_point=True),
    NumberFormat(element="int4", scale="bf16", block_rows=3, block_cols=7, zero_point=True),
    NumberFormat(element="fp6_e3m2", scale="fp16", block_rows=0, block_cols=1),
]
ALL = pytest.mark.parametrize("number_format", [*FORMATS.values(), *SPELLED_OUT], ids=lambda f: f.name)
SCALED = pytest.mark.parametrize(
    "number_format", [f for f in FORMATS.values() if f.scale], ids=lambda f: f.name
)


def gaussian(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def rounding_up(name):
    return FORMATS[name].model_copy(update={"scale_rule": "round_up"})


def test_symmetric_int8():
    quantized = quantize([-2.5, -1.2, 0.3, 1.8], FORMATS["int8"])
    assert quantized.codes.view(np.int8).tolist() == [[-127, -61, 15, 91]]
    assert quantized.scaling.tensor_scale == np.float32(2.5 / 127)


def test_zero_point_by_hand():
    quantized = quantize([[-1, 0, 0.75, 6.5], [3, 6, 9, 15]], FORMATS["int4_g128"])
    assert quantized.codes.tolist() == [[0, 2, 4, 15], [3, 6, 9, 15]]
    assert quantized.scaling.zero_points.tolist() == [[2], [0]]
    assert quantized.dequantize().tolist() == [[-1, 0, 1, 6.5], [3, 6, 9, 15]]


@pytest.mark.parametrize("name", MX)
def test_mx_codes_and_scales_equal_gfloats(name):
    matrix = np.ldexp(gaussian(40, 75), np.linspace(-145, 124, 40).astype(int)[:, None])
    matrix[3, :32] = 0
    matrix[20, :2] = np.nextafter(np.float32(1024), np.float32(0)) * np.array([1, -1])
    quantized = quantize(matrix, FORMATS[name])
    values = quantized.dequantize()
    for row, block in itertools.product(range(40), range(3)):
        where = row, slice(32 * block, 32 * block + 32)
        exact = matrix[where].astype(np.float64)
        scale = gfloat.compute_scale_amax(MX[name].etype.emax, exact)
        expected = list(gfloat.encode_block(MX[name], scale, exact / scale))
        assert [quantized.scaling.scales[row, block], *quantized.codes[where]] == expected
        assert values[where].tolist() == list(gfloat.decode_block(MX[name], expected))


@pytest.mark.parametrize("name", MX)
def test_every_element_under_every_scale_dequantises_as_gfloat_says(name):
    elements = [gfloat.decode_float(MX[name].etype, code).fval for code in range(2 ** FORMATS[name].bits)]
    scales = [gfloat.decode_float(MX[name].stype, code).fval for code in range(256)]
    codes, scale_codes = np.meshgrid(np.arange(len(elements)), np.arange(256))
    with np.errstate(over="ignore"):
        expected = np.outer(scales, elements).astype(np.float32)
    np.testing.assert_array_equal(dequantize_tile(FORMATS[name], codes, scale_codes), expected)


@pytest.mark.parametrize("name", MX)
def test_round_up_takes_the_smallest_scale_that_does_not_clip(name):
    top = np.float32(MX[name].etype.max)
    matrix = gaussian(500, 32)
    matrix[:2] = [[top], [np.nextafter(top, np.float32(np.inf))]]
    scales = decode(quantize(matrix, rounding_up(name)).scaling.scales, "ue8m0")[:, 0]
    largest = np.abs(matrix).max(axis=1)
    assert (largest <= scales * top).all()
    assert (largest > scales * top / 2).all()


def test_the_floor_rule_clips_where_round_up_does_not():
    assert quantize([7.9, 1], FORMATS["mxfp4"]).dequantize().tolist() == [[6, 1]]
    assert quantize([7.9, 1], rounding_up("mxfp4")).dequantize().tolist() == [[8, 1]]
    assert quantize([1.99, -1.99, 0.3], FORMATS["mxint4"]).dequantize().tolist() == [[1.75, -2, 0.25]]


def test_nvfp4_follows_the_two_level_recipe():
    blocks = gaussian(64, 16) * np.logspace(-3, 0, 64, dtype=np.float32)[:, None]
    tensor_scale = np.abs(blocks).max() / np.float32(6 * 448)
    wanted = np.abs(blocks).max(axis=1, keepdims=True).astype(float) / 6 / tensor_scale
    scales = gfloat.round_ndarray(reference.format_info_ocp_e4m3, wanted, sat=True)
    elements = gfloat.round_ndarray(reference.format_info_ocp_e2m1, blocks / scales / tensor_scale, sat=True)
    expected = (elements * scales * tensor_scale).astype(np.float32).reshape(16, 64)
    np.testing.assert_array_equal(quantize(blocks.reshape(16, 64), FORMATS["nvfp4"]).dequantize(), expected)


def test_fp8_block_scales_each_ragged_block_alone():
    matrix = gaussian(130, 300)
    values = quantize(matrix, FORMATS["fp8_block"]).dequantize()
    for row, col in itertools.product((0, 128), (0, 128, 256)):
        where = np.s_[row : row + 128, col : col + 128]
        scale = np.abs(matrix[where]).max() / np.float32(448)
        elements = (matrix[where] / scale).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
        np.testing.assert_array_equal(values[where], elements * scale)


@SCALED
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_nan_or_infinity_makes_its_own_block_nan(number_format, bad):
    matrix = gaussian(130, 200)
    matrix[0, 0] = bad
    expected = np.zeros(matrix.shape, bool)
    rows, cols = number_format.block_shape(*matrix.shape)
    expected[:rows, :cols] = True
    np.testing.assert_array_equal(np.isnan(quantize(matrix, number_format).dequantize()), expected)


@ALL
def test_zeros_stay_zero_and_extremes_give_no_nan(number_format):
    assert not quantize(np.zeros((2, 40)), number_format).dequantize().any()
    for magnitude in (1e-45, 1e-38, 3.4e38):
        matrix = np.array([[magnitude, -magnitude], [0, 0]], np.float32)
        values = quantize(matrix, number_format).dequantize()
        assert not np.isnan(values).any()
        assert not values[1].any()


def test_every_format_that_can_be_spelled_is_about_as_good_as_its_elements():
    matrix = gaussian(4, 50)
    scales = ["fp32", "tf32", "fp16", "bf16", "fp8_e4m3", "fp8_e5m2_fnuz", "ue8m0"]
    for element, scale, zero_point in itertools.product(ELEMENT_BITS, scales, (False, True)):
        if element == "ue8m0" or (zero_point and element not in ("int8", "int4")):
            continue
        number_format = NumberFormat(
            element=element, scale=scale, block_cols=16, zero_point=zero_point, tensor_scale=True
        )
        error = np.linalg.norm(quantize(matrix, number_format).dequantize() - matrix) / np.linalg.norm(matrix)
        assert error < (0.2 if element_info(element).bits == 4 else 0.08), number_format.name


@ALL
def test_a_tile_equals_that_part_of_the_whole(number_format):
    quantized = quantize(gaussian(140, 300) * 9, number_format)
    whole, scaling = quantized.dequantize(), quantized.scaling
    block_rows, block_cols = number_format.block_shape(140, 300)
    for row, col, rows, cols in [(0, 0, 16, 16), (120, 100, 20, 200), (129, 257, 1, 3)]:
        where = np.s_[row : row + rows, col : col + cols]
        for first_row, first_col in [(0, 0), (row // block_rows, col // block_cols)]:
            per_block = [
                None if array is None else array[first_row:, first_col:]
                for array in (scaling.scales, scaling.zero_points)
            ]
            offset = row - first_row * block_rows, col - first_col * block_cols
            tile = dequantize_tile(
                number_format,
                quantized.codes[where],
                *per_block,
                offset=offset,
                tensor_scale=scaling.tensor_scale,
            )
            np.testing.assert_array_equal(tile, whole[where])


def test_a_tile_with_too_few_scales_is_refused():
    codes = np.zeros((1, 32), np.uint8)
    with pytest.raises(ValueError, match=r"needs \(1, 2\) scales"):
        dequantize_tile(FORMATS["mxfp4"], codes, codes[:, :1], offset=(0, 1))
    with pytest.raises(ValueError, match="without its scales"):
        dequantize_tile(FORMATS["mxfp4"], codes)


@pytest.mark.parametrize("bits", [2, 4, 6, 8, 16, 32])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 65])
def test_rows_are_little_endian_bit_streams(bits, count):
    codes = np.random.default_rng(count).integers(2**bits, size=(3, count), dtype=np.uint32)
    packed = pack_codes(codes, bits)
    for row, row_bytes in zip(codes.tolist(), packed, strict=True):
        stream = sum(code << place * bits for place, code in enumerate(row))
        assert row_bytes.tobytes() == stream.to_bytes(-(-count * bits // 8), "little")
    np.testing.assert_array_equal(unpack_codes(packed, bits, count), codes)


@ALL
def test_packing_takes_the_bytes_that_the_simulator_moves(number_format):
    quantized = quantize(gaussian(131, 259) * 9, number_format)
    scaling, parts = quantized.scaling, [pack_codes(quantized.codes, number_format.bits)]
    if number_format.scale:
        parts.append(pack_codes(scaling.scales, ELEMENT_BITS[number_format.scale]))
    if number_format.zero_point:
        parts.append(pack_codes(scaling.zero_points.ravel(), number_format.bits))
    packed_bytes = sum(part.size for part in parts) + (4 if number_format.tensor_scale else 0)
    assert packed_bytes == number_format.stored_bytes(131, 259)


@pytest.mark.parametrize(
    ("spelled", "message"),
    [
        ({"element": "ue8m0"}, "not an element"),
        ({"element": "mxfp4"}, "not a known"),
        ({"element": "int4", "scale": "int8"}, "cannot be a scale"),
        ({"element": "int4", "block_cols": 32}, "need a scale"),
        ({"element": "fp4", "scale": "fp16", "zero_point": True}, "int8 or int4"),
        ({"element": "fp4", "scale": "fp16", "scale_rule": "round-up"}, "power of two"),
    ],
)
def test_a_format_that_makes_no_sense_is_refused(spelled, message):
    with pytest.raises(InputError, match=message):
        parse(NumberFormat, spelled, "w_dtype")


def test_names():
    assert NumberFormat(element="e2m1", scale="e8m0", block_rows=1, block_cols=32).name == "mxfp4"
    assert rounding_up("mxfp4").name == "mxfp4+round_up"
    assert SPELLED_OUT[1].name == "int4/3x7/bf16+zero_point"
