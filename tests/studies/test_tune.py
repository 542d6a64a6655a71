import json
import re
from itertools import product

import pytest

from command_line import cubevec
from cubevec import InputError, run, sweep, tune
from cubevec.analysis.lower_bound import lower_bound_ps
from cubevec.engine.driver import run_program
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower
from cubevec.ops.spaces.built_in import least_time_ps
from cubevec.runner import simulate
from random_cases import random_job

HERE = {"workers": 1, "store": False}
HERE_FLAGS = ("--workers", 1, "--no-store")
SMALL = {"chip": "ascend-910b1", "m": 16, "n": 256, "k": 256}
FP8 = SMALL | {"w_dtype": "fp8_block"}
GPU = {"chip": "h100-sxm", "m": 16, "n": 128, "k": 256}
MOE = {"chip": "h100-sxm", "op": "grouped_matmul", "experts": 4, "top_k": 2, "n": 64, "k": 128}
ATTENTION = {
    "op": "attention",
    "batch": 1,
    "heads": 4,
    "kv_heads": 2,
    "q_len": 300,
    "kv_len": 300,
    "head_dim": 64,
}


def bound_and_time_ps(job):
    program = lower(job.case, job.chip).program
    return lower_bound_ps(program), run_program(program, job.chip, "compiled", job.case.l2 == "warm").time_ps


@pytest.mark.parametrize("seed", range(40))
def test_no_run_beats_its_lower_bound(seed):
    bound_ps, time_ps = bound_and_time_ps(random_job(seed)[0])
    assert 0 < bound_ps <= time_ps


@pytest.mark.parametrize(
    "settings",
    [
        {"m": 1000, "n": 3000, "k": 700, "style": "triton", "tile_m": 64, "tile_n": 64},
        {"m": 2000, "n": 2000, "k": 512, "cluster_m": 2, "cluster_n": 2, "l2": "warm"},
        {"m": 700, "n": 900, "k": 4096, "stream_k": True},
        {"m": 16, "n": 4096, "k": 4096, "w_dtype": "int4_g128"},
        ATTENTION | {"causal": True},
        {"op": "all_reduce", "ranks": 8, "bytes": 2**24},
        {"op": "matmul_all_reduce", "ranks": 4, "m": 2048, "n": 1024, "k": 1024, "chunks": 4},
    ],
)
def test_nor_does_a_gpus(settings):
    bound_ps, time_ps = bound_and_time_ps(load_job({"chip": "h100-sxm"} | settings))
    assert 0 < bound_ps <= time_ps


@pytest.mark.parametrize("chip", ["ascend-910b1", "h100-sxm"])
def test_the_bound_is_close_where_the_cube_is_the_limit(chip):
    bound_ps, time_ps = bound_and_time_ps(load_job({"chip": chip, "m": 4096, "n": 4096, "k": 4096}))
    assert 0.85 * time_ps < bound_ps <= time_ps


@pytest.mark.parametrize(
    "case",
    [FP8, GPU, ATTENTION | {"chip": "ascend-910b1", "split_k": 1, "tile_m": 64}],
    ids=["ascend", "gpu", "attention"],
)
def test_candidates_are_sorted_and_run_repeats_each(case):
    result = tune(case, top=4, **HERE)
    times_us = [candidate.time_us for candidate in result.candidates]
    assert len(times_us) == 4 and times_us == sorted(times_us)
    assert times_us[0] <= result.default.time_us == run(case).time_us
    assert result.best.speedup == pytest.approx(result.default.time_us / times_us[0])
    for candidate in result.candidates:
        again = run(result.case | candidate.schedule)
        assert (again.time_us, again.tflops) == (candidate.time_us, candidate.tflops)


def test_the_search_finds_the_exhaustive_best_with_fewer_runs():
    case = SMALL | {"n": 1024, "k": 512}
    found, best = tune(case, **HERE), tune(case, exhaustive=True, **HERE)
    assert best.pruned == 0 and found.simulated < best.simulated
    assert best.best.time_us <= found.best.time_us <= 1.02 * best.best.time_us


