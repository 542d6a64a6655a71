"""What may come of a job, and how that is stored."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from cubevec.analysis.lines import KernelReport, LineReport
from cubevec.analysis.result import RunReport, Stage
from cubevec.analysis.trust import Trust
from cubevec.errors import BufferOverflowError, CubevecError, InputError, LimitError
from cubevec.ops.settings import Job
from cubevec.result import shallow_fields


class FailureKind(StrEnum):
    """Why there is no result."""

    INVALID_INPUT = "invalid input"
    DOES_NOT_FIT = "does not fit"
    PAST_A_LIMIT = "past a limit"
    KERNEL_FAULT = "kernel fault"
    WORKER_DIED = "worker died"


@dataclass(frozen=True)
class Failure:
    """A job that could not run. Only the message is for users, and only the rest is for code."""

    kind: FailureKind
    message: str
    """One line."""
    buffer: str | None = None
    """The one that the tiles do not fit."""
    _job: Job | None = field(default=None, compare=False, repr=False)
    """Of a workload's failure: its job that failed."""

    @classmethod
    def of(cls, error: Exception) -> Self:
        """The record of an error."""
        message = "; ".join(line.strip() for line in str(error).splitlines())
        match error:
            case BufferOverflowError():
                return cls(FailureKind.DOES_NOT_FIT, message, error.buffer)
            case LimitError():
                return cls(FailureKind.PAST_A_LIMIT, message)
            case InputError():
                return cls(FailureKind.INVALID_INPUT, message)
            case CubevecError():
                return cls(FailureKind.KERNEL_FAULT, message)
        return cls(
            FailureKind.KERNEL_FAULT, f"an internal error, which `cubevec run` shows in full: {error!r}"
        )


WORKER_DIED = Failure(
    FailureKind.WORKER_DIED,
    "every process that tried this died, perhaps for lack of memory; try fewer --workers",
)


@dataclass(frozen=True)
class Pruned:
    """A job that was not simulated, since no run of it can beat its cutoff."""

    bound_ps: int


Outcome = RunReport | Failure | Pruned


def outcome_text(outcome: Outcome) -> str:
    """As JSON, for the store."""
    return json.dumps([type(outcome).__name__, outcome], default=shallow_fields)


def read_outcome(text: str) -> Outcome:
    """The inverse, for a text that this very version wrote."""
    kind, data = json.loads(text)
    if kind == Pruned.__name__:
        return Pruned(**data)
    if kind == Failure.__name__:
        return Failure(**data | {"kind": FailureKind(data["kind"])})
    stages = tuple(Stage(**stage) for stage in data["stages"])
    trust = Trust(**_with_tuples(data["trust"]))
    if kernel := data["kernel"]:
        lines = tuple(LineReport(**_with_tuples(line)) for line in kernel["lines"])
        data["kernel"] = KernelReport(**_with_tuples(kernel | {"lines": lines}))
    return RunReport(**_with_tuples(data | {"stages": stages, "trust": trust}))


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
