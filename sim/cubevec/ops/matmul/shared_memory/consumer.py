"""The warps of one SM that convert, multiply and store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

from cubevec.arithmetic import ceil_div
from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.finisher import Place
from cubevec.ops.matmul.product import Product
from cubevec.ops.matmul.shared_memory.converter import Converter
from cubevec.ops.matmul.shared_memory.tiling import WARPS_A_GROUP, Tiling, loop_style
from cubevec.program import costs
from cubevec.program import format as fmt
from cubevec.program.affine import Index
from cubevec.program.nodes import Hop
from cubevec.program.operands import Meaning, Tile, View
from cubevec.program.streams import GroupCore


class Slot(NamedTuple):
    """One SM's tiles of a stage, each followed by its scales if it has any."""

    a: Sequence[View]
    w: Sequence[View]


def waits_for_cube(product: Product, schedule: Schedule) -> bool:
    """Whether the warps that load also wait for each product, so that nothing overlaps it."""
    style, s = loop_style(schedule), schedule
    assert s.tile_n and s.tile_k
    if style.producer_warp:
        return False
    out_row_bytes = s.tile_n * (product.partials or product.out).bits // 8
    rule = style.waits_for_cube
    return s.pipeline == "fused" or (
        rule is not None
        and (s.warps, out_row_bytes) == (rule.warps, rule.out_row_bytes)
        and s.tile_k <= rule.max_tile_k
    )


class Consumer:
    """`place` is its row and column in the cluster; `streams` are those that read the stages."""

    def __init__(
        self, core: GroupCore, place: tuple[int, int], product: Product, tiling: Tiling, schedule: Schedule
    ) -> None:
        assert schedule.accumulators
        self.place, self.product, self.tiling, self.schedule = place, product, tiling, schedule
        self.style, self.waits = loop_style(schedule), waits_for_cube(product, schedule)
        self.cube, self.storer = core.stream("cube"), core.stream("storer")
        total = Tile("accumulator", tiling.tile_m, tiling.tile_n, product.problem.accumulator)
        self.results = core.launch.ring("result", self.cube, self.storer, schedule.accumulators, [total])
        self.converter = Converter(self.cube, product, tiling, schedule) if tiling.fused else None
        self.finisher = product.finisher(self.storer, (tiling.tile_m, tiling.tile_n))
        self.streams = [self.cube]
        if self.converter and self.converter.stream is not self.cube:
            self.streams.append(self.converter.stream)

    @contextmanager
    def accumulating(self, block: SimpleNamespace) -> Iterator[None]:
        """Hold an accumulator, and afterwards store it."""
        with self.results.fill():
            yield
        rows, cols = self._extent(block)
        with self.results.drain() as (total,):
            if rows <= 0 or cols <= 0:
                return
            top, left = self._corner
            if self.finisher and not block.partial:
                self.finisher.write(total, Place(block.row + top, block.col + left, rows, cols, block.expert))
            else:
                self.storer.store(self.product.target(block).part(rows, cols, top, left), total)

    def step(self, block: SimpleNamespace, slot: Slot, k: Index, depth: int) -> None:
        """Multiply one stage. An SM whose tile lies outside the output only keeps in step."""
        rows, cols = self._extent(block)
        if rows <= 0 or cols <= 0:
            return
        if self.converter is None:
            self._multiply(slot.a[0].part(rows, depth), slot.w[0].part(cols, depth))
            return
        top, left = self._corner
        a = self.product.a.tile(block.row + top, block.k + k, rows, depth)
        w = self.product.w.tile(block.col + left, block.k + k, cols, depth, block.expert)
        with self.converter.converted([(a, slot.a), (w, slot.w)]) as operands:
            self._multiply(*operands)

    def after_step(self) -> None:
        """Warps that waited for the product now issue the next loads."""
        if self.waits and not self.tiling.fused:
            self.cube.pause(self.style.step_cycles + self.tiling.chip.cube_unit.latency_cycles)

    def _multiply(self, a: View, w: View) -> None:
        """The cube runs the whole tile, however little of it is wanted."""
        t, problem, depth = self.tiling, self.product.problem, a.cols
        chip, cube = t.chip, t.chip.cube_unit
        rows, cols = map(int, t.sides)
        cost = costs.multiply_cost(chip, cube, (rows, cols, depth), problem.left, problem.right)
        useful_ps = cost["useful_ps"] * a.rows * w.rows // (rows * cols)
        cost |= {"useful_ps": useful_ps, "padding_ps": cost["padding_ps"] + cost["useful_ps"] - useful_ps}
        operand_ps = round(float(t.operand_cycles(depth)) * chip.cycle_ps)
        if operand_ps > cost["hold_ps"]:
            cost |= {"hold_ps": operand_ps, "cause": fmt.WAIT_ON_CHIP, "resource": fmt.BY_ON_CHIP}
        vector_ps = round(float(t.promotion_cycles(depth)) * chip.cycle_ps)
        if self.waits and t.fused:
            vector_ps += cost["hold_ps"]  # an operand in registers keeps their ports busy
            self._wait_for_each_instruction(rows // cube.fractal_m, depth)
        also = [Hop(self.cube.core.pipe("vector"), vector_ps)] if vector_ps else []
        meaning = Meaning("multiply", self.results.tiles[0].part(a.rows, w.rows), (a, w))
        self.cube.cube_work(cost, meaning, also, flops=2 * a.rows * w.rows * depth)

    def _wait_for_each_instruction(self, fractals_down: int, depth: int) -> None:
        """A lone warpgroup sits out each instruction's latency; several hide each other's."""
        cube = self.tiling.chip.cube_unit
        if self.schedule.warps == WARPS_A_GROUP:
            fractals_deep = ceil_div(depth * self.product.problem.left.bits, 8 * cube.fractal_k_bytes)
            self.cube.pause(fractals_down * fractals_deep * cube.latency_cycles)

    @property
    def _corner(self) -> tuple[int, int]:
        return self.place[0] * self.tiling.tile_m, self.place[1] * self.tiling.tile_n

    def _extent(self, block: SimpleNamespace) -> tuple[int, int]:
        (top, left), t = self._corner, self.tiling
        return min(t.tile_m, block.rows - top), min(t.tile_n, block.cols - left)
