"""Does each cause of a stall appear where it should, and nowhere else?"""

import pytest

import cubevec
from cubevec.analysis import words
from cubevec.analysis.summary import summarise
from cubevec.hardware.schedule import Schedule
from cubevec.importers.case_file import load_job
from cubevec.program import format as fmt
from cubevec.program.builder import ProgramBuilder
from cubevec.program.nodes import Hop
from cubevec.program.operands import Tile
from cubevec.runner.simulate import simulate
from random_cases import random_job
from toy import BYTE, NS, path, run, start, toy_chip

PIECE = Tile("vector", 1, 6400, BYTE)  # 100 ns on a port, and for each vector instruction


def result_of(builder, engine="simpy", **options):
    job = load_job({"chip": builder.chip, "m": 1, "n": 1, "k": 1})
    return summarise(job, run(builder, engine, **options), Schedule())


def causes(result, pipe):
    """Those that occur, in nanoseconds."""
    return {cause: round(us * 1e3, 3) for cause, us in result.stalls_us[pipe].items() if us}


def one_core(**overrides):
    return toy_chip(cores__core__count=1, **overrides)


def compute(stream, view, instructions=1):
    stream.vector("work", view, [view], ["op"] * instructions)


def compute_only(chip, blocks=1, groups=1, dealing="static"):
    builder, launch = start(chip, groups)
    stream = launch.cores[0].stream("vector")
    (view,) = launch.scratch("x", launch.cores[0], [PIECE])
    for _ in launch.blocks({}, {"number": range(blocks)}, dealing):
        compute(stream, view)
    return builder


def load_then_compute(chip, slots=1, pieces=1, instructions=1):
    builder, launch = start(chip)
    x = builder.tensor("x", pieces, PIECE.cols, BYTE)
    loader, vector = launch.cores[0].stream("loader"), launch.cores[0].stream("vector")
    ring = launch.ring("x", loader, vector, slots, [PIECE])
    for _ in launch.blocks({}, {}):
        with launch.loop(pieces) as row:
            with ring.fill() as (view,):
                loader.load(view, x.tile(row, 0, 1, PIECE.cols))
            with ring.drain():
                compute(vector, view, instructions)
    return builder


def test_work_that_waits_for_nothing_is_all_useful():
    result = result_of(compute_only(one_core()))
    assert causes(result, "core.VEC") == {"useful": 100}
    assert causes(result, "core.CUBE") == {"unused": 100}
    assert result.bound == "vector"


def test_start_up_is_overhead():
    result = result_of(compute_only(one_core(cores__core__vector_unit__startup_cycles=7)))
    assert causes(result, "core.VEC") == {"useful": 100, "overhead": 7}


def test_launch():
    result = result_of(compute_only(one_core(sync__launch_ns=500)))
    assert causes(result, "core.VEC") == {"useful": 100, "launch": 500}
    assert (result.bound, result.critical_path_us["launch"]) == ("launch", 0.5)


def test_starting_a_dealt_block_is_launch():
    result = result_of(compute_only(one_core(sync__block_start_ns=30), blocks=3, dealing="dynamic"))
    assert causes(result, "core.VEC") == pytest.approx({"useful": 300, "launch": 60, "tail": 0}, abs=0.01)


@pytest.mark.parametrize(
    ("blocks", "groups", "expected", "imbalance"),
    [
        (8, 4, {"useful": 200}, 1),
        (5, 4, {"useful": 125, "tail": 75}, 1.6),
        (1, 1, {"useful": 25, "unused": 75}, 4),
    ],
)
def test_tail_comes_from_an_uneven_last_round(blocks, groups, expected, imbalance):
    result = result_of(compute_only(toy_chip(), blocks, groups))
    assert causes(result, "core.VEC") == expected
    assert result.load_imbalance == imbalance


