"""The kernels of a profile, ranked by the time that a better schedule could save."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Any

from cubevec.spec.tables.entries import Entry
from cubevec.spec.tables.table import PIPES, PROFILE_KINDS
from cubevec.studies.measured.estimates import Estimate
from cubevec.studies.measured.scores import Pairs


@dataclass(frozen=True, kw_only=True)
class Saving:
    """All calls of one case in a profile."""

    name: str
    case: str
    calls: int
    time_us: float
    """The median call, as measured."""
    predicted_us: float
    best_us: float
    """As predicted for `best_schedule`."""
    saving_us: float
    """(`time_us` - `best_us`) x `calls`, or 0."""
    tuned: bool
    """Whether schedules were searched; if not, the best is the default."""
    best_schedule: dict[str, Any]
    bound: str
    pipe_ratios: dict[str, float]
    predicted_pipe_ratios: dict[str, float]


def ranked_savings(pairs: Pairs) -> dict[str, Saving]:
    """By the entries' identity, the largest first."""
    kernels: dict[str, list[Entry]] = defaultdict(list)
    estimates: dict[str, Estimate] = {}
    for entry, estimate in pairs:
        if entry.table.kind in PROFILE_KINDS and entry.row.time_us and not estimate.failure:
            kernels[entry.identity].append(entry)
            estimates[entry.identity] = estimate
    savings = {identity: _saving(calls, estimates[identity], None) for identity, calls in kernels.items()}
    return dict(sorted(savings.items(), key=lambda item: (-item[1].saving_us, -item[1].time_us)))


def _saving(calls: list[Entry], default: Estimate, tuned: Estimate | None) -> Saving:
    rows = [entry.row for entry in calls]
    time_us = median(row.time_us or 0 for row in rows)
    best = tuned if tuned and not tuned.failure and tuned.time_us < default.time_us else default
    ratios = {pipe: [row.pipe_ratios[pipe] for row in rows if pipe in row.pipe_ratios] for pipe in PIPES}
    return Saving(
        name=rows[0].name,
        case=calls[0].summary(),
        calls=len(rows),
        time_us=round(time_us, 6),
        predicted_us=default.time_us,
        best_us=best.time_us,
        saving_us=round(max(0.0, time_us - best.time_us) * len(rows), 6),
        tuned=bool(tuned and not tuned.failure),
        best_schedule=best.schedule,
        bound=default.bound,
        pipe_ratios={pipe: round(median(values), 4) for pipe, values in ratios.items() if values},
        predicted_pipe_ratios=default.pipe_ratios,
    )
