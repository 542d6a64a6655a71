"""The result of a model's step. Its fields are the keys of its JSON; docs/models.md defines each."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cubevec.graph.result import GraphResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class ModelLayer:
    """One decoder layer."""

    index: int
    time_us: float
    bound: str
    ops: tuple[str, ...]
    """Their names, in order."""


@dataclass(frozen=True, kw_only=True)
class ModelResult(GraphResult):
    """One step of a model on tp x dp chips."""

    model: str
    phase: str
    batch: int
    q_len: int
    kv_len: int
    tp: int
    dp: int
    ep: int
    total_params: int
    active_params: int

    layer_time_us: float
    time_to_first_token_us: float | None
    time_per_output_token_us: float | None
    output_len: int | None = None
    request_time_us: float | None = None
    output_tokens_per_s: float | None = None
    tokens_per_s: float
    tokens_per_s_per_chip: float

    weight_bytes: int
    kv_cache_bytes: int
    workspace_bytes: int
    memory_bytes: int
    capacity_bytes: int
    fits: bool
    least_tp: int | None

    layers: tuple[ModelLayer, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelReport(ModelResult):
    """A step's result, which also plots itself."""

    def figure(self) -> "Figure":
        """Each op's time over the step, as a Matplotlib figure."""
        figure: Figure = self._viewer().figure(self)
        return figure

    def __repr__(self) -> str:
        return f"<ModelReport {self.title!r} on {self.chip}: {self.time_us:g} us, bound by {self.bound}>"
