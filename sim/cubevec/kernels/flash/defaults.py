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
)
_LEAST_BAND = 64  # with fewer rows, reading the keys takes longer than multiplying them
_PIECES = (8192, 4096, 2048, 1024)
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
    banded: bool = True,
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
        return OneCore(builder, launch, tiling, dtype, _band(chip) if banded else tiling.rows)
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


def choose_split(blocks: int, steps: int, workers: int) -> int:
    """Into how many parts to cut each block's keys, so that the slowest worker has least to do."""
    parts = np.arange(1, max(1, min(steps, workers)) + 1)
    longest = -(-blocks * parts // workers) * (-(-steps // parts) + _STEPS_TO_START) + _STEPS_TO_MERGE * (
        parts > 1
    )
    best = int(longest.argmin())
    return best + 1 if longest[best] * _GAIN_WORTH_A_SPLIT < longest[0] else 1


def _band(chip: Chip) -> int:
    return max(_LEAST_BAND, chip.cube_unit.fractal_m)


def _candidates(chip: Chip, schedule: Schedule, wishes: Wishes) -> Iterator[Tiling]:
    """Tall tiles first, since they load each key least often; narrow ones only when no other fits."""
    if chip.cube_kind == chip.vector_kind:
        heights = [2 * _band(chip)] * wishes.banded + [128, 64]
        widths, depths, pieces = [128, 64], [(2, 2)] if wishes.banded else [(2, 1)], _PIECES[:1]
        ladders = [(heights, widths, depths)]
    else:
        heights, widths, depths, pieces = [128, 64], [256, 128], [(2, 3), (2, 2), (1, 2)], _PIECES
        ladders = [(heights, widths, depths)]
    ladders.append(([*heights, 32, 16], [64, 32], [*depths, (1, 1)]))
    ladders.append(([16], [16], [(1, 1)]))
    for ladder in ladders:
        for rows, cols, (stages, in_flight), piece in product(*ladder, pieces):
            rows = wishes.tile_rows or min(rows, wishes.rows)
            cols = wishes.tile_cols or min(cols, round_up(wishes.cols, chip.cube_unit.fractal_n))
            yield Tiling(rows, cols, schedule.stages or stages, schedule.accumulators or in_flight, piece)
