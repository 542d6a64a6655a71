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


def test_weights_along_k_are_slow_only_while_their_rows_are_short():
    """hw-native-sys/pypto#2309 measured 23% at 64 and 2% at 256. docs/accuracy.md says why ours is larger."""
    case = {"chip": "ascend-910b1", "m": 16, "n": 17408, "k": 5120, "tile_m": 16}
    short, long = (
        run(**case, **tile, w_layout="nk").time_us / run(**case, **tile, w_layout="kn").time_us
        for tile in ({"tile_n": 1024, "tile_k": 64}, {"tile_n": 256, "tile_k": 256})
    )
    assert 1.15 < short < 1.5
    assert long == pytest.approx(1, abs=0.03)
