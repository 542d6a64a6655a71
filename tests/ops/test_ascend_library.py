"""CANN's kernels: which one takes a case, whether it computes the product, and what the chips allow."""

import pytest

import cubevec
from cubevec.errors import InputError
from cubevec.hardware.chip_file import load_chip

A2, NEXT = "ascend-910b2", "ascend-950pr"
DOWN = {"chip": "atlas-300i-a2", "m": 16, "n": 5120, "k": 25600}
SHAPE = {"n": 320, "k": 512}
SHORT_CHAIN = ["int8_to_fp16", "fp16_to_int16", "shift_16", "and_16", "mul_fp16"]


def run(**settings):
    return cubevec.run(engine="compiled", **settings)


@pytest.mark.parametrize(
    ("settings", "style"),
    [
        ({}, "cann"),
        ({"w_dtype": "int8_channel"}, "cann"),
        ({"tile_n": 128}, "catlass"),
        ({"order": "column"}, "catlass"),
        ({"style": "catlass"}, "catlass"),
        ({"style": "cann", "tile_n": 128}, "cann"),
        ({"w_dtype": "fp8_block"}, "catlass"),  # the library has no such kernel for this chip
    ],
)
def test_the_library_runs_a_case_unless_it_states_a_schedule(settings, style):
    assert run(chip=A2, m=64, **SHAPE, **settings).schedule["style"] == style


@pytest.mark.parametrize(
    ("chip", "m", "w_dtype", "w_layout", "pipeline"),
    [
        (A2, 64, "int8_channel", "kn", "planes"),
        (A2, 65, "int8_channel", "kn", "slabs"),
        (A2, 16, "int4_g128", "kn", "planes"),
        (A2, 17, "int4_g128", "kn", "slabs"),
        (A2, 1, "int4_channel", "kn", "slabs"),
        (NEXT, 16, "int8_channel", "kn", "fused"),
    ],
)
def test_weight_only_matmuls_take_the_librarys_path(chip, m, w_dtype, w_layout, pipeline):
    assert run(chip=chip, m=m, w_dtype=w_dtype, w_layout=w_layout, **SHAPE).schedule["pipeline"] == pipeline


@pytest.mark.parametrize("chip", [A2, NEXT])
@pytest.mark.parametrize("w_dtype", ["int8", "int4", "int8_channel", "int4_channel", "int4_g128"])
@pytest.mark.parametrize(
    "a",
    [{}, {"a_dtype": "int8"}, {"a_dtype": "int8_channel", "quantize_a": True}],
    ids=["bf16", "int8", "quantised"],
)
@pytest.mark.parametrize(
    "rows", [{"m": 5}, {"m": 100}, {"op": "grouped_matmul", "group_counts": [3, 0, 20]}], ids=str
)
def test_the_librarys_integer_kernels_compute_the_product(chip, w_dtype, a, rows):
    result = cubevec.check(chip=chip, w_dtype=w_dtype, w_layout="kn", **SHAPE, **a, **rows)
    assert result.passed
    assert result.relative_error < 0.03


def test_a_hand_written_w4a8_decode_reads_half_of_what_w8a8_does_and_nearly_gains_that():
    case = DOWN | {"a_dtype": "int8", "tile_m": 16, "tile_n": 128}
    assert run(**case, w_dtype="int4").time_us < 0.75 * run(**case, w_dtype="int8").time_us


def test_slabs_cover_a_weight_that_takes_several():
    case = {"chip": A2, "m": 80, "n": 1100, "k": 128, "w_dtype": "int4_g128"}
    assert cubevec.check(**case, pipeline="slabs", tile_n=16).passed


def test_a_hand_written_kernel_beats_the_librarys_w4a16():
    case = {"chip": A2, "m": 16, "n": 1024, "k": 2048, "w_dtype": "int4_channel", "w_layout": "kn"}
    result = cubevec.tune(workers=1, store=False, **case)
    assert (result.default.schedule["style"], result.best.schedule["style"]) == ("cann", "catlass")
    assert result.default.time_us == run(**case).time_us
    assert result.best.speedup > 1.2


