"""How tiles pass between a cube core and its vector cores: by a path if there is one, else through memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cubevec.arithmetic import Sizes, ceil_div, greater, lesser, round_up
from cubevec.program.affine import Index
from cubevec.program.operands import Region, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream
from cubevec.tile.backend import Backend
from cubevec.tile.lanes import Home, own_home
from cubevec.tile.spans import Cut, Places, Rooms, Span
from cubevec.tile.statements import TileStatement
from cubevec.tile.steps import Hold, Step
from cubevec.tile.transfers import Arrangement, tile_of
from cubevec.tile.vector_stage import VectorStage

_ALL_CUTS = tuple(Cut)


@dataclass(frozen=True)
class Sharing:
    """The vector cores share out one axis of a stage's tiles, in multiples of `alignment`."""

    axis: Span
    lanes: int
    alignment: int = 1

    def share(self, size: Sizes) -> Sizes:
        """What each takes of so many indices; the last may have fewer."""
        return round_up(ceil_div(size, self.lanes), self.alignment)

    def of_lane(self, lane: int, at: Places) -> Iterator[Places]:
        """A lane's part, unless that is empty."""
        size, launch = at.size(self.axis), at.launch
        first = lane * self.share(size)
        for _ in launch.where(first < size):
            taken = launch.settled(lesser(self.share(size), size - first))
            yield at.narrowed(self.axis, Cut.SHARE, launch.settled(first), taken)


class Workspace:
    """A ring whose slots lie in global memory. It is small, and stays in L2."""

    def __init__(
        self, backend: Backend, ring: Ring, nodes: Sequence[TileStatement], rooms: Rooms, layout: str = "nk"
    ) -> None:
        launch, slots = backend.launch, ring.layout.slots
        self.ring, self._slot = ring, launch.worker * slots + ring.slot_number()
        options = {
            "batch": min(launch.groups, backend.blocks.count) * slots,
            "layout": layout,
            "temporary": True,
        }
        self._tensors = {}
        for number, node in enumerate(nodes):
            tile = tile_of(node, "staging", rooms)
            name = ring.layout.name.replace(" ", "_") + (f"_{number}" if number else "")
            name = f"{node.name}_workspace" if node.name else name
            self._tensors[node] = backend.builder.reused_tensor(
                name, tile.rows, tile.cols, node.dtype, **options
            )

    def region(self, node: TileStatement, at: Places) -> Region:
        """What is wanted here of a tile, in the slot that the stream holds."""
        rows, cols = node.axes
        corner = at.offset(rows, _ALL_CUTS), at.offset(cols, _ALL_CUTS)
        return self._tensors[node].tile(*corner, at.size(rows), at.size(cols), self._slot)

    def home(self, node: TileStatement, streams: Sequence[Stream]) -> Home:
        """For lanes whose `streams` move it."""
        return Home(
            "memory", [partial(self.region, node)] * len(streams), [(self.ring, each) for each in streams]
        )


def stage_directly(stage: VectorStage, nodes: Sequence[TileStatement], staged: Ring) -> None:
    """The lanes' storers write their pieces into a slot of L1."""
    holds = [(staged, lane.storer) for lane in stage.lanes]
    for node, view in zip(nodes, staged.tiles, strict=True):
        place = partial(Arrangement.of(node.axes).part, view, cuts=_ALL_CUTS)
        stage.targets[node].append(Home("other", [place] * len(holds), holds))


def stage_through(
    workspace: Workspace, stage: VectorStage, nodes: Sequence[TileStatement], staged: Ring, loader: Stream
) -> Step:
    """The lanes write to the workspace. Returns the step in which the cube core's loader fetches that."""
    for node in nodes:
        stage.targets[node].append(workspace.home(node, [lane.storer for lane in stage.lanes]))

    def fetch(at: Places) -> None:
        for node, view in zip(nodes, staged.tiles, strict=True):
            loader.load(view, workspace.region(node, at))

    return Step(fetch, [(workspace.ring, loader), (staged, loader)])


class DirectHandoff:
    """One lane's share of the cube's results, moved into that lane's own buffer."""

    def __init__(
        self, ring: Ring, nodes: Sequence[TileStatement], storer: Stream, sharing: Sharing, lane: int
    ) -> None:
        self.hold: Hold = (ring, storer)
        self._views = dict(zip(nodes, ring.tiles, strict=True))
        self._sharing = sharing
        self._lane = lane

    def send(self, node: TileStatement, result: View, row: int, col: Index, at: Places) -> None:
        """`result` is the part of the node from that row and column on."""
        size, launch = at.size(self._sharing.axis), at.launch
        first = self._lane * self._sharing.share(size)
        top = greater(row, first)
        bottom = lesser(row + result.rows, first + self._sharing.share(size))
        for _ in launch.where(top < bottom):
            rows = launch.settled(bottom - top)
            target = self._views[node].part(rows, result.cols, launch.settled(top - first), col)
            self.hold[1].move(target, result.part(rows, result.cols, launch.settled(top - row)))


class MemoryHandoff:
    """The cube's results, stored to a workspace from which every lane loads its share."""

    def __init__(self, workspace: Workspace, storer: Stream) -> None:
        self.hold: Hold = (workspace.ring, storer)
        self._workspace = workspace

    def send(self, node: TileStatement, result: View, row: int, col: Index, at: Places) -> None:
        """`result` is the part of the node from that row and column on."""
        self.hold[1].store(self._workspace.region(node, at).part(result.rows, result.cols, row, col), result)


Handoff = DirectHandoff | MemoryHandoff


def hand_over_directly(
    name: str,
    stage: VectorStage,
    nodes: Sequence[TileStatement],
    storer: Stream,
    sharing: Sharing,
    slots: int,
) -> list[Handoff]:
    """A ring in each vector core."""
    tiles = [tile_of(node, "vector", stage.rooms) for node in nodes]
    rings = [stage.launch.ring(name, storer, lane.vector, slots, tiles) for lane in stage.lanes]
    holds = [(ring, lane.vector) for ring, lane in zip(rings, stage.lanes, strict=True)]
    for at, node in enumerate(nodes):
        stage.sources[node] = own_home(node, [ring.tiles[at] for ring in rings], (Cut.PIECE,), holds)
    return [DirectHandoff(ring, nodes, storer, sharing, lane) for lane, ring in enumerate(rings)]


def hand_over_through_memory(
    backend: Backend,
    name: str,
    stage: VectorStage,
    nodes: Sequence[TileStatement],
    storer: Stream,
    slots: int,
) -> list[Handoff]:
    """One workspace for all the vector cores."""
    loaders = [lane.loader for lane in stage.lanes]
    workspace = Workspace(backend, stage.launch.ring(name, storer, loaders, slots), nodes, {})
    for node in nodes:
        stage.sources[node] = workspace.home(node, loaders)
    return [MemoryHandoff(workspace, storer)]
