"""A space of schedules: a series of choices, each of which may depend on those before it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2
from typing import Any

Point = dict[str, Any]
"""Schedule keys. Those left out are the kernel's to choose."""

TILE_KEYS = ("tile_m", "tile_n", "tile_k")
CHOICES: dict[str, tuple[Any, ...]] = {
    "warps": (4, 8),
    "blocks_per_core": (1, 2),
    "persistent": (False, True),
    "shuffle_k": (False, True),
    "dequant_order": ("row", "column"),
    "dequant_stages": (2, 3),
    "stages": (2, 3, 4),
}
"""The values of each key that has only a few."""


@dataclass(frozen=True)
class SearchAxis:
    """One choice. Its first option is the one taken until the search tries the others."""

    keys: tuple[str, ...]
    options: Callable[[Point], Sequence[Point]]
    """Given the earlier choices."""
    leading: bool = False
    """The search starts from every combination of the leading axes."""

    def chosen(self, point: Point) -> Point:
        """The part of `point` that this axis decides."""
        return {key: point[key] for key in self.keys if key in point}


@dataclass(frozen=True)
class Space:
    """Axes, in the order in which they are decided."""

    axes: tuple[SearchAxis, ...]

    def points(self, leading_only: bool = False) -> Iterator[Point]:
        """Every point; or every combination of the leading axes, with the others at their first option."""

        def extend(point: Point, axes: tuple[SearchAxis, ...]) -> Iterator[Point]:
            if not axes:
                yield point
                return
            options = axes[0].options(point)
            for option in options if axes[0].leading or not leading_only else options[:1]:
                yield from extend(point | option, axes[1:])

        return extend({}, self.axes)

    def nearest(self, wanted: Point) -> Point:
        """The point that keeps as many of these choices as it can."""
        point: Point = {}
        for axis in self.axes:
            options = axis.options(point)
            point |= axis.chosen(wanted) if axis.chosen(wanted) in options else next(iter(options), {})
        return point

    def moves(self, point: Point, axis: SearchAxis) -> list[Point]:
        """The other points along one axis."""
        earlier_keys = [key for earlier in self.axes[: self.axes.index(axis)] for key in earlier.keys]
        options = axis.options({key: point[key] for key in earlier_keys if key in point})
        rest = {key: value for key, value in point.items() if key not in axis.keys}
        return [self.nearest(rest | option) for option in options if option != axis.chosen(point)]

    def narrowed(self, allowed: Callable[[Point], bool], fixed: Mapping[str, Any]) -> "Space":
        """Without the options that are not `allowed`, and with no say over the `fixed` keys."""

        def narrow(axis: SearchAxis) -> SearchAxis:
            def options(point: Point) -> list[Point]:
                offered = filter(allowed, axis.options({**fixed, **point}))
                kept = [{key: value for key, value in one.items() if key not in fixed} for one in offered]
                return [one for at, one in enumerate(kept) if one not in kept[:at]] or [{}]

            return SearchAxis(axis.keys, options, axis.leading)

        return Space(tuple(map(narrow, self.axes)))


def listed_axis(options: Sequence[Point], leading: bool = False) -> SearchAxis:
    """An axis whose options depend on nothing."""
    return SearchAxis(
        tuple(dict.fromkeys(key for option in options for key in option)), lambda _: options, leading
    )


def each_value(key: str, values: Iterable[Any]) -> list[Point]:
    """An option for each."""
    return [{key: value} for value in values]


def doublings_apart(point: Point, default: Point) -> float:
    """Of their tiles and their splits. The good schedules lie near the default."""
    sizes = [key for key in ("tile_m", "tile_n", "split_k") if key in point and key in default]
    return sum(abs(log2(point[key] / default[key])) for key in sizes)
