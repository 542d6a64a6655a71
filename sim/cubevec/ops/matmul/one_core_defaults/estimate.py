"""A closed-form time for many tilings at once. It only ranks them; the simulation gives the answer."""

from collections import Counter
from math import gcd

import numpy as np

from cubevec.arithmetic import Sizes, ceil_div
from cubevec.hardware.core import GLOBAL_MEMORY, DataPath
from cubevec.hardware.prices import cycles_an_element, loaded_cube_speed, narrow_cycles
from cubevec.hardware.schedule import Schedule
from cubevec.ops.matmul.one_core_defaults.occupancy import accumulator_room
from cubevec.ops.matmul.one_core_defaults.tiling import Tiling, fused_chain, loop_style

_OVERLAP = 6  # bounds combine as this norm: the largest rules, but one close behind still shows
_COUNT_BINS = 32


class OneCoreEstimate:
    """The slowest of the SMs, L2 and HBM, then the last store and any further launch."""

    def __init__(self, tiling: Tiling, schedule: Schedule, split_k: Sizes, stages: Sizes) -> None:
        t, problem = tiling, tiling.problem
        self.tiling, self.schedule, self.split_k, self.stages = t, schedule, split_k, stages
        self.chip, self.cycle_ns = t.chip, t.chip.cycle_ps / 1e3
        cluster = t.cluster_m * t.cluster_n
        down = sum(times * ceil_div(rows, t.tile_m * t.cluster_m) for rows, times in _sizes(problem.counts))
        self.tiles = 1.0 * down * ceil_div(problem.n, t.tile_n * t.cluster_n) * cluster * split_k
        self.cores = np.maximum(1, (schedule.cores or t.chip.cube_core.count) // cluster) * cluster
        self.waves = self.tiles / self.cores if schedule.stream_k else self._whole_waves()
        self.steps = np.ceil(ceil_div(problem.k, t.tile_k) / split_k)

    def time_ns(self) -> Sizes:
        """For each tiling."""
        bounds = (self.waves * self.steps * self._step_ns(), self._l2_ns(), self._hbm_ns())
        loop_ns = sum(bound**_OVERLAP for bound in bounds) ** (1 / _OVERLAP)
        return loop_ns + self._stores_ns() + self._other_launches_ns()

    def _whole_waves(self) -> Sizes:
        """Blocks that share an SM end together, so those that follow them start there together too."""
        t, waves = self.tiling, np.ceil(self.tiles / self.cores)
        if self.chip.cube_unit.asynchronous:
            return waves
        two_fit = 2 * self.stages * t.stage_bytes <= self.chip.cube_core.capacity_bytes("staging")
        two_fit &= 2 * t.accumulator_bytes <= accumulator_room(self.chip)
        return np.where(two_fit & (waves > 2), waves + waves % 2, waves)

    def _step_ns(self) -> Sizes:
        t, chip, style = self.tiling, self.chip, loop_style(self.schedule)
        rows, cols = t.sides
        rate = chip.cube_unit.rate_macs_per_cycle(t.problem.left, t.problem.right)
        cube = np.maximum(rows * cols * t.tile_k / rate, t.operand_cycles) + t.promotion_cycles
        cube = cube / loaded_cube_speed(chip, np.minimum(self.tiles, self.cores))
        if t.fused:
            chain = fused_chain(chip, self.schedule, t.w_dtype, t.problem.right)
            vector = t.tile_n * t.tile_k * cycles_an_element(chip, chain)
            cube = np.maximum(cube, vector) if style.producer_warp else cube + vector
        path = self.chip.cube_core.path_between(GLOBAL_MEMORY, chip.cube_core.buffer_for("staging"))
        port = self._port_cycles(path, t.stage_bytes)
        issue = style.step_cycles + 2 * path.issue_cycles + t.fused * style.conversion_step_cycles
        round_trip = chip.hbm.latency_ns / self.cycle_ns + path.latency_cycles + issue + port + cube
        return np.maximum(np.maximum(cube, port), np.maximum(issue, round_trip / self.stages)) * self.cycle_ns

    def _l2_ns(self) -> Sizes:
        t = self.tiling
        a_bytes, w_bytes = t.operand_bytes
        step_bytes = a_bytes / t.cluster_n + w_bytes / t.cluster_m
        line_bytes = self.chip.l2.line_bytes
        aligned_bytes = gcd(t.problem.k * t.problem.left.bits // 8, line_bytes)
        step_bytes *= 2 - aligned_bytes / line_bytes  # a row that straddles two lines asks for both
        return self.tiles * self.steps * step_bytes / self.chip.l2.bandwidth_gb_s

    def _hbm_ns(self) -> Sizes:
        t, problem, l2 = self.tiling, self.tiling.problem, self.chip.l2
        rows, experts = sum(problem.counts), np.count_nonzero(problem.counts)
        a_bytes, w_bytes = t.operand_bytes
        read_bytes = (
            (rows * a_bytes / t.tile_m + experts * problem.n * w_bytes / t.tile_n) * problem.k / t.tile_k
        )
        written_bytes = rows * problem.n * self._out_bytes() * self.split_k
        spilled_bytes = np.maximum(0, written_bytes - l2.usable_bytes)
        return (read_bytes + spilled_bytes) / self.chip.hbm_read_gb_s

    def _stores_ns(self) -> Sizes:
        t, core = self.tiling, self.chip.cube_core
        path = core.path_between(core.buffer_for("accumulator"), GLOBAL_MEMORY)
        elements = np.minimum(t.tile_m, max(t.problem.counts)) * t.tile_n
        hidden = (2 * t.accumulator_bytes <= accumulator_room(self.chip)) & (t.promotion_cycles == 0)
        exposed = np.where(hidden, 1, self.waves)
        return exposed * self._port_cycles(path, elements * self._out_bytes()) * self.cycle_ns

    def _port_cycles(self, path: DataPath, size_bytes: Sizes) -> Sizes:
        thread_bytes = self.tiling.thread_bytes(self.schedule)[path.target == GLOBAL_MEMORY]
        cycles = size_bytes / path.bytes_per_cycle
        return np.maximum(cycles, narrow_cycles(path, size_bytes, thread_bytes)) if thread_bytes else cycles

    def _other_launches_ns(self) -> Sizes:
        problem, chip = self.tiling.problem, self.chip
        launch_ns = chip.sync.launch_ns + chip.hbm.latency_ns + chip.l2.latency_ns
        partial_bytes = sum(problem.counts) * problem.n * self._out_bytes() * self.split_k
        summing_ns = (self.split_k > 1) * (launch_ns + partial_bytes / chip.hbm_read_gb_s)
        if self.schedule.stream_k:  # each core, and each tile of the last wave, adds a part to write and read
            left_over = self.tiles % self.cores
            partial_bytes = (self.cores + left_over) * self.tiling.accumulator_bytes
            summing_ns += (left_over > 0) * (launch_ns + 2 * partial_bytes / chip.hbm_read_gb_s)
        if self.schedule.pipeline != "serial":
            return summing_ns
        weights = np.count_nonzero(problem.counts) * float(problem.n * problem.k)
        dequant_bytes = weights * (problem.w_dtype.bits + problem.right.bits) / 8
        return summing_ns + launch_ns + dequant_bytes / chip.hbm_read_gb_s

    def _out_bytes(self) -> Sizes:
        problem = self.tiling.problem
        return np.where(self.split_k > 1, problem.accumulator.bits, problem.out_dtype.bits) / 8


def _sizes(counts: tuple[int, ...]) -> list[tuple[int, float]]:
    """Experts' rows, and how many experts have that many; of many different sizes, an even sample."""
    active = sorted(count for count in counts if count)
    sample = active[::-1][:: ceil_div(len(active), _COUNT_BINS)]
    return [(rows, times * len(active) / len(sample)) for rows, times in Counter(sample).items()]
