"""The default on split cores: the tile that a closed-form estimate finds fastest, and buffers to match."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubevec.arithmetic import MIB, ceil_div, power_of_two_within, round_up
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY
from cubevec.hardware.prices import cycles_an_element
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.ops.dequant.schedule import Weights, chain_for, plan_share
from cubevec.ops.matmul.schedule import MainLoop, Problem, Tiles, cube_stores
from cubevec.tile.keys import SHARE_ALIGNMENT, L0Tile, Pieces, SplitCoreKeys

_TILE_SIDES = (16, 32, 64, 128, 256)
_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24)
_LEAST_BAND = 3  # CATLASS's swizzle offset
_HIDDEN_WORK_WEIGHT = 0.05  # overlap is never perfect: of two tiles that tie, that with less traffic wins
_FEEDING = ("overlapped", "fused")

Array = NDArray[Any]


def default_pipeline(problem: Problem, chip: Chip, schedule: Schedule) -> Pipeline:
    """Feed the cube directly while each weight is converted about once; otherwise convert it all first."""
    feeding: Pipeline = "fused" if chip.has_path_to_cube else "overlapped"
    choices: tuple[Pipeline, ...] = (feeding, "serial")
    return min(
        choices, key=lambda choice: _best_tile(problem, chip, schedule.with_defaults(pipeline=choice))[0]
    )


def main_loop(problem: Problem, chip: Chip, s: Schedule) -> MainLoop:
    """The tiles, and the buffers of L1 and L0."""
    if s.pipeline == "fused" and not chip.has_path_to_cube:
        raise InputError(
            f"pipeline: fused needs a path from the vector buffer to L1, and {chip.name} has none: its cores "
            "exchange data through global memory; use overlapped or serial"
        )
    (_, tile_m, tile_n, split_k) = _best_tile(problem, chip, s)
    stages = s.stages or 2
    groups = _groups(chip, s)
    tile_k = s.tile_k or max(_tile_depth(problem, chip, (tile_m, tile_n), stages), s.l0_k or 0)
    order, band = _order(problem, chip, s, (tile_m, tile_n))
    tiles = Tiles(
        tile_m=tile_m,
        tile_n=tile_n,
        tile_k=tile_k,
        order=order,
        band=band and (s.band or band),
        split_k=split_k,
        stream_k=s.stream_k,
        cast_on=s.cast_on or ("store" if s.stream_k or cube_stores(problem, chip) else "vector"),
    )
    two_fit = 2 * tile_m * tile_n * problem.accumulator.bits // 8 <= chip.cube_core.capacity_bytes(
        "accumulator"
    )
    keys = SplitCoreKeys(
        cores=groups,
        stages=stages,
        accumulators=s.accumulators or (2 if two_fit else 1),
        l0=_l0_tile(problem, chip, s, (tile_m, tile_n, tile_k)),
        preload=bool(s.preload),
        unit_flag=bool(s.unit_flag),
        shuffle_k=bool(s.shuffle_k),
    )
    if s.pipeline not in _FEEDING:
        return MainLoop(tiles=tiles, keys=keys, workers=groups)
    if s.pipeline == "overlapped":
        panel_k = min(s.panel_k or 4 * tile_k, round_up(problem.k, tile_k))
        keys = replace(keys, workspace_slots=s.workspace_slots or 2, panel_k=panel_k)
    share_k = round_up(ceil_div(keys.panel_k or tile_k, chip.vector_cores_a_cube), SHARE_ALIGNMENT)
    share = Weights(tile_n, share_k, problem.w_dtype, problem.w_layout)
    dequant = plan_share(chip, s, share, problem.right)
    keys = replace(keys, conversion=Pieces(*dequant.piece(share), dequant.dequant_stages))
    return MainLoop(tiles=tiles, keys=keys, workers=groups, w_chain=dequant.dequant_chain, dequant=dequant)


def _groups(chip: Chip, schedule: Schedule) -> int:
    feeds = schedule.pipeline in _FEEDING
    return schedule.cores or min(
        chip.cube_core.count, chip.vector_core.count if feeds else chip.cube_core.count
    )


def _best_tile(problem: Problem, chip: Chip, schedule: Schedule) -> tuple[float, int, int, int]:
    """Its estimated cycles, tile_m, tile_n and split_k."""
    sides_m = _sides(schedule.tile_m, schedule.l0_m, max(problem.counts))
    sides_n = _sides(schedule.tile_n, schedule.l0_n, problem.n)
    splits = [schedule.split_k] if schedule.split_k else _SPLITS
    tile_m, tile_n, split_k = np.meshgrid(sides_m, sides_n, splits, indexing="ij", sparse=True)
    cycles = _estimate_cycles(problem, chip, schedule, tile_m, tile_n, split_k)
    core, depth = chip.cube_core, schedule.tile_k or chip.cube_unit.fractal_k_bytes
    totals = tile_m * (tile_n * (schedule.accumulators or 1) * problem.accumulator.bits / 8)
    staged = (tile_m * problem.left.bits + tile_n * problem.right.bits) / 8 * depth * (schedule.stages or 2)
    load = np.maximum(totals / core.capacity_bytes("accumulator"), staged / core.capacity_bytes("staging"))
    cycles = np.where(load <= 1, cycles, 1e30 * load)  # if none fits, the nearest is refused later
    best = np.unravel_index(cycles.argmin(), cycles.shape)
    return float(cycles[best]), sides_m[best[0]], sides_n[best[1]], splits[best[2]]


def _sides(stated: int | None, least: int | None, extent: int) -> list[int]:
    if stated:
        return [stated]
    return sorted({max(min(side, round_up(extent, _TILE_SIDES[0])), least or 0) for side in _TILE_SIDES})


def _estimate_cycles(
    problem: Problem, chip: Chip, schedule: Schedule, tile_m: Array, tile_n: Array, split_k: Array
) -> Array:
    """Waves of blocks at the pace of their slowest pipe, or HBM's time if that is longer."""
    core, cube, groups = chip.cube_core, chip.cube_unit, _groups(chip, schedule)
    counts = np.array([count for count in problem.counts if count])
    down = np.array([np.ceil(counts / side).sum() for side in tile_m.ravel()]).reshape(tile_m.shape)
    blocks = down * np.ceil(problem.n / tile_n) * split_k
    rows = np.minimum(tile_m, (np.ceil(counts / cube.fractal_m) * cube.fractal_m).sum() / down * 1.0)
    rows = np.where(blocks <= groups, np.minimum(tile_m, counts.max()), rows)
    a_bytes, w_bytes = rows * problem.left.bits / 8, tile_n * problem.right.bits / 8

    port = core.find_path(GLOBAL_MEMORY, core.buffer_for("staging"), reformats=True)
    burst = port.burst_bytes if port and problem.w_layout == "kn" else 1
    per_cycle = 1e3 / chip.clock_mhz
    l2_share = chip.l2.bandwidth_gb_s * per_cycle / np.minimum(blocks, groups)
    loading = (a_bytes + np.ceil(w_bytes / burst) * burst) / np.minimum(
        port.bytes_per_cycle if port else 1, l2_share
    )
    multiplying = (
        np.maximum(rows, cube.fractal_m) * tile_n / cube.rate_macs_per_cycle(problem.left, problem.right)
    )
    pace = np.maximum(np.maximum(loading, multiplying), tile_n * _feeding_cycles(problem, chip, schedule))
    waves = blocks / groups if schedule.stream_k else np.ceil(blocks / groups)
    cycles_per_k = waves * (pace + _HIDDEN_WORK_WEIGHT * loading)

    weights, hbm_rate = len(counts) * problem.n * float(problem.k), chip.hbm_read_gb_s * per_cycle
    read_bits = problem.right.bits if schedule.pipeline in ("serial", "slabs") else problem.w_dtype.bits
    streaming = weights * read_bits / 8 / hbm_rate
    on_chip = cycles_per_k * (np.ceil(problem.k / split_k / 256) * 256)
    cycles = np.maximum(on_chip, streaming) + _HIDDEN_WORK_WEIGHT * np.minimum(on_chip, streaming)

    vector_launch = (chip.sync.launch_ns + chip.sync.core_start_ns * chip.vector_core.count) / per_cycle
    summing = vector_launch + 2 * split_k * float(counts.sum()) * problem.n * 4 / (
        chip.l2.bandwidth_gb_s * per_cycle
    )
    if schedule.pipeline == "serial":
        converting = weights * _cycles_per_weight(problem, chip, schedule) / chip.vector_core.count
        cycles += vector_launch + max(converting, weights * (problem.w_dtype.bits + read_bits) / 8 / hbm_rate)
    cycles = cycles + chip.sync.core_start_ns * np.minimum(blocks, groups) / per_cycle
    estimate: Array = cycles + np.where(split_k > 1, summing, 0)
    return estimate


