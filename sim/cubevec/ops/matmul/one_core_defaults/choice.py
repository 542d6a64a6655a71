"""The default schedule. Like cuBLAS, it takes the tile that a closed-form estimate finds fastest."""

from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np

from cubevec.arithmetic import Sizes, ceil_div, round_up
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip, cached_for_chip
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.hardware.style import SharedMemoryLoop
from cubevec.ops.matmul.one_core_defaults.estimate import OneCoreEstimate
from cubevec.ops.matmul.one_core_defaults.occupancy import (
    LEAST_STAGES,
    accumulator_room,
    least_warps,
    resident_blocks,
    spilled_bytes,
    stages_that_fit,
)
from cubevec.ops.matmul.one_core_defaults.tiling import Tiling, activation_chain, fused_chain, loop_style
from cubevec.ops.matmul.schedule import LoopChoice, Problem, Tiles
from cubevec.tile.keys import WARPS_A_GROUP, OneCoreKeys

_LONGEST_INSTRUCTION = 256
_SHORTEST_WARP_TILE = 64
_ROW_BYTES = 128  # of a tile in shared memory: one line, and one turn of its banks
_CHUNK_BYTES = 64
_ROOM_FOR_WHOLE_LINES = (
    3 * (256 + 128) * _ROW_BYTES
)  # with less shared memory, large tiles take half a line a step
_FUSED_TILE_K = 128  # the depth of most formats' scale blocks
_ACCUMULATORS_A_WARP = 32 * 128  # half of each thread's registers


def default_pipeline(problem: Problem, chip: Chip, schedule: Schedule) -> Pipeline:
    """Convert inside the loop, unless so many tiles repeat it that converting once is faster."""
    _check(chip, schedule)
    choices: tuple[Pipeline, ...] = ("fused", "serial")
    return min(choices, key=lambda choice: _best(chip, problem, schedule.with_defaults(pipeline=choice))[0])


def main_loop(problem: Problem, chip: Chip, s: Schedule) -> LoopChoice:
    """The tiles, and how an SM holds them."""
    _check(chip, s)
    (_, tiling, split_k), cores = _best(chip, problem, s), s.cores or chip.cube_core.count
    tiles = Tiles(
        tile_m=tiling.tile_m,
        tile_n=tiling.tile_n,
        tile_k=tiling.tile_k,
        order=s.order or "banded",
        band=None if s.order in ("row", "column") else s.band or _square_band(tiling, cores),
        split_k=split_k,
        stream_k=s.stream_k,
        cast_on=s.cast_on or "store",
    )
    keys = _keys(tiling, tiles, s, cores)
    converts_a = problem.a_dtype != problem.left
    converts_w = problem.w_dtype != problem.right
    return LoopChoice(
        tiles=tiles,
        keys=keys,
        workers=cores * keys.blocks_per_core,
        cluster=(tiling.cluster_m, tiling.cluster_n),
        a_chain=activation_chain(chip, s, problem.a_dtype, problem.left)
        if tiling.fused and converts_a
        else None,
        w_chain=fused_chain(chip, s, problem.w_dtype, problem.right) if tiling.fused and converts_w else None,
        dequant_chain=s.dequant_chain if tiling.fused and converts_w else None,
    )


def _keys(tiling: Tiling, tiles: Tiles, s: Schedule, cores: int) -> OneCoreKeys:
    style, chip, needed_warps = loop_style(s), tiling.chip, least_warps(tiling)
    groups = 2 if tiling.tile_m * tiling.tile_n > WARPS_A_GROUP * _ACCUMULATORS_A_WARP else 1
    producers = WARPS_A_GROUP if style.producer_warp and chip.cube_unit.asynchronous else 0
    warps = s.warps or max(needed_warps, WARPS_A_GROUP * groups) + producers
    stages = s.stages or int(max(2, stages_that_fit(tiling, s)))
    persistent = chip.cube_unit.asynchronous or bool(s.stream_k) if s.persistent is None else s.persistent
    room = accumulator_room(chip) // (s.blocks_per_core or 1)
    two_fit = 2 * tiling.accumulator_bytes <= room and not tiling.promotion_cycles
    accumulators = s.accumulators or (2 if persistent and style.producer_warp and two_fit else 1)
    by_warps, spilled = bool(tiling.by_warps(s)), spilled_bytes(tiling, s, warps)
    load_bytes, store_bytes = tiling.thread_bytes(s)
    touches_sums = bool(spilled or tiling.promotion_cycles)
    buffers = max(1, stages - by_warps)  # the registers are one of such a loop's stages
    return OneCoreKeys(
        cores=cores,
        stages=stages,
        accumulators=accumulators,
        blocks_per_core=s.blocks_per_core
        or (1 if persistent else resident_blocks(tiling, buffers, warps, accumulators)),
        persistent=persistent,
        swap_operands=tiling.swapped,
        cluster_m=tiling.cluster_m,
        cluster_n=tiling.cluster_n,
        warps=warps,
        loop=style,
        waits_for_cube=not style.producer_warp
        and (touches_sums or tiling.fused or by_warps or _is_serialised(tiling.problem, tiles, warps, style)),
        by_warps=by_warps,
        spilled_bytes=spilled,
        load_bytes=load_bytes,
        store_bytes=store_bytes,
    )