@pytest.mark.parametrize("op", ["rmsnorm", "swiglu", "quantize"])
def test_a_small_vector_op_pays_the_librarys_fixed_costs(op):
    case = {"chip": A2, "op": op, "m": 4, "n": 1024}
    assert run(**case).time_us > run(**case, style="catlass").time_us + 0.5


@pytest.mark.parametrize("chip", [A2, NEXT, "h100-sxm"])
def test_gelu_computes_gelu(chip):
    assert cubevec.check(chip=chip, op="gelu", m=37, n=1000).passed


def test_the_950_has_no_int4_cube_and_has_its_documented_casts():
    chip = load_chip(NEXT)
    assert "int4" not in chip.cube_core.cube_unit.macs_per_cycle
    casts = {"fp4_e2m1_to_bf16", "bf16_to_fp4_e2m1", "int4_to_bf16", "fp16_to_bf16", "bf16_to_fp16"}
    assert casts <= chip.vector_unit.elements_per_cycle.keys()


def test_pcie_cards_pay_for_leaving_their_host():
    def time_us(chip, ranks):
        return run(chip=chip, op="all_reduce", bytes=229376, ranks=ranks).time_us

    assert time_us("atlas-300i-a2", 16) > 1.5 * time_us("atlas-300i-a2", 8)
    assert time_us("atlas-300i-a2", 16) > time_us("h100-sxm", 16)


@pytest.mark.parametrize("command", [cubevec.run, cubevec.check])
@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        (["shift_16"], "scale"),
        (SHORT_CHAIN, "ends in fp16"),
        (["fp16_to_fp32", "mul_fp32", "fp32_to_bf16"], "reads fp16"),
    ],
)
def test_a_chain_must_lead_from_the_stored_format_to_the_cubes(command, chain, cause):
    with pytest.raises(InputError, match=cause):
        command(chip=A2, m=16, **SHAPE, w_dtype="fp8_block", dequant_chain=chain)


def test_tune_finds_the_short_chain_that_makes_fp8_faster_than_bf16():
    case = DOWN | {"w_dtype": "fp8_block", "a_dtype": "fp16", "out_dtype": "fp16"}
    best = cubevec.tune(workers=1, store=False, **case).best
    assert best.schedule["dequant_chain"] == SHORT_CHAIN
    assert best.time_us < run(**DOWN).time_us


def test_a_pipeline_has_nothing_to_convert_in_bf16(caplog):
    result = run(chip=A2, m=64, **SHAPE, pipeline="serial")
    assert [stage.name for stage in result.stages] == ["matmul"]
    assert "pipeline" in caplog.text


def test_the_demos_tuned_steps_are_what_tune_finds():
    times = {row["variant"]: row["time_us"] for row in cubevec.study("fp8-steps", workers=1).rows}
    best = cubevec.tune(workers=1, store=False, w_dtype="fp8_block", **DOWN).best
    assert times["tuned"] == pytest.approx(best.time_us, rel=0.01)


def test_a_scale_for_each_channel_is_as_validated_as_the_plain_type_that_the_library_reads_so():
    plain, scaled = (run(chip=A2, m=16, **SHAPE, w_dtype=name) for name in ("int8", "int8_channel"))
    assert scaled.trust == plain.trust
    assert scaled.trust.measured_on == A2
    by_hand = run(chip=A2, m=16, **SHAPE, w_dtype="int8_channel", style="catlass")
    assert by_hand.trust.level == "not validated"
    assert "int8_channel" in by_hand.trust.kind


@pytest.mark.parametrize("m", [5, 16, 43])
@pytest.mark.parametrize(("a_dtype", "w_dtype"), [("bf16", "int8"), ("bf16", "int4"), ("int8", "int4")])
def test_a_tile_of_planes_counts_rows_of_a_and_its_schedule_repeats_the_run(m, a_dtype, w_dtype):
    case = {"chip": A2, "m": m, "n": 2048, "k": 512, "a_dtype": a_dtype, "w_dtype": w_dtype}
    chosen = run(**case)
    assert chosen.schedule["pipeline"] == "planes"
    assert run(**case, **chosen.schedule).time_us == chosen.time_us
    stated = run(**case, pipeline="planes", tile_m=m, tile_n=128)
    assert stated.schedule["tile_m"] == m
    assert stated.stages[1].blocks == 2048 // 128


