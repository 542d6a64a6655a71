"""The `area` and `peak_power` sections of a chip file. They rank designs near a chip, and are no floorplan."""

from typing import Annotated

from pydantic import Field

from cubevec.reading.schema import NonNegative, Positive, Spec

_Exponent = Annotated[NonNegative, Field(le=2)]


class Area(Spec):
    """What parts cost in area. The defaults are estimates for a 7 nm process, partly after LLMCompass."""

    fixed_mm2: NonNegative = 0
    """All that no other coefficient covers."""
    core_mm2: NonNegative = 0.68
    """For each core of any kind: its scalar unit and its port."""
    path_mm2_per_kib_cycle: NonNegative = 0.25
    """For each KiB that the cores' paths can move in a cycle."""
    cube_mm2_per_kmac: NonNegative = 0.4
    """For each 1,024 FP16 multiply-adds a cycle."""
    vector_mm2_per_lane: NonNegative = 0.016
    """For each FP32 multiplication a cycle."""
    buffer_mm2_per_mib: NonNegative = 0.57
    """Of the buffers inside cores."""
    l2_mm2_per_mib: NonNegative = 0.57
    """Of the cache's capacity."""
    l2_mm2_per_tb_s: NonNegative = 3
    """Its banks' ports, and the network that joins them to the cores."""
    hbm_mm2_per_tb_s: NonNegative = 46
    """Controllers and PHYs, by nominal bandwidth."""
    link_mm2_per_tb_s: NonNegative = 60
    """Of the links to other chips, one way."""
    reference_clock_mhz: Positive = 1800
    """The clock at which these figures hold."""
    clock_exponent: _Exponent = 0.5
    """A faster clock needs deeper pipelines and larger gates, so the cores' area grows with it to this power."""


class PeakPower(Spec):
    """What a design must be built to draw with every part at its peak. The defaults are estimates for 7 nm."""

    leakage_w_per_mm2: NonNegative = 0.08
    """Over the whole area."""
    cube_pj_per_mac: NonNegative = 0.9
    """In 16 bits."""
    vector_pj_per_lane: NonNegative = 6
    """For one FP32 operation."""
    path_pj_per_byte: NonNegative = 0.6
    """On the cores' paths."""
    l2_pj_per_byte: NonNegative = 5
    """Between L2 and a core."""
    hbm_pj_per_byte: NonNegative = 40
    """Read or written."""
    link_pj_per_byte: NonNegative = 80
    """Sent to another chip."""
    voltage_exponent: _Exponent = 0.4
    """The cores' voltage goes with the clock, over the area's reference, to this power."""
