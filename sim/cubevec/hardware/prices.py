"""What an instruction costs before anything else gets in its way, as fields of its record."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cubevec.arithmetic import (
    MIB,
    WHOLE,
    Sizes,
    ceil_div,
    ceiling,
    either,
    gcd,
    greater,
    lesser,
    nearest,
    round_up,
)
from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import GLOBAL_MEMORY, CubeUnit, DataPath
from cubevec.number_formats.catalog import NumberFormat

THREADS_A_WARP = 32

Price = dict[str, Sizes]
Work = tuple[Sequence[str], Sizes]
"""A chain of vector instructions, and the elements that each runs over."""


class Copy(NamedTuple):
    """Rows in global memory: runs of `row_bytes`, `pitch_bytes` apart."""

    rows: Sizes
    row_bytes: Sizes
    pitch_bytes: int
    col_alignment_bytes: Sizes
    """Within the pitch, a row starts on a multiple of this."""
    elements: Sizes
    bypasses_l2: bool
    thread_bytes: int | None = None
    """What each thread moves at a time, where the rows are too unaligned for anything wider."""
    resident: int = 1
    """How many blocks share its core."""
    turned: bool = False
    """Its tensor is stored transposed, so that each step along k opens rows that the core has not touched."""


def in_cycles(chip: Chip, useful: Sizes, padded: Sizes, total: Sizes, latency: float = 0) -> Price:
    """A hold of `total` cycles, of which `padded` are work and `useful` wanted work."""
    cycle_ps = chip.cycle_ps
    useful_ps = nearest(useful * cycle_ps)
    return {
        "hold_ps": greater(1, nearest(total * cycle_ps)),
        "useful_ps": useful_ps,
        "padding_ps": nearest(padded * cycle_ps) - useful_ps,
        "latency_ps": round(latency * cycle_ps),
    }


def multiply_price(
    chip: Chip, cube: CubeUnit, shape: tuple[Sizes, Sizes, Sizes], left: NumberFormat, right: NumberFormat
) -> Price:
    """An m x n x k product in whole fractals."""
    m, n, k = shape
    rate = cube.rate_macs_per_cycle(left, right)
    fractal_k = max(1, cube.fractal_k_bytes * 8 // max(left.bits, right.bits))
    padded = padded_products(cube, m, n) * round_up(k, fractal_k) / rate
    # Results leave an array once its first weights are in, and the rows have crossed it both ways.
    through = cube.weight_load_cycles + fractal_k + cube.fractal_n if cube.weight_load_cycles else 0
    return in_cycles(
        chip, m * n * k / rate, padded, padded + cube.startup_cycles, cube.latency_cycles + through
    )


def padded_products(cube: CubeUnit, m: Sizes, n: Sizes) -> Sizes:
    """What an m x n result costs, in results. An array holds whichever operand wastes less.

    It loads its next weights while the other operand's rows stream through, so fewer rows take no less time.
    """
    if cube.weight_load_cycles is None:
        return round_up(m, cube.fractal_m) * round_up(n, cube.fractal_n)
    holding_right, holding_left = (
        greater(round_up(streamed, cube.fractal_m), cube.weight_load_cycles) * round_up(held, cube.fractal_n)
        for streamed, held in ((m, n), (n, m))
    )
    return lesser(holding_right, holding_left)


def operand_cycles(
    cube: CubeUnit, sides: tuple[Sizes, Sizes], row_bytes: Sizes, left_in_registers: Sizes, paired: Sizes
) -> Sizes:
    """Reading both operands of a product straight from the staging buffer."""
    if cube.operand_bytes_per_cycle is None:
        return 0
    rows, cols = sides
    right_rows = cols * ceil_div(rows, cube.rows_per_pass) / either(paired, 2, 1)
    return (either(left_in_registers, 0, rows) + right_rows) * row_bytes / cube.operand_bytes_per_cycle


def fragment_cycles(cube: CubeUnit, sides: tuple[int, int], row_bytes: Sizes, warps: int) -> Sizes:
    """The same where warps lie in a grid over the tile, and each reads its own rows of both into registers."""
    if cube.operand_bytes_per_cycle is None:
        return 0
    grids = ((down, warps // down) for down in range(1, warps + 1) if warps % down == 0)
    read_rows = min(
        max(sides[0], down * cube.fractal_m) * across + max(sides[1], across * cube.fractal_n) * down
        for down, across in grids
    )
    return read_rows * row_bytes / cube.operand_bytes_per_cycle


def promotion_cycles(chip: Chip, products: Sizes, left: NumberFormat, right: NumberFormat) -> Sizes:
    """No cube applies FP32 block scales: the vector unit adds each block's scaled sum to the total."""
    block = max((dtype.block_cols for dtype in (left, right) if dtype.scale == "fp32"), default=0)
    return products / block / chip.vector_unit.elements_per_cycle["mul_fp32"] if block else 0


