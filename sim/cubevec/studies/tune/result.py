"""What `tune` found. The fields are the keys of its JSON; docs/tuning.md defines each."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One simulated schedule."""

    time_us: float
    tflops: float
    speedup: float
    """The default's time over this one's."""
    schedule: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The search for one case."""

    title: str
    batch_size: int | None
    candidates: tuple[Candidate, ...]
    """Fastest first."""
    default: Candidate
    simulated: int
    pruned: int
    refused: int
    case: dict[str, Any]
    """Settings that, with a candidate's schedule, repeat it."""

    @property
    def best(self) -> Candidate:
        """The fastest candidate."""
        return self.candidates[0]

    def best_case(self) -> dict[str, Any]:
        """The winner, as `run` takes it and as its case file holds it."""
        return self.case | {"schedule": self.best.schedule}
