"""One core's streams of a vector stage, and the places where it finds and leaves tiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from cubevec.program.operands import Region, View
from cubevec.program.streams import GroupCore, Stream
from cubevec.tile.spans import Cut, Places
from cubevec.tile.statements import TileStatement, Variable
from cubevec.tile.steps import Hold
from cubevec.tile.transfers import Arrangement

Share = Callable[[Places], Iterator[Places]]
"""Narrows the places to one core's part, and yields nothing where that is empty."""

LANE_CUTS = (Cut.BAND, Cut.PIECE)
"""What lies between a core's whole share of a tile and the piece that it works on."""


class Lane:
    """One core's streams of a stage. The loader and the storer exist once they are asked for."""

    def __init__(self, vector: Stream, name: str, share: Share) -> None:
        self.vector, self.name, self.share = vector, name, share

    @staticmethod
    def with_all_streams(core: GroupCore, name: str, share: Share = lambda at: iter([at])) -> "Lane":
        """In the order that data passes through them, which is also their order within a tick."""
        loader, vector, storer = (
            core.stream(f"{name} {job}".strip()) for job in ("loader", "vector", "storer")
        )
        lane = Lane(vector, name, share)
        lane.loader, lane.storer = loader, storer
        return lane

    @cached_property
    def loader(self) -> Stream:
        """Fills the inbox."""
        return self.vector.core.stream(f"{self.name} loader".strip())

    @cached_property
    def storer(self) -> Stream:
        """Empties the outbox."""
        return self.vector.core.stream(f"{self.name} storer".strip())


@dataclass(frozen=True)
class Home:
    """Where a stage finds or leaves a tile: in its own core, in global memory, or in another core's buffer."""

    kind: Literal["own", "memory", "other"]
    places: Sequence[Callable[[Places], View | Region]]
    """For each lane."""
    holds: Sequence[Hold] = ()


def own_home(
    node: TileStatement | Variable, views: Sequence[View], cuts: tuple[Cut, ...], holds: Sequence[Hold] = ()
) -> Home:
    """A tile of each lane's own core, which holds the node as it was before those cuts."""
    layout = Arrangement.of(node.axes)
    return Home("own", [partial(layout.part, view, cuts=cuts) for view in views], holds)
