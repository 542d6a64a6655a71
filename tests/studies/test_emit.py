"""Does `--emit` keep to what vLLM's kernels and CATLASS's headers accept?"""

import json
import re

import pytest

from cubevec import InputError, run, tune

HERE = {"workers": 1, "store": False}
MOE = {"op": "grouped_matmul", "experts": 2, "top_k": 1, "tokens": 8, "n": 64, "k": 512}
A2 = {"chip": "ascend-910b1", "m": 16, "n": 64, "k": 512}
INT8 = {"a_dtype": "int8", "w_dtype": "int8"}


def structs(result):
    """The members of each, by name."""
    bodies = result.emitted.split("struct ")[1:]
    return [dict(re.findall(r"(\w+) = (.*);", body)) for body in bodies]


def test_block_fp8_is_no_deeper_than_vllm_would_run_it():
    case = MOE | {"chip": "h100-sxm", "a_dtype": "fp8_block", "w_dtype": "fp8_block"}
    result = tune(case, emit="vllm", top=1000, **HERE)
    assert max(one.schedule["tile_k"] for one in result.candidates) == 128
    assert json.loads(result.emitted)["8"]["SPLIT_K"] == 1
    with pytest.raises(InputError, match="cannot express tile_k = 256"):
        tune(case, emit="vllm", tile_k=256, **HERE)


def test_int4_steps_are_whole_groups_of_both_products():
    case = MOE | {"chip": "h100-sxm", "n": 192, "w_dtype": "int4_g32"}
    assert {one.schedule["tile_k"] for one in tune(case, emit="vllm", top=1000, **HERE).candidates} == {32}
    with pytest.raises(InputError, match="whole groups of 128"):
        tune(case, emit="vllm", w_dtype="int4_g128", **HERE)


def test_triton_takes_no_fp8_product_under_32_deep():
    with pytest.raises(InputError, match="cannot express tile_k = 16"):
        tune(A2, chip="h100-sxm", a_dtype="fp8", w_dtype="fp8", tile_k=16, emit="triton", **HERE)


def test_int8_tiles_span_whole_32_bytes():
    result = tune(A2 | INT8 | {"n": 80}, emit="catlass", top=1000, **HERE)
    shapes = [members[name] for members in structs(result) for name in ("L1TileShape", "L0TileShape")]
    assert {int(side) % 32 for shape in shapes for side in re.findall(r"\d+", shape)} == {0}


@pytest.mark.parametrize(
    ("changes", "policy", "swizzle"),
    [
        ({"split_k": 1, "stream_k": False}, "MmadAtlasA2Preload<", ""),
        ({"split_k": 2}, "MmadAtlasA2Pingpong<", "Splitk"),
        ({"stream_k": True}, "MmadAtlasA2Streamk<", "Streamk"),
        (MOE | {"m": None}, "MmadAtlasA2PreloadAsync<", ""),
        (MOE | INT8 | {"m": None}, "MmadAtlasA2PreloadAsyncWithCallback<", ""),
        ({"a_dtype": "int4", "w_dtype": "int4"}, "MmadAtlasA2W4A4", ""),
        ({"chip": "ascend-950pr", "split_k": 2}, "MmadPingpong<ArchTag", "Splitk"),
        (
            {"chip": "ascend-950pr", "a_dtype": "mxfp8", "w_dtype": "mxfp8", "stream_k": True},
            "MmadMx<",
            "Streamk",
        ),
    ],
)
def test_each_kind_of_kernel_has_its_policy_and_is_timed_as_that_runs(changes, policy, swizzle):
    result = tune(A2, emit="catlass", top=3, **changes, **HERE)
    for members in structs(result):
        assert members["DispatchPolicy"].startswith(f"Gemm::{policy}")
        assert members["BlockScheduler"].startswith(f"Gemm::Block::{swizzle}GemmIdentity")
        assert members["L1TileShape"].startswith("tla::") == (members["ArchTag"] == "Arch::Ascend950")
    best = result.best.schedule
    assert (best["preload"], best["accumulators"]) == ("Pingpong" not in policy and "Mx" not in policy, 1)
    assert run(result.best_case()).time_us == result.best.time_us


@pytest.mark.parametrize("space", [None, {"split_k": [1, 2]}])
def test_a_search_may_choose_split_k_without_preloading(space):
    result = tune(A2 | {"k": 1024}, emit="catlass", top=1000, space=space, **HERE)
    tried = {(one.schedule["split_k"] > 1, one.schedule["preload"]) for one in result.candidates}
    assert tried == {(False, True), (True, False)}


def test_the_dequant_and_workspace_settings_are_emitted():
    space = [{"pipeline": "overlapped", "dequant_cols": 128, "panel_k": 256, "workspace_slots": 4}]
    result = tune(A2, w_dtype="fp8_block", tile_k=128, space=space, emit="catlass", **HERE)
    [members] = structs(result)
    assert [members[name] for name in ("dequantCols", "panelK", "workspaceSlots")] == ["128", "256", "4"]
    assert json.loads(members["dequantChain"]).split(", ") == result.best.schedule["dequant_chain"]


def test_a_chip_given_as_a_mapping_keeps_its_generation():
    chip = {"extends": "ascend-950pr", "name": "mine"}
    result = tune(A2, chip=chip, space={"tile_n": [32]}, emit="catlass", **HERE)
    assert structs(result)[0]["ArchTag"] == "Arch::Ascend950"
