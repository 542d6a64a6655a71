"""The cores of a cluster share out a block's tile, and one load can reach several of them."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil

from cubevec.arithmetic import lesser
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Tile, View
from cubevec.program.streams import Multicast, Stream
from cubevec.tile.spans import Axes, Cut, Places, Span
from cubevec.tile.statements import Load
from cubevec.tile.steps import Step
from cubevec.tile.transfers import Incoming


class Cluster:
    """`counts` says into how many equal shares some axes are cut. Without any, it is one core."""

    def __init__(self, launch: LaunchBuilder, counts: dict[Span, int]) -> None:
        self.launch, self.counts = launch, {axis: count for axis, count in counts.items() if count > 1}
        self.rooms = {axis: axis.room // count for axis, count in self.counts.items()}
        self.positions = self.positions_along(tuple(self.counts))
        """For each core: which share it has of each axis."""

    def positions_along(self, axes: Axes) -> list[dict[Span, int]]:
        """The distinct shares of a tile with these axes."""
        cut = [axis for axis in self.counts if axis in axes]
        return [
            dict(zip(cut, each, strict=True)) for each in product(*(range(self.counts[axis]) for axis in cut))
        ]

    def share(self, position: dict[Span, int], at: Places) -> Iterator[Places]:
        """The part at a position. A core whose part lies outside the output only keeps in step."""
        inside = True
        for axis, number in position.items():
            inside = inside & (at.size(axis) > number * self.rooms[axis])
        for _ in self.launch.where(inside):
            for axis, number in position.items():
                first = number * self.rooms[axis]
                size = self.launch.settled(lesser(self.rooms[axis], at.size(axis) - first))
                at = at.narrowed(axis, Cut.SHARE, first, size)
            yield at


class Feed:
    """Loads that share a slot of shared memory. One loader fills it for every core of the cluster."""

    def __init__(
        self, builder: ProgramBuilder, cluster: Cluster, loads: dict[Load, bool], halved: Load | None
    ) -> None:
        """`loads` says of each whether the cube takes it as it is. Paired cores each hold half of `halved`."""
        self._cluster, self._halved = cluster, halved
        self._tiles: list[Tile] = []
        self._copies: list[tuple[Load, Incoming, dict[Span, int], slice]] = []
        self.slot_bytes = 0.0
        for load, for_cube in loads.items():
            incoming = Incoming(builder, load, "staging", for_cube)
            tiles = incoming.tiles(cluster.rooms)
            tile_bytes = tiles[0].rows * tiles[0].cols * load.dtype.bits_per_weight / 8
            self.slot_bytes += tile_bytes / 2 if load is halved else tile_bytes
            for position in cluster.positions_along(load.axes):
                part = slice(len(self._tiles), len(self._tiles) + len(tiles))
                self._copies.append((load, incoming, position, part))
                self._tiles += tiles

    def declare(
        self, name: str, loader: Stream, readers: Sequence[Stream], slots: int, stored_slots: int
    ) -> None:
        """Make its ring."""
        self._loader, self.readers = loader, readers
        held_bytes = stored_slots * ceil(self.slot_bytes)
        self.ring = self._cluster.launch.sized_ring(name, loader, readers, slots, self._tiles, held_bytes)

    def views(self, load: Load) -> list[View]:
        """Each core's tile of a load."""
        copies = [(position, part) for each, _, position, part in self._copies if each is load]
        return [
            next(self.ring.tiles[part.start] for position, part in copies if position.items() <= own.items())
            for own in self._cluster.positions
        ]

    def step(self, cycles: float) -> Step:
        """After so many cycles of bookkeeping: whole tiles, even past the tensor's edge, each to its cores."""
        cores = list(zip(self._cluster.launch.cores, self._cluster.positions, strict=True))

        def write(at: Places) -> None:
            self._loader.pause(cycles)
            for load, incoming, position, part in self._copies:
                receivers = [core for core, own in cores if position.items() <= own.items()]
                loader = Multicast(self._loader, receivers, halved=load is self._halved)
                for share in self._cluster.share(position, at):
                    incoming.load(loader, self.ring.tiles[part], share, whole=True)

        return Step(write, [(self.ring, self._loader)])