def loaded_cube_speed(chip: Chip, busy_cores: Sizes, power_share: float = 1) -> Sizes:
    """The share of its speed that a cube keeps while that many multiply."""
    return 1 - power_share * (1 - chip.cube_unit.full_load_speed) * (busy_cores / chip.cube_core.count) ** 2


def slowed(price: Price, speed: float) -> Price:
    """The price at a share of the speed; what that adds is overhead."""
    return price | {"hold_ps": nearest(price["hold_ps"] / speed)}


def repeated(price: Price, times: float) -> Price:
    """So many times the work."""
    hold_ps, useful_ps = greater(1, nearest(price["hold_ps"] * times)), nearest(price["useful_ps"] * times)
    padding_ps = lesser(nearest(price["padding_ps"] * times), hold_ps - useful_ps)
    return price | {"hold_ps": hold_ps, "useful_ps": useful_ps, "padding_ps": padding_ps}


def partly_useful(price: Price, useful_ps: Sizes) -> Price:
    """The same work, of which the rest is padding."""
    return price | {
        "useful_ps": useful_ps,
        "padding_ps": price["padding_ps"] + price["useful_ps"] - useful_ps,
    }


def cycles_an_element(chip: Chip, chain: Sequence[str]) -> float:
    """Of a chain of vector instructions, without their start-ups."""
    return sum(1 / _vector_rate(chip, name) for name in chain)


def vector_price(chip: Chip, work: Iterable[Work]) -> Price:
    """Chains of vector instructions that run back to back."""
    cycles = [elements / _vector_rate(chip, name) for chain, elements in work for name in chain]
    padded = sum(map(ceiling, cycles))
    return in_cycles(chip, sum(cycles), padded, padded + len(cycles) * chip.vector_unit.startup_cycles)


def _vector_rate(chip: Chip, name: str) -> float:
    rates = chip.vector_unit.elements_per_cycle
    if name not in rates:
        raise InputError(f"the chip's vector unit has no instruction '{name}'; {suggestion(name, rates)}")
    return rates[name] / chip.vector_unit.store_turns if name == "store_single" else rates[name]


def move_price(chip: Chip, path: DataPath, useful_bytes: Sizes, moved_bytes: Sizes) -> Price:
    """A copy between two buffers."""
    padded = round_up(moved_bytes, path.burst_bytes) / path.bytes_per_cycle
    total = greater(padded, path.issue_cycles)
    return in_cycles(chip, useful_bytes / path.bytes_per_cycle, padded, total, path.latency_cycles)


def narrow_cycles(path: DataPath, size_bytes: Sizes, thread_bytes: int) -> Sizes:
    """Moving a tile by threads that each take only so many bytes at a time."""
    return size_bytes / (THREADS_A_WARP * thread_bytes) * path.warp_request_cycles


def window_bytes(chip: Chip, path: DataPath, crossed_bytes: Sizes = 0) -> Sizes:
    """What a path has on its way at once, where each load lies `crossed_bytes` further on than the last."""
    if path.in_flight_kib is None:
        return float("inf")
    new_page_share = lesser(1, crossed_bytes / (chip.hbm.page_mib * MIB))
    return path.in_flight_kib * 1024 / (1 + new_page_share * (1 / path.turned_in_flight_share - 1))