@pytest.mark.parametrize(("m", "expected"), [(16, {"useful": 16}), (4, {"useful": 4, "padding": 12})])
def test_padding_comes_from_part_of_a_fractal(m, expected):
    builder, launch = start(one_core())
    tiles = [Tile("accumulator", m, 64, BYTE), Tile("staging", m, 64, BYTE), Tile("staging", 64, 64, BYTE)]
    cube, views = launch.cores[0].stream("cube"), launch.scratch("x", launch.cores[0], tiles)
    for _ in launch.blocks({}, {}):
        cube.multiply(*views)
    result = result_of(builder)
    assert causes(result, "core.CUBE") == expected
    assert (result.utilization["cube"], result.cube_useful_share) == (1, m / 16)


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
@pytest.mark.parametrize(("warm", "wait"), [(False, {"wait_hbm": 400}), (True, {"wait_l2": 200})])
def test_a_wait_for_data_names_its_level(engine, warm, wait):
    result = result_of(load_then_compute(one_core()), engine, warm=warm)
    assert causes(result, "core.VEC") == {"useful": 100} | wait


def test_a_slow_hbm_holds_up_the_load_itself():
    result = result_of(load_then_compute(one_core(hbm__bandwidth_gb_s=6.4)))
    assert causes(result, "core.IN") == {"useful": 100, "wait_hbm": 900, "tail": 400}
    assert result.bound == "hbm"


def test_a_slow_l2_holds_up_the_load_itself():
    result = result_of(load_then_compute(one_core(l2__bandwidth_gb_s=6.4)), warm=True)
    assert causes(result, "core.IN") == {"useful": 100, "wait_l2": 900, "tail": 200}
    assert result.bound == "l2"


@pytest.mark.parametrize(("slots", "waits"), [(1, True), (4, False)])
def test_the_loader_waits_for_a_buffer_only_if_there_are_too_few(slots, waits):
    result = result_of(load_then_compute(one_core(), slots, pieces=4, instructions=5))
    assert set(causes(result, "core.IN")) == {"useful", "tail"} | ({"wait_buffer"} if waits else set())
    assert causes(result, "core.VEC") == {"useful": 2000, "wait_hbm": 400 * (4 if waits else 1)}


def test_the_storer_blames_compute_and_what_starved_it():
    def storer_waits(instructions):
        builder, launch = start(one_core())
        x = builder.tensor("x", 1, PIECE.cols, BYTE).tile(0, 0, 1, PIECE.cols)
        loader, vector, storer = map(launch.cores[0].stream, ("loader", "vector", "storer"))
        inputs, outputs = launch.ring("in", loader, vector, 1, [PIECE]), launch.ring("out", vector, storer, 1)
        for _ in launch.blocks({}, {}):
            with inputs.fill() as (view,):
                loader.load(view, x)
            with inputs.drain(), outputs.fill():
                compute(vector, view, instructions)
            with outputs.drain():
                storer.store(x, view)
        return causes(result_of(builder), "core.OUT")

    short, long = storer_waits(instructions=1), storer_waits(instructions=10)
    assert set(short) == set(long) == {"useful", "wait_hbm", "wait_compute", "tail"}
    assert long["wait_hbm"] == short["wait_hbm"]
    assert long["wait_compute"] == pytest.approx(10 * short["wait_compute"])


def test_what_starved_a_stream_most_is_passed_on_not_what_starved_it_first():
    builder, launch = start(one_core())
    x = builder.tensor("x", 1, PIECE.cols, BYTE).tile(0, 0, 1, PIECE.cols)
    loader, vector, storer = map(launch.cores[0].stream, ("loader", "vector", "storer"))
    inputs, outputs = launch.ring("in", loader, vector, 1, [PIECE]), launch.ring("out", vector, storer, 1)
    for _ in launch.blocks({}, {}):
        with outputs.fill(), launch.loop(20):  # one miss, then 19 hits
            with inputs.fill() as (view,):
                loader.load(view, x)
            with inputs.drain():
                compute(vector, view)
        with outputs.drain():
            storer.store(x, view)
    result = result_of(builder)
    assert causes(result, "core.VEC")["wait_l2"] > 5 * causes(result, "core.VEC")["wait_hbm"]
    assert set(causes(result, "core.OUT")) == {"useful", "wait_l2", "wait_compute", "tail"}
    assert causes(result, "core.OUT")["wait_compute"] == pytest.approx(causes(result, "core.VEC")["useful"])


