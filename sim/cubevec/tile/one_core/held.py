"""Tiles that pass between a core's streams, on each core of a cluster."""

from collections.abc import Sequence
from typing import NamedTuple

from cubevec.program.operands import Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream
from cubevec.tile.spans import Cut
from cubevec.tile.steps import Hold

Streams = Sequence[Stream]
"""One on each core of the cluster."""


class Held(NamedTuple):
    """Where the cube finds or leaves a tile."""

    rings: Sequence[Ring]
    views: Sequence[View]
    """For each core. Without rings, they are scratch tiles of the cube's own stream."""
    cuts: tuple[Cut, ...] = (Cut.BAND,)

    def by(self, streams: Streams) -> list[Hold]:
        """What these streams must hold to use it."""
        return list(zip(self.rings, streams, strict=False))


def ring_on_each_core(
    name: str, producers: Streams, consumers: Sequence[Streams], slots: int, tiles: list[Tile]
) -> list[Ring]:
    """From each core's producer to its own consumers."""
    launch = producers[0].core.launch
    ends = zip(producers, zip(*consumers, strict=True), strict=True)
    return [launch.ring(name, producer, list(dict.fromkeys(own)), slots, tiles) for producer, own in ends]
