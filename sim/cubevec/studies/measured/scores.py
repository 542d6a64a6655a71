"""How far predictions are from measurements."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubevec.importers.tables.entries import Entry
from cubevec.studies.measured.estimates import RowEstimate

Floats = NDArray[np.float64]
Pairs = Sequence[tuple[Entry, RowEstimate]]
"""Rows that were both measured and simulated."""

_LEAST_ROOFLINE_ROWS = 6  # twice its parameters


@dataclass(frozen=True, kw_only=True)
class Errors:
    """Of predicted / measured - 1, as shares: 0.05 is 5%. All but `bias` are of its absolute value."""

    rows: int
    mean: float
    median: float
    p90: float
    bias: float
    """The signed mean."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How well the schedules of one shape are told apart, as means over the shapes that have several."""

    shapes: int
    rank_correlation: float | None
    """Spearman's. None if no shape has schedules whose measured times differ."""
    mean_regret: float
    """How much slower the predicted best really is than the measured best."""
    worst_regret: float


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How well the ranges hold. All are shares."""

    with_range: float
    inside: float | None
    """Of the rows that have a range: those whose measured time lies in it."""
    median_width: float | None
    """Of a range, over its predicted time."""


def coverage(pairs: Pairs) -> Coverage:
    """Of rows that ran."""
    ranged = [(*e.time_range_us, e.time_us, entry.row.time_us) for entry, e in pairs if e.time_range_us]
    if not ranged:
        return Coverage(with_range=0, inside=None, median_width=None)
    low, high, predicted, measured = np.array(ranged, float).T
    return Coverage(
        with_range=_rounded(len(ranged) / len(pairs)),
        inside=_rounded(np.mean((low <= measured) & (measured <= high))),
        median_width=_rounded(np.median((high - low) / predicted)),
    )


def ran(pairs: Pairs) -> Pairs:
    """Those that have no failure."""
    return [pair for pair in pairs if not pair[1].failure]


def errors(predicted: Sequence[float] | Floats, measured: Sequence[float] | Floats) -> Errors | None:
    """None where there are no rows."""
    if not len(measured):
        return None
    signed = np.divide(predicted, measured) - 1
    size = np.abs(signed)
    return Errors(
        rows=len(size),
        mean=_rounded(size.mean()),
        median=_rounded(np.median(size)),
        p90=_rounded(np.percentile(size, 90)),
        bias=_rounded(signed.mean()),
    )


def time_errors(pairs: Pairs) -> Errors | None:
    """Of `time_us`."""
    return errors([estimate.time_us for _, estimate in pairs], _measured_us(pairs))


def byte_errors(pairs: Pairs) -> Errors | None:
    """Of `hbm_read_bytes`, in the rows that have it."""
    both = [(e.hbm_read_bytes or 0, read) for entry, e in pairs if (read := entry.row.hbm_read_bytes)]
    return errors([predicted for predicted, _ in both], [measured for _, measured in both])


def roofline_errors(pairs: Pairs) -> Errors | None:
    """Of `launch + max(cube time, memory time)`, with all three factors fitted to these very rows."""
    from scipy.optimize import least_squares

    measured = _measured_us(pairs)
    work = np.array([(estimate.useful_cube_us, estimate.tensor_bytes) for _, estimate in pairs])
    if len(pairs) < _LEAST_ROOFLINE_ROWS or not work.any():
        return None

    def roofline_us(logs: Floats) -> Floats:
        launch_us, *rates = np.exp(logs)
        return np.asarray(launch_us + (work * rates).max(axis=1))

    # Start from the roofline that the fastest rows touch.
    rates = 1 / np.maximum(np.percentile(work / measured[:, None], 95, axis=0), 1e-9)
    start = np.log([measured.min() / 4, *rates])
    fit = least_squares(
        lambda logs: np.log(roofline_us(logs) / measured),
        start,
        bounds=(start - 10, start + 10),
        loss="soft_l1",
        f_scale=0.02,
    )
    return errors(roofline_us(fit.x), measured)


def ranking(pairs: Pairs, problem_of: Callable[[Entry], str] = lambda entry: entry.problem) -> Ranking | None:
    """None where no shape has several schedules. Repeats of one schedule count as their median."""
    problems: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for entry, estimate in pairs:
        problems[problem_of(entry)][entry.identity].append((estimate.time_us, entry.row.time_us or 0))
    regrets, correlations = [], []
    for schedules in problems.values():
        if len(schedules) < 2:
            continue
        predicted, measured = np.array([np.median(times, axis=0) for times in schedules.values()]).T
        regrets.append(measured[predicted == predicted.min()].mean() / measured.min() - 1)
        if np.ptp(measured):
            correlations.append(_rank_correlation(predicted, measured) if np.ptp(predicted) else 0.0)
    if not regrets:
        return None
    return Ranking(
        shapes=len(regrets),
        rank_correlation=_rounded(np.mean(correlations)) if correlations else None,
        mean_regret=_rounded(np.mean(regrets)),
        worst_regret=_rounded(max(regrets)),
    )


def _rank_correlation(first: Floats, second: Floats) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic)


def _measured_us(pairs: Pairs) -> Floats:
    return np.array([entry.row.time_us for entry, _ in pairs], dtype=float)


def _rounded(share: float | np.floating) -> float:
    return round(float(share), 4)
