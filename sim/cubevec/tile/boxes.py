"""A vector stage's inbox and outbox: the rings through which tiles come from elsewhere, and go there."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

from cubevec.program.operands import Region, Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream
from cubevec.tile.flow import Segment
from cubevec.tile.lanes import Home
from cubevec.tile.spans import Places, Rooms
from cubevec.tile.statements import TileStatement
from cubevec.tile.transfers import Arrangement, Incoming, Outgoing, tile_of


class Exchanged:
    """A tile that a lane takes from the cube core or gives to it, by way of its Home."""

    def __init__(self, node: TileStatement, home: Home) -> None:
        self.item, self.layout, self._home = node, Arrangement.of(node.axes), home

    def tiles(self, rooms: Rooms) -> list[Tile]:
        """Room for it."""
        return [tile_of(self.item, "vector", rooms)]

    def load(self, loader: Stream, slot: Sequence[View], at: Places) -> View:
        """From memory, where every lane has the same place."""
        source = self._home.places[0](at)
        assert isinstance(source, Region)
        return loader.load(slot[0], source)

    def parts(self, slot: Sequence[View], at: Places) -> list[View]:
        """What is filled here of a slot made of `tiles`."""
        return [self.layout.part(slot[0], at)]

    def send(self, storer: Stream, slot: Sequence[View], at: Places) -> None:
        """To memory or to the cube core's buffer, where every lane has the same place."""
        target, piece = self._home.places[0](at), self.layout.part(slot[0], at)
        if isinstance(target, Region):
            storer.store(target, piece)
        else:
            storer.move(target, piece)


Arriving = Incoming | Exchanged
Leaving = Outgoing | Exchanged
Way = TypeVar("Way", Arriving, Leaving)


class Box(Generic[Way]):
    """The tiles of an inbox or an outbox. Segments that need the same tiles share them."""

    def __init__(self, ways: dict[Segment, list[Way]], rooms: Rooms) -> None:
        self.tiles: list[Tile] = []
        self.entries: dict[Segment, list[tuple[Way, slice]]] = defaultdict(list)
        """What each segment passes through it, and in which of a slot's tiles."""
        self.rings: list[Ring] = []
        """One for each lane."""
        known: list[slice] = []
        for segment, wanted in ways.items():
            free = known.copy()
            for way in wanted:
                tiles = way.tiles(rooms)
                if part := next((part for part in free if self.tiles[part] == tiles), None):
                    free.remove(part)
                else:
                    known.append(part := slice(len(self.tiles), len(self.tiles) + len(tiles)))
                    self.tiles += tiles
                self.entries[segment].append((way, part))
