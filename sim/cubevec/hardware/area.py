"""The `area` section of a chip file."""

from cubevec.reading.schema import NonNegative, Spec


class Area(Spec):
    """What parts cost in area. The model is linear: it ranks designs near the chip, and is no floorplan."""

    fixed_mm2: NonNegative = 0
    """All that no other coefficient covers."""
    core_mm2: NonNegative = 0
    """For each core of any kind: its scalar unit, movers and port."""
    cube_mm2_per_kmac: NonNegative = 0
    """For each 1,024 FP16 multiply-adds a cycle."""
    vector_mm2_per_lane: NonNegative = 0
    """For each FP32 multiplication a cycle."""
    buffer_mm2_per_mib: NonNegative = 0
    l2_mm2_per_mib: NonNegative = 0
    hbm_mm2_per_tb_s: NonNegative = 0
    """Controllers and PHYs, by nominal bandwidth."""
