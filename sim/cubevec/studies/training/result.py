"""The result of `train`. Its fields are the keys of its JSON."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cubevec.analysis.trust import TimeRange
from cubevec.result import SCHEMA_VERSION, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class TrainingOp:
    """All calls of one op in a step on the busiest chip, as simulated alone and at the full clock."""

    name: str
    title: str
    count: int
    total_us: float
    case: dict[str, Any]
    """Settings that `run` takes."""


@dataclass(frozen=True, kw_only=True)
class TriedLayout:
    """One of those that a search timed."""

    layout: dict[str, Any]
    """Its keys, such as `tp` and `pp`."""
    time_us: float
    mfu: float
    memory_bytes: int


@dataclass(frozen=True, kw_only=True)
class TrainResult(Result):
    """One optimiser step."""

    _view = "train"

    schema_version: int = SCHEMA_VERSION
    model: str
    chip: str
    chips: int
    seq_len: int
    global_batch: int
    micro_batch: int
    micro_batches: int
    """How many pass through the pipeline in a step."""
    tp: int
    pp: int
    vp: int
    cp: int
    ep: int
    dp: int
    zero: int
    recompute: str
    precision: str
    total_params: int

    time_us: float
    """The sum of the next three."""
    compute_us: float
    exposed_communication_us: float
    """The communication that compute does not hide."""
    bubble_us: float
    """The time in which chips wait for other stages of the pipeline."""
    time_range_us: TimeRange | None = None
    tokens_per_s: float
    tokens_per_s_per_chip: float
    mfu: float
    """The model's own arithmetic over the cubes' peak in the run's precision."""
    clock_mhz: float
    """What the power limit allows."""
    energy_uj: float | None
    """Of all chips."""

    memory_bytes: int
    """On the fullest chip."""
    memory_by_kind_bytes: dict[str, int]
    capacity_bytes: int

    stage_forward_us: tuple[float, ...]
    """For each stage of the pipeline, one micro-batch."""
    stage_backward_us: tuple[float, ...]
    stage_send_us: float
    """From one stage to the next."""
    ops: tuple[TrainingOp, ...]
    simulated_ops: int
    tried: tuple[TriedLayout, ...] = ()
    """After a search: the fastest first."""
    validation: str
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that repeat it."""

    def figure(self) -> "Figure":
        """The pipeline's timeline, as a Matplotlib figure."""
        figure: Figure = self._viewer().figure(self)
        return figure