def _is_serialised(problem: Problem, tiles: Tiles, warps: int, style: SharedMemoryLoop) -> bool:
    """Whether the style's compiler waits for every matrix instruction of such a tile."""
    rule, splits = style.waits_for_cube, tiles.split_k > 1 and problem.k > tiles.tile_k
    stored = (
        problem.accumulator if splits or tiles.stream_k or tiles.cast_on == "vector" else problem.out_dtype
    )
    row_bytes = tiles.tile_n * stored.bits // 8
    return (
        rule is not None
        and (warps, row_bytes) == (rule.warps, rule.out_row_bytes)
        and tiles.tile_k <= rule.max_tile_k
    )


def _check(chip: Chip, schedule: Schedule) -> None:
    s, core = schedule, chip.cube_core
    if core.has_l0 or not core.vector_unit:
        raise InputError(
            f"style: {s.style} is for cores with a vector unit, whose cube reads the staging buffer directly; "
            f"on {chip.name}, choose another style, such as catlass"
        )
    if s.pipeline in ("overlapped", "slabs", "planes"):
        raise InputError(
            f"pipeline: {s.pipeline} needs vector cores of their own, and style {s.style} has none; "
            "use fused or serial"
        )
    if (s.cores or 1) > core.count:
        raise InputError(
            f"cores: {chip.name} has {core.count}, not {s.cores}; lower it, or raise the chip's count"
        )
    cluster = (s.cluster_m or 1) * (s.cluster_n or 1)
    if cluster > (largest := min(core.max_cluster, s.cores or core.count)):
        raise InputError(f"cluster_m x cluster_n: {cluster} exceeds the {largest} possible here; lower them")
    if cluster > 1 and s.stream_k:
        raise InputError(
            "stream_k: it deals single tiles, not clusters; remove it, or cluster_m and cluster_n"
        )
    blocks = s.blocks_per_core or 1
    if blocks > core.max_blocks or blocks * (s.warps or WARPS_A_GROUP) > core.max_warps:
        raise InputError(
            f"blocks_per_core: a core of {chip.name} holds up to {core.max_blocks} blocks and "
            f"{core.max_warps} warps; lower blocks_per_core or warps"
        )


