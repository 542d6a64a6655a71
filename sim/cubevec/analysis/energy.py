"""A run's energy: its counts of events, at the prices in the chip file."""

from typing import Any

import numpy as np

from cubevec.analysis.pipes import pipe_groups
from cubevec.engine.results import Run
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt


def energy_by_component_uj(run: Run, chip: Chip) -> dict[str, float]:
    """Empty if the chip has no `energy` section."""
    if (prices := chip.energy) is None:
        return {}
    clock_share = prices.share_of_reference(chip.clock_mhz)
    voltage_squared = prices.switching_share(clock_share)
    cycles = _useful_cycles(run, chip)
    macs = cycles["cube"] and cycles["cube"] * chip.cube_unit.half_macs_per_cycle
    picojoules = {  # a watt for a picosecond is a picojoule
        "idle": prices.idle_w * run.time_ps,
        "active": prices.active_at_w(clock_share) * run.time_ps,
        "cube": prices.cube_pj_per_mac * macs * voltage_squared,
        "vector": prices.vector_pj_per_cycle * cycles["vector"] * voltage_squared,
        "on_chip": prices.move_pj_per_cycle * cycles["move"] * voltage_squared,
        "l2": (prices.l2_pj_per_byte if chip.l2.size_mib else 0)
        * (run.total("l2_read_bytes") + run.total("l2_write_bytes"))
        * voltage_squared,
        "hbm": prices.hbm_pj_per_byte * (run.total("hbm_read_bytes") + run.total("hbm_write_bytes")),
    }
    return {component: energy_pj / 1e6 for component, energy_pj in picojoules.items()}


def mean_power_w(run: Run, chip: Chip) -> float:
    """The run's energy over its time."""
    return sum(energy_by_component_uj(run, chip).values()) * 1e6 / run.time_ps


def energy_figures(run: Run, chip: Chip) -> dict[str, Any]:
    """As fields of a result; none if the chip has no `energy` section."""
    if chip.energy is None:
        return {}
    components = {name: round(energy_uj, 6) for name, energy_uj in energy_by_component_uj(run, chip).items()}
    return {
        "energy_uj": round(sum(components.values()), 6),
        "energy_by_component_uj": components,
        "mean_power_w": round(mean_power_w(run, chip), 3),
        "power_limit_w": chip.energy.limit_w,
    }


def _useful_cycles(run: Run, chip: Chip) -> dict[str, float]:
    """By role, over all cores. Padding is zeros, which switch next to nothing."""
    useful_ps = np.sum([stage.spent_ps[:, fmt.USEFUL] for stage in run.stages], axis=0, dtype=float)
    roles = pipe_groups(run.program.pipes).roles
    return {
        role: float(useful_ps[roles == role].sum()) / chip.cycle_ps for role in ("cube", "vector", "move")
    }