def test_a_copy_between_buffers():
    builder, launch = start(one_core(cores__core__paths__inner=path("sram", "sram", "in")))
    mover, vector = launch.cores[0].stream("mover"), launch.cores[0].stream("vector")
    tile = Tile("vector", 16, 640, BYTE)
    (source,), ring = launch.scratch("x", launch.cores[0], [tile]), launch.ring("x", mover, vector, 1, [tile])
    for _ in launch.blocks({}, {}):
        with ring.fill() as (view,):
            mover.move(view, source)
        with ring.drain():
            compute(vector, view, 2)
    assert causes(result_of(builder), "core.VEC") == {"useful": 320, "wait_on_chip": 160}


@pytest.mark.parametrize(("link_ns", "wait"), [(700, {"wait_link": 600}), (50, {})])
def test_a_link_holds_up_a_copy_only_if_it_is_the_slowest(link_ns, wait):
    builder, launch = start(one_core())
    x, storer = builder.tensor("x", 1, PIECE.cols, BYTE), launch.cores[0].stream("storer")
    (view,) = launch.scratch("x", launch.cores[0], [PIECE])
    for _ in launch.blocks({}, {}):
        storer.store(x.tile(0, 0, 1, PIECE.cols), view, also=[Hop(builder.link("peer"), link_ns * NS)])
    assert causes(result_of(builder), "core.OUT") == {"useful": 100, "tail": 100} | wait


@pytest.mark.parametrize(
    ("steps", "expected"), [([1, 5], {"useful": 400, "wait_core": 200}), ([3, 3], {"useful": 400})]
)
def test_a_barrier_holds_up_only_those_that_come_early(steps, expected):
    builder, launch = start(toy_chip(cores__core__count=2), groups=2)
    vector, (view,) = launch.cores[0].stream("vector"), launch.scratch("x", launch.cores[0], [PIECE])
    for block in launch.blocks({}, {"steps": steps}):
        with launch.loop(block.steps):
            compute(vector, view)
        vector.barrier()
        compute(vector, view)
    assert causes(result_of(builder), "core.VEC") == expected


def test_a_flag_from_another_core():
    builder = ProgramBuilder(toy_chip(cores__core__count=2, sync__cross_core_flag_ns=60))
    launch = builder.launch("toy", ["core", "core"])
    first, second = (core.stream("vector") for core in launch.cores)
    (view,), ring = launch.scratch("x", launch.cores[0], [PIECE]), launch.ring("turn", first, second, 1)
    for _ in launch.blocks({}, {}):
        with ring.fill():
            compute(first, view)
        with ring.drain():
            compute(second, view)
    result = result_of(builder)
    assert causes(result, "core.VEC") == {"useful": 100, "wait_core": 80, "tail": 80}
    assert result.critical_path_us["sync"] == 0.06


def test_data_that_a_cluster_shares_is_still_awaited_from_hbm():
    sizes = {"m": 16, "n": 8192, "k": 2048, "tile_m": 16, "tile_n": 64, "cluster_n": 2}
    stalls_us = cubevec.run(chip="h100-sxm", engine="compiled", **sizes).stalls_us["sm.TENSOR"]
    assert stalls_us["wait_hbm"] > 10 * stalls_us["wait_core"]


@pytest.mark.parametrize("seed", range(12))
def test_causes_and_the_critical_path_add_up_to_the_time(seed):
    result = simulate(random_job(seed)[0], "compiled").result
    for figures in (result, *result.stages):
        assert sum(figures.critical_path_us.values()) == pytest.approx(figures.time_us)
        assert min(figures.critical_path_us.values()) >= 0
        for stalls_us in figures.stalls_us.values():
            assert sum(stalls_us.values()) == pytest.approx(figures.time_us, abs=1e-5)
            assert min(stalls_us.values()) >= 0


def test_every_cause_and_resource_has_a_name():
    assert tuple(words.CAUSES) == (*fmt.CAUSES, "unused")
    assert set(words.RESOURCES) == {*fmt.RESOURCES, "repeated_misses"}
