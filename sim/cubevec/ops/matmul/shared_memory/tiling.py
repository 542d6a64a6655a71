"""What one K step of a tile takes on an SM. Sizes may be arrays, so that many tiles are priced at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cubevec.arithmetic import ceil_div, round_up
from cubevec.hardware.chains import Chain
from cubevec.hardware.chip import Chip
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import SharedMemoryLoop, load_style
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.matmul.product import Problem
from cubevec.ops.vector.dequant import chain_for

Sizes = Any
"""A number, or an array with one for each tile."""
WARPS_A_GROUP = 4  # one for each quarter of the cube


def loop_style(schedule: Schedule) -> SharedMemoryLoop:
    """How the schedule's style writes the loop."""
    assert schedule.style
    return load_style(schedule.style).shared_memory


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
        a_dtype = (self.problem.a_dtype if self.fused else None) or self.problem.left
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

    def operand_cycles(self, depth: int) -> Sizes:
        """Reading both operands from shared memory. Converted weights are in registers already."""
        cube, (rows, cols) = self.chip.cube_unit, self.sides
        if cube.operand_bytes_per_cycle is None:
            return 0
        left_rows = rows * (1 - self.fused * self.swapped)
        right_rows = cols * ceil_div(rows, cube.rows_per_pass) / (1 + self.paired)
        return (left_rows + right_rows) * depth * self.problem.left.bits / 8 / cube.operand_bytes_per_cycle

    def promotion_cycles(self, depth: int) -> Sizes:
        """No cube applies FP32 block scales: the vector unit adds each block's scaled sum to the total."""
        operands = (self.problem.left, self.problem.right)
        block = max((dtype.block_cols for dtype in operands if dtype.scale == "fp32"), default=0)
        if not block:
            return 0
        return (
            self.tile_m * self.tile_n * depth / block / self.chip.vector_unit.elements_per_cycle["mul_fp32"]
        )


def tiling_of(chip: Chip, problem: Problem, schedule: Schedule) -> Tiling:
    """The tiling of a complete schedule."""
    s = schedule
    assert s.tile_k
    fused, swapped = s.pipeline == "fused", bool(s.swap_operands)
    return Tiling(chip, problem, fused, s.tile_m, s.tile_n, s.tile_k, swapped, s.cluster_m, s.cluster_n)
