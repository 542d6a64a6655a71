"""Does the format carry what real kernels need, and are broken programs reported?"""

import numpy as np
import pytest

from cubevec.errors import DeadlockError, ProgramError
from cubevec.ops.matmul.blocks import output_blocks
from cubevec.ops.matmul.schedule import LoopChoice, Problem, Tiles
from cubevec.program.nodes import Hop
from cubevec.program.operands import Tile
from toy import BYTE, NS, run, start, toy_chip

pytestmark = pytest.mark.parametrize("engine", ["simpy", "compiled"])


def work_for(lengths_ns, engine, groups=2, barrier=False, chip=None, resident=1, **dealing):
    """Block i computes for lengths_ns[i], in a loop whose count is a field of the block."""
    builder, launch = start(chip, groups, resident)
    stream = launch.cores[0].stream("vector")
    (tile,) = launch.scratch("tile", launch.cores[0], [Tile("vector", 1, 64, BYTE)])
    for block in launch.blocks({}, {"steps": lengths_ns}, **dealing):
        with launch.loop(block.steps):
            stream.vector("work", tile, [tile], ["op"])
        if barrier:
            stream.barrier()
    return run(builder, engine)


def test_dynamic_dealing_gives_the_next_block_to_the_free_core(engine):
    lengths = [90, 10, 10, 10, 10, 10]
    assert work_for(lengths, engine).time_ps == 110 * NS
    assert work_for(lengths, engine, dealing="dynamic").time_ps == pytest.approx(90 * NS, abs=5)


def test_resident_blocks_share_their_cores_pipes(engine):
    assert work_for([50, 50], engine, groups=1, resident=2).time_ps == 100 * NS


def test_a_causal_loop_runs_to_its_own_bound(engine):
    result = work_for(np.arange(9), engine, groups=1)
    assert result.time_ps == 36 * NS
    assert result.stages[0].instructions == result.program.instructions == 36


def test_a_barrier_is_released_at_its_latest_arrival(engine):
    chip = toy_chip(sync__barrier_ns=5)
    assert work_for([30, 10, 10, 40], engine, barrier=True, chip=chip).time_ps == (30 + 5 + 40 + 5) * NS


def blocks_of(counts, n, k, stream_k=False):
    tiles = Tiles(
        tile_m=16, tile_n=16, tile_k=1, order="row", band=None, split_k=1, stream_k=stream_k, cast_on="store"
    )
    problem = Problem(counts, n, k, BYTE, BYTE, BYTE, BYTE, "mk", "nk", BYTE, (k, k, n))
    return output_blocks(problem, LoopChoice(tiles=tiles, keys=None, workers=4)).listed


def extent(blocks, name):
    return blocks.extents[name][blocks.variants]


def test_uneven_experts_carry_the_core_counter_on(engine):
    blocks = blocks_of((20, 0, 3, 40), n=16, k=1)
    assert blocks.fields[:, blocks.field_names.index("expert")].tolist() == [0, 0, 2, 3, 3, 3]
    ends = work_for(extent(blocks, "rows"), engine, groups=4).launches[0].group_end_ps
    assert ends.tolist() == [(16 + 16) * NS, (4 + 8) * NS, 3 * NS, 16 * NS]


def test_stream_k_evens_out_the_last_wave(engine):
    plain, streamed = (blocks_of((16,), 80, 100, stream_k=on) for on in (False, True))
    assert work_for(extent(plain, "depth"), engine, groups=4).time_ps == 200 * NS
    assert work_for(extent(streamed, "depth"), engine, groups=4, workers=streamed.workers).time_ps == 125 * NS


def test_copies_queue_for_a_link(engine):
    builder, launch = start(groups=2)
    tensor, link = builder.tensor("x", 2, 1024, BYTE), builder.link("peer")
    stream = launch.cores[0].stream("sender")
    (tile,) = launch.scratch("tile", launch.cores[0], [Tile("staging", 1, 1024, BYTE)])
    for block in launch.blocks({}, {"row": [0, 1]}):
        stream.store(
            tensor.tile(block.row, 0, 1, 1024), tile, also=[Hop(link, 500 * NS, latency_ps=2000 * NS)]
        )
    assert run(builder, engine).time_ps == (2 * 500 + 2000 + 100) * NS


def test_a_deadlock_says_who_waits_for_what(engine):
    builder, launch = start(groups=2)
    loader, cube = launch.cores[0].stream("loader"), launch.cores[0].stream("cube")
    there, back = launch.ring("A", loader, cube, 1), launch.ring("B", cube, loader, 1)
    for _ in launch.blocks({}, {"block": [0, 1]}):
        with there.drain(), back.drain(), there.fill(), back.fill():
            pass
    with pytest.raises(DeadlockError) as error:
        run(builder, engine)
    assert "core loader waits for a full slot of 'B' from core cube, in group 0 and 1 more" in str(
        error.value
    )
    assert "core cube waits for a full slot of 'A' from core loader" in str(error.value)


def test_a_barrier_that_one_core_never_reaches_is_a_deadlock(engine):
    with pytest.raises(DeadlockError, match="core vector waits for the barrier, in group 0"):
        work_for([1, 1, 1], engine, barrier=True)


def test_giving_a_slot_that_was_never_taken_is_reported(engine):
    builder, launch = start()
    loader, cube = launch.cores[0].stream("loader"), launch.cores[0].stream("cube")
    ring = launch.ring("A", loader, cube, 1)
    for _ in launch.blocks({}, {}):
        ring.give(cube)
    with pytest.raises(ProgramError, match="never took"):
        run(builder, engine)
