"""What one K step of a tile takes on an SM. Sizes may be arrays, so that many tiles are priced at once."""

from dataclasses import dataclass

import numpy as np

from cubevec.arithmetic import Sizes, round_up
from cubevec.hardware.chains import Chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.prices import operand_cycles, promotion_cycles
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import SharedMemoryLoop, load_style
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.catalog import style_of
from cubevec.ops.dequant.schedule import chain_for
from cubevec.ops.matmul.alignment import WIDEST_ACCESS_BYTES, row_alignment_bytes
from cubevec.ops.matmul.schedule import Problem


def loop_style(schedule: Schedule) -> SharedMemoryLoop:
    """How the schedule's style writes the loop."""
    return load_style(style_of(schedule)).shared_memory


def fused_chain(chip: Chip, schedule: Schedule, source: NumberFormat, target: NumberFormat) -> Chain:
    """The instructions that convert weights inside the loop."""
    added = loop_style(schedule).fused_chains
    extra = () if schedule.dequant_chain else added.get(source.name, added.get("other", ()))
    return chain_for(chip, schedule, source, target) + extra


def activation_chain(chip: Chip, schedule: Schedule, source: NumberFormat, target: NumberFormat) -> Chain:
    """The same for activations, which go back into shared memory."""
    return chain_for(chip, schedule.only("style"), source, target) + loop_style(schedule).activation_chain


@dataclass(frozen=True)
class Tiling:
    """A tile, and how it lies on the cube and in a cluster."""

    chip: Chip
    problem: Problem
    fused: bool
    tile_m: Sizes
    tile_n: Sizes
    tile_k: int
    swapped: Sizes
    cluster_m: Sizes
    cluster_n: Sizes

    @property
    def w_dtype(self) -> NumberFormat:
        """The weights' type in shared memory."""
        return self.problem.w_dtype if self.fused else self.problem.right

    @property
    def sides(self) -> tuple[Sizes, Sizes]:
        """The tile along the cube's m and n, in whole fractals."""
        cube = self.chip.cube_unit
        rows: Sizes = np.where(self.swapped, self.tile_n, self.tile_m)
        cols: Sizes = np.where(self.swapped, self.tile_m, self.tile_n)
        return round_up(rows, cube.fractal_m), round_up(cols, cube.fractal_n)

    @property
    def paired(self) -> Sizes:
        """Whether pairs of SMs split the cube's right operand between them."""
        along_m: Sizes = np.where(self.swapped, self.cluster_n, self.cluster_m)
        return self.chip.cube_unit.paired & (along_m % 2 == 0)

    @property
    def operand_bytes(self) -> tuple[Sizes, Sizes]:
        """One stage of A and of W, with their scales."""
        a_dtype = self.problem.a_dtype if self.fused else self.problem.left
        return (
            self.tile_m * self.tile_k * a_dtype.bits_per_weight / 8,
            self.tile_n * self.tile_k * self.w_dtype.bits_per_weight / 8,
        )

    @property
    def stage_bytes(self) -> Sizes:
        """What one stage takes in each SM."""
        a_bytes, w_bytes = self.operand_bytes
        return np.ceil(a_bytes + w_bytes - self.paired * np.where(self.swapped, a_bytes, w_bytes) / 2)

    @property
    def accumulator_bytes(self) -> Sizes:
        """One result tile."""
        return self.tile_m * self.tile_n * self.problem.accumulator.bits // 8

    @property
    def operand_cycles(self) -> Sizes:
        """Reading both operands from shared memory. Converted weights are in registers already."""
        row_bytes = self.tile_k * self.problem.left.bits / 8
        return operand_cycles(
            self.chip.cube_unit, self.sides, row_bytes, self.fused & self.swapped, self.paired
        )

    @property
    def promotion_cycles(self) -> Sizes:
        """Scaling a step's sums, where the cube waits for that. They take the place of a second accumulator."""
        products = self.tile_m * self.tile_n * self.tile_k * self.chip.sums_in_registers
        return promotion_cycles(self.chip, products, self.problem.left, self.problem.right)

    def by_warps(self, schedule: Schedule) -> Sizes:
        """Whether the style's compiler has each warp multiply from its own registers."""
        least_rows = loop_style(schedule).by_warps_below_rows
        rows: Sizes = np.where(self.swapped, self.tile_n, self.tile_m)
        return bool(least_rows and not self.fused) & (
            (rows < least_rows) | (not self.chip.cube_unit.asynchronous)
        )

    def thread_bytes(self, schedule: Schedule) -> tuple[int | None, int | None]:
        """What a thread loads at a time, and stores; None where rows are aligned for the widest accesses."""
        problem, most_elements = self.problem, loop_style(schedule).unaligned_elements
        a_dtype = problem.a_dtype if self.fused else problem.left
        a, w, out = map(row_alignment_bytes, problem.row_lengths, (a_dtype, self.w_dtype, problem.out_dtype))
        load = min(a, w)
        if most_elements and min(load, out) < WIDEST_ACCESS_BYTES:
            load = out = min(load, out, most_elements * problem.left.bits // 8)
        return (load if load < WIDEST_ACCESS_BYTES else None, out if out < WIDEST_ACCESS_BYTES else None)
