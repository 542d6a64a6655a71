"""How much of a kernel an SM holds: stages, accumulators and blocks."""

import numpy as np

from cubevec.arithmetic import Sizes, ceil_div
from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.hardware.prices import THREADS_A_WARP
from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.one_core_defaults.tiling import Tiling, loop_style
from cubevec.tile.keys import WARPS_A_GROUP

LEAST_STAGES = 3
_STAGING_SHARE = 0.93  # the rest holds barriers, and the result on its way out
_ACCUMULATOR_SHARE = 0.69  # of registers; the rest holds addresses and operands
_OTHER_BYTES_A_WARP = THREADS_A_WARP * 26 * 4  # a thread takes about 26 registers beside its accumulators
_MOST_ACCUMULATOR_BYTES_A_WARP = THREADS_A_WARP * 255 * 4 - _OTHER_BYTES_A_WARP
_ROWS_A_THREAD = 2  # of a fractal of sums
_RESERVED_BYTES_A_BLOCK = 1024  # of shared memory


def accumulator_room(chip: Chip) -> int:
    """The bytes that a default schedule gives to accumulators."""
    share = _ACCUMULATOR_SHARE if chip.sums_in_registers else 1
    return int(chip.cube_core.capacity_bytes("accumulator") * share)


def least_warps(tiling: Tiling) -> int:
    """Whole warpgroups, and enough that no thread runs out of registers for its part of the result."""
    held_bytes = tiling.accumulator_bytes if tiling.chip.sums_in_registers else 1
    return WARPS_A_GROUP * ceil_div(held_bytes, WARPS_A_GROUP * _MOST_ACCUMULATOR_BYTES_A_WARP)


def spilled_bytes(tiling: Tiling, schedule: Schedule, warps: int) -> int:
    """The sums that so many warps have no registers for."""
    if warps >= (needed := least_warps(tiling)):
        return 0
    kept = loop_style(schedule).spill_keeps_registers
    if kept is None or warps < WARPS_A_GROUP:
        raise InputError(
            f"warps: a {tiling.tile_m}x{tiling.tile_n} tile needs at least {needed}, "
            f"not {warps}; raise it, or use a smaller tile"
        )
    return int(tiling.accumulator_bytes) - warps * THREADS_A_WARP * kept * 4


def stages_that_fit(tiling: Tiling, schedule: Schedule) -> Sizes:
    """As many as stated, or as the style would take, if shared memory has room for them."""
    room = tiling.chip.cube_core.capacity_bytes("staging") / (schedule.blocks_per_core or 1)
    if schedule.stages:
        return np.minimum(schedule.stages, room // tiling.stage_bytes + tiling.by_warps(schedule))
    stages = room * _STAGING_SHARE // tiling.stage_bytes
    if not (tiling.chip.cube_unit.asynchronous or schedule.blocks_per_core):
        # Warps that issue each fractal need a second block's to cover their stalls.
        stages = np.where(stages >= 2 * LEAST_STAGES, stages // 2, stages)
    return np.minimum(loop_style(schedule).max_stages, stages)


def resident_blocks(tiling: Tiling, buffers: int, warps: int, accumulators: int) -> int:
    """How many blocks shared memory, registers or tensor memory, and warp slots allow; at least one."""
    core = tiling.chip.cube_core
    held_bytes = (accumulators + (tiling.promotion_cycles > 0)) * tiling.accumulator_bytes
    if tiling.promotion_cycles and tiling.tile_m >= tiling.chip.cube_unit.fractal_m:
        # Each thread also holds the scales of its columns: benchmarks/gpu/expert_tiles.py.
        held_bytes += tiling.accumulator_bytes // _ROWS_A_THREAD
    if tiling.chip.sums_in_registers:
        held_bytes = min(held_bytes, warps * _MOST_ACCUMULATOR_BYTES_A_WARP) + warps * _OTHER_BYTES_A_WARP
    converted_bytes = (
        tiling.fused * (tiling.tile_m + tiling.tile_n) * tiling.tile_k * tiling.problem.left.bits // 8
    )
    limits = (
        core.capacity_bytes("staging") // (buffers * tiling.stage_bytes + _RESERVED_BYTES_A_BLOCK),
        core.capacity_bytes("accumulator") // (held_bytes + converted_bytes),
        core.max_warps // warps,
        core.max_blocks,
    )
    return max(1, int(min(limits)))
