"""Do the two engines give the same counters and timeline, to the tick?"""

import random
from dataclasses import asdict

import numpy as np
import pytest

from cubevec.engine.driver import run_program
from cubevec.engine.results import RecordingPlan
from cubevec.program.nodes import Hop
from cubevec.program.operands import Tile
from random_cases import random_job
from toy import BYTE, NS, start, toy_chip


def assert_agree(program, chip, warm):
    time_ps = run_program(program, chip, "compiled", warm).time_ps
    recording = RecordingPlan(time_ps, bins=16, event_room=40)
    simpy, compiled = (
        run_program(program, chip, engine, warm, recording) for engine in ("simpy", "compiled")
    )
    assert compiled.time_ps == time_ps
    np.testing.assert_equal(
        [asdict(launch) for launch in (*simpy.launches, *simpy.stages)],
        [asdict(x) for x in (*compiled.launches, *compiled.stages)],
    )
    np.testing.assert_equal(asdict(simpy.timeline), asdict(compiled.timeline))
    for launch, counters in zip(program.launches, compiled.stages, strict=True):
        assert counters.instructions == launch.instructions
        assert counters.spent_ps.min() >= 0
        assert set(counters.spent_ps.sum(axis=1)) == {
            counters.end_ps - counters.start_ps,
            counters.path_ps.sum(),
        }
        assert counters.path_ps.sum() == counters.end_ps - counters.start_ps


def random_program(rng):
    """A chain of streams on round numbers, so that ties abound: shared pipes, a link, barriers, dealing."""
    chip = toy_chip(l2__size_mib=rng.choice([0.01, 1]), hbm__repeat_miss_cost=0.5, l2__same_line_speed=0.5)
    groups, resident, dealing = rng.randint(1, 4), rng.randint(1, 3), rng.choice(["static", "dynamic"])
    builder, launch = start(chip, groups, resident)
    tensor, link = builder.tensor("x", 64, 512, BYTE), Hop(builder.link("peer"), 8 * NS)
    streams = [launch.cores[0].stream(f"stream {number}") for number in range(rng.randint(2, 4))]
    tile = Tile("vector", 4, rng.choice([64, 128, 256]), BYTE)
    rings = [
        launch.ring("r", a, streams[at + 1 :], rng.randint(1, 3), [tile]) for at, a in enumerate(streams[:-1])
    ]
    barriers = dealing == "static" and rng.random() < 0.5
    count = groups * resident * 2 if barriers else rng.randint(1, 14)
    fields = {name: [rng.randint(0, 4) for _ in range(count)] for name in ("steps", "row")}
    for block in launch.blocks({"kind": [rng.randint(0, 1) for _ in range(count)]}, fields, dealing):
        with launch.loop(block.steps, first=launch.worker) as step:
            region = tensor.tile(block.row * 8 + step * 4, rng.choice([0, 64]), tile.rows, tile.cols)
            for at, ring in enumerate(rings):
                with ring.fill() as (view,):
                    random_instruction(rng, streams[at], view, region, link)
                for stream in streams[at + 1 :]:
                    with ring.drain(stream) as (view,):
                        random_instruction(rng, stream, view, region, link)
        if barriers:
            streams[0].barrier()
            streams[-1].barrier()
    return builder.build(), chip


def random_instruction(rng, stream, view, region, link):
    match rng.choice(["load", "store", "send", "vector"]):
        case "load":
            stream.load(view, region)
        case "vector":
            stream.vector("work", view, [view], ["op"])
        case kind:
            stream.store(region, view, also=[link] * (kind == "send"))


@pytest.mark.parametrize("seed", range(150))
def test_random_programs(seed):
    assert_agree(*random_program(random.Random(seed)), warm=seed % 2 == 0)


@pytest.mark.parametrize("seed", range(25))
def test_random_matmuls(seed):
    job, program, _ = random_job(seed)
    assert_agree(program, job.chip, job.case.l2 == "warm")