def _cycles_per_weight(problem: Problem, chip: Chip, schedule: Schedule) -> float:
    return cycles_an_element(chip, chain_for(chip, schedule, problem.w_dtype, problem.right))


def _feeding_cycles(problem: Problem, chip: Chip, schedule: Schedule) -> float:
    feeds = schedule.pipeline in _FEEDING
    if not feeds:
        return 0
    core, fetching = chip.vector_core, 0.0
    if (path := core.find_path(GLOBAL_MEMORY, core.buffer_for("vector"))) and path.in_flight_kib:
        latency_cycles = chip.hbm.latency_ns * chip.clock_mhz / 1e3
        fetching = problem.w_dtype.bits / 8 * latency_cycles / (path.in_flight_kib * 1024)
    return max(fetching, _cycles_per_weight(problem, chip, schedule)) / chip.vector_cores_a_cube


def _tile_depth(problem: Problem, chip: Chip, tile: tuple[int, int], stages: int) -> int:
    """The deepest power of two that fits L1 and leaves several steps to overlap."""
    left, right = problem.left, problem.right
    column_bits = tile[0] * left.bits_per_weight + tile[1] * right.bits_per_weight
    fits = int(chip.cube_core.capacity_bytes("staging") * 8 / (stages * column_bits))
    if left.block_cols or right.block_cols or right.sparse:
        fits = fits * 7 // 8  # room for the scales
    line = chip.l2.line_bytes * 8 // max(left.bits, right.bits)
    return min(
        power_of_two_within(min(fits, max(line, min(problem.k // 4, 4 * line)))), round_up(problem.k, 64)
    )


def _l0_tile(problem: Problem, chip: Chip, schedule: Schedule, tile: tuple[int, int, int]) -> L0Tile:
    for name, size in zip("mnk", tile, strict=True):
        if (getattr(schedule, f"l0_{name}") or 0) > size:
            raise InputError(f"l0_{name}: exceeds tile_{name} = {size}; an L0 tile is part of the L1 tile")
    slots, core, fractal = schedule.l0_stages or 2, chip.cube_core, chip.cube_unit.fractal_m
    left = core.capacity_bytes("left") * 8 // (slots * problem.left.bits)
    right = core.capacity_bytes("right") * 8 // (slots * problem.right.bits)
    widest_bits = max(problem.left.bits, problem.right.bits)
    least_k = schedule.l0_k or max(1, chip.cube_unit.fractal_k_bytes * 8 // widest_bits)
    l0_m = schedule.l0_m or min(tile[0], max(fractal, left // least_k // fractal * fractal))
    l0_n = schedule.l0_n or min(tile[1], max(fractal, right // least_k // fractal * fractal))
    l0_k = min(tile[2], max(least_k, power_of_two_within(min(left // l0_m, right // l0_n))))
    return L0Tile(l0_m, l0_n, schedule.l0_k or l0_k, slots)


def _order(problem: Problem, chip: Chip, schedule: Schedule, tile: tuple[int, int]) -> tuple[str, int | None]:
    """CATLASS's swizzle, with a wider band where the operands outgrow L2 and the band should stay in it."""
    if schedule.order:
        return schedule.order, None if schedule.order in ("row", "column") else _LEAST_BAND
    rows = max(problem.counts)
    row_bytes, room_bytes = ceil_div(problem.k * problem.right.bits, 8), chip.l2.size_mib * MIB / 2
    order, side = ("swizzle_m", tile[0]) if rows >= problem.n else ("swizzle_n", tile[1])
    if min(rows, problem.n) * row_bytes <= room_bytes:
        return order, _LEAST_BAND
    return order, max(_LEAST_BAND, int(room_bytes // (side * row_bytes)))