@pytest.mark.parametrize("w_dtype", ["int8", "int4", "int4_g128"])
def test_planes_do_not_multiply_the_useful_arithmetic(w_dtype):
    layout = "kn" if w_dtype == "int4_g128" else "nk"
    result = run(chip=A2, m=16, **SHAPE, w_dtype=w_dtype, w_layout=layout)
    assert result.schedule["pipeline"] == "planes"
    assert result.flops == 2 * 16 * SHAPE["n"] * SHAPE["k"]


def streaming_us(n, tile_n, tile_k, w_layout, **settings):
    tile = {"tile_m": 16, "tile_n": tile_n, "tile_k": tile_k}
    return run(chip="ascend-910b1", m=16, n=n, k=5120, w_layout=w_layout, **tile, **settings).time_us


@pytest.mark.parametrize(("w_layout", "measured_us"), [("kn", 170.6), ("nk", 210.2)])
def test_both_layouts_take_their_measured_time_with_a_shallow_tile(w_layout, measured_us):
    """The times are from hw-native-sys/pypto#2309, and no constant was fitted to them."""
    assert streaming_us(17408, 1024, 64, w_layout) == pytest.approx(measured_us, rel=0.1)


@pytest.mark.parametrize("n", [12288, 17408, 18432, 24576])
@pytest.mark.parametrize("tile_n", [512, 1024])
def test_weights_along_k_are_slow_while_their_rows_are_short(n, tile_n):
    """That source measured 23%, and Huawei's copy benchmark 31% for such rows."""
    assert 1.1 < streaming_us(n, tile_n, 64, "nk") / streaming_us(n, tile_n, 64, "kn") < 1.35


def test_the_layouts_tie_once_rows_are_whole_lines_and_all_cores_work():
    long = streaming_us(17408, 256, 256, "nk") / streaming_us(17408, 256, 256, "kn")
    assert long == pytest.approx(1, abs=0.03)


def test_one_core_reads_weights_along_n_slower_unless_a_tile_spans_little_of_a_page():
    def kn_over_nk(n):
        return streaming_us(n, 256, 256, "kn", cores=1) / streaming_us(n, 256, 256, "nk", cores=1)

    assert kn_over_nk(4096) > 1.4
    assert kn_over_nk(512) < 0.8 * kn_over_nk(4096)
    assert kn_over_nk(256) == pytest.approx(1, abs=0.02)


def test_a_core_that_waits_for_hbm_waits_longer_as_the_others_load_it():
    def slowdown(cores):
        case, key = (256 * cores, 256, 256, "kn"), "chip.hbm.loaded_latency_ns"
        return streaming_us(*case, **{key: 400}) / streaming_us(*case, **{key: 0})

    assert slowdown(2) == pytest.approx(1, abs=0.01)
    assert slowdown(16) > 1.1


def test_the_default_takes_enough_cores_to_keep_hbm_busy():
    result = run(chip=A2, m=1, n=2048, k=12288)
    assert 2048 // result.schedule["tile_n"] * result.schedule["split_k"] >= 12
    assert result.time_us < 0.85 * run(chip=A2, m=1, n=2048, k=12288, tile_n=256).time_us


def test_w8a8_pays_for_the_vector_cores_only_where_its_result_needs_them():
    case = {"chip": A2, "m": 1024, "n": 2048, "k": 2048, "a_dtype": "int8", "w_dtype": "int8"}
    slow_blocks = {"chip.library.quant_matmul.block_cycles": 20000}
    fp16, bf16 = (
        run(**case, out_dtype=out, **slow_blocks).time_us / run(**case, out_dtype=out).time_us
        for out in ("fp16", "bf16")
    )
    assert fp16 == 1
    assert bf16 > 1.2
