"""The default on split cores and scratchpads: the tile that an estimate finds fastest, and buffers to match."""

from dataclasses import replace

import numpy as np

from cubevec.arithmetic import MIB, ceil_div, power_of_two_within, round_up
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Pipeline, Schedule
from cubevec.hardware.style import load_style
from cubevec.ops.catalog import style_of
from cubevec.ops.dequant.schedule import Weights, plan_share
from cubevec.ops.matmul.schedule import LoopChoice, Problem, Tiles, cube_stores
from cubevec.ops.matmul.split_core_estimate import FEEDING, SplitCoreEstimate, groups_of
from cubevec.tile.keys import SHARE_ALIGNMENT, L0Tile, Pieces, ScratchpadKeys, SplitCoreKeys
from cubevec.tile.pieces import pipelined_elements

_SMALL_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24)
_LEAST_BAND = 3  # CATLASS's swizzle offset
_LEAST_SIDE = 16
_GAIN_WORTH_AN_ODD_TILE = 1.1
_GAIN_WORTH_A_SHUFFLE = 1.8  # the estimate counts every reader of a line, and only the first few queue


def default_pipeline(problem: Problem, chip: Chip, schedule: Schedule) -> Pipeline:
    """Feed the cube directly while each weight is converted about once; otherwise convert it all first."""
    feeding: Pipeline = "fused" if chip.has_path_to_cube else "overlapped"
    choices: tuple[Pipeline, ...] = (feeding, "serial")
    return min(
        choices, key=lambda choice: _best_tile(problem, chip, schedule.with_defaults(pipeline=choice))[0]
    )


