"""What an instruction costs before anything else gets in its way, as fields of its record."""

from collections.abc import Sequence
from math import ceil, gcd
from typing import Any

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY, CubeUnit, DataPath, VectorUnit
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program import format as fmt
from cubevec.program.operands import Region, StoredRegion

Cost = dict[str, int]
MIB = 2**20


def in_cycles(chip: Chip, useful: float, padded: float, total: float, latency: float = 0) -> Cost:
    """A hold of `total` cycles, of which `padded` are work and `useful` wanted work."""
    useful_ps, padded_ps = round(useful * chip.cycle_ps), round(padded * chip.cycle_ps)
    return {
        "hold_ps": max(1, round(total * chip.cycle_ps)),
        "useful_ps": useful_ps,
        "padding_ps": padded_ps - useful_ps,
        "latency_ps": round(latency * chip.cycle_ps),
    }


def multiply_cost(
    chip: Chip, cube: CubeUnit, shape: tuple[int, int, int], left: NumberFormat, right: NumberFormat
) -> Cost:
    """An m x n x k product in whole fractals."""
    m, n, k = shape
    rate = cube.rate_macs_per_cycle(left, right)
    fractal_k = max(1, cube.fractal_k_bytes * 8 // max(left.bits, right.bits))
    padded = round_up(m, cube.fractal_m) * round_up(n, cube.fractal_n) * round_up(k, fractal_k) / rate
    cost = in_cycles(chip, m * n * k / rate, padded, padded + cube.startup_cycles, cube.latency_cycles)
    return cost | {"cause": fmt.WAIT_COMPUTE, "resource": fmt.BY_CUBE}


def loaded_cube_speed(chip: Chip, busy_cores: Any) -> Any:
    """The share of its speed that a cube keeps while that many multiply; an array gives an array."""
    return 1 - (1 - chip.cube_unit.full_load_speed) * (busy_cores / chip.cube_core.count) ** 2


def slowed(cost: Cost, speed: float) -> Cost:
    """The cost at a share of the speed; what that adds is overhead."""
    return cost | {"hold_ps": round(cost["hold_ps"] / speed)}


def chain_cycles(vector: VectorUnit, chain: Sequence[str], elements: int) -> tuple[float, int]:
    """The cycles of a chain of vector instructions without start-ups: exact, and in whole cycles each."""
    rates = vector.elements_per_cycle
    for name in chain:
        if name not in rates:
            raise InputError(f"the chip's vector unit has no instruction '{name}'; {suggestion(name, rates)}")
    return sum(elements / rates[name] for name in chain), sum(ceil(elements / rates[name]) for name in chain)


def vector_cost(chip: Chip, vector: VectorUnit, chain: Sequence[str], elements: int) -> Cost:
    """A chain of vector instructions, each over all the elements."""
    useful, padded = chain_cycles(vector, chain, elements)
    cost = in_cycles(chip, useful, padded, padded + len(chain) * vector.startup_cycles)
    return cost | {"cause": fmt.WAIT_COMPUTE, "resource": fmt.BY_VECTOR}


def move_cost(chip: Chip, path: DataPath, useful_bytes: int, moved_bytes: int) -> Cost:
    """A copy between two buffers."""
    padded = round_up(moved_bytes, path.burst_bytes) / path.bytes_per_cycle
    total = max(padded, path.issue_cycles)
    cost = in_cycles(chip, useful_bytes / path.bytes_per_cycle, padded, total, path.latency_cycles)
    return cost | {"cause": fmt.WAIT_ON_CHIP, "resource": fmt.BY_ON_CHIP}


def transfer_cost(chip: Chip, path: DataPath, region: Region) -> Cost:
    """A copy to or from global memory. The memory system adds what depends on L2's contents."""
    stored = region.stored()
    runs, run_bytes, alignment = _runs(stored)
    aligned = alignment % chip.l2.sector_bytes == 0
    burst_bytes = runs * _covered_bytes(run_bytes, alignment, path.burst_bytes)
    sector_bytes = runs * _covered_bytes(run_bytes, alignment, chip.l2.sector_bytes)

    padded = burst_bytes / path.bytes_per_cycle
    issues = runs if path.max_pitch_bytes and stored.pitch_bytes >= path.max_pitch_bytes else 1
    converting = region.rows * region.cols / path.elements_per_cycle if path.elements_per_cycle else 0
    total = max(
        padded / (1 if aligned else path.unaligned_rate_share), issues * path.issue_cycles, converting
    )
    request_bytes = max(sector_bytes, runs * chip.l2.least_request_bytes)
    if path.asynchronous and run_bytes >= chip.l2.line_bytes:  # a copy engine asks for whole lines
        request_bytes = runs * _covered_bytes(run_bytes, alignment, chip.l2.line_bytes)
    l2_ps = request_bytes * 1e3 / chip.l2.bandwidth_gb_s * _bank_conflicts(chip, runs, run_bytes, stored)
    l2_ps *= chip.l2.write_cost if path.target == GLOBAL_MEMORY else 1
    # Only requests for whole lines merge.
    same_line_speed = min(chip.l2.same_line_speed, 1 if run_bytes < chip.l2.line_bytes else float("inf"))

    line_bytes = chip.l2.sector_bytes if region.tensor.bypass else chip.l2.line_bytes
    fetched_bytes = round_up(min(run_bytes, path.burst_bytes) if path.reformats else run_bytes, line_bytes)
    overhead_bytes = chip.hbm.burst_overhead_bytes + (0 if aligned else chip.hbm.unaligned_overhead_bytes)
    window_bytes = path.in_flight_kib * 1024 if path.in_flight_kib else float("inf")
    useful = runs * run_bytes / path.bytes_per_cycle
    return in_cycles(chip, useful, padded, total, path.latency_cycles) | {
        "resource": fmt.BY_PORT,
        "col_bits": stored.col_bits,
        "rows": stored.rows,
        "row_bytes": stored.row_bytes,
        "l2_ps": round(l2_ps),
        "same_line_l2_ps": round(l2_ps / same_line_speed),
        "outside_l2_ps": round(l2_ps * (path.outside_cost - 1)),
        "fetches_sectors": int(path.fetches_sectors),
        "issue_ps": max(1, round(path.issue_cycles * chip.cycle_ps)) if path.asynchronous else 0,
        "hbm_ps_per_mib": ceil(MIB * 1e3 / chip.hbm_read_gb_s * (1 + overhead_bytes / fetched_bytes)),
        "window_share": round(fmt.WHOLE * burst_bytes / window_bytes),
        "fill_share": round(fmt.WHOLE * _split_line_share(chip, stored, alignment)),
    }


def _runs(stored: StoredRegion) -> tuple[int, int, int]:
    """How many contiguous runs, their bytes, and what their starts are multiples of."""
    if stored.row_bytes >= stored.pitch_bytes:
        return 1, stored.rows * stored.row_bytes, 0
    col_alignment_bytes = ceil_div(stored.col.alignment * stored.col_bits, 8)
    return stored.rows, stored.row_bytes, gcd(stored.pitch_bytes, col_alignment_bytes)


def _covered_bytes(run_bytes: int, alignment: int, unit_bytes: int) -> int:
    """The bytes of the aligned units that a run touches, averaged over where it may start."""
    step = gcd(alignment, unit_bytes)
    return round_up(run_bytes, step) + unit_bytes - step


def _split_line_share(chip: Chip, stored: StoredRegion, alignment: int) -> float:
    """The share of a run's bytes that lie in lines which it does not cover."""
    if stored.row_bytes >= stored.pitch_bytes or not chip.l2.partial_write_fill:
        return 0
    step = gcd(alignment, chip.l2.line_bytes)
    whole_line_bytes = max(0, stored.row_bytes // step * step - chip.l2.line_bytes + step)
    return 1 - whole_line_bytes / stored.row_bytes


def _bank_conflicts(chip: Chip, runs: int, run_bytes: int, stored: StoredRegion) -> float:
    if chip.l2.conflict_free_pitch_kib is None:
        return 1
    power_of_two = stored.pitch_bytes & -stored.pitch_bytes
    ways = power_of_two / (chip.l2.conflict_free_pitch_kib * 1024) / ceil_div(run_bytes, chip.l2.line_bytes)
    return max(1, min(runs, ways, chip.l2.max_bank_conflicts))
