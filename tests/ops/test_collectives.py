"""Collectives against their closed forms, and matmuls that overlap them."""

import pytest

import cubevec
from cubevec.errors import InputError
from cubevec.hardware.links import ALGORITHMS

MIB = 2**20
RATE_GB_S, LATENCY_US, NETWORK_GB_S = 70, 20, 5
OPS = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all")


def linked(topology="switch", base="ascend-910b1", **changes):
    """A chip whose links are slow enough to hide everything else."""
    links = {
        "topology": topology,
        "ranks_per_node": 8,
        "bandwidth_gb_s": RATE_GB_S,
        "latency_ns": LATENCY_US * 1000,
        "cores": 16,
        "algorithms": list(ALGORITHMS),
        "protocols": {"flagged": None, "fenced": None, "plain": {"efficiency": 1, "setup_ns": 0}},
        "between_nodes": {"bandwidth_gb_s": NETWORK_GB_S, "latency_ns": 50_000},
    }
    return {"extends": base, "links": links | changes}


def run(chip, op, ranks, size, **settings):
    return cubevec.run(chip=chip, op=op, ranks=ranks, bytes=size, engine="compiled", **settings)


@pytest.mark.parametrize(
    ("op", "algorithm", "ranks", "steps", "sent_share"),
    [
        ("all_reduce", "ring", 8, 14, 14 / 8),
        ("all_reduce", "ring", 3, 4, 4 / 3),
        ("all_reduce", "recursive_doubling", 8, 3, 3),
        ("all_reduce", "recursive_doubling", 6, 4, 4),
        ("all_reduce", "halving_doubling", 8, 6, 14 / 8),
        ("all_reduce", "direct", 8, 2, 14 / 8),
        ("all_reduce", "in_switch", 8, 2, 9 / 8),
        ("all_gather", "ring", 8, 7, 7 / 8),
        ("all_gather", "recursive_doubling", 6, 3, 5 / 6),
        ("reduce_scatter", "ring", 4, 3, 3 / 4),
        ("reduce_scatter", "recursive_doubling", 8, 3, 7 / 8),
        ("all_to_all", "direct", 8, 1, 7 / 8),
        ("all_to_all", "ring", 8, 7, 7 / 8),
        ("all_to_all", "recursive_doubling", 8, 3, 3 / 2),
    ],
)
def test_small_messages_pay_for_steps_and_large_ones_for_bytes(op, algorithm, ranks, steps, sent_share):
    chip, size = linked(switch_reduction_efficiency=1), 96 * MIB
    assert run(chip, op, ranks, 256, algorithm=algorithm).time_us // LATENCY_US == steps
    sending_us = sent_share * size / RATE_GB_S / 1e3
    large = run(chip, op, ranks, size, algorithm=algorithm)
    assert sending_us < large.time_us < 1.15 * sending_us + steps * LATENCY_US
    assert large.bound == "link"


def test_a_tree_takes_few_steps_and_pipelines_large_messages():
    assert run(linked(), "all_reduce", 8, 256, algorithm="tree").time_us // LATENCY_US == 6
    twice_us = 2 * 256 * MIB / RATE_GB_S / 1e3
    assert twice_us < run(linked(), "all_reduce", 8, 256 * MIB, algorithm="tree").time_us < 1.35 * twice_us


def test_one_peer_gets_one_link_of_a_mesh():
    def time_us(topology, ranks, algorithm):
        return run(linked(topology), "all_reduce", ranks, 256 * MIB, algorithm=algorithm).time_us

    assert time_us("mesh", 8, "ring") / time_us("switch", 8, "ring") == pytest.approx(7, rel=0.06)
    assert time_us("mesh", 2, "direct") == pytest.approx(256 * MIB / (RATE_GB_S / 7) / 1e3, rel=0.04)
    assert time_us("mesh", 8, "direct") == pytest.approx(time_us("switch", 8, "direct"), rel=0.01)


def test_hierarchy_sends_only_each_rank_s_share_between_nodes():
    size = 256 * MIB
    within_us, across_us = 14 / 8 * size / RATE_GB_S / 1e3, 6 / 4 * size / 8 / NETWORK_GB_S / 1e3
    result = run(linked(), "all_reduce", 32, size, algorithm="hierarchical")
    assert result.time_us == pytest.approx(within_us + across_us, rel=0.06)
    assert result.pipe_utilization["link.NETWORK"] * result.time_us == pytest.approx(across_us, rel=0.01)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("topology", "ranks"), [("switch", 8), ("mesh", 8), ("mesh", 16)])
