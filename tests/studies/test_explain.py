import pytest

from command_line import cubevec
from cubevec import run
from cubevec.api.explain import explain

DECODE = {"chip": "ascend-910b1", "m": 16, "n": 4096, "k": 4096}
PREFILL = {"chip": "h100-sxm", "m": 2048, "n": 2048, "k": 4096}


def explained(case, **options):
    return explain(case, workers=1, store=False, **options)


def named(changes, start):
    return next(change for change in changes if change.change.startswith(start))


@pytest.fixture(scope="module")
def decode():
    return explained(DECODE)


def test_a_decode_wants_hbm_and_not_the_cube(decode):
    assert decode.hardware[0].change == "hbm.bandwidth_gb_s x2"
    cube = named(decode.hardware, "cores.cube.cube_unit.macs_per_cycle")
    assert cube.change in decode.no_effect and "of the critical path" in cube.note
    assert "fit already" in named(decode.hardware, "l2.size_mib").note
    assert "never uses" in named(decode.hardware, "cores.vector.paths.gm_to_ub.bytes_per_cycle").note


def test_a_prefill_wants_the_cube_and_not_hbm():
    hardware = explained(PREFILL).hardware
    assert named(hardware, "cores.sm.cube_unit.macs_per_cycle").saved_share > 0.15
    assert named(hardware, "hbm.bandwidth_gb_s").saved_share < 0.05


def test_changes_are_ranked_and_run_repeats_each(decode):
    for changes in (decode.hardware, decode.schedules):
        assert [change.saved_us for change in changes] == sorted(
            (change.saved_us for change in changes), reverse=True
        )
        for change in changes:
            assert run(DECODE, engine="compiled", **change.settings).time_us == change.time_us


def test_a_stated_mistake_is_the_first_thing_to_change():
    result = explained(DECODE | {"m": 512, "tile_m": 128, "tile_n": 256, "tile_k": 256, "stages": 1})
    assert result.schedules[0].change == "stages=2" and "stages=2" in result.advice


def test_a_buffer_counts_through_the_schedule_that_it_allows():
    cramped = DECODE | {"m": 512, "tile_m": 128, "tile_n": 256, "tile_k": 256, "stages": 1}
    l1 = named(
        explained(cramped | {"chip.cores.cube.buffers.l1.size_kib": 256}).hardware, "cores.cube.buffers.l1"
    )
    assert l1.saved_share > 0.2 and l1.note == "with stages=2"


def test_the_command_prints_and_writes(tmp_path):
    small = DECODE | {"n": 256, "k": 256}
    done = cubevec("explain", "--no-store", "--factor", 4, "-o", tmp_path, **small)
    assert done.status == 0 and "Knobs that do nothing here" in done.out and "x0.25" in done.out
    assert {path.name for path in tmp_path.iterdir()} == {"explain.json", "report.html"}
    assert cubevec("explain", "--factor", 1, **small).status == 2
