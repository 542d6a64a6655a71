"""Series that lie on each other. The one beneath is drawn wider, so that it shows around the next."""

from collections.abc import Sequence, Set

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

_CELLS = 100  # along each axis; two points in one cell cannot be told apart
_HIDDEN_SHARE = 0.3
_MOST_GROWTH = 4  # in steps; more series than that share the room


def steps_wider(places: Sequence[Set[object]]) -> list[float]:
    """For each series, by how many of the later ones lie on much of it."""
    covers = [
        sum(len(own & later) > _HIDDEN_SHARE * len(own) for later in places[at + 1 :])
        for at, own in enumerate(places)
    ]
    return [count * _MOST_GROWTH / max(_MOST_GROWTH, *covers) for count in covers]


def uncover_points(axes: Axes, lines: Sequence[Line2D]) -> None:
    """Widen those of the lines, and their markers, that others hide. The axes' scales must be set."""
    axes.autoscale_view()
    to_shares = axes.transScale + axes.transLimits
    cells = [np.round(to_shares.transform(line.get_xydata()) * _CELLS).tolist() for line in lines]
    for line, steps in zip(lines, steps_wider([set(map(tuple, own)) for own in cells]), strict=True):
        line.set_linewidth(line.get_linewidth() + 2 * steps)
        line.set_markersize(line.get_markersize() + 3.5 * steps)
