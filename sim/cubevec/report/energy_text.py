"""A run's energy, as a part of its summary."""

from cubevec.analysis import words
from cubevec.analysis.result import RunResult
from cubevec.report.document import Section

_NAMES = {"on_chip": "on-chip copies", "l2": "L2", "hbm": "HBM"}


def energy_sections(run: RunResult) -> list[Section]:
    """One section; none if the chip has no energy figures."""
    if not (run.energy_uj and run.energy_by_component_uj):
        return []
    largest_first = sorted(run.energy_by_component_uj.items(), key=lambda entry: -entry[1])
    shares = [
        f"{_NAMES.get(name, name)} {words.percent(uj / run.energy_uj)}" for name, uj in largest_first if uj
    ]
    lines = [
        f"{words.figure(run.energy_uj / 1e3)} mJ, at a mean of {run.mean_power_w:,.0f} W: {', '.join(shares)}."
    ]
    if run.case.get("power") == "sustained":
        lines.append(f"Within the limit of {run.power_limit_w:g} W, the clock is {run.clock_mhz:,.0f} MHz.")
    elif run.power_limit_w and (run.mean_power_w or 0) > run.power_limit_w:
        lines.append(
            f"That is over the limit of {run.power_limit_w:g} W, so a loop of it slows: --set power=sustained."
        )
    return [Section("Energy", lines)]
