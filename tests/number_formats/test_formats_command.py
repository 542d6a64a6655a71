"""`formats`: files, pieces and figures."""

import json
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from cubevec.api.formats import formats
from cubevec.errors import InputError
from cubevec.number_formats import pieces
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.number_formats.packing import pack_codes
from cubevec.number_formats.quantize import quantize
from cubevec.number_formats.tensor_files import open_tensor
from cubevec.number_formats.upcast import upcast_loss

pytestmark = pytest.mark.filterwarnings("error")
MATRIX = np.random.default_rng(0).standard_normal((130, 300), np.float32)


def assert_reads(tensor, expected):
    matrix = expected.reshape(-1, expected.shape[-1]).astype(float)
    assert tensor.shape == expected.shape
    np.testing.assert_array_equal(tensor.read(*map(range, tensor.matrix_shape)), matrix)
    np.testing.assert_array_equal(tensor.read(range(3, 130), range(131, 200)), matrix[3:130, 131:200])


def cubevec(*arguments):
    return subprocess.run([sys.executable, "-m", "cubevec", *arguments], capture_output=True, text=True)


def test_bits_a_weight():
    table = formats()
    expected = {"bf16": 16, "mxfp4": 4.25, "mxfp6": 6.25, "nvfp4": 4.5, "int4_g128": 4.15625}
    assert {name: table[name].bits_per_weight for name in expected} == expected
    assert formats(np.ones((1, 40)), only="mxfp4")["mxfp4"].bits_per_weight == 4.4


def test_figures_by_hand():
    result = formats([7, 0.1, 0, 1.2, np.nan], only="mxfp4")
    accuracy = result["mxfp4"].accuracy
    assert accuracy.sqnr_db == pytest.approx(10 * math.log10((49 + 0.01 + 1.44) / (1 + 0.01 + 0.04)))
    assert (accuracy.max_abs_error, accuracy.clipped_share, accuracy.flushed_share) == (1, 0.2, 0.2)
    assert result.tensor.non_finite == 1


def test_gaussian_sqnr_equals_that_of_other_implementations():
    floor = formats(synthetic="gaussian", shape="512x512", only="mxfp8,mxfp6,mxfp4,nvfp4")
    up = formats(shape=(512, 512), only=["mxfp8", "mxfp4"], scale_rule="round-up")
    sqnr = [row.accuracy.sqnr_db for row in floor.formats + up.formats]
    assert sqnr == pytest.approx([30.65, 30.95, 18.79, 20.43, 31.54, 18.74], abs=0.1)
    assert [row.accuracy.clipped_share for row in up.formats] == [0, 0]


@pytest.mark.parametrize("piece_values", [100, 1000, 20_000])
def test_pieces_give_what_the_whole_gives(monkeypatch, piece_values):
    monkeypatch.setattr(pieces, "PIECE_VALUES", piece_values)
    names = "bf16", "int8", "int4_channel", "fp8_block", "int4_g128", "mxfp4", "nvfp4"
    chosen = [FORMATS[name] for name in names] + [
        NumberFormat(element="int4", scale="fp16", block_rows=0, block_cols=cols, zero_point=True)
        for cols in (0, 1)
    ]
    for number_format, row in zip(chosen, formats(MATRIX, only=chosen).formats, strict=True):
        errors = (quantize(MATRIX, number_format).dequantize() - MATRIX).astype(float)
        assert row.accuracy.max_abs_error == np.abs(errors).max()
        assert row.accuracy.sqnr_db == pytest.approx(10 * np.log10((MATRIX**2).sum() / (errors**2).sum()))


@pytest.mark.parametrize("values", [[0.0], [3.4e38, -3.4e38, 1], [1e-45], [1e-300]])
def test_extreme_tensors_give_valid_json(values):
    assert json.dumps(formats(values).to_dict(), allow_nan=False)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "i1", ml_dtypes.bfloat16])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(130, 300), (2, 65, 300)])
def test_npy(tmp_path, dtype, order, shape):
    array = MATRIX.reshape(shape).astype(dtype, order=order)
    np.save(tmp_path / "w.npy", array)
    assert_reads(open_tensor(tmp_path / "w.npy"), array)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
)
def test_safetensors(tmp_path, dtype):
    save_file({"w": MATRIX.astype(dtype), "bias": MATRIX[0]}, tmp_path / "w", metadata={"format": "pt"})
    assert_reads(open_tensor(tmp_path / "w"), MATRIX.astype(dtype))
    assert open_tensor(tmp_path / "w", "bias").matrix_shape == (1, 300)


