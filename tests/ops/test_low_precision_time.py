"""What formats, sparsity and epilogues cost: bytes that can be counted by hand, and which way time moves."""

import numpy as np
import pytest

from command_line import cubevec
from cubevec.api.check import check
from cubevec.api.run import run
from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.studies.grid.measures import MEASURES

N, K = 1024, 2048
SHAPE = {"m": 128, "n": N, "k": K}
FP8_BY_FP4 = {"chip": "h100-sxm", "m": 64, "n": 128, "k": 256, "a_dtype": "fp8_e4m3", "w_dtype": "mxfp4"}


def simulated(chip, **settings):
    return run(chip=chip, engine="compiled", **SHAPE | settings)


def read_bytes(result):
    return result.hbm_read_bytes - result.hbm_fill_bytes


def stages(result):
    return [stage.name for stage in result.stages]


@pytest.mark.parametrize(
    ("chip", "native"),
    [("b200", 1), ("rtx-5090", 1), ("ascend-950pr", 1), ("h100-sxm", 0), ("ascend-910b1", 0)],
)
@pytest.mark.parametrize("experts", [1, 3])
def test_block_scales_are_read_natively_or_not(chip, native, experts):
    grouped = {"op": "grouped_matmul", "group_counts": [64, 0, 32, 32]} if experts > 1 else {}
    result = simulated(chip, a_dtype="mxfp4", w_dtype="mxfp4", **grouped)
    assert (result.schedule["pipeline"] == "native") == native
    assert read_bytes(result) == pytest.approx((experts * N + 128) * K * 4.25 / 8, rel=0.02)


def test_mixed_inputs_run_at_the_slower_rate():
    def cube_us(a, w):
        result = simulated("b200", a_dtype=a, w_dtype=w)
        assert result.schedule["pipeline"] == "native"
        return result.cube_useful_share * result.time_us

    assert cube_us("mxfp8", "mxfp6") == pytest.approx(cube_us("mxfp8", "mxfp8"), rel=0.01)
    assert cube_us("mxfp8", "mxfp4") == pytest.approx(2 * cube_us("mxfp4", "mxfp4"), rel=0.01)


@pytest.mark.parametrize(("a", "w", "speed"), [("int8", "int8", 2), ("int8", "int4", 2), ("int4", "int4", 4)])
def test_activations_quantised_on_the_fly_use_the_narrow_cube(a, w, speed):
    wide = simulated("ascend-910b1")
    result = simulated("ascend-910b1", a_dtype=a, w_dtype=f"{w}_channel", quantize_a=True)
    assert stages(result)[0] == "quantize_a"
    assert result.tensor_bytes["a"] == 128 * K * 2
    assert (result.tensor_bytes["a_quantized_scales"], result.tensor_bytes["w_scales"]) == (128 * 4, N * 4)
    useful_us = result.cube_useful_share * result.time_us
    assert useful_us * speed == pytest.approx(wide.cube_useful_share * wide.time_us, rel=0.01)


@pytest.mark.parametrize(
    ("chip", "dtype", "bits"), [("h100-sxm", "bf16", 9), ("ascend-910b1", "int8", 5), ("b200", "nvfp4", 2.75)]
)
def test_sparse_weights_halve_the_work_and_add_metadata(chip, dtype, bits):
    dense, sparse = (simulated(chip, a_dtype=dtype, w_dtype=dtype, w_sparsity=each) for each in (None, "2:4"))
    assert sum(size for name, size in sparse.tensor_bytes.items() if name[0] == "w") == N * K * bits / 8
    assert read_bytes(sparse) == pytest.approx(
        N * K * bits / 8 + 128 * K * {9: 2, 5: 1}.get(bits, 0.5625), rel=0.02
    )
    useful_us = [result.cube_useful_share * result.time_us for result in (dense, sparse)]
    assert useful_us[0] == pytest.approx(2 * useful_us[1], rel=0.01)


def test_an_unquoted_ratio_is_sparsity():
    assert (
        "bf16 2:4"
        in cubevec("run", "--json", chip="h100-sxm", m=8, n=64, k=64, w_sparsity="2:4").json()["title"]
    )


@pytest.mark.parametrize("chip", ["ascend-910b1", "h100-sxm"])
def test_a_fused_epilogue_saves_kernels_and_traffic(chip):
    case = {"epilogue": ["bias", "swiglu", "residual"], "split_k": 1}
    plain, fused = simulated(chip, split_k=1), simulated(chip, **case)
    separate = simulated(chip, fuse_epilogue=False, **case)
    assert stages(fused) == ["matmul"]
    assert stages(separate) == ["matmul", "bias", "swiglu", "residual"]
    assert fused.tensor_bytes["out"] == fused.tensor_bytes["residual"] == 128 * N
    assert read_bytes(fused) - read_bytes(plain) == pytest.approx(128 * N + 4 * N, rel=0.05)
    assert fused.time_us < separate.time_us