def transfer_price(chip: Chip, path: DataPath, copy: Copy) -> Price:
    """A copy to or from global memory. The memory system adds what depends on L2's contents."""
    contiguous = copy.row_bytes >= copy.pitch_bytes
    runs = _Runs(
        either(contiguous, 1, copy.rows),
        either(contiguous, copy.rows * copy.row_bytes, copy.row_bytes),
        either(contiguous, 0, gcd(copy.pitch_bytes, copy.col_alignment_bytes)),
    )
    aligned = runs.alignment % chip.l2.sector_bytes == 0
    burst_share = lesser(1, greater(path.least_burst_share, runs.size_bytes / path.burst_bytes))
    burst_bytes = runs.covered_bytes(path.burst_bytes) * burst_share
    padded = burst_bytes / path.bytes_per_cycle
    issues = runs.number if path.max_pitch_bytes and copy.pitch_bytes >= path.max_pitch_bytes else 1
    total = greater(padded / either(aligned, 1, path.unaligned_rate_share), issues * path.issue_cycles)
    if copy.thread_bytes:
        total = greater(total, narrow_cycles(path, copy.rows * copy.row_bytes, copy.thread_bytes))
    if path.elements_per_cycle:
        total = greater(total, copy.elements / path.elements_per_cycle)
    crossed_bytes = either(contiguous, 0, copy.rows * copy.pitch_bytes) if copy.turned else 0
    useful = runs.number * runs.size_bytes / path.bytes_per_cycle
    return {
        **in_cycles(chip, useful, padded, total, path.latency_cycles),
        **_l2_price(chip, path, runs, copy),
        "fetches_sectors": int(path.fetches_sectors),
        "fetch_bytes": _fetch_bytes(chip, path),
        "issue_ps": max(1, round(path.issue_cycles * chip.cycle_ps)) if path.asynchronous else 0,
        "hbm_ps_per_mib": _hbm_ps_per_mib(chip, path, runs.size_bytes, aligned, copy.bypasses_l2),
        "window_share": nearest(WHOLE * burst_bytes / window_bytes(chip, path, crossed_bytes)),
        "fill_share": nearest(WHOLE * either(contiguous, 0, _split_line_share(chip, runs))),
    }


class _Runs(NamedTuple):
    """Contiguous runs of bytes, whose starts are multiples of `alignment`."""

    number: Sizes
    size_bytes: Sizes
    alignment: Sizes

    def covered_bytes(self, unit_bytes: int) -> Sizes:
        """The bytes of the aligned units that they touch, averaged over where they may start."""
        step = gcd(self.alignment, unit_bytes)
        return self.number * (round_up(self.size_bytes, step) + unit_bytes - step)


def _l2_price(chip: Chip, path: DataPath, runs: _Runs, copy: Copy) -> Price:
    l2, whole_lines = chip.l2, runs.size_bytes >= chip.l2.line_bytes
    request_bytes = greater(runs.covered_bytes(l2.sector_bytes), runs.number * l2.least_request_bytes)
    if path.asynchronous:  # a copy engine asks for whole lines
        request_bytes = either(whole_lines, runs.covered_bytes(l2.line_bytes), request_bytes)
    l2_ps = request_bytes * 1e3 / l2.bandwidth_gb_s
    if l2.conflict_free_pitch_kib is not None:
        power_of_two = copy.pitch_bytes & -copy.pitch_bytes
        ways = power_of_two / (l2.conflict_free_pitch_kib * 1024) / ceil_div(runs.size_bytes, l2.line_bytes)
        l2_ps = l2_ps * greater(1, lesser(lesser(runs.number, ways), l2.max_bank_conflicts))
    if path.target == GLOBAL_MEMORY:
        l2_ps = l2_ps * l2.write_cost
    # Only requests for whole lines merge.
    same_line_speed = either(whole_lines, l2.same_line_speed, min(l2.same_line_speed, 1))
    if (in_step := copy.resident**-l2.resident_drift) < 1:
        same_line_speed = 1 / (1 - in_step + in_step / same_line_speed)
    return {
        "l2_ps": nearest(l2_ps),
        "same_line_l2_ps": nearest(l2_ps / same_line_speed),
        "outside_l2_ps": nearest(l2_ps * (path.outside_cost - 1)),
    }


def _fetch_bytes(chip: Chip, path: DataPath) -> int:
    return int(gcd(path.fetch_bytes or 0, chip.l2.line_bytes))


def _hbm_ps_per_mib(chip: Chip, path: DataPath, run_bytes: Sizes, aligned: Sizes, bypasses_l2: bool) -> Sizes:
    line_bytes = chip.l2.sector_bytes if bypasses_l2 else _fetch_bytes(chip, path)
    fetched_bytes = round_up(lesser(run_bytes, path.burst_bytes) if path.reformats else run_bytes, line_bytes)
    overhead_bytes = chip.hbm.burst_overhead_bytes + either(aligned, 0, chip.hbm.unaligned_overhead_bytes)
    return ceiling(MIB * 1e3 / chip.hbm_read_gb_s * (1 + overhead_bytes / fetched_bytes))


def _split_line_share(chip: Chip, runs: _Runs) -> Sizes:
    """The share of a run's bytes that lie in lines which it does not cover."""
    if not chip.l2.partial_write_fill:
        return 0
    step = gcd(runs.alignment, chip.l2.line_bytes)
    whole_line_bytes = greater(0, runs.size_bytes // step * step - chip.l2.line_bytes + step)
    return 1 - whole_line_bytes / runs.size_bytes
