"""What some work takes, split so that it can be added up, overlapped, and slowed to a lower clock."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from cubevec.analysis.result import RunReport
from cubevec.hardware.chip import Chip
from cubevec.hardware.energy import LEAST_CLOCK_SHARE

_AT_THE_CLOCK = ("vector", "on_chip", "port")
_HALVINGS = 12


class Cost(NamedTuple):
    """The first five are its critical path, at the chip's own clock."""

    cube_us: float = 0
    clocked_us: float = 0
    """In the other units that the cores' clock drives."""
    hbm_us: float = 0
    link_us: float = 0
    """Communication that nothing hides, and what hidden communication takes from the rest."""
    other_us: float = 0
    core_uj: float = 0
    hbm_uj: float = 0
    hbm_bytes: float = 0
    flops: float = 0
    kernels: float = 0

    @classmethod
    def of(cls, run: RunReport, is_communication: bool) -> Self:
        """That of one simulated op."""
        path_us, energy_uj = run.critical_path_us, run.energy_by_component_uj or {}
        parts = [path_us["cube"], sum(path_us.get(name, 0) for name in _AT_THE_CLOCK)]
        parts += [path_us["hbm"] + path_us.get("repeated_misses", 0), 0]
        if is_communication:
            parts = [0, 0, 0, run.time_us]
        core_uj = sum(energy_uj.get(name, 0) for name in ("cube", "vector", "on_chip", "l2"))
        rest = core_uj, energy_uj.get("hbm", 0), run.hbm_bytes, run.flops if path_us["cube"] else 0
        return cls._make((*parts, run.time_us - sum(parts), *rest, len(run.stages)))

    @property
    def time_us(self) -> float:
        """All of it."""
        return self.cube_us + self.clocked_us + self.hbm_us + self.link_us + self.other_us

    def times(self, factor: float) -> "Cost":
        """So many of it."""
        return Cost._make([value * factor for value in self])


def total(costs: Iterable[Cost]) -> Cost:
    """One after the other."""
    return Cost(*map(sum, zip(*costs, strict=True)))


def beside(work: Cost, sent: Cost, chip: Chip, further_loss: float = 0) -> Cost:
    """Both at once. While the links are driven, the work lacks their cores and their share of HBM."""
    if not (both_us := min(sent.time_us, work.time_us)):
        return total((work, sent))
    shares_cores = chip.links and chip.vector_kind == chip.cube_kind
    core_share = min(1, chip.links.cores / chip.cube_core.count) if chip.links and shares_cores else 0
    hbm_share = min(1, sent.hbm_bytes / sent.time_us / 1e3 / chip.hbm_read_gb_s)
    lost_share = (core_share * (work.cube_us + work.clocked_us) + hbm_share * work.hbm_us) / work.time_us
    lost_share += (1 - lost_share) * further_loss
    return total((work, sent._replace(link_us=sent.time_us - (1 - lost_share) * both_us, other_us=0)))


def at_clock(cost: Cost, clock_share: float, chip: Chip) -> Cost:
    """A cube under full load already runs below the chip's clock, so the first of the fall costs it nothing."""
    cube_slowdown = max(1, chip.cube_unit.full_load_speed / clock_share)
    return cost._replace(cube_us=cost.cube_us * cube_slowdown, clocked_us=cost.clocked_us / clock_share)


def energy_uj(cost: Cost, clock_share: float, chip: Chip) -> float:
    """Of a cost that is already at that share of the clock. It is 0 for a chip without energy figures."""
    if (prices := chip.energy) is None:
        return 0
    steady_w = prices.idle_w + prices.active_at_w(prices.share_of_reference(chip.clock_mhz) * clock_share)
    return steady_w * cost.time_us + cost.core_uj * prices.switching_share(clock_share) + cost.hbm_uj


def held_clock_share(cost: Cost, chip: Chip) -> float:
    """The share of its clock at which the chip's mean power over this work meets its limit."""
    limit_w = chip.energy and chip.energy.limit_w

    def is_within(clock_share: float) -> bool:
        slowed = at_clock(cost, clock_share, chip)
        return not limit_w or energy_uj(slowed, clock_share, chip) <= limit_w * slowed.time_us

    if is_within(1):
        return 1
    low, high = LEAST_CLOCK_SHARE, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_within(middle) else (low, middle)
    return low