def test_outputs_are_extra_or_none():
    tensors = simulated("h100-sxm", epilogue="save, gelu, row_sum", out_dtype="mxfp8").tensor_bytes
    assert [tensors[name] for name in ("save", "row_sum", "out", "out_scales")] == [
        256 * N,
        512,
        128 * N,
        4 * N,
    ]
    assert "out" not in simulated("h100-sxm", epilogue=["row_sum_squares", "discard"]).tensor_bytes


def test_a_scale_for_a_whole_row_needs_a_kernel_of_its_own():
    assert stages(simulated("h100-sxm", out_dtype="int8_channel", split_k=1)) == ["matmul", "requantize"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epilogue": ["gleu"]}, "did you mean 'gelu'"),
        ({"epilogue": 3}, "list of steps"),
        ({"epilogue": ["bias", "bias"]}, "twice"),
        ({"epilogue": ["swiglu"], "n": 63}, "must be even"),
        ({"epilogue": ["requantize"]}, "out_dtype"),
        ({"epilogue": ["discard"]}, "nothing is written"),
        ({"epilogue": ["discard", "row_sum"]}, "last step"),
        ({"quantize_a": True}, "a_dtype is bf16"),
        ({"w_sparsity": "1:4"}, "w_sparsity"),
        ({"w_sparsity": "2:4", "chip": "metax-c500"}, "no sparse mode"),
        ({"w_sparsity": "2:4", "w_dtype": "int8"}, "multiplied as stored"),
        ({"w_dtype": "mxfp4", "upcast": "fp8_e4m3"}, "would narrow A"),
        ({"weights_file": "absent.npy"}, "weights_file: .*cannot read"),
    ],
)
def test_bad_input_names_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        simulated(**{"chip": "h100-sxm"} | settings)


@pytest.fixture
def weights_file(tmp_path):
    def saved(small_blocks):
        """Every block holds 0.5 and 6 times its scale: 2^-8, or in `small_blocks` of them 2^-9."""
        blocks = np.zeros((128 * 8, 32), np.float32)
        blocks[:, :2] = 0.5 * 2.0**-8, 6 * 2.0**-8
        blocks[:small_blocks] /= 2
        np.save(path := tmp_path / f"{small_blocks}.npy", blocks.reshape(128, 256))
        return path

    return saved


@pytest.mark.parametrize(("small_blocks", "chosen"), [(0, "fp8_e4m3"), (5, "bf16")])
def test_auto_takes_fp8_only_where_the_scales_prove_it(weights_file, small_blocks, chosen):
    case = FP8_BY_FP4 | {"upcast": "auto", "weights_file": weights_file(small_blocks), "out_dtype": "fp32"}
    for result in (run(case), check(case)):
        assert result.schedule["upcast"] == chosen
        assert result.fp8_upcast["changed"] == small_blocks
    assert check(case).relative_error < 1e-6


def test_auto_without_weights_or_without_need(weights_file):
    assert run(FP8_BY_FP4, upcast="auto").schedule["upcast"] == "bf16"
    native = run(FP8_BY_FP4, chip="b200", upcast="auto", weights_file=weights_file(0)).schedule
    assert native["pipeline"] == "native" and "upcast" not in native


def test_the_fp8_route_holds_less_and_can_change_values(weights_file):
    case = FP8_BY_FP4 | {"pipeline": "fused", "style": "triton", "tile_m": 64, "tile_n": 64, "tile_k": 128}
    wide, narrow = (run(case, upcast=each, blocks_per_core=1) for each in ("bf16", "fp8_e4m3"))
    assert wide.peak_buffer_bytes["REG"] - narrow.peak_buffer_bytes["REG"] == 64 * 128 * 3
    lossy = check(case, upcast="fp8_e4m3", weights_file=weights_file(1024))
    assert lossy.fp8_upcast["changed"] == 1024 and lossy.relative_error == pytest.approx(1 / 12, rel=0.2)


def test_a_weights_file_must_cover_the_case(weights_file):
    with pytest.raises(InputError, match="128 rows of 256, and the case needs 128 of 512"):
        run(FP8_BY_FP4, k=512, weights_file=weights_file(0))


def test_measures_for_studies(weights_file):
    job = load_job(FP8_BY_FP4)
    assert MEASURES["quantization"](job, {})["sqnr_db"] == pytest.approx(18.8, abs=0.1)
    assert MEASURES["fp8_route"](job, {"std": 1})["proven_lossless"]
    assert MEASURES["fp8_route"](job.changed({"weights_file": weights_file(7)}), {})["changed"] == 7
