"""Matmuls as frameworks and Triton's autotuner issue them. The measured times are an H100's."""

import pytest

import cubevec
from cubevec.errors import InputError


def run(chip="h100-sxm", **settings):
    return cubevec.run(chip=chip, engine="compiled", **settings)


def triton(m, n, k, tile, stages, warps, **settings):
    sides = dict(zip(("tile_m", "tile_n", "tile_k"), tile, strict=True))
    keys = {"style": "triton", "order": "banded", "band": 8, "stages": stages, "warps": warps}
    return run(m=m, n=n, k=k, **sides, **keys | settings)


@pytest.mark.parametrize(
    ("shape", "measured_us", "padded"),
    [((4096, 50257, 768), 3323, "n from 50,257 to 50,264"), ((9477, 1152, 588), 84.6, "k from 588 to 592")],
)
def test_unaligned_rows_take_the_slow_path_and_are_told_to_pad(shape, measured_us, padded):
    result = run(**dict(zip("mnk", shape, strict=True)))
    assert result.time_us == pytest.approx(measured_us, rel=0.3)
    assert padded in result.advice[0]
    assert run(**result.case, **result.schedule).time_us == result.time_us


def test_stated_tiles_do_not_escape_unaligned_rows():
    times_us = [triton(2048, 2048, k, (128, 128, 64), 3, 4).time_us for k in (2048, 2047)]
    assert times_us[1] > 3 * times_us[0]


def test_a_transposed_a_is_aligned_by_m():
    assert "Pad m from 1,001" in run(m=1001, n=1024, k=1024, a_layout="km").advice[0]
    assert "Pad" not in run(m=1001, n=1024, k=1024).advice[0]


def test_one_token_needs_no_aligned_result():
    assert run(m=1, n=50257, k=768).time_us == pytest.approx(run(m=1, n=50304, k=768).time_us, rel=0.05)


@pytest.mark.parametrize("chip", ["h100-sxm", "ascend-910b2"])
def test_each_product_of_a_batch_has_its_own_weight(chip):
    result = run(chip, batch=40, m=48, n=256, k=512)
    assert result.flops == 40 * 2 * 48 * 256 * 512
    assert result.tensor_bytes["w"] == 40 * 256 * 512 * 2 <= result.hbm_read_bytes


@pytest.mark.parametrize("chip", ["h100-sxm", "ascend-910b2", "ascend-950pr"])
@pytest.mark.parametrize(
    "types", [{}, {"w_dtype": "int8_channel_zp"}, {"a_dtype": "int8", "w_dtype": "int8", "quantize_a": True}]
)
def test_batches_with_a_transposed_a_compute_the_product(chip, types):
    for batch in (1, 3):
        assert cubevec.check(chip=chip, batch=batch, m=40, n=96, k=160, a_layout="km", **types).passed


def test_a_batch_past_the_limit_is_refused():
    with pytest.raises(InputError, match="batch x m"):
        run(batch=2**20, m=2**20, n=8, k=8)


def test_a_tile_of_16_rows_keeps_one_buffer_fewer_than_its_stages():
    assert triton(16, 5120, 8192, (16, 64, 256), 4, 4).peak_buffer_bytes["SMEM"] == 3 * (16 + 64) * 256 * 2
    assert triton(64, 5120, 8192, (64, 64, 128), 4, 4).peak_buffer_bytes["SMEM"] == 4 * (64 + 64) * 128 * 2


def test_spilling_is_slow_but_legal_in_triton():
    spilled, held = (triton(2048, 2048, 2048, (128, 256, 32), 4, warps) for warps in (4, 8))
    assert spilled.time_us > 4 * held.time_us
    assert "spills" in spilled.advice[0]
    with pytest.raises(InputError, match="needs at least 8"):
        triton(2048, 2048, 2048, (128, 256, 32), 4, 4, style="cublas")


def test_two_deep_stages_lose_to_four_shallow_ones():
    assert triton(3072, 4096, 7168, (128, 256, 128), 2, 8).time_us == pytest.approx(334, rel=0.15)
    assert triton(3072, 4096, 7168, (256, 128, 64), 4, 8).time_us == pytest.approx(226, rel=0.05)