@pytest.mark.parametrize("size", [4096, 8 * MIB])
def test_the_default_is_the_fastest(op, topology, ranks, size):
    chip, times = linked(topology, switch_reduction_efficiency=0.7), []
    for algorithm in ALGORITHMS:
        try:
            times.append(run(chip, op, ranks, size, algorithm=algorithm).time_us)
        except InputError as error:
            assert "choose another" in str(error)
    assert len(times) >= 3
    assert run(chip, op, ranks, size).time_us == min(times)


def test_the_default_keeps_to_the_library_but_any_algorithm_can_be_stated():
    chip = linked(algorithms=["ring"])
    default = run(chip, "all_reduce", 8, 4096)
    assert default.schedule["algorithm"] == "ring"
    assert run(chip, "all_reduce", 8, 4096, algorithm="direct").time_us < default.time_us
    assert run(chip, "all_to_all", 8, 4096).schedule["algorithm"] == "direct"


@pytest.mark.parametrize("base", ["ascend-910b1", "h100-sxm"])
@pytest.mark.parametrize("op", ["matmul_all_reduce", "matmul_reduce_scatter", "all_gather_matmul"])
def test_bands_hide_communication_behind_the_matmul(base, op):
    chip, shape = linked(base=base, latency_ns=500, bandwidth_gb_s=200), {"m": 4096, "n": 4096, "k": 4096}
    alone = cubevec.run(chip=chip, engine="compiled", **shape)
    serial, banded = (
        cubevec.run(chip=chip, op=op, ranks=8, chunks=chunks, engine="compiled", **shape) for chunks in (1, 4)
    )
    collective = op.replace("matmul", "").strip("_")
    assert serial.time_us == pytest.approx(
        alone.time_us + run(chip, collective, 8, 32 * MIB).time_us, rel=0.06
    )
    hidden_share = (serial.time_us - banded.time_us) / (serial.time_us - alone.time_us)
    assert 0.25 < hidden_share < 1
    assert banded.tflops * banded.time_us == pytest.approx(alone.tflops * alone.time_us, rel=1e-4)
    assert [stage.name for stage in banded.stages].count(f"matmul+{collective}") == 3


def test_communication_slows_a_matmul_that_waits_for_hbm():
    chip = linked(latency_ns=0, bandwidth_gb_s=2000) | {"hbm": {"bandwidth_gb_s": 50}, "l2": {"size_mib": 2}}
    result = cubevec.run(chip=chip, op="matmul_all_reduce", ranks=8, m=4096, n=2048, k=256, chunks=2)
    first, beside, last = result.stages
    assert beside.time_us > first.time_us + 0.5 * last.time_us


def test_both_engines_agree():
    case = {"op": "matmul_all_reduce", "ranks": 16, "m": 256, "n": 256, "k": 256, "chunks": 2}
    assert cubevec.run(case, chip=linked(), engine="simpy") == cubevec.run(
        case, chip=linked(), engine="compiled"
    )


@pytest.mark.parametrize(
    ("chip", "settings", "said"),
    [
        ({"extends": "ascend-910b1", "links": None}, {}, "has no links"),
        (linked(between_nodes=None), {"ranks": 16}, "between_nodes"),
        (linked(), {"ranks": 9}, "spread evenly"),
        (linked(), {"ranks": 1}, "ranks"),
        (linked(), {"ranks_per_node": 9}, "has 8 chips"),
        (linked(), {"link_cores": 49}, "link_cores: custom has 48"),
        (linked(), {"algorithm": "rnig"}, "did you mean 'ring'"),
        (linked(), {"protocol": "ll"}, "plain"),
        (linked(), {"algorithm": "in_switch"}, "switch_reduction_efficiency"),
        (linked(), {"algorithm": "hierarchical"}, "several nodes"),
    ],
)
def test_what_cannot_run_is_refused_with_the_fix(chip, settings, said):
    with pytest.raises(InputError, match=said):
        cubevec.run({"op": "all_reduce", "ranks": 8, "bytes": 1024} | settings, chip=chip)


@pytest.mark.parametrize("chip", ["ascend-910b1", "h100-sxm"])
@pytest.mark.parametrize("w_dtype", ["bf16", "int4_g128"])
def test_the_schedule_shown_repeats_a_banded_run(chip, w_dtype):
    case = {"op": "all_gather_matmul", "ranks": 8, "m": 1000, "n": 1024, "k": 1024, "w_dtype": w_dtype}
    first = cubevec.run(case, chip=chip, chunks=3, engine="compiled")
    assert {"tile_m", "cores", "algorithm", "link_cores"} <= set(first.schedule)
    assert cubevec.run(case | first.schedule, chip=chip, engine="compiled").time_us == first.time_us
