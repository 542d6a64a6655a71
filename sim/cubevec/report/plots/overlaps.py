"""Series that lie on each other. Upper lines get gaps and lower markers grow, so that every series shows."""

from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

CELLS = 100
"""Along each axis. Two points in one cell cannot be told apart."""
_DASH = 5  # in line widths
_MARKER_STEP_PT, _MOST_GROWTH_PT, _LEGEND_MARKER_PT = 4, 16, 8


class Pile(NamedTuple):
    """How many series hide over a third of this one, and how many it hides."""

    above: int
    below: int

    def dashes(self) -> tuple[int, tuple[int, int]]:
        """A line style with gaps that leave each of the series beneath an equal part."""
        return 0, (_DASH * (self.above + 1), _DASH * self.below)


def piles(cells: Sequence[Set[object]]) -> list[Pile]:
    """For series in the order in which they are drawn, from the cells that each touches."""
    hides = np.zeros((len(cells), len(cells)), bool)
    for lower, own in enumerate(cells):
        for upper in range(lower + 1, len(cells)):
            hides[upper, lower] = 3 * len(own & cells[upper]) > len(own)
    return list(map(Pile, hides.sum(axis=0).tolist(), hides.sum(axis=1).tolist()))


def uncover(axes: Axes, lines: Sequence[Line2D]) -> None:
    """Restyle the lines and markers that hide each other. The axes' scales must be set."""
    axes.autoscale_view()
    to_shares = axes.transScale + axes.transLimits
    cells = [np.round(to_shares.transform(line.get_xydata()) * CELLS).tolist() for line in lines]
    for line, pile in zip(lines, piles([set(map(tuple, own)) for own in cells]), strict=True):
        step_pt = min(_MARKER_STEP_PT, _MOST_GROWTH_PT / max(1, sum(pile)))
        line.set_markersize(line.get_markersize() + step_pt * pile.above)
        if pile.below and line.get_linestyle() != "None":
            line.set_linestyle(pile.dashes())


def shrink_markers(legend: Legend) -> None:
    """Those that have grown would touch each other there."""
    for handle in legend.legend_handles:
        if isinstance(handle, Line2D):
            handle.set_markersize(min(handle.get_markersize(), _LEGEND_MARKER_PT))
