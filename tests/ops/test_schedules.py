"""Are blocks, orders, routings and conversion chains what the real kernels use?"""

import pytest

import cubevec
from cubevec.hardware.chains import dequant_chain
from cubevec.hardware.chip_file import load_chip
from cubevec.number_formats.catalog import FORMATS
from cubevec.ops.matmul.routing import route_tokens
from cubevec.tile.orders import visit


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("row", "00 01 02 10 11 12 20 21 22"),
        ("column", "00 10 20 01 11 21 02 12 22"),
        ("banded", "00 10 01 11 02 12 20 21 22"),
        ("swizzle_m", "00 10 01 11 02 12 22 21 20"),
        ("swizzle_n", "00 01 10 11 20 21 22 12 02"),
        ("diagonal", "00 11 01 10 02 12 20 21 22"),
    ],
)
def test_orders(order, expected):
    assert " ".join(f"{row}{col}" for row, col in zip(*visit(order, 3, 3, 2), strict=True)) == expected


@pytest.mark.parametrize(
    ("chip", "source", "target", "expected"),
    [
        ("ascend-910b1", "int4_g128", "fp16", "int4_to_fp16 add_fp16 mul_fp16"),
        ("ascend-910b1", "int4_g32", "bf16", "int4_to_fp16 fp16_to_fp32 mul_fp32 fp32_to_bf16"),
        ("ascend-910b1", "fp16", "bf16", "fp16_to_fp32 fp32_to_bf16"),
        (
            "ascend-910b1",
            "fp8_block",
            "bf16",
            "int8_to_fp16 fp16_to_int16 shift_16 and_16 fp16_to_fp32 mul_fp32 fp32_to_bf16",
        ),
        ("ascend-950pr", "fp8_block", "bf16", "fp8_e4m3_to_fp32 mul_fp32 fp32_to_bf16"),
    ],
)
def test_chains_follow_from_what_the_chip_converts(chip, source, target, expected):
    assert " ".join(dequant_chain(load_chip(chip).vector_unit, FORMATS[source], target)) == expected


@pytest.mark.parametrize("routing", ["balanced", "uniform", "zipf"])
def test_each_token_goes_to_top_k_different_experts(routing):
    counts = route_tokens(100, 16, 4, routing, skew=3, seed=1)
    assert sum(counts) == 400
    assert max(counts) in {"balanced": [25], "uniform": range(26, 45), "zipf": [100]}[routing]
    assert counts == route_tokens(100, 16, 4, routing, skew=3, seed=1)


GROUPED = {"chip": "atlas-300i-a2", "op": "grouped_matmul", "n": 512, "k": 1024, "w_dtype": "fp8_block"}


@pytest.mark.parametrize(("experts", "converted"), [("active", 3), ("all", 6)])
def test_selective_dequant_skips_empty_experts(experts, converted):
    result = cubevec.run(GROUPED, group_list=[1, 1, 3, 3, 3, 4], pipeline="serial", dequant_experts=experts)
    assert result.stages[0].l2_write_bytes == converted * 512 * 1024 * 2


def test_each_expert_is_padded_on_its_own():
    def busy_cycles(counts):
        result = cubevec.run(GROUPED, w_dtype="bf16", group_counts=counts, tile_m=16, tile_n=256, tile_k=256)
        return result.utilization["cube"] * result.cycles

    assert busy_cycles([4, 4, 4, 4]) == pytest.approx(4 * busy_cycles([16]), rel=1e-3)


def test_a_transpose_costs_a_stage_only_when_paid_on_every_call():
    case = GROUPED | {"op": "matmul", "m": 16, "pipeline": "serial"}
    at_load, every_call = (cubevec.run(case, transpose_weights=when) for when in ("at_load", "every_call"))
    assert at_load.time_us == cubevec.run(case, w_layout="kn").time_us
    assert [stage.name for stage in every_call.stages] == ["transpose", "dequant", "matmul"]
    assert every_call.stages[0].l2_write_bytes == 512 * 1024


def test_preloading_hides_the_start_of_each_block():
    case = {"chip": "ascend-910b3", "m": 1024, "n": 1024, "k": 512, "cores": 2, "l2": "warm"}
    assert cubevec.run(case, preload=True).time_us < 0.9 * cubevec.run(case, preload=False).time_us


def test_starting_cores_at_different_k_spares_hbm_the_repeated_misses():
    case = {"chip": "ascend-910b3", "m": 256, "n": 2560, "k": 8192, "tile_m": 128, "tile_n": 256}
    together, shuffled = (cubevec.run(case, shuffle_k=shuffle) for shuffle in (False, True))
    assert shuffled.hbm_read_bytes == together.hbm_read_bytes
    assert shuffled.time_us < 0.9 * together.time_us


# The FP8 talk (Henan Kunlun Technology, openEuler Summit 2025): microseconds before and after, by k.
TALK_US = {51200: (991, 596), 25600: (427, 282), 10240: (126, 103), 8192: (95, 85)}


@pytest.mark.parametrize("k", TALK_US)
def test_the_fp8_talks_dequant_times(k):
    before, after = (
        cubevec.run(f"qwen3-32b-down-{order}", op="dequant", k=k).time_us for order in ("row", "column")
    )
    assert (before, after) == pytest.approx(TALK_US[k], rel=0.15)
    assert 1.4 < before / after < 1.8 if k > 20000 else 1 < before / after < 1.25


def test_a_cube_starved_by_its_vector_cores_blames_them_and_not_l2():
    result = cubevec.run(
        chip="atlas-300i-a2", m=16, n=5120, k=8192, w_dtype="fp8_block", pipeline="overlapped"
    )
    stalls_us = result.stalls_us["cube.CUBE"]
    assert stalls_us["wait_core"] > stalls_us["wait_l2"] + stalls_us["wait_hbm"]
