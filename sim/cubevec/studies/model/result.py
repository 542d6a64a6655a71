"""The result of a model's step. Its fields are the keys of its JSON; docs/models.md defines each."""

from dataclasses import asdict, dataclass
from typing import Any

from cubevec.analysis.result import SCHEMA_VERSION


@dataclass(frozen=True, kw_only=True)
class ModelOp:
    """An op that the step calls `count` times."""

    name: str
    op: str
    title: str
    count: int
    time_us: float
    """Of one call."""
    total_us: float
    share: float
    bound: str
    tflops: float
    critical_path_us: dict[str, float]
    case: dict[str, Any]
    """Settings that `run` and `tune` take."""
    schedule: dict[str, Any]
    """As chosen."""


@dataclass(frozen=True, kw_only=True)
class ModelLayer:
    """One decoder layer."""

    index: int
    time_us: float
    bound: str
    ops: tuple[str, ...]
    """Their names, in order."""


@dataclass(frozen=True, kw_only=True)
class ModelResult:
    """One step of a model on tp x dp chips."""

    schema_version: int = SCHEMA_VERSION
    model: str
    title: str
    chip: str
    phase: str
    batch: int
    q_len: int
    kv_len: int
    tp: int
    dp: int
    ep: int
    total_params: int
    active_params: int

    time_us: float
    layer_time_us: float
    time_to_first_token_us: float | None
    time_per_output_token_us: float | None
    output_len: int | None = None
    request_time_us: float | None = None
    output_tokens_per_s: float | None = None
    tokens_per_s: float
    tokens_per_s_per_chip: float
    tflops: float
    cube_useful_share: float
    communication_share: float
    bound: str
    critical_path_us: dict[str, float]

    weight_bytes: int
    kv_cache_bytes: int
    workspace_bytes: int
    memory_bytes: int
    capacity_bytes: int
    fits: bool
    least_tp: int | None

    ops: tuple[ModelOp, ...]
    layers: tuple[ModelLayer, ...]
    simulated_ops: int
    validation: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """As its JSON document."""
        return asdict(self)