@pytest.mark.parametrize("k", [2048, 16384])
def test_block_scales_favour_the_tile_that_fills_the_last_wave(k):
    """deepseek-ai/DeepGEMM#74."""
    case = {"m": 4096, "n": 7168, "k": k, "a_dtype": "fp8_block", "w_dtype": "fp8_block", "tile_m": 128}
    assert run(**case, tile_n=160).time_us < run(**case, tile_n=128).time_us


def test_a_model_multiplies_fp8_with_a_serving_engines_kernels():
    result = cubevec.model("Qwen3-32B-FP8", chip="h100-sxm", batch=64, q_len=2, kv_len=4096, workers=1)
    assert {op.schedule["style"] for op in result.ops if "fp8_block x" in op.title} == {"serving"}
    assert (result.phase, result.trust.kind) == ("decode", "fp8_block decoder layer")


def test_a_table_says_which_weights_have_a_zero_point(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("m,n,k,w_dtype,has_offset\n128,512,512,int8,0\n128,512,512,int8,1\n128,512,512,bf16,1\n")
    result = cubevec.predict(table, chip="ascend-910b2", workers=1)
    without, with_one, impossible = result.rows
    assert with_one.predicted_us > without.predicted_us and not result.unused_columns
    assert "has_offset: bf16" in impossible.failure


def test_tall_block_scaled_tiles_cost_experts_with_few_tokens():
    """benchmarks/gpu/expert_tiles.py measures 175 us against 145."""
    case = {"op": "grouped_matmul", "tokens": 256, "experts": 512, "top_k": 10, "style": "triton", "warps": 4}
    case |= {"a_dtype": "fp8_block", "w_dtype": "fp8_block", "tile_n": 128, "tile_k": 128}
    tall_us, short_us = (
        sum(run(**case, n=n, k=k, **keys).time_us for n, k in ((256, 2048), (2048, 128)))
        for keys in ({"tile_m": 64, "stages": 3}, {"tile_m": 16, "stages": 2})
    )
    assert tall_us == pytest.approx(175, rel=0.1)
    assert tall_us / short_us == pytest.approx(175 / 145, abs=0.06)


def test_a_librarys_share_of_hbm_also_holds_for_multicast_loads():
    case = {"op": "mla_decode", "batch": 128, "heads": 128, "q_len": 1, "kv_len": 8192}
    whole_us, half_us = (run("b200", **case, **{"chip.library.mla.hbm_share": s}).time_us for s in (0.8, 0.4))
    assert half_us > 1.5 * whole_us


@pytest.mark.parametrize(("chip", "style"), [("a100-sxm", "serving"), ("h100-sxm", "cublas")])
def test_integer_weights_before_hopper_take_a_serving_engines_kernel(chip, style):
    assert run(chip, m=16, n=4096, k=4096, w_dtype="int8_channel").schedule["style"] == style


def test_an_a100s_default_tile_leaves_no_last_wave_of_paired_blocks():
    case = {"m": 512, "n": 5120, "k": 8192, "a_dtype": "int8", "w_dtype": "int8", "style": "serving"}
    paired = run("a100-sxm", **case, tile_m=64, tile_n=128)
    assert paired.schedule["blocks_per_core"] == 2
    assert run("a100-sxm", **case).time_us < 0.9 * paired.time_us


def test_a_kernel_that_draws_less_power_loses_less_of_its_clock():
    case = dict.fromkeys("mnk", 8192) | {"a_dtype": "int8", "w_dtype": "int8"}
    whole_us, half_us = (
        run("a100-sxm", **case, **{"chip.library.integer_products.power_share": share}).time_us
        for share in (1, 0.5)
    )
    assert whole_us / half_us == pytest.approx((1 + 0.907) / 2 / 0.907, abs=0.01)


def test_only_cublas_falls_short_of_an_a100s_measured_bandwidth():
    def rate_gb_s(**types):
        result = run("a100-sxm", m=1, n=65536, k=16384, **types)
        return result.hbm_read_bytes / result.time_us / 1e3

    assert 1500 < rate_gb_s() < 1600
    assert 1650 < rate_gb_s(a_dtype="int8", w_dtype="int8") < 1780


def test_the_schedule_of_cublas_before_hopper_repeats_its_run():
    result = run("a100-sxm", m=16, n=12288, k=4096)
    assert run(**result.case | result.schedule).time_us == result.time_us
