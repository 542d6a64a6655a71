"""The kernels of a profile, ranked by the time that a better schedule could save."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.tables.entries import Entry
from cubevec.importers.tables.table import PIPES, PROFILE_KINDS
from cubevec.importers.workload import resolve_workload
from cubevec.runner.runner import Runner
from cubevec.studies.groups import grouped
from cubevec.studies.measured.estimates import RowEstimate
from cubevec.studies.measured.scores import Pairs, ran
from cubevec.studies.tune.result import Candidate
from cubevec.studies.tune.tuning import Tuner


@dataclass(frozen=True, kw_only=True)
class Saving:
    """All calls of one case in a profile."""

    name: str
    case: str
    """Its settings, in short."""
    calls: int
    time_us: float
    """The median call, as measured."""
    predicted_us: float
    best_us: float
    """As predicted for `best_schedule`."""
    saving_us: float
    """(`time_us` - `best_us`) x `calls`, or 0. It is 0 unless the kernel was tuned."""
    tuned: bool
    """Whether schedules were searched; if not, the best is the default."""
    best_schedule: dict[str, Any]
    bound: str
    pipe_ratios: dict[str, float]
    predicted_pipe_ratios: dict[str, float]


def ranked_savings(pairs: Pairs, runner: Runner, tune: int) -> dict[str, Saving]:
    """By the entries' identity, in their rank. The `tune` kernels of most time in all are searched."""
    if tune < 0:
        raise InputError(f"--tune: must be 0 or more, not {tune}")
    timed = {
        entry: one for entry, one in ran(pairs) if entry.table.kind in PROFILE_KINDS and entry.row.time_us
    }
    kernels = grouped(timed, lambda entry: entry.identity)
    longest = sorted(kernels, key=lambda identity: -sum(e.row.time_us or 0 for e in kernels[identity]))[:tune]
    tuner = Tuner(runner, len(longest))
    tuned = {identity: _best(kernels[identity][0], tuner) for identity in longest}
    savings = {key: _saving(calls, timed[calls[0]], tuned.get(key)) for key, calls in kernels.items()}
    return dict(sorted(savings.items(), key=lambda item: _rank(item[1])))


def _rank(saving: Saving) -> tuple[bool, float, float]:
    """Tuned kernels by their saving, and then the others by their time."""
    return not saving.tuned, -saving.saving_us, -saving.time_us * saving.calls


def _best(entry: Entry, tuner: Tuner) -> Candidate | None:
    try:
        return tuner.tune(resolve_workload(entry.settings))[0].best
    except InputError:  # an op with no schedules to search
        return None


def _saving(calls: list[Entry], default: RowEstimate, tuned: Candidate | None) -> Saving:
    rows = [entry.row for entry in calls]
    time_us = median(row.time_us or 0 for row in rows)
    best = tuned if tuned and tuned.time_us < default.time_us else default
    ratios = {pipe: [row.pipe_ratios[pipe] for row in rows if pipe in row.pipe_ratios] for pipe in PIPES}
    return Saving(
        name=rows[0].name,
        case=calls[0].summary(),
        calls=len(rows),
        time_us=round(time_us, 6),
        predicted_us=default.time_us,
        best_us=best.time_us,
        saving_us=round(max(0.0, time_us - best.time_us) * len(rows), 6) if tuned else 0.0,
        tuned=tuned is not None,
        best_schedule=best.schedule,
        bound=default.bound,
        pipe_ratios={pipe: round(median(values), 4) for pipe, values in ratios.items() if values},
        predicted_pipe_ratios=default.pipe_ratios,
    )
