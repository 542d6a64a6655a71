"""How tiles pass between a cube core and its vector cores: by a path if there is one, else through memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

from cubevec.arithmetic import ceil_div
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.attention.units import Matrix, drained
from cubevec.ops.matmul.l0_tiled.feeds import has_direct_path
from cubevec.ops.vector.row_launch import FP32
from cubevec.program.affine import Affine, Index
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Region, Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream


class Place(NamedTuple):
    """A piece of a tile: rows x cols, at `row` of the share that starts at `first` and is `lane`'s."""

    lane: int
    first: int
    row: Affine
    rows: int
    cols: int

    @property
    def tile_row(self) -> Affine:
        """Its first row, counted within the whole tile."""
        return self.row + self.first

    def of_share(self, share: View) -> View:
        """Its rows of something that the lane keeps for its whole share."""
        return share.part(self.rows, share.cols, self.row)


Hold = Callable[[int], AbstractContextManager[object]]


class Lanes:
    """One stream on each vector core. They share out the rows of tiles of up to rows x cols."""

    def __init__(self, launch: LaunchBuilder, name: str, rows: int, cols: int, piece_elements: int) -> None:
        self.launch, self.rows, self.cols = launch, rows, cols
        self.streams = [core.stream(name) for core in launch.cores[1:]]
        self.share = ceil_div(rows, len(self.streams))
        self.piece_rows = max(1, min(self.share, piece_elements // cols))

    def shares(self, rows: int) -> list[tuple[int, int]]:
        """Each lane's first row, and how many it has."""
        share = ceil_div(rows, len(self.streams))
        return [(at * share, max(0, min(share, rows - at * share))) for at in range(len(self.streams))]

    def places(self, rows: int, cols: int, *holds: Hold) -> Iterator[tuple[Stream, Place]]:
        """Every piece of a tile, and who works on it. `holds` last for a lane's whole share."""
        for lane, (first, count) in enumerate(self.shares(rows)):
            with ExitStack() as held:
                for hold in holds:
                    held.enter_context(hold(lane))
                for row, height in self.launch.steps(count, self.piece_rows):
                    yield self.streams[lane], Place(lane, first, row, height, cols)


class Inbox:
    """Pieces on their way from global memory into each vector core."""

    def __init__(self, lanes: Lanes, name: str, tiles: Sequence[Tile]) -> None:
        self.loaders = [stream.core.stream(f"{name} loader") for stream in lanes.streams]
        pairs = zip(self.loaders, lanes.streams, strict=True)
        self._rings = [lanes.launch.ring(f"{name} in", loader, vector, 2, tiles) for loader, vector in pairs]

    @contextmanager
    def loaded(self, lane: int, regions: Sequence[Region]) -> Iterator[list[View]]:
        """Load a region into each tile; inside, the lane holds them."""
        with self._rings[lane].fill() as slot:
            views = [self.loaders[lane].load(*pair) for pair in zip(slot, regions, strict=True)]
        with self._rings[lane].drain():
            yield views


class Outbox:
    """Pieces on their way out of each vector core."""

    def __init__(self, lanes: Lanes, name: str, dtype: NumberFormat, count: int = 1, slots: int = 2) -> None:
        self.storers = [stream.core.stream(f"{name} storer") for stream in lanes.streams]
        tiles = [Tile("vector", lanes.piece_rows, lanes.cols, dtype)] * count
        pairs = zip(lanes.streams, self.storers, strict=True)
        self._rings = [
            lanes.launch.ring(f"{name} out", vector, storer, slots, tiles) for vector, storer in pairs
        ]

    def filled(self, at: Place) -> AbstractContextManager[Sequence[View]]:
        """Inside, the lane writes a piece."""
        return self._holding(self._rings[at.lane].fill(), at)

    def leaving(self, at: Place) -> AbstractContextManager[Sequence[View]]:
        """Inside, the lane's storer holds it."""
        return self._holding(self._rings[at.lane].drain(), at)

    @contextmanager
    def _holding(self, slot: AbstractContextManager[Sequence[View]], at: Place) -> Iterator[list[View]]:
        with slot as views:
            yield [view.part(at.rows, at.cols) for view in views]


class _Workspace:
    """A ring whose slots lie in global memory."""

    def __init__(
        self, builder: ProgramBuilder, lanes: Lanes, ring: Ring, dtype: NumberFormat, count: int
    ) -> None:
        launch, slots = lanes.launch, ring.layout.slots
        self.ring, self._slot = ring, (launch.worker * slots + ring.slot_number()) * count
        shape, batch = (lanes.rows, lanes.cols), launch.groups * slots * count
        self._tensor = builder.tensor(
            f"{ring.layout.name}_workspace", *shape, dtype, batch=batch, temporary=True
        )

    def tile(self, index: int, rows: int, cols: int, row: Index = 0, col: Index = 0) -> Region:
        return self._tensor.tile(row, col, rows, cols, self._slot + index)


class ToVector:
    """`count` tiles of FP32 results at a time, from the cube core's `storer` to the lanes."""

    def __init__(
        self, builder: ProgramBuilder, lanes: Lanes, name: str, storer: Stream, count: int, slots: int
    ) -> None:
        launch, cube_core = lanes.launch, storer.core.spec
        self._lanes, self._storer, self._count = lanes, storer, count
        self._workspace: _Workspace | None = None
        if cube_core.find_path(
            cube_core.buffer_for("accumulator"), launch.chip.vector_core.buffer_for("vector")
        ):
            tiles = [Tile("vector", lanes.share, lanes.cols, FP32)] * count
            self._rings = [launch.ring(name, storer, vector, slots, tiles) for vector in lanes.streams]
            return
        self._inbox = Inbox(lanes, name, [Tile("vector", lanes.piece_rows, lanes.cols, FP32)] * count)
        self._rings = [launch.ring(name, storer, self._inbox.loaders, slots)]
        self._workspace = _Workspace(builder, lanes, self._rings[0], FP32, count)

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Inside, the storer holds a slot."""
        with ExitStack() as held:
            for ring in self._rings:
                held.enter_context(ring.fill())
            yield

    def send(self, index: int, result: View, row: int, col: Index, tile_rows: int) -> None:
        """Part of one tile."""
        if self._workspace:
            self._storer.store(self._workspace.tile(index, result.rows, result.cols, row, col), result)
            return
        for ring, (first, count) in zip(self._rings, self._lanes.shares(tile_rows), strict=True):
            top, bottom = max(row, first), min(row + result.rows, first + count)
            if top < bottom:
                target = ring.tiles[index].part(bottom - top, result.cols, top - first, col)
                self._storer.move(target, result.part(bottom - top, result.cols, top - row))

    def hold(self, lane: int) -> AbstractContextManager[object]:
        """Inside, the lane can take its share."""
        if self._workspace:
            return self._workspace.ring.drain(self._inbox.loaders[lane])
        return self._rings[lane].drain()

    @contextmanager
    def piece(self, at: Place) -> Iterator[Sequence[View]]:
        """Inside, the lane holds a piece of each tile."""
        if self._workspace is None:
            yield [tile.part(at.rows, at.cols, at.row) for tile in self._rings[at.lane].tiles]
            return
        regions = [self._workspace.tile(index, at.rows, at.cols, at.tile_row) for index in range(self._count)]
        with self._inbox.loaded(at.lane, regions) as views:
            yield views


class ToCube:
    """`count` tiles at a time, from the lanes to the staging buffer of the `readers`' core."""

    def __init__(
        self,
        builder: ProgramBuilder,
        lanes: Lanes,
        name: str,
        readers: Sequence[Stream],
        dtype: NumberFormat,
        count: int,
        slots: int,
    ) -> None:
        launch, self._readers = lanes.launch, readers
        self._outbox = Outbox(lanes, name, dtype, count)
        self._workspace: _Workspace | None = None
        producers = self._outbox.storers
        if not has_direct_path(launch.chip):
            self._loader = readers[0].core.stream(f"{name} loader")
            ring = launch.ring(name, producers, self._loader, slots + 1)
            self._workspace, producers = _Workspace(builder, lanes, ring, dtype, count), [self._loader]
        tiles = [Tile("staging", lanes.rows, lanes.cols, dtype)] * count
        self._staged = launch.ring(f"staged {name}", producers, readers, slots, tiles)

    def hold(self, lane: int) -> AbstractContextManager[object]:
        """Inside, the lane can give its share."""
        return (self._workspace.ring if self._workspace else self._staged).fill(self._outbox.storers[lane])

    @contextmanager
    def piece(self, at: Place) -> Iterator[Sequence[View]]:
        """Inside, the lane writes a piece of each tile."""
        with self._outbox.filled(at) as views:
            yield views
        storer = self._outbox.storers[at.lane]
        with self._outbox.leaving(at) as views:
            for index, view in enumerate(views):
                if self._workspace:
                    storer.store(self._workspace.tile(index, at.rows, at.cols, at.tile_row), view)
                else:
                    storer.move(self._staged.tiles[index].part(at.rows, at.cols, at.tile_row), view)

    @contextmanager
    def arrived(self, rows: int, cols: int) -> Iterator[list[Matrix]]:
        """Inside, the cube can read the tiles."""
        if self._workspace:
            with self._workspace.ring.drain(), self._staged.fill() as slot:
                for index, view in enumerate(slot):
                    self._loader.load(view, self._workspace.tile(index, rows, cols))
        with drained(self._staged, self._readers):
            yield [Matrix(view.part(rows, cols)) for view in self._staged.tiles]
