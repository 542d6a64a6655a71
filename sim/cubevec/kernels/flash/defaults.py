"""The tiles that a good library would choose, and the units that run them."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from cubevec.errors import BufferOverflowError, InputError
from cubevec.kernels.flash.one_core import OneCore
from cubevec.kernels.flash.split_cores import SplitCores
from cubevec.kernels.flash.units import Tiling, Units
from cubevec.kernels.vector_launch import vector_dealing
from cubevec.program.affine import round_up
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.launch import Dealing
from cubevec.spec.chip import Chip
from cubevec.spec.formats import NumberFormat
from cubevec.spec.schedule import Schedule

_USED_KEYS = (
    "tile_m",
    "tile_n",
    "stages",
    "accumulators",
    "split_k",
    "cores",
    "blocks_per_core",
    "persistent",
    "swap_operands",
)
_LEAST_BAND = 64  # with fewer rows, reading the keys takes longer than multiplying them
_PIECES: tuple[int, ...] = (8192, 4096, 2048, 1024)
_STEPS_TO_START, _STEPS_TO_MERGE = (
    1,
    2,
)  # about what a block's own start, and a launch that merges parts, take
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
    """The keys that apply. A style's tiles are a matmul's, so only the case's count."""
    schedule = stated.only(*_USED_KEYS).with_defaults(style=styled.style, l2_bypass=styled.l2_bypass)
    schedule = schedule.with_defaults(
        cores=chip.cube_core.count, blocks_per_core=1, persistent=vector_dealing(styled) == "static"
    )
    if (schedule.blocks_per_core or 1) > chip.cube_core.max_blocks:
        raise InputError(
            f"blocks_per_core: a core of {chip.name} holds at most {chip.cube_core.max_blocks}; lower it"
        )
    return schedule


def dealing(schedule: Schedule) -> Dealing:
    """How blocks reach the cores."""
    return "static" if schedule.persistent else "dynamic"


def start_units(
    builder: ProgramBuilder,
    name: str,
    schedule: Schedule,
    tiling: Tiling,
    dtype: NumberFormat,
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
        widths, buffers, pieces = (
            [256, 128],
            [(3, 3)] * (not wishes.banded) + [(2, 3), (2, 2), (1, 2)],
            _PIECES,
        )
    ladders = (
        (heights, buffers, widths),
        ([*heights, 32, 16], [*buffers, (1, 1)], [64, 32]),
        ([16], [(1, 1)], [16]),
    )
    for ladder in ladders:
        for height, (stages, in_flight), width, piece in product(*ladder, pieces):
            rows = wishes.tile_rows or min(height, wishes.rows)
            cols = wishes.tile_cols or min(width, round_up(wishes.cols, cube.fractal_n))
            slots = schedule.stages or stages, schedule.accumulators or in_flight
            paired = (
                cube.paired and 2 * rows <= min(cube.fractal_m, wishes.rows) and not schedule.swap_operands
            )
            yield Tiling(rows, cols, *slots, piece, min(band or rows, rows), paired)
