"""A robust fit within bounds that spends few evaluations.

Slopes come from wide differences, which step over the simulator's small jumps. Between two takings of
them, each trial step corrects them (Broyden's update) at the price of one evaluation.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from cubevec.studies.measured.scores import Floats

Mask = NDArray[np.bool_]
Residuals = Callable[[Floats, Mask], Floats]
"""At positions in [0, 1], the residuals that the mask asks for; NaN where there is none."""

STEPS_PER_ROUND = 6
_PROBE_STEP = 0.12
_FIRST_RADIUS, _LEAST_RADIUS = 0.3, 0.02
_SCALE = 0.04  # larger residuals count by their size, not by its square
_PULL = 2.0  # towards the start, so that what the rows barely determine stays put
_LEAST_GAIN = 0.003
_SCOUTS = 3
_NOTICEABLE = 1e-3


def _softened(residuals: Floats) -> Floats:
    """Their squares add up to the soft L1 loss."""
    return np.asarray(np.sign(residuals) * np.sqrt(2 * (np.hypot(1, residuals / _SCALE) - 1)))


class Fit:
    """The best positions so far. Call `round` to improve them."""

    def __init__(self, evaluate: Residuals, start: Floats, reach: Mask, groups: Sequence[Hashable]) -> None:
        """`reach[residual, constant]`: whether one can depend on the other. `groups`: the residuals' kinds."""
        self.positions = start
        self.noticed = np.zeros(len(start), bool)
        """Whether each constant moves any residual."""
        self._evaluate, self._start, self._reach = evaluate, start, reach.copy()
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        self._groups = np.array([numbers[group] for group in groups])
        self._residuals = np.nan_to_num(evaluate(start, np.ones(len(groups), bool)))
        self._slopes = np.zeros(reach.shape)
        self._rounds = 0

    def round(self) -> bool:
        """Take the slopes afresh, and step along them. False if that gained little."""
        for constant in range(len(self.positions)):
            self._slopes[:, constant] = self._slope(constant)
        self._rounds += 1
        self.noticed |= np.abs(self._slopes).max(axis=0) * _PROBE_STEP > _NOTICEABLE
        first_loss, radius = self._loss(self.positions, self._residuals), _FIRST_RADIUS
        for _ in range(STEPS_PER_ROUND):
            if not self.noticed.any() or radius < _LEAST_RADIUS:
                break
            loss, step = self._loss(self.positions, self._residuals), self._best_step(radius)
            expected = self._loss(self.positions + step, self._residuals + self._slopes @ step)
            if expected >= loss * (1 - _LEAST_GAIN):
                break
            if not self._try(step, loss):
                radius = np.abs(step).max() / 2
        return self._loss(self.positions, self._residuals) < first_loss * (1 - 3 * _LEAST_GAIN)

    def _slope(self, constant: int) -> Floats:
        """A few rows of each group scout for the rest, which are skipped if none of those moves."""
        step = _PROBE_STEP * (-1) ** self._rounds
        if not 0 <= self.positions[constant] + step <= 1:
            step = -step
        moved = self.positions + step * (np.arange(len(self.positions)) == constant)
        reach = self._reach[:, constant]
        scouts = np.zeros_like(reach)
        for group in np.unique(self._groups[reach]):
            members = np.flatnonzero(reach & (self._groups == group))
            scouts[members[:: max(1, min(_SCOUTS, len(members) // _SCOUTS))]] = True
        change = self._change(moved, scouts)
        alive = np.isin(self._groups, self._groups[change != 0])
        change += self._change(moved, reach & alive & ~scouts)
        return np.asarray(change / step)

    def _change(self, positions: Floats, wanted: Mask) -> Floats:
        return np.where(wanted, np.nan_to_num(self._evaluate(positions, wanted) - self._residuals), 0)

    def _best_step(self, radius: float) -> Floats:
        from scipy.optimize import least_squares

        free, step = self.noticed, np.zeros(len(self.positions))
        at, slopes = self.positions[free], self._slopes[:, free]
        step[free] = least_squares(
            lambda change: np.concatenate(
                [_softened(self._residuals + slopes @ change), _PULL * (at + change - self._start[free])]
            ),
            np.zeros(len(at)),
            bounds=(np.maximum(-radius, -at - 1e-9), np.minimum(radius, 1 - at + 1e-9)),
        ).x
        return step

    def _try(self, step: Floats, loss: float) -> bool:
        positions = np.clip(self.positions + step, 0, 1)
        residuals = self._evaluate(positions, np.ones(len(self._residuals), bool))
        if np.isnan(residuals).any():
            return False
        # Each residual's surprise goes to the slopes that it already has, in proportion to them.
        shares = np.abs(self._slopes) * step
        surprise = residuals - self._residuals - self._slopes @ step
        self._slopes += shares * (surprise / (shares @ step + _NOTICEABLE**2))[:, None]
        if self._loss(positions, residuals) >= loss:
            return False
        self.positions, self._residuals = positions, residuals
        return True

    def _loss(self, positions: Floats, residuals: Floats) -> float:
        return float((_softened(residuals) ** 2).sum() + ((_PULL * (positions - self._start)) ** 2).sum())
