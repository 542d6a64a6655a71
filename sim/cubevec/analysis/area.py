"""A chip's area, from the coefficients in its file."""

from cubevec.hardware.chip import Chip
from cubevec.hardware.core import Core


def area_parts_mm2(chip: Chip) -> dict[str, float]:
    """The area of each kind of part; nothing, if the chip has no coefficients."""
    if chip.area is None:
        return {}
    area, cores = chip.area, chip.cores.values()
    buffers_kib = sum(core.count * buffer.size_kib for core in cores for buffer in core.buffers.values())
    return {
        "fixed_mm2": area.fixed_mm2,
        "cores_mm2": area.core_mm2 * sum(core.count for core in cores),
        "cube_mm2": area.cube_mm2_per_kmac * sum(core.count * _macs(core) for core in cores) / 1024,
        "vector_mm2": area.vector_mm2_per_lane * sum(core.count * vector_lanes(core) for core in cores),
        "buffers_mm2": area.buffer_mm2_per_mib * buffers_kib / 1024,
        "l2_mm2": area.l2_mm2_per_mib * chip.l2.size_mib,
        "hbm_mm2": area.hbm_mm2_per_tb_s * chip.hbm.bandwidth_gb_s / 1000,
    }


def _macs(core: Core) -> float:
    """At 16 bits; a cube without such a type counts its fastest."""
    rates = core.cube_unit.macs_per_cycle if core.cube_unit else {}
    return max(rates.get("fp16", 0), rates.get("bf16", 0)) or max(rates.values(), default=0)


def vector_lanes(core: Core) -> float:
    """FP32 multiplications a cycle; a unit without them counts its fastest instruction."""
    rates = core.vector_unit.elements_per_cycle if core.vector_unit else {}
    return rates.get("mul_fp32") or max(rates.values(), default=0)
