"""The result of one simulation. Its fields are the keys of its JSON; docs/metrics.md defines each.

A field that is added needs a default, so that stored results still load.
"""

from dataclasses import asdict, dataclass
from typing import Any

from cubevec.analysis.trust import Trust

SCHEMA_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What is reported for a whole run and for each of its stages."""

    time_us: float
    cycles: int
    flops: int
    tflops: float
    bound: str
    utilization: dict[str, float]
    pipe_utilization: dict[str, float]
    cube_useful_share: float
    load_imbalance: float
    hbm_read_bytes: int
    hbm_write_bytes: int
    hbm_fill_bytes: int
    l2_read_bytes: int
    l2_write_bytes: int
    l2_hit_rate: float
    critical_path_us: dict[str, float]
    stalls_us: dict[str, dict[str, float]]
    peak_buffer_bytes: dict[str, int]
    instructions: int

    @property
    def hbm_bytes(self) -> int:
        """Read and written."""
        return self.hbm_read_bytes + self.hbm_write_bytes


@dataclass(frozen=True, kw_only=True)
class Stage(Figures):
    """One launch, or several that ran side by side."""

    name: str
    cores: int
    blocks: int


@dataclass(frozen=True, kw_only=True)
class RunResult(Figures):
    """One case on one chip."""

    schema_version: int = SCHEMA_VERSION
    name: str
    title: str
    chip: str
    verdict: str
    stages: tuple[Stage, ...]
    pipe_roles: dict[str, str]
    buffer_capacity_bytes: dict[str, int]
    hbm_peak_gb_s: float
    tensor_bytes: dict[str, int]
    workspace_bytes: int
    schedule: dict[str, Any]
    case: dict[str, Any]
    """Settings that, with `schedule`, repeat the run."""
    validation: str = ""
    trust: Trust | None = None
    fp8_upcast: dict[str, Any] | None = None
    clock_mhz: float | None = None
    energy_uj: float | None = None
    energy_by_component_uj: dict[str, float] | None = None
    mean_power_w: float | None = None
    power_limit_w: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document, without the keys that do not apply."""
        return {key: value for key, value in asdict(self).items() if value is not None}
