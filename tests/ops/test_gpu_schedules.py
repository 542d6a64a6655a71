"""Do GPU schedules run, agree between the engines, and get chosen and refused sensibly?"""

import random
from dataclasses import asdict

import numpy as np
import pytest

from cubevec.engine.driver import run_program
from cubevec.errors import BufferOverflowError, InputError
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower

GPUS = ["h100-sxm", "h200-sxm", "a100-sxm", "b200", "rtx-5090", "rtx-pro-6000", "metax-c500", "metax-c550"]


def lowered(chip="h100-sxm", **settings):
    job = load_job({"chip": chip, **settings})
    return job, *lower(job.case, job.chip, suggest_fit=False)


def chosen(**settings):
    return lowered(**settings)[2]


def random_settings(rng):
    settings = {"chip": rng.choice(["h100-sxm", "b200"]), "n": rng.randint(1, 600), "k": rng.randint(1, 700)}
    grouped = {"op": "grouped_matmul", "group_counts": [rng.choice([0, 7, 130]), 3, 0, rng.randint(0, 70)]}
    settings |= rng.choice([grouped, {"m": rng.randint(1, 300)}])
    quantised = {
        "w_dtype": rng.choice(["fp8_block", "int4_g128"]),
        "pipeline": rng.choice(["fused", "serial"]),
    }
    settings |= rng.choice([{}, quantised, {"a_dtype": "fp8_block", "w_dtype": "fp8_block"}])
    choices = {
        "style": ["triton"],
        "l2": ["warm"],
        "w_layout": ["kn"],
        "tile_m": [16, 64, 128],
        "tile_n": [40, 64, 256],
        "tile_k": [32, 64],
        "stages": [1, 2, 3],
        "cores": [4, 7],
        "persistent": [True, False],
        "blocks_per_core": [1, 2],
        "chip.l2.size_mib": [0.25],
    }
    settings |= {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}
    return settings | rng.choice([{}, {"split_k": 3}, {"stream_k": True}, {"cluster_m": 2, "cluster_n": 2}])


@pytest.mark.parametrize("seed", range(30))
def test_engines_agree_and_every_tick_is_booked(seed):
    rng = random.Random(seed)
    while True:
        try:
            job, program, _ = lowered(**random_settings(rng))
            break
        except BufferOverflowError:
            continue
    simpy, compiled = (
        run_program(program, job.chip, engine, job.case.l2 == "warm").stages
        for engine in ("simpy", "compiled")
    )
    np.testing.assert_equal([*map(asdict, simpy)], [*map(asdict, compiled)])
    assert program.flops == 2 * job.case.rows * job.case.n * job.case.k
    for launch in compiled:
        assert launch.spent_ps.min() >= 0
        assert launch.path_ps.min() >= 0
        assert {*launch.spent_ps.sum(axis=1), launch.path_ps.sum()} == {launch.end_ps - launch.start_ps}


@pytest.mark.parametrize("chip", GPUS)
def test_default_schedules_come_close_to_the_roofline(chip):
    job, program, _ = lowered(chip, m=16, n=8192, k=8192)
    streaming_ps = 2 * 8192**2 / job.chip.hbm_read_gb_s * 1e3
    assert 1 < run_program(program, job.chip, "compiled").time_ps / streaming_ps < 1.35
    job, program, _ = lowered(chip, m=4096, n=4096, k=2048)
    macs_per_ps = job.chip.cube_core.count * job.chip.cube_unit.macs_per_cycle["bf16"] / job.chip.cycle_ps
    assert 1 < run_program(program, job.chip, "compiled").time_ps * macs_per_ps / (4096**2 * 2048) < 1.9


def test_few_tokens_take_the_cubes_short_side():
    schedule = chosen(m=4, n=8192, k=4096)
    assert (schedule.swap_operands, schedule.tile_m, schedule.split_k) == (True, 8, 1)


def test_only_a_small_output_of_a_long_k_is_split():
    assert chosen(m=8, n=256, k=16384).split_k > 4
    assert chosen(m=8, n=256, k=1024).split_k == 1
    assert chosen(m=512, n=4096, k=16384).split_k == 1


def test_few_tokens_convert_in_the_loop_and_many_beforehand():
    case = {"n": 4096, "k": 4096, "w_dtype": "fp8_block", "style": "triton"}
    assert chosen(m=16, **case).pipeline == "fused"
    assert chosen(m=8192, **case).pipeline == "serial"


def test_a_chosen_schedule_can_be_stated_again():
    case = {"m": 300, "n": 2048, "k": 4096, "w_dtype": "int4_g128"}
    schedule = chosen(**case)
    assert chosen(**case, **schedule.stated()) == schedule


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"chip": "a100-sxm", "cluster_m": 2}, "cluster_m x cluster_n"),
        ({"cluster_m": 2, "stream_k": True}, "stream_k"),
        ({"blocks_per_core": 9, "warps": 8}, "64 warps"),
        ({"w_dtype": "fp8_block", "pipeline": "overlapped"}, "use fused or serial"),
        ({"tile_m": 256, "tile_n": 128, "warps": 4}, "at least 8"),
        ({"cores": 200}, "has 132"),
        ({"tile_m": 256, "tile_n": 256, "tile_k": 64, "stages": 4}, "SMEM"),
        ({"tile_m": 512, "tile_n": 256, "tile_k": 32, "stages": 2}, "REG"),
        ({"chip": "ascend-910b1", "style": "triton"}, "choose another style"),
    ],
)
def test_what_cannot_run_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        lowered(m=512, n=512, k=512, **settings)
