"""A chip's area and its peak power, from the coefficients in its file."""

from collections.abc import Callable

from cubevec.hardware.area import Area
from cubevec.hardware.chip import Chip
from cubevec.hardware.core import Core


def area_parts_mm2(chip: Chip) -> dict[str, float]:
    """The area of each kind of part."""
    area = chip.area or Area()
    growth = (chip.clock_mhz / area.reference_clock_mhz) ** area.clock_exponent
    buffers_kib = _summed(chip, lambda core: sum(buffer.size_kib for buffer in core.buffers.values()))
    paths_mm2 = area.path_mm2_per_kib_cycle * _summed(chip, _path_bytes) / 1024
    return {
        "fixed_mm2": area.fixed_mm2,
        "cores_mm2": (area.core_mm2 * _summed(chip, lambda _: 1) + paths_mm2) * growth,
        "cube_mm2": area.cube_mm2_per_kmac * _summed(chip, _macs) / 1024 * growth,
        "vector_mm2": area.vector_mm2_per_lane * _summed(chip, vector_lanes) * growth,
        "buffers_mm2": area.buffer_mm2_per_mib * buffers_kib / 1024,
        "l2_mm2": area.l2_mm2_per_mib * chip.l2.size_mib + area.l2_mm2_per_tb_s * _l2_gb_s(chip) / 1000,
        "hbm_mm2": area.hbm_mm2_per_tb_s * chip.hbm.bandwidth_gb_s / 1000,
        "links_mm2": area.link_mm2_per_tb_s * _link_gb_s(chip) / 1000,
    }


def peak_power_parts_w(chip: Chip) -> dict[str, float]:
    """What each kind of part draws at its peak."""
    prices, reference_mhz = chip.peak_power, (chip.area or Area()).reference_clock_mhz
    voltage_squared = (chip.clock_mhz / reference_mhz) ** (2 * prices.voltage_exponent)
    watts_a_pj = chip.clock_mhz / 1e6 * voltage_squared  # for one event in every cycle
    return {
        "leakage_w": prices.leakage_w_per_mm2 * sum(area_parts_mm2(chip).values()),
        "cube_w": prices.cube_pj_per_mac * _summed(chip, _macs) * watts_a_pj,
        "vector_w": prices.vector_pj_per_lane * _summed(chip, vector_lanes) * watts_a_pj,
        "paths_w": prices.path_pj_per_byte * _summed(chip, _path_bytes) * watts_a_pj,
        "l2_w": prices.l2_pj_per_byte * _l2_gb_s(chip) / 1000,
        "hbm_w": prices.hbm_pj_per_byte * chip.hbm.bandwidth_gb_s / 1000,
        "links_w": prices.link_pj_per_byte * _link_gb_s(chip) / 1000,
    }


def _summed(chip: Chip, of_one: Callable[[Core], float]) -> float:
    return sum(core.count * of_one(core) for core in chip.cores.values())


def _path_bytes(core: Core) -> float:
    return sum(path.bytes_per_cycle for path in core.paths.values())


def _l2_gb_s(chip: Chip) -> float:
    return chip.l2.bandwidth_gb_s if chip.l2.size_mib else 0


def _link_gb_s(chip: Chip) -> float:
    return chip.links.bandwidth_gb_s if chip.links else 0


def _macs(core: Core) -> float:
    return core.cube_unit.half_macs_per_cycle if core.cube_unit else 0


def vector_lanes(core: Core) -> float:
    """FP32 multiplications a cycle; a unit without them counts its fastest instruction."""
    rates = core.vector_unit.elements_per_cycle if core.vector_unit else {}
    return rates.get("mul_fp32") or max(rates.values(), default=0)
