"""Attention's typed schedule, and the tiles that a good library would choose."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from cubevec.arithmetic import ceil_div, power_of_two_within, round_up
from cubevec.errors import BufferOverflowError, InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule, flattened
from cubevec.hardware.style import has_library, load_style
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.attention.masks import StepRuns
from cubevec.ops.catalog import style_of
from cubevec.program.blocks import Blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.tile.keys import OneCoreKeys, ScratchpadKeys, SplitCoreKeys
from cubevec.tile.language import TileKernel
from cubevec.tile.pieces import pipelined_elements

_LEAST_BAND = 64  # with fewer rows, reading the keys takes longer than multiplying them
_PIECES = [8192, 4096, 2048, 1024]
_STEPS_TO_START = 1  # about what a block takes to fill and drain its pipeline
_STEPS_TO_MERGE = 2  # and what a launch that merges parts takes
_GAIN_WORTH_A_SPLIT = 1.15


class Scores(NamedTuple):
    """The matrix of scores that blocks share out by its rows, and step through by its columns."""

    rows: int
    cols: int
    dtype: NumberFormat
    backward: bool = False
    """Its rows are keys and its columns queries, and not the other way round."""


@dataclass(frozen=True, kw_only=True)
class AttentionSchedule:
    """A block keeps `rows` rows of scores, and steps through their columns `cols` at a time."""

    style: str
    rows: int
    cols: int
    keys: OneCoreKeys | SplitCoreKeys
    workers: int
    split_k: int | None = None

    def reported(self, scores: Scores) -> Schedule:
        """`tile_m` counts queries, and `tile_n` keys."""
        tile_m, tile_n = (self.cols, self.rows) if scores.backward else (self.rows, self.cols)
        return flattened(self).with_defaults(tile_m=tile_m, tile_n=tile_n)

    def dealt(self, rows: Integers, fields: Mapping[str, Integers], runs: StepRuns, trial: bool) -> Blocks:
        """Persistent cores get their blocks beforehand, each going to whoever has least. A trial needs only one."""
        fields = {**fields, **runs._asdict()}
        if trial:
            return Blocks({"rows": rows[:1]}, {name: values[:1] for name, values in fields.items()})
        loads, workers = [(0, worker) for worker in range(self.workers)], []
        for steps in runs.steps.tolist() if self.keys.persistent else ():
            load, worker = loads[0]
            heapq.heapreplace(loads, (load + steps + _STEPS_TO_START, worker))
            workers.append(worker)
        return Blocks({"rows": rows}, fields, workers or None)


def fitting_schedule(
    chip: Chip,
    stated: Schedule,
    styled: Schedule,
    scores: Scores,
    write: Callable[[TileKernel, AttentionSchedule], object],
) -> AttentionSchedule:
    """The first schedule, from the best down, whose rings fit; failing that the last, to be refused.

    A style's tiles are a matmul's, so only those that the case states count.
    """
    if not chip.cube_unit.reads(scores.dtype):
        takes = ", ".join(chip.cube_unit.macs_per_cycle)
        raise InputError(
            f"a_dtype: the cube of {chip.name} takes {takes}, not {scores.dtype.name}; "
            "choose one of those, which for a model is --set dtype=..."
        )
    tried: list[AttentionSchedule] = []
    for schedule in _candidates(chip, stated, style_of(styled), scores):
        if schedule not in tried:
            tried.append(schedule)
            try:
                write(TileKernel(ProgramBuilder(chip), "trial", schedule.keys, only_fit=True), schedule)
            except BufferOverflowError:
                continue
            break
    return tried[-1]


def choose_split(steps: Integers, workers: int, steps_to_write_a_part: float = 0) -> int:
    """The fewest parts to cut blocks of these lengths into, that leave the slowest worker nearly the least to do."""
    longest = int(steps.max())
    parts = np.arange(1, max(1, min(longest, workers)) + 1)
    waves, split = ceil_div(len(steps) * parts, workers), parts > 1
    a_part = ceil_div(longest, parts) + _STEPS_TO_START + steps_to_write_a_part * split
    total = waves * a_part + _STEPS_TO_MERGE * split
    return int(parts[total <= total.min() * _GAIN_WORTH_A_SPLIT][0])


def _candidates(chip: Chip, s: Schedule, style: str, scores: Scores) -> Iterator[AttentionSchedule]:
    """Tall tiles first, since they load each key least often; narrow ones only when no other fits."""
    cube, base = chip.cube_unit, _base_keys(chip, s, style)
    stated_rows, stated_cols = (s.tile_n, s.tile_m) if scores.backward else (s.tile_m, s.tile_n)
    band = max(_LEAST_BAND, cube.fractal_m) if isinstance(base, OneCoreKeys) and not scores.backward else None
    heights = [2 * band, 128, 64] if band else [128, 64]
    if isinstance(base, OneCoreKeys):
        widths, pieces, resident = [128, 64], _PIECES[:1], base.blocks_per_core
        buffers = [(2, 2 if band else 1)]
    else:  # the backward pass holds its operands longest
        deepest = [(3, 3)] if scores.backward else []
        widths, pieces, resident = [256, 128], _PIECES, 1
        buffers = [*deepest, (2, 3), (2, 2), (1, 2)]
    if not has_library(chip.style):
        heights = _halves(_tall_enough(chip, scores.dtype), heights[0]) + heights
    if chip.has_scratchpad:
        pieces = _halves(power_of_two_within(pipelined_elements(chip)), pieces[0])[:1] + pieces
        widths = _halves(min(heights[0], 4 * cube.fractal_n), widths[0]) + widths
    ladders = (
        (heights, buffers, widths),
        ([*heights, 32], buffers, [64, 32]),
        ([*heights, 32, 16], [(1, 1)], [64, 32]),
        ([16], [(1, 1)], [16]),
    )
    for ladder in ladders:
        for height, (stages, in_flight), width, piece in product(*ladder, pieces):
            rows = stated_rows or min(height, scores.rows)
            cols = stated_cols or min(width, round_up(scores.cols, cube.fractal_n))
            keys = replace(base, stages=s.stages or stages, accumulators=s.accumulators or in_flight)
            if isinstance(keys, OneCoreKeys):
                paired = cube.paired and 2 * rows <= min(cube.fractal_m, scores.rows) and not s.swap_operands
                keys = replace(
                    keys, band_rows=band if band and band < rows else None, shares_instructions=paired
                )
            else:
                keys = replace(keys, piece_elements=piece)
            yield AttentionSchedule(
                style=style, rows=rows, cols=cols, keys=keys, workers=(base.cores or 1) * resident
            )


def _tall_enough(chip: Chip, dtype: NumberFormat) -> int:
    """The rows at which multiplying the keys takes longer than loading them."""
    macs_a_ns = chip.cube_unit.rate_macs_per_cycle(dtype, dtype) * chip.cube_core.count * chip.clock_mhz / 1e3
    memory_gb_s = chip.l2.bandwidth_gb_s if chip.l2.size_mib else chip.hbm_read_gb_s
    return 2 * power_of_two_within(max(1, int(macs_a_ns * dtype.bits / 8 / memory_gb_s)))


def _halves(first: int, above: int) -> list[int]:
    return [first >> at for at in range(first.bit_length()) if first >> at > above]


def _base_keys(chip: Chip, s: Schedule, style: str) -> OneCoreKeys | SplitCoreKeys:
    persistent = load_style(style).dealing == "static" if s.persistent is None else s.persistent
    if chip.cube_kind != chip.vector_kind or chip.has_scratchpad:
        groups = s.cores or min(chip.cube_core.count, chip.vector_core.count)
        return (ScratchpadKeys if chip.has_scratchpad else SplitCoreKeys)(
            cores=groups, stages=1, accumulators=1, persistent=persistent
        )
    if (s.blocks_per_core or 1) > chip.cube_core.max_blocks:
        raise InputError(
            f"blocks_per_core: a core of {chip.name} holds at most {chip.cube_core.max_blocks}; lower it"
        )
    return OneCoreKeys(
        cores=s.cores or chip.cube_core.count,
        stages=1,
        accumulators=1,
        blocks_per_core=s.blocks_per_core or 1,
        persistent=persistent,
        swap_operands=s.swap_operands,
        loop=load_style(style).shared_memory,
    )
