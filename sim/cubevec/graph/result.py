"""The result of a workload with several ops. Its fields are the keys of its JSON.

A field that is added needs a default, so that stored results still load.
"""

from dataclasses import dataclass, field
from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.analysis.trust import TimeRange, Trust
from cubevec.result import SCHEMA_VERSION, Result

_ENERGY_KEYS = ("energy_uj", "energy_by_component_uj", "mean_power_w", "power_limit_w")


@dataclass(frozen=True, kw_only=True)
class GraphOp:
    """An op that is called `count` times."""

    name: str
    op: str
    title: str
    origin: str = ""
    """The part of the model, or the module or line that called it."""
    count: int
    time_us: float
    """Of one call."""
    total_us: float
    share: float
    """Of the whole time."""
    bound: str
    tflops: float
    critical_path_us: dict[str, float]
    case: dict[str, Any]
    """Settings that `run` and `tune` take."""
    schedule: dict[str, Any]
    """As chosen."""
    measured_us: float | None = None
    """Of a trace: what it recorded for all the calls."""


@dataclass(frozen=True, kw_only=True)
class GraphResult(Result):
    """All calls of a Graph on its busiest chip."""

    _view = "graph"

    schema_version: int = SCHEMA_VERSION
    name: str = ""
    title: str
    chip: str
    time_us: float
    """Device time, without the host's."""
    tflops: float
    """One chip's useful work."""
    cube_useful_share: float
    communication_share: float
    """The time in collectives, and waiting for links inside distributed matmuls."""
    bound: str
    critical_path_us: dict[str, float]
    """The critical paths of all calls, summed by resource."""
    peak_bytes: int | None = None
    """The most that the fullest chip holds at once, without most of the libraries' workspaces. None for a trace."""
    energy_uj: float | None = None
    """Of one chip. This and the next three are absent if the chip has no `energy` section."""
    energy_by_component_uj: dict[str, float] | None = None
    mean_power_w: float | None = None
    power_limit_w: float | None = None
    ops: tuple[GraphOp, ...]
    unmodelled: tuple[str, ...] = ()
    """The ops that no kernel stands for, and that are priced by their bytes."""
    simulated_ops: int
    """How many different cases were simulated."""
    validation: str
    trust: Trust | None = None
    time_range_us: TimeRange | None = None
    advice: tuple[str, ...] = ()
    """That of the op which takes longest."""
    schedule: dict[str, Any] = field(default_factory=dict)
    """The stated keys that some op used."""
    case: dict[str, Any] = field(default_factory=dict)
    """Settings that, with `schedule`, repeat it."""

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document. As in a run's, a chip without energy figures gives no such keys."""
        entries = super().to_dict().items()
        return {key: value for key, value in entries if value is not None or key not in _ENERGY_KEYS}


WorkloadResult = RunResult | GraphResult