def test_stated_keys_are_held():
    stated = {"tile_n": 64, "stages": 3, "dequant_order": "column"}
    for candidate in tune(FP8 | stated, **HERE).candidates:
        assert stated.items() <= candidate.schedule.items() and candidate.schedule["pipeline"] == "serial"


def test_a_users_space_is_tried_exactly_and_illegal_points_are_counted():
    result = tune(SMALL, space={"tile_n": "32..128:x2", "tile_k": [64, 65536]}, **HERE)
    assert (result.simulated, result.refused) == (3, 3)
    expected = sorted(run(SMALL, tile_n=n, tile_k=k).time_us for n, k in product((32, 64, 128), [64]))
    assert [candidate.time_us for candidate in result.candidates] == expected


def test_pruning_keeps_the_best_of_a_users_space():
    case = SMALL | {"m": 1024, "n": 1024, "k": 1024}
    space = {"tile_m": [16, 32, 64, 128], "tile_n": [16, 32, 64, 128, 256]}
    pruned, whole = (tune(case, space=space, top=3, exhaustive=each, **HERE) for each in (False, True))
    assert pruned.pruned > 0 and pruned.candidates == whole.candidates


def test_a_space_file_may_list_whole_schedules(tmp_path):
    (tmp_path / "space.yaml").write_text("- {tile_n: 32, stages: 3}\n- {Tile N: 64}\n")
    found = cubevec("tune", "--space", tmp_path / "space.yaml", "--json", *HERE_FLAGS, **SMALL).json()
    assert {(one["schedule"]["tile_n"], one["schedule"]["stages"]) for one in found["candidates"]} == {
        (32, 3),
        (64, 2),
    }


def test_the_winners_file_runs_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("extends: ascend-910b1\nclock_mhz: 900\n")
    case = FP8 | {"chip": "mine.yaml", "chip.l2.size_mib": 1}
    found = cubevec("tune", "--vary", "tile_n=32,64", "--out", "out", "--json", *HERE_FLAGS, **case).json()
    monkeypatch.chdir(tmp_path / "out")
    assert run("best.yaml").time_us == found["candidates"][0]["time_us"]
    assert json.loads((tmp_path / "out" / "tune.json").read_text()) == found


def test_workers_and_a_resumed_run_give_the_same_result(tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 10:
            raise KeyboardInterrupt

    whole = tune(SMALL, workers=2, store=False)
    with pytest.raises(KeyboardInterrupt):
        tune(SMALL, workers=1, store=tmp_path, progress=interrupt)
    runs = []
    monkeypatch.setattr(simulate, "run_program", lambda *a: runs.append(1) or run_program(*a))
    assert tune(SMALL, workers=1, store=tmp_path) == whole
    assert 0 < len(runs) < whole.simulated
    slower = tune(SMALL | {"chip.clock_mhz": 900}, workers=1, store=tmp_path)
    assert slower.best.time_us > whole.best.time_us


def test_a_collective_is_tuned_over_its_algorithms():
    case = {"chip": "h100-sxm", "op": "all_reduce", "ranks": 4, "bytes": 2**16}
    assert len({one.schedule["algorithm"] for one in tune(case, top=100, **HERE).candidates}) > 2


def test_a_tuned_sweep_agrees_with_tune():
    [row] = sweep(SMALL, vary={"m": [16]}, tune=True, **HERE).rows
    assert row["time_us"] == tune(SMALL, top=1, **HERE).best.time_us


def test_triton_configs_are_python_with_what_triton_takes():
    result = tune(GPU, emit="triton", top=3, **HERE)
    triton = type("Triton", (), {"Config": staticmethod(lambda sizes, **launch: sizes | launch)})
    scope = {"triton": triton}
    exec(result.emitted.replace("import triton", ""), scope)
    best, first = result.best.schedule, scope["configs"][0]
    assert best["style"] == "triton"
    assert [
        first[key] for key in ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "num_stages", "num_warps")
    ] == [best[key] for key in ("tile_m", "tile_n", "tile_k", "stages", "warps")]
    assert all(config[f"BLOCK_SIZE_{axis}"].bit_count() == 1 for config in scope["configs"] for axis in "MNK")


