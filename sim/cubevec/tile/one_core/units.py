"""The instructions of a core's cube and vector unit, where its warps drive both."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.arithmetic import Sizes, ceil_div, either, greater, largest, nearest, round_up
from cubevec.hardware import prices
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY, CubeUnit
from cubevec.hardware.prices import Price, Work
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program import format as fmt
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, View
from cubevec.program.streams import ON_CHIP, ON_VECTOR, Stream
from cubevec.tile.keys import WARPS_A_GROUP, OneCoreKeys

Types = tuple[NumberFormat, NumberFormat]


class CubeTile(NamedTuple):
    """How a product lies on the cube. It runs the whole tile, however little of that is wanted."""

    rows: int
    cols: int
    paired: bool
    left_in_registers: bool
    converts: bool
    """An operand is converted on its way."""
    reads_padding: bool
    """Its operands are padded to whole fractals in shared memory, as a library's main loop has them."""


def multiply(
    stream: Stream, keys: OneCoreKeys, tile: CubeTile, meaning: Meaning, useful_share: float
) -> None:
    """The cube's time, or that of reading its operands from shared memory."""
    core, chip = stream.core, stream.core.launch.chip
    cube = _cube_as_driven(chip, keys)
    total, (left, right) = meaning.output, meaning.inputs[:2]
    assert isinstance(total, View) and isinstance(left, View) and isinstance(right, View)
    depth = left.rows if meaning.attributes["turned"][0] else left.cols
    types = left.tile.dtype, right.tile.dtype
    rows, cols = _padded_sides(cube, keys, tile)
    price = _product_price(chip, keys, tile, depth, types)
    price = prices.partly_useful(price, price["useful_ps"] * total.rows * total.cols // (rows * cols))
    vector_ps = nearest(prices.promotion_cycles(chip, tile.rows * tile.cols * depth, *types) * chip.cycle_ps)
    if chip.sums_in_registers:  # scaling a block's sums takes the ports through which the cube adds the next
        price["hold_ps"] += vector_ps
    fractals_deep = ceil_div(depth * types[0].bits, 8 * cube.fractal_k_bytes)
    if keys.by_warps:
        stream.pause(fractals_deep * cube.latency_cycles)
    if keys.waits_for_cube and tile.converts:
        vector_ps += price["hold_ps"]  # an operand in registers keeps their ports busy
        # A lone group sits out each instruction's latency; several hide each other's.
        if keys.warps == WARPS_A_GROUP:
            stream.pause(rows // cube.fractal_m * fractals_deep * cube.latency_cycles)
    if keys.spilled_bytes:
        path = core.path(total.buffer, GLOBAL_MEMORY)
        spilling = prices.move_price(chip, path, 0, keys.spilled_bytes) | ON_CHIP
        stream.work(core.pipe_named(path.pipe), spilling, Meaning("spill"))
    also = [Hop(core.pipe("vector"), vector_ps)] if largest(vector_ps) else []
    stream.cube_work(price, meaning, also, 2 * total.rows * total.cols * depth, useful_share)


def queueing_cycles(chip: Chip, keys: OneCoreKeys, tile: CubeTile, depth: int, types: Types) -> float:
    """How long a warp takes to hand the cube a product, of whose instructions only the last few can queue."""
    cube = chip.cube_unit
    if not (cube.asynchronous and cube.queued_instructions and keys.warps):
        return 0
    bands = ceil_div(_padded_sides(cube, keys, tile)[0], cube.fractal_m * ceil_div(keys.warps, WARPS_A_GROUP))
    instructions = bands * ceil_div(depth * types[0].bits, 8 * cube.fractal_k_bytes)
    cycles: float = _product_price(chip, keys, tile, depth, types)["hold_ps"] / chip.cycle_ps
    return cycles * max(0, 1 - cube.queued_instructions / instructions)


def _cube_as_driven(chip: Chip, keys: OneCoreKeys) -> CubeUnit:
    cube = chip.cube_unit
    if keys.shares_instructions:
        return cube.model_copy(update={"fractal_m": cube.fractal_m // 2})
    if keys.by_warps and (own := cube.by_warps):
        return cube.model_copy(update={"fractal_m": own.fractal_m, "latency_cycles": own.latency_cycles})
    return cube


def _sides(keys: OneCoreKeys, tile: CubeTile) -> tuple[int, int]:
    return (tile.cols, tile.rows) if keys.swap_operands else (tile.rows, tile.cols)


def _padded_sides(cube: CubeUnit, keys: OneCoreKeys, tile: CubeTile) -> tuple[int, int]:
    rows, cols = _sides(keys, tile)
    return round_up(rows, cube.fractal_m), round_up(cols, cube.fractal_n)


def _product_price(chip: Chip, keys: OneCoreKeys, tile: CubeTile, depth: Sizes, types: Types) -> Price:
    cube = _cube_as_driven(chip, keys)
    sides, row_bytes = _padded_sides(cube, keys, tile), depth * types[0].bits / 8
    price = prices.multiply_price(chip, cube, (*sides, depth), *types)
    if keys.by_warps:
        price = prices.slowed(price, cube.by_warps.speed if cube.by_warps and cube.asynchronous else 1)
        reading = prices.fragment_cycles(cube, sides, row_bytes, keys.warps or WARPS_A_GROUP)
    else:
        sides_read = sides if tile.reads_padding else _sides(keys, tile)
        reading = prices.operand_cycles(cube, sides_read, row_bytes, tile.left_in_registers, tile.paired)
    reading_ps = nearest(reading * chip.cycle_ps)
    return price | {
        "cause": either(reading_ps > price["hold_ps"], fmt.WAIT_ON_CHIP, fmt.WAIT_COMPUTE),
        "resource": either(reading_ps > price["hold_ps"], fmt.BY_ON_CHIP, fmt.BY_CUBE),
        "hold_ps": greater(price["hold_ps"], reading_ps),
    }


def run_between_products(stream: Stream, meaning: Meaning, work: Sequence[Work]) -> None:
    """Vector work at the clock that the cubes leave.

    A second vector pipe takes the exponentials. The band still waits for both, but another can start.
    """
    core = stream.core
    pipes = [core.pipe_named(name) for name, role in core.spec.pipes.items() if role == "vector"][:2]
    parts = [work] if len(pipes) == 1 else [_only(work, exponentials) for exponentials in (False, True)]
    shares = [prices.slowed(prices.vector_price(core.launch.chip, part), core.cube_speed) for part in parts]
    *shorter, (pipe, longer) = sorted(
        zip(pipes, shares, strict=True), key=lambda share: largest(share[1]["hold_ps"])
    )
    beside = [
        Hop(other, each["hold_ps"], each["hold_ps"]) for other, each in shorter if largest(each["useful_ps"])
    ]
    stream.work(pipe, longer | ON_VECTOR, meaning, beside)


def _only(work: Sequence[Work], exponentials: bool) -> list[Work]:
    return [
        ([name for name in chain if name.startswith("exp_") == exponentials], size) for chain, size in work
    ]
