"""Is each mechanism timed as the arithmetic says?"""

import numpy as np
import pytest

from cubevec.hardware.chip_file import load_chip
from cubevec.program import format as fmt
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tile
from toy import BYTE, NS, run, start, toy_chip


def copies(
    chip=None, shape=(8, 1024), tile=None, cores=1, store=False, same_data=False, bypass=(), **options
):
    """Each core copies its own matrix, or all the same one, tile by tile."""
    builder, launch = start(chip, cores, bypass=bypass)
    tile = tile or shape
    tensor = builder.tensor("x", *shape, BYTE, batch=cores)
    stream = launch.cores[0].stream("copier")
    (buffer,) = launch.scratch("buffer", launch.cores[0], [Tile("staging", *tile, BYTE)])
    for block in launch.blocks({}, {"matrix": np.arange(cores) * (not same_data)}):
        for row, rows in launch.steps(shape[0], tile[0]):
            for col, cols in launch.steps(shape[1], tile[1]):
                region = tensor.tile(row, col, rows, cols, block.matrix)
                stream.store(region, buffer) if store else stream.load(buffer, region)
    return run(builder, **options)


def test_one_cold_transfer_takes_its_port_time_and_the_hbm_latency():
    assert copies().time_ps == (8192 // 64 + 300) * NS


def test_one_warm_transfer_pays_only_the_l2_latency():
    warm = copies(warm=True)
    assert warm.time_ps == (8192 // 64 + 100) * NS
    assert warm.total("hbm_read_bytes") == 0


def test_a_bypassed_tensor_is_never_warm():
    assert copies(warm=True, bypass=["x"]).total("hbm_read_bytes") == 8192


def test_a_write_ends_when_it_reaches_l2():
    written = copies(store=True)
    assert written.time_ps == (8192 // 64 + 100) * NS
    assert written.total("hbm_write_bytes") == 0


def test_queued_transfers_overlap_their_latency():
    assert copies(tile=(1, 1024)).time_ps == (8192 // 64 + 300) * NS


def test_small_transfers_are_bound_by_their_issue_cost():
    chip = toy_chip(cores__core__paths__in__issue_cycles=50)
    assert copies(chip, tile=(1, 128), warm=True).time_ps == (64 * 50 + 100) * NS


def test_a_short_row_costs_a_whole_burst():
    chip = toy_chip(cores__core__paths__in__burst_bytes=512)
    assert copies(chip, tile=(8, 128), warm=True).time_ps == (4 * 8192 // 64 + 100) * NS


def test_an_odd_pitch_slows_the_port():
    chip = toy_chip(cores__core__paths__in__unaligned_rate_share=0.5, cores__core__paths__in__burst_bytes=1)
    even, odd = (copies(chip, (8, cols), (8, 512), warm=True).time_ps - 100 * NS for cols in (1024, 1023))
    assert odd == pytest.approx(2 * even, rel=0.01)


def test_the_bytes_in_flight_bound_one_cores_rate():
    chip = toy_chip(cores__core__paths__in__in_flight_kib=2)
    assert copies(chip).time_ps == (8192 // 2048 * 300 + 300) * NS


def test_four_cores_saturate_hbm():
    result = copies(shape=(128, 1024), tile=(8, 1024), cores=4)
    assert result.time_ps == (4 * 128 * 1024 // 128 + 300) * NS


def test_four_cores_saturate_a_slow_l2():
    result = copies(toy_chip(l2__bandwidth_gb_s=64), (64, 1024), (8, 1024), cores=4, warm=True)
    assert result.time_ps == (4 * 64 * 1024 // 64 + 100) * NS


def test_a_miss_in_flight_is_fetched_once_and_waited_for_by_all():
    shared = copies(cores=4, same_data=True)
    assert shared.total("hbm_read_bytes") == 8192
    assert set(shared.launches[0].group_end_ps) == {(8192 // 64 + 300) * NS}


def test_repeated_misses_cost_hbm_time_but_no_bytes():
    shared = copies(toy_chip(hbm__repeat_miss_cost=0.5), cores=4, same_data=True)
    assert shared.total("hbm_read_bytes") == 8192
    assert shared.total("hbm_busy_ps") == 2.5 * 8192 / 128 * NS


def test_cores_that_ask_for_one_line_at_once_are_served_more_slowly():
    chip = toy_chip(l2__same_line_speed=0.25)
    apart, together = (copies(chip, cores=4, same_data=same, warm=True) for same in (False, True))
    assert apart.total("l2_busy_ps") == 4 * 8 * NS
    assert together.total("l2_busy_ps") == (1 + 3 * 4) * 8 * NS


@pytest.mark.parametrize(
    ("cols", "fills", "filled_bytes"), [(64, True, 8192), (64, False, 0), (128, True, 0)]
)
def test_writing_part_of_a_line_fetches_it(cols, fills, filled_bytes):
    result = copies(toy_chip(l2__partial_write_fill=fills), tile=(8, cols), store=True)
    assert result.total("hbm_fill_bytes") == result.total("hbm_read_bytes") == filled_bytes


def test_dirty_bytes_beyond_the_capacity_are_written_back():
    assert copies(shape=(3072, 1024), tile=(32, 1024), store=True).total("hbm_write_bytes") == 2 * 2**20


def test_cyclic_reuse_beyond_the_capacity_never_hits():
    assert copies(shape=(1100, 1024), tile=(4, 1024), warm=True).total("l2_hit_bytes") == 0


@pytest.mark.parametrize(("m", "useful_ns", "padding_ns"), [(16, 32, 0), (1, 2, 30), (17, 34, 30)])
def test_one_matmul_takes_whole_fractals(m, useful_ns, padding_ns):
    builder, launch = start()
    tiles = [Tile("staging", m, 128, BYTE), Tile("staging", 64, 128, BYTE), Tile("accumulator", m, 64, BYTE)]
    a, w, total = launch.scratch("tiles", launch.cores[0], tiles)
    cube = launch.cores[0].stream("cube")
    for _ in launch.blocks({}, {}):
        cube.multiply(total, a, w)
    result = run(builder)
    spent_ps = result.stages[0].spent_ps.sum(axis=0)
    assert result.time_ps == (useful_ns + padding_ns) * NS
    assert (spent_ps[fmt.USEFUL], spent_ps[fmt.PADDING]) == (useful_ns * NS, padding_ns * NS)


def load_and_compute(slots, steps=10, chain=8, chip=None, groups=1):
    """Each step loads for 128 ns, lands 100 ns later and computes for `chain` x 128 ns."""
    builder, launch = start(chip, groups)
    tensor = builder.tensor("x", 8 * steps, 1024, BYTE)
    loader, vector = launch.cores[0].stream("loader"), launch.cores[0].stream("vector")
    ring = launch.ring("x", loader, vector, slots, [Tile("vector", 8, 1024, BYTE)])
    for _ in launch.blocks({}, {"block": np.arange(groups)}):
        for row, rows in launch.steps(8 * steps, 8):
            with ring.fill() as (tile,):
                loader.load(tile, tensor.tile(row, 0, rows, 1024))
            with ring.drain() as (tile,):
                vector.vector("work", tile, [tile], ["op"] * chain)
    return run(builder, warm=True)


def test_one_buffer_adds_load_and_compute():
    assert load_and_compute(slots=1).time_ps == 10 * (228 + 1024) * NS


def test_two_buffers_hide_all_loads_but_the_first():
    assert load_and_compute(slots=2).time_ps == (228 + 10 * 1024) * NS


def test_each_instruction_of_a_chain_pays_its_start_up():
    chip = toy_chip(cores__core__vector_unit__startup_cycles=7)
    assert load_and_compute(2, steps=1, chip=chip).time_ps == (228 + 8 * (128 + 7)) * NS


def test_cores_start_one_after_another():
    chip = toy_chip(sync__launch_ns=1000, sync__core_start_ns=500)
    ends = load_and_compute(2, steps=1, chip=chip, groups=3).launches[0].group_end_ps
    assert ends.tolist() == [(1000 + 500 * started + 228 + 1024) * NS for started in (1, 2, 3)]


@pytest.mark.parametrize(("fetch_bytes", "fetched_bytes"), [(None, 512), (128, 128), (1024, 512)])
def test_a_miss_brings_a_line_unless_its_path_fetches_less(fetch_bytes, fetched_bytes):
    chip = load_chip("ascend-910b1", {"cores.cube.paths.gm_to_l1_nd2nz.fetch_bytes": fetch_bytes})
    builder = ProgramBuilder(chip)
    tensor, launch = builder.tensor("x", 8, 4096, BYTE), builder.launch("copy", ["cube"], 1)
    stream = launch.cores[0].stream("copier")
    (buffer,) = launch.scratch("buffer", launch.cores[0], [Tile("staging", 8, 64, BYTE)])
    for _ in launch.blocks({}, {"only": np.arange(1)}):
        stream.load(buffer, tensor.tile(0, 0, 8, 64))
    assert run(builder).total("hbm_read_bytes") == 8 * fetched_bytes
