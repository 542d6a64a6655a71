"""Launches on several streams, and inputs that start in L2."""

from dataclasses import asdict

import numpy as np
import pytest

import cubevec
from cubevec.analysis.lower_bound import lower_bound_ps
from cubevec.engine.driver import run_program
from cubevec.engine.results import RecordingPlan
from cubevec.ops.catalog import lower_side_by_side
from cubevec.ops.settings import resolve

ADD = {"op": "add", "m": 2048, "n": 4096}
SPLIT = {"m": 64, "n": 512, "k": 2048, "split_k": 2}
SMALL_ADD = {"op": "add", "m": 64, "n": 1024}
ALL_REDUCE = {"op": "all_reduce", "ranks": 4, "bytes": 2**16}


def run_streams(chip, *streams, engine="compiled", recording=None):
    jobs = [[resolve({"chip": chip} | settings) for settings in stream] for stream in streams]
    hardware = jobs[0][0].chip
    program = lower_side_by_side([[job.case for job in stream] for stream in jobs], hardware)
    return run_program(program, hardware, engine, recording=recording)


@pytest.mark.parametrize("chip", ["ascend-910b3", "h100-sxm"])
def test_both_engines_give_the_same_ticks_and_timelines(chip):
    streams = ([SPLIT, SMALL_ADD], [ALL_REDUCE, SMALL_ADD], [SPLIT])
    recording = RecordingPlan(run_streams(chip, *streams).time_ps, 50, 20)
    simpy, compiled = (
        run_streams(chip, *streams, engine=name, recording=recording) for name in ("simpy", "compiled")
    )
    for ours, theirs in zip(
        *((*run.launches, *run.stages, run.timeline) for run in (simpy, compiled)), strict=True
    ):
        np.testing.assert_equal(asdict(ours), asdict(theirs))
    (stage,) = compiled.stages
    assert stage.instructions == compiled.program.instructions
    assert set(stage.spent_ps.sum(axis=1)) == {stage.path_ps.sum()} == {compiled.time_ps}
    assert lower_bound_ps(compiled.program) <= compiled.time_ps


def test_a_launch_starts_when_the_one_before_it_on_its_stream_ends():
    product, sums, other = run_streams("ascend-910b3", [SPLIT], [ADD]).launches
    assert product.start_ps == other.start_ps == 0
    assert sums.start_ps == product.end_ps < other.end_ps


def test_one_stream_takes_as_long_as_the_op_alone():
    alone = cubevec.run(SPLIT, chip="ascend-910b3").time_us
    assert run_streams("ascend-910b3", [SPLIT]).time_ps / 1e6 == pytest.approx(alone, rel=0.01)


def test_a_cube_bound_op_hides_a_vector_op():
    product = {"m": 4096, "n": 2048, "k": 2048}
    alone, add = (run_streams("ascend-910b3", [case]).time_ps for case in (product, ADD))
    assert run_streams("ascend-910b3", [product], [ADD]).time_ps < alone + add / 2


def test_two_ops_on_different_cores_compete_for_hbm():
    half = ADD | {"cores": 66}
    one, both = run_streams("h100-sxm", [half]), run_streams("h100-sxm", [half], [half])
    assert [launch.first_group for launch in both.program.launches] == [0, 66]
    assert both.time_ps > 1.6 * one.time_ps


@pytest.mark.parametrize("chip", ["ascend-910b3", "h100-sxm"])
def test_an_input_that_starts_in_l2_is_not_read_from_hbm(chip):
    case = {"chip": chip, "m": 300, "n": 512, "k": 1024}
    assert cubevec.run(case).hbm_read_bytes - cubevec.run(case, in_l2="a").hbm_read_bytes == 300 * 1024 * 2


def test_only_what_fits_starts_in_l2():
    case = {"chip": "ascend-910b3", "op": "cast", "m": 1024, "n": 4096, "chip.l2.size_mib": 2}
    assert cubevec.run(case, in_l2="a").hbm_read_bytes >= 6 * 2**20


def test_an_unknown_input_is_refused():
    with pytest.raises(cubevec.InputError, match="in_l2: this kernel has no tensor 'x'"):
        cubevec.run(SMALL_ADD, chip="h100-sxm", in_l2="x")
