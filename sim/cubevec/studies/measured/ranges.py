"""From rows that were measured and simulated to the summary behind `time_range_us`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cubevec.analysis.likeness import Likeness
from cubevec.hardware.residuals import MeasuredKind, Ratios
from cubevec.importers.tables.entries import Entry
from cubevec.studies.groups import grouped
from cubevec.studies.measured.scores import Pairs

_ENDS = (0.05, 0.95)
_LEAST_ROWS = 3
_ROWS_FOR_QUANTILES = 30  # with fewer, a normal distribution is assumed
_LEAST_SHAPES_A_REGIME = 4
_MOST_LEVERAGE = 0.5
_LEAST_SPREAD = 0.03  # chips of one type, and repeats of one timing, differ by this much


class _Residual(NamedTuple):
    like: Likeness
    shape: str
    ratio: float
    """Measured over predicted."""
    unseen_log: float
    """Its logarithm, as a fit that had not seen the row would have left it."""


def measured_kinds(pairs: Pairs, leverage: Callable[[Entry], float]) -> tuple[MeasuredKind, ...]:
    """Of rows of one chip that ran.

    A row's `leverage` is 0 if it was held back, and otherwise the constants over the rows that they were
    fitted to. Dividing a residual by one less that is generalised cross-validation.
    """
    residuals = []
    for entry, estimate in pairs:
        assert estimate.likeness and entry.row.time_us
        ratio = entry.row.time_us / estimate.time_us
        unseen_log = np.log(ratio) / (1 - min(leverage(entry), _MOST_LEVERAGE))
        residuals.append(_Residual(estimate.likeness, entry.shape, ratio, unseen_log))
    return tuple(_summary(kind, own) for kind, own in grouped(residuals, lambda each: each.like.kind).items())


def _summary(kind: str, rows: Sequence[_Residual]) -> MeasuredKind:
    times_us = [each.like.time_us for each in rows]
    shared_keys = [key for key in rows[0].like.sizes if all(key in each.like.sizes for each in rows)]
    regimes = grouped(((name, each) for each in rows for name in each.like.regimes), lambda pair: pair[0])
    by_regime = {name: [each for _, each in own] for name, own in sorted(regimes.items())}
    return MeasuredKind(
        kind=kind,
        rows=len(rows),
        mean_error=round(float(np.mean([abs(1 / each.ratio - 1) for each in rows])), 4),
        times_us=(float(f"{min(times_us):.3g}"), float(f"{max(times_us):.3g}")),
        least_sizes={key: min(each.like.sizes[key] for each in rows) for key in shared_keys},
        ratios=_ratios(rows) if len(rows) >= _LEAST_ROWS else None,
        ratios_by_regime={
            name: _ratios(own)
            for name, own in by_regime.items()
            if _ROWS_FOR_QUANTILES <= len(own) < len(rows) and _shapes(own) >= _LEAST_SHAPES_A_REGIME
        },
    )


def _shapes(rows: Sequence[_Residual]) -> int:
    return len({each.shape for each in rows})


def _ratios(rows: Sequence[_Residual]) -> Ratios:
    """Where the row of a new shape falls. Rows of one shape err together, so few shapes widen it."""
    from scipy.special import stdtrit

    logs = np.array([each.unseen_log for each in rows])
    if len(rows) >= _ROWS_FOR_QUANTILES:
        middle, ends = np.median(logs), np.quantile(logs, _ENDS, method="weibull")
    else:
        middle = logs.mean()
        ends = middle + stdtrit(len(rows) - 1, _ENDS) * logs.std(ddof=1)
    low, high = middle + (ends - middle) * (1 + 1 / _shapes(rows)) ** 0.5
    low, high = np.exp([min(low, -_LEAST_SPREAD), max(high, _LEAST_SPREAD)]).tolist()
    return round(low, 3), round(high, 3)
