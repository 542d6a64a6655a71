"""A matmul's typed schedule, and the problem that it is chosen for."""

from dataclasses import dataclass
from typing import NamedTuple

from cubevec.hardware.chains import Chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY
from cubevec.hardware.schedule import Pipeline, Schedule, flattened
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.dequant.schedule import DequantSchedule
from cubevec.program.operands import Layout
from cubevec.tile.keys import OneCoreKeys, SplitCoreKeys
from cubevec.tile.language import accumulator_type


class Problem(NamedTuple):
    """A product as the cube sees it, before any tensor exists."""

    counts: tuple[int, ...]
    """Rows of A for each weight."""
    n: int
    k: int
    left: NumberFormat
    right: NumberFormat
    """The types that the cube multiplies."""
    a_dtype: NumberFormat
    w_dtype: NumberFormat
    """As stored."""
    a_layout: str
    w_layout: Layout
    out_dtype: NumberFormat
    row_lengths: tuple[int, ...]
    """The elements in a stored row of A, of W and of the result."""

    @property
    def accumulator(self) -> NumberFormat:
        """The type that sums are kept in."""
        return accumulator_type(self.left, self.right)


@dataclass(frozen=True, kw_only=True)
class Tiles:
    """How the product is cut into blocks."""

    tile_m: int
    tile_n: int
    tile_k: int
    order: str
    band: int | None
    """None for the orders that have no bands."""
    split_k: int
    stream_k: bool | None
    cast_on: str


@dataclass(frozen=True, kw_only=True)
class LoopChoice:
    """What the defaults of a kind of core choose."""

    tiles: Tiles
    keys: SplitCoreKeys | OneCoreKeys
    workers: int
    """How many blocks run at once."""
    cluster: tuple[int, int] = (1, 1)
    a_chain: Chain | None = None
    w_chain: Chain | None = None
    """What converts each operand inside the loop, if anything does."""
    dequant: DequantSchedule | None = None
    dequant_chain: Chain | None = None
    """As the case states it."""


@dataclass(frozen=True, kw_only=True)
class MatmulSchedule:
    """None stands for a key that does nothing in this case."""

    style: str
    pipeline: Pipeline
    loop: LoopChoice
    serial: DequantSchedule | None
    dequant_experts: str | None
    transpose_weights: str | None
    upcast: str | None
    fuse_epilogue: bool | None
    planes: int
    """How many rows the cube multiplies for each row of A. The loop's tiles count those."""

    def flat(self) -> Schedule:
        """As a case would state it, where `tile_m` counts rows of A."""
        return flattened(self).model_copy(update={"tile_m": self.loop.tiles.tile_m // self.planes})


def cube_stores(problem: Problem, chip: Chip) -> bool:
    """Whether the way out of the accumulator can convert its sums to the output's type."""
    core = chip.cube_core
    if chip.has_scratchpad:  # a DMA engine only copies
        return problem.accumulator == problem.out_dtype
    path = core.find_path(core.buffer_for("accumulator"), GLOBAL_MEMORY)
    return (
        not path or f"{problem.accumulator.element}_to_{problem.out_dtype.element}" not in path.cannot_convert
    )
