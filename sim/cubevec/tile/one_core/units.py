"""The instructions of a core's cube and vector unit, where its warps drive both."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.arithmetic import ceil_div, either, greater, largest, nearest, round_up
from cubevec.hardware import prices
from cubevec.hardware.prices import Work
from cubevec.program import format as fmt
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, View
from cubevec.program.streams import ON_VECTOR, Stream
from cubevec.tile.keys import WARPS_A_GROUP, OneCoreKeys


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
    chip, cube = stream.core.launch.chip, stream.core.launch.chip.cube_unit
    total, (left, right) = meaning.output, meaning.inputs[:2]
    assert total and isinstance(left, View) and isinstance(right, View)
    if keys.shares_instructions:
        cube = cube.model_copy(update={"fractal_m": cube.fractal_m // 2})
    sides = (tile.cols, tile.rows) if keys.swap_operands else (tile.rows, tile.cols)
    rows, cols = round_up(sides[0], cube.fractal_m), round_up(sides[1], cube.fractal_n)
    sides_read = (rows, cols) if tile.reads_padding else sides
    depth = left.rows if meaning.attributes["turned"][0] else left.cols
    types = left.tile.dtype, right.tile.dtype
    price = prices.multiply_price(chip, cube, (rows, cols, depth), *types)
    price = prices.partly_useful(price, price["useful_ps"] * total.rows * total.cols // (rows * cols))
    reading = prices.operand_cycles(
        cube, sides_read, depth * types[0].bits / 8, tile.left_in_registers, tile.paired
    )
    reading_ps = nearest(reading * chip.cycle_ps)
    price["cause"] = either(reading_ps > price["hold_ps"], fmt.WAIT_ON_CHIP, fmt.WAIT_COMPUTE)
    price["resource"] = either(reading_ps > price["hold_ps"], fmt.BY_ON_CHIP, fmt.BY_CUBE)
    price["hold_ps"] = greater(price["hold_ps"], reading_ps)
    vector_ps = nearest(prices.promotion_cycles(chip, tile.rows * tile.cols * depth, *types) * chip.cycle_ps)
    if keys.waits_for_cube and tile.converts:
        vector_ps += price["hold_ps"]  # an operand in registers keeps their ports busy
        # A lone group sits out each instruction's latency; several hide each other's.
        if keys.warps == WARPS_A_GROUP:
            instructions = rows // cube.fractal_m * ceil_div(depth * types[0].bits, 8 * cube.fractal_k_bytes)
            stream.pause(instructions * cube.latency_cycles)
    also = [Hop(stream.core.pipe("vector"), vector_ps)] if largest(vector_ps) else []
    stream.cube_work(price, meaning, also, 2 * total.rows * total.cols * depth, useful_share)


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