def main_loop(problem: Problem, chip: Chip, s: Schedule) -> LoopChoice:
    """The tiles, and the buffers of L1 and L0."""
    if load_style(style_of(s)).main_loop == "scratchpad" and not chip.has_scratchpad:
        raise InputError(f"style: {s.style} is for cores with a scratchpad; on {chip.name}, choose another")
    if s.pipeline in ("overlapped", "slabs", "planes") and chip.has_scratchpad:
        raise InputError(f"pipeline: {s.pipeline} needs vector cores of their own; use fused or serial")
    if s.pipeline == "fused" and not chip.has_path_to_cube:
        raise InputError(
            f"pipeline: fused needs a path from the vector buffer to L1, and {chip.name} has none: its cores "
            "exchange data through global memory; use overlapped or serial"
        )
    (_, tile_m, tile_n, split_k) = _best_tile(problem, chip, s)
    stages = s.stages or 2
    groups = groups_of(chip, s)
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
        cast_on=s.cast_on
        or ("store" if s.stream_k or chip.has_scratchpad or cube_stores(problem, chip) else "vector"),
    )
    core = chip.cube_core
    two_fit = 2 * tile_m * tile_n * problem.accumulator.bits // 8 <= core.room_bytes("accumulator")
    has_l0 = not chip.has_scratchpad or core.has_l0
    keys = (ScratchpadKeys if chip.has_scratchpad else SplitCoreKeys)(
        cores=groups,
        stages=stages,
        accumulators=s.accumulators or (2 if two_fit else 1),
        l0=_l0_tile(problem, chip, s, (tile_m, tile_n, tile_k)) if has_l0 else None,
        preload=bool(s.preload),
        unit_flag=bool(s.unit_flag) if has_l0 else None,
        shuffle_k=_shuffles(problem, chip, s, tiles) if s.shuffle_k is None else s.shuffle_k,
        piece_elements=min(pipelined_elements(chip), core.room_bytes("vector") // 32)
        if chip.has_scratchpad
        else None,
    )
    if s.pipeline not in FEEDING:
        return LoopChoice(tiles=tiles, keys=keys, workers=groups)
    if s.pipeline == "overlapped":
        panel_k = min(s.panel_k or 4 * tile_k, round_up(problem.k, tile_k))
        keys = replace(keys, workspace_slots=s.workspace_slots or 2, panel_k=panel_k)
    share_k = round_up(ceil_div(keys.panel_k or tile_k, chip.vector_cores_a_cube), SHARE_ALIGNMENT)
    share = Weights(tile_n, share_k, problem.w_dtype, problem.w_layout)
    dequant = plan_share(chip, s, share, problem.right)
    keys = replace(keys, conversion=Pieces(*dequant.piece(share), dequant.dequant_stages))
    return LoopChoice(tiles=tiles, keys=keys, workers=groups, w_chain=dequant.dequant_chain, dequant=dequant)


def _best_tile(problem: Problem, chip: Chip, s: Schedule) -> tuple[float, int, int, int]:
    """Its estimated cycles, tile_m, tile_n and split_k."""
    core, cube, groups = chip.cube_core, chip.cube_unit, groups_of(chip, s)
    sums = core.room_bytes("accumulator") * 8 // problem.accumulator.bits // (s.accumulators or 1)
    rows, least_n = (
        max(problem.counts),
        min(max(_LEAST_SIDE, cube.fractal_n), round_up(problem.n, _LEAST_SIDE)),
    )
    plain_m, odd_m = _sides(s.tile_m, s.l0_m, rows, _LEAST_SIDE, sums // least_n, groups)
    plain_n, odd_n = _sides(s.tile_n, s.l0_n, problem.n, least_n, sums // _LEAST_SIDE, groups)
    sides_m, sides_n = plain_m + odd_m, plain_n + odd_n
    splits = (
        [s.split_k] if s.split_k else sorted({*_SMALL_SPLITS, *(max(1, groups >> at) for at in range(3))})
    )
    tile_m, tile_n, split_k = np.meshgrid(sides_m, sides_n, splits, indexing="ij", sparse=True)
    cycles = SplitCoreEstimate(problem, chip, s, tile_m, tile_n, split_k).cycles()
    cycles = cycles * np.where(np.isin(tile_m, odd_m) | np.isin(tile_n, odd_n), _GAIN_WORTH_AN_ODD_TILE, 1)
    # A tile must leave room for steps that are a line deep, unless it is a smallest one.
    depth = s.tile_k or np.where(
        np.maximum(tile_m, tile_n) > 16 * _LEAST_SIDE, _line_depth(problem, chip), cube.fractal_k_bytes
    )
    staged = (tile_m * problem.left.bits + tile_n * problem.right.bits) / 8 * depth * (s.stages or 2)
    load = np.maximum(tile_m * (tile_n / sums), staged / core.room_bytes("staging"))
    cycles = np.where(load <= 1, cycles, 1e30 * load)  # if none fits, the nearest is refused later
    best = np.unravel_index(cycles.argmin(), cycles.shape)
    return float(cycles[best]), sides_m[best[0]], sides_n[best[1]], splits[best[2]]


def _sides(
    stated: int | None, least: int | None, extent: int, unit: int, most: int, groups: int
) -> tuple[list[int], list[int]]:
    """Powers of two; and the odd sides that cut the extent into equal parts for all the cores, or some of them."""
    if stated:
        return [stated], []
    whole = round_up(extent, _LEAST_SIDE)
    plain = {min(unit << power, whole) for power in range(max(1, most // unit).bit_length())}
    parts = {
        *range(1, 9),
        *(max(1, groups * times // share) for times in (1, 2, 3) for share in (1, 2, 3, 4, 6, 8)),
    }
    odd = {round_up(ceil_div(extent, count), unit) for count in parts}
    odd = {side for side in odd - plain if max(unit, least or 0) < side <= min(most, whole)}
    return sorted({max(side, least or 0) for side in plain}), sorted(odd)


def _shuffles(problem: Problem, chip: Chip, s: Schedule, tiles: Tiles) -> bool:
    """Whether the cores of a wave would queue at HBM for each other's lines for longer than they work."""
    estimate = SplitCoreEstimate(
        problem, chip, s, *(np.array([size]) for size in (tiles.tile_m, tiles.tile_n, tiles.split_k))
    )
    at_once, a_bytes = (
        estimate.at_once[0] / tiles.split_k,
        sum(problem.counts) * problem.k * problem.left.bits / 8,
    )
    sharing_w = min(at_once, estimate.down[0] / len(estimate.counts))
    sharing_a = min(at_once, estimate.across[0])
    asked_bytes = estimate.read_bytes()[0] * sharing_w + a_bytes * sharing_a
    first_bytes = estimate.read_bytes()[0] + a_bytes
    queued_cycles = (
        first_bytes + chip.hbm.repeat_miss_cost * (asked_bytes - first_bytes)
    ) / estimate.hbm_rate
    return bool(
        queued_cycles
        > _GAIN_WORTH_A_SHUFFLE * max(estimate.on_chip_cycles()[0], first_bytes / estimate.hbm_rate)
    )


def _line_depth(problem: Problem, chip: Chip) -> int:
    """The k of one line of L2, or of one fractal."""
    return (
        max(chip.l2.line_bytes, chip.cube_unit.fractal_k_bytes)
        * 8
        // max(problem.left.bits, problem.right.bits)
    )


def _tile_depth(problem: Problem, chip: Chip, tile: tuple[int, int], stages: int) -> int:
    """The deepest power of two that fits L1 and leaves several steps to overlap."""
    left, right = problem.left, problem.right
    column_bits = tile[0] * left.bits_per_weight + tile[1] * right.bits_per_weight
    fits = int(chip.cube_core.room_bytes("staging") * 8 / (stages * column_bits))
    if left.block_cols or right.block_cols or right.sparse:
        fits = fits * 7 // 8  # room for the scales
    line = _line_depth(problem, chip)
    return min(
        power_of_two_within(min(fits, max(line, min(problem.k // 4, 4 * line)))), round_up(problem.k, 64)
    )


def _l0_tile(problem: Problem, chip: Chip, schedule: Schedule, tile: tuple[int, int, int]) -> L0Tile:
    for name, size in zip("mnk", tile, strict=True):
        if (getattr(schedule, f"l0_{name}") or 0) > size:
            raise InputError(f"l0_{name}: exceeds tile_{name} = {size}; an L0 tile is part of the L1 tile")
    slots, core, fractal = schedule.l0_stages or 2, chip.cube_core, chip.cube_unit.fractal_m
    left = core.room_bytes("left") * 8 // (slots * problem.left.bits)
    right = core.room_bytes("right") * 8 // (slots * problem.right.bits)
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
