"""The tiles that a good library would choose, and the units that run them."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import round_up
from cubevec.errors import BufferOverflowError, InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.attention.one_core import OneCore
from cubevec.ops.attention.spans import Spans
from cubevec.ops.attention.split_cores import SplitCores
from cubevec.ops.attention.units import Tiling, Units
from cubevec.ops.vector.vector_launch import vector_dealing
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import LaunchBuilder

_TILE_KEYS = ("tile_m", "tile_n", "stages", "accumulators", "swap_operands")
_SPREAD_KEYS = ("split_k", "cores", "blocks_per_core", "persistent")
_LEAST_BAND = 64  # with fewer rows, reading the keys takes longer than multiplying them
_PIECES: tuple[int, ...] = (8192, 4096, 2048, 1024)
_STEPS_TO_START = 1  # about what a block takes to fill and drain its pipeline
_STEPS_TO_MERGE = 2  # and what a launch that merges parts takes
_GAIN_WORTH_A_SPLIT = 1.15


class Wishes(NamedTuple):
    """The size of the scores, and what a case states of their tiles."""

    rows: int
    cols: int
    tile_rows: int | None
    tile_cols: int | None
    banded: bool = True
    """Whether bands of a block's rows can take turns."""


def own_schedule(stated: Schedule, styled: Schedule, chip: Chip) -> Schedule:
    """The keys that apply. A style's tiles are a matmul's, so only those that the case states count."""
    keys = [key for key in _TILE_KEYS + _SPREAD_KEYS if getattr(stated, key) is not None]
    schedule = styled.only("style", "l2_bypass", *keys)
    schedule = schedule.with_defaults(
        cores=chip.cube_core.count, blocks_per_core=1, persistent=vector_dealing(styled) == "static"
    )
    if (schedule.blocks_per_core or 1) > chip.cube_core.max_blocks:
        raise InputError(
            f"blocks_per_core: a core of {chip.name} holds at most {chip.cube_core.max_blocks}; lower it"
        )
    return schedule


def with_tiling(schedule: Schedule, tile_m: int, tile_n: int, tiling: Tiling) -> Schedule:
    """The schedule as it ran. `tile_m` counts queries, and `tile_n` keys."""
    return schedule.with_defaults(
        tile_m=tile_m, tile_n=tile_n, stages=tiling.stages, accumulators=tiling.in_flight
    )


def dealt_blocks(
    launch: LaunchBuilder, schedule: Schedule, rows: Integers, fields: Mapping[str, Integers], spans: Spans
) -> Iterator[SimpleNamespace]:
    """The launch's bodies. Persistent cores get their blocks beforehand, each going to whoever has least."""
    fields = {**fields, **spans._asdict()}
    if not schedule.persistent:
        return launch.blocks({"rows": rows}, fields, "dynamic")
    loads, workers = [(0, worker) for worker in range(launch.groups * launch.resident)], []
    for steps in spans.steps.tolist():
        load, worker = loads[0]
        heapq.heapreplace(loads, (load + steps + _STEPS_TO_START, worker))
        workers.append(worker)
    return launch.blocks({"rows": rows}, fields, workers=workers)


def start_units(
    builder: ProgramBuilder, name: str, schedule: Schedule, tiling: Tiling, dtype: NumberFormat
) -> Units:
    """Open the launch, on one core or on a cube core and its vector cores, as the chip is built."""
    chip = builder.chip
    if not chip.cube_unit.reads(dtype):
        takes = ", ".join(chip.cube_unit.macs_per_cycle)
        raise InputError(
            f"a_dtype: the cube of {chip.name} takes {takes}, not {dtype.name}; choose one of those"
        )
    if chip.cube_kind == chip.vector_kind:
        launch = builder.launch(name, [chip.cube_kind], schedule.cores, schedule.blocks_per_core or 1)
        return OneCore(builder, launch, tiling, dtype, schedule)
    lanes = max(1, chip.vector_core.count // chip.cube_core.count)
    launch = builder.launch(name, [chip.cube_kind, *[chip.vector_kind] * lanes], schedule.cores)
    return SplitCores(builder, launch, tiling, dtype)


def fitting_tiling(
    chip: Chip, schedule: Schedule, wishes: Wishes, declare: Callable[[ProgramBuilder, Tiling], Units]
) -> Tiling:
    """The first tiling, from the best down, whose rings fit; failing that the last, to be refused."""
    for tiling in dict.fromkeys(_candidates(chip, schedule, wishes)):
        try:
            next(declare(ProgramBuilder(chip), tiling).launch.blocks({}, {}))
        except BufferOverflowError:
            continue
        break
    return tiling


def choose_split(steps: Integers, workers: int, steps_to_write_a_part: float = 0) -> int:
    """Into how many parts to cut blocks of these lengths, so that the slowest worker has least to do."""
    longest = int(steps.max())
    parts = np.arange(1, max(1, min(longest, workers)) + 1)
    waves, split = -(-len(steps) * parts // workers), parts > 1
    a_part = -(-longest // parts) + _STEPS_TO_START + steps_to_write_a_part * split
    total = waves * a_part + _STEPS_TO_MERGE * split
    best = int(total.argmin())
    return best + 1 if total[best] * _GAIN_WORTH_A_SPLIT < total[0] else 1


def _candidates(chip: Chip, schedule: Schedule, wishes: Wishes) -> Iterator[Tiling]:
    """Tall tiles first, since they load each key least often; narrow ones only when no other fits."""
    cube, one_core = chip.cube_unit, chip.cube_kind == chip.vector_kind
    band = max(_LEAST_BAND, cube.fractal_m) if one_core and wishes.banded else None
    heights = [2 * band, 128, 64] if band else [128, 64]
    if one_core:
        widths, buffers, pieces = [128, 64], [(2, 2 if band else 1)], _PIECES[:1]
    else:  # the backward pass holds its operands longest
        deepest = [] if wishes.banded else [(3, 3)]
        widths, buffers, pieces = [256, 128], [*deepest, (2, 3), (2, 2), (1, 2)], _PIECES
    ladders = (
        (heights, buffers, widths),
        ([*heights, 32], buffers, [64, 32]),
        ([*heights, 32, 16], [(1, 1)], [64, 32]),
        ([16], [(1, 1)], [16]),
    )
    for ladder in ladders:
        for height, (stages, in_flight), width, piece in product(*ladder, pieces):
            rows = wishes.tile_rows or min(height, wishes.rows)
            cols = wishes.tile_cols or min(width, round_up(wishes.cols, cube.fractal_n))
            slots = schedule.stages or stages, schedule.accumulators or in_flight
            paired = cube.paired and 2 * rows <= min(cube.fractal_m, wishes.rows)
            yield Tiling(
                rows, cols, *slots, piece, min(band or rows, rows), paired and not schedule.swap_operands
            )