@pytest.mark.parametrize(
    ("name", "dtype", "scales_name"),
    [("fp8_block", ml_dtypes.float8_e4m3fn, "w_scale_inv"), ("int8_channel", np.int8, "w_scale")],
)
def test_quantised_checkpoints_are_read_with_their_scales(tmp_path, name, dtype, scales_name):
    weights = quantize(MATRIX, FORMATS[name])
    scales = weights.scaling.scales.view(np.float32).squeeze().copy()
    save_file({"w": weights.codes.view(dtype), scales_name: scales}, tmp_path / "w")
    assert_reads(open_tensor(tmp_path / "w"), weights.dequantize())


def test_stacked_experts_keep_their_own_scales(tmp_path):
    codes, scales = np.ones((2, 200, 200), np.int8), np.array([2, 3], np.float32)
    save_file({"w": codes[:, :120].copy(), "w_scale": scales}, tmp_path / "w")
    assert_reads(open_tensor(tmp_path / "w"), codes[:, :120] * scales[:, None, None])
    save_file({"w": codes, "w_scale_inv": np.ones((2, 2, 2), np.float32)}, tmp_path / "ragged")
    with pytest.raises(InputError, match="do not fit"):
        open_tensor(tmp_path / "ragged")


def test_an_mxfp4_checkpoint_answers_the_upcast_question(tmp_path):
    weights = quantize(MATRIX[:, :256] / 200, FORMATS["mxfp4"])
    blocks = pack_codes(weights.codes, 4).reshape(130, 8, 16)
    save_file({"w_blocks": blocks, "w_scales": weights.scaling.scales}, tmp_path / "w")
    tensor = open_tensor(tmp_path / "w")
    assert_reads(tensor, weights.dequantize())
    assert upcast_loss(pieces.quantized_pieces(tensor, FORMATS["mxfp4"])) == upcast_loss(weights)


def test_bad_files(tmp_path):
    np.save(tmp_path / "good.npy", MATRIX)
    np.save(tmp_path / "empty.npy", MATRIX[:0])
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "short.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-1])
    (tmp_path / "header").write_bytes((9).to_bytes(8, "little") + b'{"w": 3} ')
    (tmp_path / "text").write_text("1, 2, 3")
    save_file({"a": MATRIX, "b": MATRIX}, tmp_path / "two")
    save_file({"qweight": np.ones((2, 2), np.int32)}, tmp_path / "gptq")
    messages = {
        "empty.npy": "no values",
        "objects.npy": "not real numbers",
        "short.npy": "cut short",
        "header": "damaged",
        "text": "not a .npy",
        "two": "--tensor",
        "gptq": "packed",
        "missing": "cannot read",
        ".": "not a file",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            formats(tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"only": "mxpf4"}, "did you mean 'mxfp4'"),
        ({"only": "{element: int4, block: 3}"}, "unknown key 'block'"),
        ({"scale_rule": "ceil"}, "scale_rule"),
        ({"synthetic": "gausian"}, "did you mean 'gaussian'"),
        ({"shape": "4xk"}, "shape"),
        ({"shape": "100000x100000"}, "shape"),
        ({"seed": -1}, "seed"),
        ({"data": [1.0], "synthetic": "uniform"}, "not both"),
        ({"data": [1j]}, "real numbers"),
        ({"data": [np.nan]}, "nothing to measure"),
        ({"data": [1e300]}, "beyond FP32"),
        ({"tensor": "w"}, "give the file"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        formats(**arguments)


def test_the_command(tmp_path):
    path = tmp_path / "[bold]w.npy"
    np.save(path, MATRIX)
    assert json.loads(cubevec("formats", path, "--json").stdout) == formats(path).to_dict()
    assert "[bold]w.npy: 130 x 300" in cubevec("formats", path).stdout
    assert "nvfp4" in cubevec("formats").stdout
    refused = cubevec("formats", "--only", "fp5")
    assert (refused.returncode, refused.stdout) == (2, "")