@cached_for_chip
def _best(chip: Chip, problem: Problem, schedule: Schedule) -> tuple[float, Tiling, int]:
    """The least estimated time among the tilings that agree with the schedule, with that tiling and its split of K."""
    line_depth = round_up(_ROW_BYTES * 8 // max(problem.left.bits, problem.right.bits), 32)
    depths = [schedule.tile_k or (_FUSED_TILE_K if schedule.pipeline == "fused" else line_depth)]
    if not schedule.tile_k and chip.cube_core.capacity_bytes("staging") < _ROOM_FOR_WHOLE_LINES:
        depths.append(depths[0] // 2)
    choices = [_best_at_depth(problem, chip, schedule, tile_k) for tile_k in depths]
    return min(choices, key=lambda choice: choice[0])


def _best_at_depth(
    problem: Problem, chip: Chip, schedule: Schedule, tile_k: int
) -> tuple[float, Tiling, int]:
    keys = _candidates(chip, schedule, tuple(_splits(problem, chip, schedule, tile_k)))
    layout = (keys["swap_operands"], keys["cluster_m"], keys["cluster_n"])
    tiling = Tiling(
        chip, problem, schedule.pipeline == "fused", keys["tile_m"], keys["tile_n"], tile_k, *layout
    )
    stages = stages_that_fit(tiling, schedule)
    room = accumulator_room(chip) // ((schedule.blocks_per_core or 1) * (schedule.accumulators or 1))
    if schedule.warps and not (schedule.tile_m and schedule.tile_n):
        room = min(room, schedule.warps * _ACCUMULATORS_A_WARP * 4)
    allowed = (stages >= (schedule.stages or LEAST_STAGES)) & (tiling.accumulator_bytes <= room)
    allowed &= _suits_layouts(tiling, schedule)
    estimate = OneCoreEstimate(tiling, schedule, keys["split_k"], np.maximum(1, stages))
    if share := loop_style(schedule).largest_tile_filling:
        allowed = _largest_tiles(estimate, allowed, share)
    time_ns = np.where(allowed, estimate.time_ns(), np.inf)
    # If nothing fits, the smallest is the one to be refused.
    best = int(np.argmin(time_ns if allowed.any() else tiling.stage_bytes))
    one = {key: values[best].item() for key, values in keys.items()}
    sizes = {key: one[key] for key in ("tile_m", "tile_n", "cluster_m", "cluster_n")}
    return float(time_ns[best]), replace(tiling, swapped=one["swap_operands"], **sizes), one["split_k"]


def _suits_layouts(tiling: Tiling, schedule: Schedule) -> Sizes:
    """Unaligned rows cannot be multicast, and an operand stored across k lies in whole chunks of shared memory."""
    problem, suits = tiling.problem, True
    if tiling.thread_bytes(schedule)[0] and not (schedule.cluster_m or schedule.cluster_n):
        suits = tiling.cluster_m * tiling.cluster_n == 1
    chunk = 8 * _CHUNK_BYTES // problem.left.bits
    if problem.a_layout == "km" and not schedule.tile_m:
        suits &= tiling.tile_m % chunk == 0
    if problem.w_layout == "kn" and not schedule.tile_n:
        suits &= tiling.tile_n % chunk == 0
    return suits


def _largest_tiles(estimate: OneCoreEstimate, allowed: Sizes, share: float) -> Sizes:
    """Of the tilings that occupy that share of the cores with K whole, those with the largest tile."""
    tiling = estimate.tiling
    offered = tiling.tile_m < 2 * max(*tiling.problem.counts, _SHORTEST_WARP_TILE)
    offered &= np.maximum(tiling.tile_m, tiling.tile_n) <= 2 * np.minimum(tiling.tile_m, tiling.tile_n)
    filling = allowed & offered & (estimate.split_k == 1) & (estimate.tiles >= share * estimate.cores)
    area = tiling.tile_m * tiling.tile_n * filling
    return area == area.max() if filling.any() else allowed


def _splits(problem: Problem, chip: Chip, schedule: Schedule, tile_k: int) -> list[int]:
    """A library splits K only for a small output, and never into short parts."""
    if schedule.split_k:
        return [schedule.split_k]
    rule, cores = loop_style(schedule).splits, schedule.cores or chip.cube_core.count
    small = sum(problem.counts) * problem.n < rule.most_outputs_a_core * cores
    most = ceil_div(problem.k, tile_k) // rule.least_steps if small else 1
    return [1, *(split for split in rule.counts if split <= most)]


@cached_for_chip
def _candidates(chip: Chip, schedule: Schedule, splits: tuple[int, ...]) -> dict[str, Any]:
    s, cube = schedule, chip.cube_unit
    if sides := loop_style(s).tile_sides:
        along_m = along_n = list(sides)
    elif loop_style(s).power_of_two_tiles or not cube.asynchronous:
        along_m, along_n = [64, 128, 256], [16, 32, 64, 128, 256]
    else:
        longest = max(_LONGEST_INSTRUCTION, isqrt(accumulator_room(chip) // 4))  # a square of FP32 sums
        coarser = longest // _LONGEST_INSTRUCTION
        along_m = list(range(cube.fractal_m, 2 * longest + 1, cube.fractal_m * coarser))
        along_n = list(range(cube.fractal_n, longest + 1, cube.fractal_n * coarser))
    swaps = [False, True] if s.swap_operands is None else [s.swap_operands]
    if s.swap_operands is None and s.pipeline == "fused":
        swaps = [True]  # only the cube's m side can come from registers
    elif s.swap_operands is None and not loop_style(s).producer_warp:
        swaps = [False]
    tiles = {
        (s.tile_m or (cols if swap else rows), s.tile_n or (rows if swap else cols), swap)
        for rows in along_m
        for cols in along_n
        for swap in swaps
    }
    alone = s.stream_k or min(chip.cube_core.max_cluster, s.cores or chip.cube_core.count) < 2
    pairs = [(1, 1)] if alone or s.cluster_m or s.cluster_n else [(1, 1), (2, 1), (1, 2)]
    clusters = [(s.cluster_m or down, s.cluster_n or across) for down, across in pairs]
    tile, cluster, split = np.indices((len(tiles), len(clusters), len(splits))).reshape(3, -1)
    (tile_m, tile_n, swapped) = np.array(sorted(tiles))[tile].T
    (cluster_m, cluster_n) = np.array(clusters)[cluster].T
    return {
        "tile_m": tile_m,
        "tile_n": tile_n,
        "swap_operands": swapped.astype(bool),
        "cluster_m": cluster_m,
        "cluster_n": cluster_n,
        "split_k": np.array(splits)[split],
    }


def _square_band(tiling: Tiling, cores: int) -> int:
    """A band that makes each wave of tiles about square, so that it reads the least."""
    down = ceil_div(max(tiling.problem.counts), tiling.tile_m)
    square = (cores * tiling.tile_n / tiling.tile_m) ** 0.5
    return round_up(ceil_div(down, max(1, round(down / square))), tiling.cluster_m)