def test_vllm_json_has_a_config_for_each_batch_size(tmp_path):
    done = cubevec("tune", "--batch-sizes", "16,1", "--emit", "vllm", "-o", tmp_path, *HERE_FLAGS, **MOE)
    configs = json.loads(done.out)
    assert list(configs) == ["1", "16"] and (tmp_path / "vllm_fused_moe.json").read_text() == done.out
    assert set(configs["1"]) == {
        "BLOCK_SIZE_M",
        "BLOCK_SIZE_N",
        "BLOCK_SIZE_K",
        "GROUP_SIZE_M",
        "SPLIT_K",
        "num_warps",
        "num_stages",
    }
    winner = run(tmp_path / "best-16.yaml")
    assert (winner.case["tokens"], winner.schedule["split_k"]) == (16, 1)
    assert winner.schedule["tile_n"] == configs["16"]["BLOCK_SIZE_N"]


def test_catlass_shapes_are_the_candidates():
    result = tune(SMALL, emit="catlass", top=2, **HERE)
    shapes = re.findall(r"L1TileShape = GemmShape<(\d+), (\d+), (\d+)>", result.emitted)
    assert shapes == [tuple(str(one.schedule[f"tile_{axis}"]) for axis in "mnk") for one in result.candidates]
    assert {one.schedule["stages"] for one in result.candidates} == {2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--emit", "triton"], "are for GPUs"),
        (["--emit", "tritn"], "did you mean 'triton'"),
        (["--emit", "catlass", "--set", "stages=3"], "cannot express stages = 3"),
        (["--vary", "tile_nn=1,2"], "did you mean 'tile_n'"),
        (["--vary", "tile_n=0,16"], "tile_n"),
        (["--vary", "tile_n"], "key=a,b,c"),
        (["--vary", "tile_k=65536"], "overflow L1"),
        (["--space", "missing.yaml"], "missing.yaml"),
        (["--batch-sizes", "0"], "m: "),
        (["--top", "0"], "at least 1"),
        (["--set", "top=3"], "unknown key 'top'"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    done = cubevec("tune", *arguments, *HERE_FLAGS, **SMALL)
    assert done.status == 2 and message in done.err and not done.out


@pytest.mark.parametrize(("command", "out"), [("tune", "out"), ("tune", "best.yaml"), ("explain", "out")])
def test_an_unwritable_out_is_refused_before_the_case_is_read(tmp_path, command, out):
    (tmp_path / "file").touch()
    done = cubevec(command, "no-such-case", "-o", tmp_path / "file" / out)
    assert done.status == 2 and "cannot write it" in done.err


def test_batch_sizes_need_a_batch():
    with pytest.raises(InputError, match="group_counts fixes the batch"):
        tune(MOE | {"group_counts": [1, 2, 3, 4]}, batch_sizes=[1, 2], **HERE)


def test_a_search_near_the_least_possible_time_stops_early_and_loses_little(monkeypatch):
    case = {"chip": "h100-sxm", "m": 8, "n": 8192, "k": 8192, "tile_m": 8}
    short = tune(case, **HERE)
    floor_us = least_time_ps(load_job(case)) / 1e6
    monkeypatch.setattr("cubevec.studies.tune.tuning.least_time_ps", lambda job: 0)
    whole = tune(case, **HERE)
    assert short.simulated < 0.6 * whole.simulated
    assert floor_us <= whole.best.time_us <= short.best.time_us <= 1.01 * whole.best.time_us
