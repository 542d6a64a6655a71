"""The result of one simulation. Its fields are the keys of its JSON; docs/metrics.md defines each.

A field that is added needs a default, so that stored results still load.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubevec.analysis.lines import KernelReport
from cubevec.analysis.trust import TimeRange, Trust
from cubevec.result import SCHEMA_VERSION, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cores = str | int | Sequence[str | int] | None
"""Such as `0-3,vector7,cube`: numbers mean that core of every kind, and a kind alone all of its cores."""
Window = tuple[float, float] | None
"""From and to, in microseconds."""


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
class RunResult(Figures, Result):
    """One case on one chip."""

    _view = "run"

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
    time_range_us: TimeRange | None = None
    advice: tuple[str, ...] = ()
    kernel: KernelReport | None = None
    fp8_upcast: dict[str, Any] | None = None
    clock_mhz: float | None = None
    vector_peak_tflops: float | None = None
    energy_uj: float | None = None
    energy_by_component_uj: dict[str, float] | None = None
    mean_power_w: float | None = None
    power_limit_w: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document, without the keys that do not apply."""
        entries = super().to_dict().items()
        return {key: value for key, value in entries if value is not None or key == "time_range_us"}


@dataclass(frozen=True, kw_only=True, repr=False)
class RunReport(RunResult):
    """A run's result, which simulates its case again for whatever it draws over time."""

    def figure(self, name: str = "timeline", *, cores: Cores = None, window_us: Window = None) -> "Figure":
        """A Matplotlib figure: timeline, utilization, blocks, waits, stalls, memory or roofline."""
        figure: Figure = self._viewer().figure(self, name, cores, window_us)
        return figure

    def save(
        self, out: str | Path, *, plot_format: str = "png", cores: Cores = None, window_us: Window = None
    ) -> list[Path]:
        """Write what `--out` writes. `cores` and `window_us` choose the instructions that are kept."""
        return self._save(out, plot_format, cores=cores, window_us=window_us)

    def __repr__(self) -> str:
        return f"<RunReport {self.name or self.title!r} on {self.chip}: {self.time_us:g} us, bound by {self.bound}>"
