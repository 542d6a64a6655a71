"""A closed-form time for many tilings at once, where tiles are staged for a cube. It only ranks them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY
from cubevec.hardware.prices import cycles_an_element, padded_products, window_bytes
from cubevec.hardware.schedule import Schedule
from cubevec.ops.dequant.schedule import chain_for
from cubevec.ops.matmul.schedule import Problem

FEEDING = ("overlapped", "fused")
_CONVERTED_FIRST = ("serial", "slabs")
_HIDDEN_WORK_WEIGHT = 0.05  # overlap is never perfect: of two tiles that tie, that with less traffic wins
_STEP_DEPTH = 256
_FED_DEPTH = 1024  # what one hand-over from the vector cores usually brings

Array = NDArray[Any]


def groups_of(chip: Chip, schedule: Schedule) -> int:
    """The cube cores that work. Those that are fed each need a vector core."""
    feeds = schedule.pipeline in FEEDING
    return schedule.cores or min(
        chip.cube_core.count, chip.vector_core.count if feeds else chip.cube_core.count
    )


class SplitCoreEstimate:
    """In cycles: waves of blocks at the pace of their slowest pipe, or HBM's time if that is longer."""

    def __init__(
        self, problem: Problem, chip: Chip, s: Schedule, tile_m: Array, tile_n: Array, split_k: Array
    ) -> None:
        self.problem, self.chip, self.s = problem, chip, s
        self.tile_m, self.tile_n, self.split_k = tile_m, tile_n, split_k
        self.groups, self.ns_a_cycle = groups_of(chip, s), 1e3 / chip.clock_mhz
        self.hbm_rate = chip.hbm_read_gb_s * self.ns_a_cycle
        core = chip.cube_core
        self.port = core.find_path(GLOBAL_MEMORY, core.buffer_for("staging"), reformats=True)
        counts = self.counts = np.array([count for count in problem.counts if count])
        self.down = np.array([np.ceil(counts / side).sum() for side in tile_m.ravel()]).reshape(tile_m.shape)
        self.across = np.ceil(problem.n / tile_n)
        self.blocks = self.down * self.across * split_k
        self.at_once = np.minimum(self.blocks, self.groups)
        self.waves = self.blocks / self.groups if s.stream_k else np.ceil(self.blocks / self.groups)
        fractal = chip.cube_unit.fractal_m
        rows = np.minimum(tile_m, (np.ceil(counts / fractal) * fractal).sum() / self.down)
        self.rows = np.where(self.blocks <= self.groups, np.minimum(tile_m, counts.max()), rows)
        self.weights = len(counts) * problem.n * float(problem.k)
        self.read_bits = problem.right.bits if s.pipeline in _CONVERTED_FIRST else problem.w_dtype.bits

    def cycles(self) -> Array:
        """For each tiling."""
        on_chip = self.on_chip_cycles()
        streaming = np.maximum(self.read_bytes() / self.hbm_rate, self._fetching_cycles())
        cycles = np.maximum(on_chip, streaming) + _HIDDEN_WORK_WEIGHT * np.minimum(on_chip, streaming)
        starting = self.chip.sync.core_start_ns * self.at_once / self.ns_a_cycle
        estimate: Array = cycles + starting + self._ends_cycles() + self._other_launches_cycles()
        return estimate

    def on_chip_cycles(self) -> Array:
        """With HBM as fast as it need be."""
        problem, chip, port, cube = self.problem, self.chip, self.port, self.chip.cube_unit
        a_bytes, w_bytes = self.rows * problem.left.bits / 8, self.tile_n * problem.right.bits / 8
        burst = port.burst_bytes if port and problem.w_layout == "kn" else 1
        l2_share = chip.l2.bandwidth_gb_s * self.ns_a_cycle / self.at_once
        loading = (a_bytes + np.ceil(w_bytes / burst) * burst) / np.minimum(
            port.bytes_per_cycle if port else 1, l2_share
        )
        products = np.maximum(self.rows, cube.fractal_m) * self.tile_n
        if cube.weight_load_cycles:
            products = padded_products(cube, np.ceil(self.rows), self.tile_n)
        multiplying = products / cube.rate_macs_per_cycle(problem.left, problem.right)
        pace = np.maximum(np.maximum(loading, multiplying), self._feeding_cycles())
        depth = np.ceil(problem.k / self.split_k / _STEP_DEPTH) * _STEP_DEPTH
        cycles: Array = self.waves * (pace + _HIDDEN_WORK_WEIGHT * loading) * depth
        return cycles

    def read_bytes(self) -> Array:
        """From HBM. With a cache, that is taken to be the weights once, whatever the tile."""
        weight_bytes = self.weights * self.read_bits / 8
        if self.chip.l2.usable_bytes > self.groups * self.chip.cube_core.room_bytes("staging"):
            return np.full(self.blocks.shape, weight_bytes)
        a_bytes = self.counts.sum() * self.problem.k * self.problem.left.bits / 8
        read: Array = weight_bytes * self.down / len(self.counts) + a_bytes * self.across
        return read

    def _fetching_cycles(self) -> Array | float:
        """The weights of one working core, which has only so many bytes on their way from HBM at once."""
        problem, chip, port = self.problem, self.chip, self.port
        if port is None or self.s.pipeline in (*FEEDING, *_CONVERTED_FIRST):
            return 0
        missed_bytes = self.weights * self.read_bits / 8 / self.at_once
        crossed_bytes = _STEP_DEPTH * problem.n * self.read_bits / 8 if problem.w_layout == "kn" else 0
        round_trips = missed_bytes / window_bytes(chip, port, crossed_bytes)
        cycles: Array = round_trips * chip.hbm.latency_ns / self.ns_a_cycle
        return cycles

    def _feeding_cycles(self) -> Array | float:
        """For each k of a block. A narrow tile waits for each hand-over's round trip instead."""
        if self.s.pipeline not in FEEDING:
            return 0
        chip, core, fetching = self.chip, self.chip.vector_core, 0.0
        latency_cycles = chip.hbm.latency_ns / self.ns_a_cycle
        if path := core.find_path(GLOBAL_MEMORY, core.buffer_for("vector")):
            fetching = self.problem.w_dtype.bits / 8 * latency_cycles / window_bytes(chip, path)
        converting = self.tile_n * max(fetching, self._cycles_a_weight()) / chip.vector_cores_a_cube
        round_trip = latency_cycles + 2 * chip.sync.cross_core_flag_ns / self.ns_a_cycle
        cycles: Array = np.maximum(converting, round_trip / min(_FED_DEPTH, self.problem.k))
        return cycles

    def _cycles_a_weight(self) -> float:
        return cycles_an_element(
            self.chip, chain_for(self.chip, self.s, self.problem.w_dtype, self.problem.right)
        )

    def _ends_cycles(self) -> Array | float:
        """In a scratchpad, tiles are so large that the first load and the last result take a good part."""
        if not self.chip.has_scratchpad:
            return 0
        problem, chip, results = self.problem, self.chip, self.rows * self.tile_n
        first_bytes = (
            (self.rows * problem.left.bits + self.tile_n * self.read_bits) / 8 * min(problem.k, _STEP_DEPTH)
        )
        moving = (first_bytes + results * problem.out_dtype.bits / 8) * self.at_once / self.hbm_rate
        ends: Array = moving + self.waves * chip.hbm.latency_ns / self.ns_a_cycle * _HIDDEN_WORK_WEIGHT
        return ends

    def _other_launches_cycles(self) -> Array:
        problem, chip = self.problem, self.chip
        launch = (chip.sync.launch_ns + chip.sync.core_start_ns * chip.vector_core.count) / self.ns_a_cycle
        rate = chip.l2.bandwidth_gb_s * self.ns_a_cycle if chip.l2.size_mib else self.hbm_rate
        summing = launch + 2 * self.split_k * float(self.counts.sum()) * problem.n * 4 / rate
        cycles = np.where(self.split_k > 1, summing, 0)
        if self.s.pipeline != "serial":
            return cycles
        converting = self.weights * self._cycles_a_weight() / chip.vector_core.count
        moving = self.weights * (problem.w_dtype.bits + self.read_bits) / 8 / self.hbm_rate
        return cycles + launch + max(converting, moving)
