"""Does each GPU mechanism cost what its closed form says?"""

import pytest

import cubevec
from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.runner.simulate import simulate

CYCLE_US = 1 / 1830
FREE_MEMORY = {
    "chip.l2.bandwidth_gb_s": 1e6,
    "chip.hbm.bandwidth_gb_s": 1e6,
    "chip.hbm.latency_ns": 0,
    "chip.l2.latency_ns": 0,
    "chip.l2.latency_spread_ns": 0,
    "chip.cores.sm.cube_unit.startup_cycles": 0,
    "chip.cores.sm.cube_unit.full_load_speed": 1,
}
TILE = {"tile_m": 128, "tile_n": 128, "tile_k": 64, "stages": 4, "cluster_m": 1, "cluster_n": 1}


def run(chip="h100-sxm", **settings):
    return cubevec.run(chip=chip, engine="compiled", **settings)


def traffic(counter, chip="h100-sxm", **settings):
    launches = simulate(load_job({"chip": chip, **settings}), "compiled").run.stages
    return sum(launch.traffic[counter] for launch in launches)


def step_us(**settings):
    """What one more K step of 64 takes."""
    short, long = (run(**settings, k=64 * steps).time_us for steps in (50, 150))
    return (long - short) / 100


def step_cycles(**settings):
    return step_us(**FREE_MEMORY | TILE | settings) / CYCLE_US


def test_a_wide_tile_runs_at_the_cubes_rate():
    assert step_cycles(m=128, n=128) == pytest.approx(128 * 128 * 64 / 2048, rel=0.01)


def test_a_narrow_tile_runs_at_shared_memorys_rate():
    tile = {"tile_m": 256, "tile_n": 16, "swap_operands": False}
    fast_port = {"chip.cores.sm.paths.gm_to_smem.bytes_per_cycle": 1000}
    assert step_cycles(m=256, n=16, **tile, **fast_port) == pytest.approx(
        (256 + 4 * 16) * 128 / 128, rel=0.01
    )


def test_the_cube_slows_only_when_many_cores_multiply():
    sagging = {"chip.cores.sm.cube_unit.full_load_speed": 0.8}
    assert step_cycles(m=128, n=128, **sagging) == pytest.approx(512, rel=0.01)
    assert step_cycles(m=128 * 11, n=128 * 12, **sagging) == pytest.approx(512 / 0.8, rel=0.01)


@pytest.mark.parametrize(("stages", "in_flight"), [(2, 1), (3, 2), (5, 4)])
def test_triton_has_one_load_fewer_in_flight_than_stages(stages, in_flight):
    slow = {"chip.hbm.latency_ns": 50_000, "style": "triton", "stages": stages}
    assert step_us(**FREE_MEMORY | TILE | slow, m=128, n=128) == pytest.approx(50 / in_flight, rel=0.03)


def test_a_producer_warp_has_every_stage_in_flight():
    slow = {"chip.hbm.latency_ns": 50_000, "stages": 5}
    assert step_us(**FREE_MEMORY | TILE | slow, m=128, n=128) == pytest.approx(50 / 5, rel=0.03)


def test_a_loop_that_waits_for_the_cube_pays_its_bookkeeping_on_top():
    wide = {"m": 256, "n": 256, "style": "triton", "warps": 8}
    assert step_cycles(**wide, tile_m=256) == pytest.approx(1024, rel=0.01)
    assert 1300 < step_cycles(**wide, tile_n=256) < 1400


def test_multicast_reads_a_shared_tile_from_l2_once():
    case = TILE | {"m": 256, "n": 256, "k": 512}
    tile_bytes = 128 * 512 * 2
    assert traffic("l2_read_bytes", **case) == 8 * tile_bytes
    assert traffic("l2_read_bytes", **case | {"cluster_m": 2}) == 6 * tile_bytes
    assert traffic("l2_read_bytes", **case | {"cluster_m": 2, "cluster_n": 2}) == 4 * tile_bytes


def test_paired_sms_each_hold_half_of_the_shared_operand():
    case = TILE | {"m": 256, "n": 256, "k": 512, "tile_n": 256, "stages": 6, "swap_operands": False}
    assert run("b200", **case | {"cluster_m": 2}).time_us > 0
    with pytest.raises(InputError, match="SMEM"):
        run("b200", **case)


def test_neighbours_reads_merge_only_for_whole_lines():
    case = TILE | {"m": 128, "n": 1024, "k": 1024, "style": "triton"}
    apart = {"chip.l2.same_line_speed": 1}
    assert traffic("l2_busy_ps", **case) < 0.8 * traffic("l2_busy_ps", **case, **apart)
    case["tile_k"] = 32
    assert traffic("l2_busy_ps", **case) == traffic("l2_busy_ps", **case, **apart)


def test_rows_past_the_edge_cost_l2_time_but_move_nothing():
    case = TILE | {"m": 64, "n": 128, "k": 1024, "chip.l2.fill_cost": 0}
    key = "chip.cores.sm.paths.gm_to_smem.outside_cost"
    extra_ps = traffic("l2_busy_ps", **case, **{key: 3}) - traffic("l2_busy_ps", **case, **{key: 1})
    assert extra_ps == pytest.approx(2 * 64 * 1024 * 2 / 7.7, rel=0.01)
    assert traffic("hbm_read_bytes", **case) == (64 + 128) * 1024 * 2


def test_hbm_latency_grows_only_under_load():
    def slowdown(n):
        case = TILE | {"m": 64, "tile_m": 64, "n": n, "style": "triton", "stages": 2}
        key = "chip.hbm.loaded_latency_ns"
        return step_us(**case, **{key: 800}) / step_us(**case, **{key: 0})

    assert slowdown(128) == pytest.approx(1, abs=0.005)
    assert slowdown(128 * 132) > 1.1


def test_narrow_dequant_blocks_lose_most_in_column_order():
    def column_over_row(cols):
        case = {"op": "dequant", "n": 8192, "k": 4096, "w_dtype": "fp8_block", "dequant_rows": 128}
        column, row = (run(**case, dequant_cols=cols, dequant_order=o).time_us for o in ("column", "row"))
        return column / row

    assert column_over_row(64) > 1.05
    assert column_over_row(128) == pytest.approx(1, abs=0.02)


def test_conversion_overlaps_the_cube_only_with_warps_of_its_own():
    case = {"m": 128, "n": 128, "w_dtype": "fp8_block", "pipeline": "fused"}
    assert step_cycles(**case) == pytest.approx(512, rel=0.02)
    assert step_cycles(**case, style="triton") > 1400


@pytest.mark.parametrize(
    ("tile", "blocks"),
    [
        ((64, 64, 64, 4, 4), 3),
        ((128, 128, 64, 2, 4), 3),
        ((128, 128, 64, 3, 4), 2),
        ((128, 256, 64, 2, 8), 1),  # registers, not shared memory, are the limit
        ((64, 256, 64, 4, 4), 1),
    ],
)
def test_occupancy_is_what_an_h100_reports(tile, blocks):
    keys = dict(zip(("tile_m", "tile_n", "tile_k", "stages", "warps"), tile, strict=True))
    simulation = simulate(
        load_job({"chip": "h100-sxm", "m": 256, "n": 256, "k": 64, "style": "triton"} | keys)
    )
    assert simulation.run.program.launches[0].resident == blocks
