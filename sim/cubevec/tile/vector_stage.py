"""A stage of vector work on its cores. On each, a loader fills an inbox and a storer empties an outbox."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from cubevec.arithmetic import ceil_div
from cubevec.hardware.core import BufferUse
from cubevec.hardware.prices import Work
from cubevec.number_formats.catalog import FP32
from cubevec.program import format as fmt
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Meaning, Tile, View
from cubevec.program.streams import Stream
from cubevec.tile.boxes import Arriving, Box, Exchanged, Leaving
from cubevec.tile.flow import Flow, Segment, VectorWork
from cubevec.tile.instruction import Formula, Instruction
from cubevec.tile.lanes import LANE_CUTS, Home, Lane, own_home
from cubevec.tile.spans import Cut, Places, Rooms, Span, room_of
from cubevec.tile.statements import Load, Map, Read, Store, TileStatement, Update, Variable
from cubevec.tile.steps import Step
from cubevec.tile.transfers import Arrangement, Incoming, Outgoing, tile_of

_Homes = list[tuple[TileStatement | Variable, Home]]


class VectorStage:
    """Say where its tiles are in `sources` and `targets`, then `allocate` it. `rooms` are those of a lane's share."""

    def __init__(
        self,
        builder: ProgramBuilder,
        flow: Flow,
        stage: VectorWork,
        name: str,
        lanes: list[Lane],
        rooms: Rooms,
    ) -> None:
        self.builder, self.flow, self.segments = builder, flow, stage.segments
        self.lanes, self.rooms = lanes, rooms
        self.vectors = [lane.vector for lane in lanes]
        self.launch = lanes[0].vector.core.launch
        self.sources: dict[TileStatement, Home] = {}
        self.targets: dict[TileStatement, list[Home]] = defaultdict(list)
        unit = builder.chip.vector_unit
        self.instructions = {segment: Instruction(name, segment, flow, unit) for segment in self.segments}
        self.run: Callable[[Segment, Stream, Meaning, list[Work]], None] = _run_on_vector_pipe
        """Writes a segment's instruction; a backend may have its own way."""
        self.loads_into: BufferUse = "vector"
        self._variables: dict[Variable, Home] = {}
        self._pieces: Rooms = {}
        self._keep_between_segments()

    def fitting_rows(self, axis: Span, slots: int, working_copy: bool) -> int:
        """The most indices of an axis, by halves, whose boxes and working copy fit what the buffer has left."""
        rows = room_of(axis, self.rooms)
        room_bytes = self.launch.free_bytes(self.vectors[0].core, "vector")
        while rows > 1:
            rooms = self.rooms | {axis: rows}
            boxes = Box(self._arriving, rooms).tiles + Box(self._leaving, rooms).tiles
            working_bytes = self._working_tile(rooms).size_bytes if working_copy else 0
            if slots * sum(tile.size_bytes for tile in boxes) + working_bytes <= room_bytes:
                break
            rows = ceil_div(rows, 2)
        return rows

    def allocate(self, pieces: Rooms, slots: int, working_copy: bool, outbox_slots: int = 0) -> None:
        """Make the boxes, for so many indices of some axes at a time."""
        self._pieces, rooms, launch = pieces, self.rooms | pieces, self.launch
        self._inbox, self._outbox = Box(self._arriving, rooms), Box(self._leaving, rooms)
        for lane in self.lanes:
            if tiles := self._inbox.tiles:
                name = f"{lane.name} input".strip()
                self._inbox.rings.append(launch.ring(name, lane.loader, lane.vector, slots, tiles))
            if tiles := self._outbox.tiles:
                name, count = f"{lane.name} output".strip(), outbox_slots or slots
                self._outbox.rings.append(launch.ring(name, lane.vector, lane.storer, count, tiles))
            if working_copy:
                launch.scratch("working copy", lane.vector.core, [self._working_tile(rooms)])

    def step(self, segment: Segment) -> Step:
        """A segment on every lane."""
        made = [each for each in segment.statements if isinstance(each, TileStatement)]
        taken: _Homes = [(node, self.sources[node]) for node in segment.inputs if node in self.sources]
        given: _Homes = [(node, home) for node in made for home in self.targets[node]]
        own_inputs = [each for each in taken if each[1].kind == "own"] + self._variables_of(segment, Read)
        own_outputs = [each for each in given if each[1].kind == "own"] + self._variables_of(segment, Update)
        formula = Formula(
            segment.statements,
            [*((way.item, way.layout) for way, _ in self._inbox.entries[segment]), *_laid_out(own_inputs)],
            [*((way.item, way.layout) for way, _ in self._outbox.entries[segment]), *_laid_out(own_outputs)],
        )

        def write(at: Places) -> None:
            for number, lane in enumerate(self.lanes):
                for share in lane.share(at):
                    for piece in _pieces(share, list(self._pieces.items())):
                        inputs = _views(own_inputs, number, piece)
                        outputs = _views(own_outputs, number, piece)
                        self._write_piece(segment, formula, number, piece, inputs, outputs)

        return Step(write, [hold for _, home in (*taken, *given) for hold in home.holds])

    def _write_piece(
        self,
        segment: Segment,
        formula: Formula,
        number: int,
        at: Places,
        inputs: list[View],
        outputs: list[View],
    ) -> None:
        lane, instruction = self.lanes[number], self.instructions[segment]
        arriving, leaving = self._inbox.entries[segment], self._outbox.entries[segment]
        held = []
        if arriving:
            held.append(inbox := self._inbox.rings[number])
            with inbox.fill() as slot:
                inputs = [way.load(lane.loader, slot[part], at) for way, part in arriving] + inputs
        if leaving:
            held.append(outbox := self._outbox.rings[number])
            outputs = [view for way, part in leaving for view in way.parts(outbox.tiles[part], at)] + outputs
        meaning, work = instruction.meaning(formula, inputs, outputs, at), instruction.work(at)
        for ring in held:
            ring.take(lane.vector)
        if work or held:
            self.run(segment, lane.vector, meaning, work)
        else:
            lane.vector.emit(fmt.PAUSE, meaning)
        for ring in reversed(held):
            ring.give(lane.vector)
        if leaving:
            with outbox.drain() as slot:
                for way, part in leaving:
                    way.send(lane.storer, slot[part], at)

    def _variables_of(self, segment: Segment, kind: type[Read] | type[Update]) -> _Homes:
        variables = dict.fromkeys(each.variable for each in segment.statements if isinstance(each, kind))
        return [(variable, self._variables[variable]) for variable in variables]

    def _keep_between_segments(self) -> None:
        """Variables, and tiles that a later segment uses, stay in the core."""
        for segment in self.segments:
            for statement in segment.statements:
                if isinstance(statement, Update) and statement.variable not in self._variables:
                    self._variables[statement.variable] = self._scratch(statement.variable)
                elif isinstance(statement, TileStatement) and set(self.flow.users(statement)) & set(
                    self.segments
                ):
                    self.sources[statement] = self._scratch(statement)
                    self.targets[statement].append(self.sources[statement])

    def _scratch(self, kept: TileStatement | Variable) -> Home:
        tile = tile_of(kept, "vector", self.rooms)
        views = [self.launch.scratch("kept", vector.core, [tile])[0] for vector in self.vectors]
        return own_home(kept, views, LANE_CUTS)

    @cached_property
    def _arriving(self) -> dict[Segment, list[Arriving]]:
        ways: dict[Segment, list[Arriving]] = defaultdict(list)
        for segment in self.segments:
            for node in segment.inputs:
                if isinstance(node, Load) and node not in self.sources:
                    ways[segment].append(Incoming(self.builder, node, self.loads_into))
                elif self.sources[node].kind != "own":
                    ways[segment].append(Exchanged(node, self.sources[node]))
        return ways

    @cached_property
    def _leaving(self) -> dict[Segment, list[Leaving]]:
        ways: dict[Segment, list[Leaving]] = defaultdict(list)
        for segment in self.segments:
            for each in segment.statements:
                if isinstance(each, Store):
                    ways[segment].append(Outgoing(each))
                elif isinstance(each, TileStatement):
                    ways[segment] += [
                        Exchanged(each, home) for home in self.targets[each] if home.kind != "own"
                    ]
        return ways

    def _working_tile(self, rooms: Rooms) -> Tile:
        """Room in FP32 for one matrix of the largest tile that it works on."""
        statements = [each for segment in self.segments for each in segment.statements]
        shapes = [each.over for each in statements if isinstance(each, Map)]
        shapes = shapes or [each.value.axes for each in statements if isinstance(each, Store)]
        tiles = [Arrangement.of(axes[-2:]).tile("vector", FP32, rooms) for axes in shapes]
        return max(tiles, key=lambda tile: tile.size_bytes)


def _run_on_vector_pipe(_: Segment, stream: Stream, meaning: Meaning, work: list[Work]) -> None:
    stream.vector_work(meaning, work)


def _laid_out(homes: _Homes) -> list[tuple[TileStatement | Variable, Arrangement]]:
    return [(item, Arrangement.of(item.axes)) for item, _ in homes]


def _views(homes: _Homes, lane: int, at: Places) -> list[View]:
    return [view for _, home in homes if isinstance(view := home.places[lane](at), View)]


def _pieces(at: Places, sizes: Sequence[tuple[Span, int]]) -> Iterator[Places]:
    if not sizes:
        yield at
        return
    (axis, size), *inner = sizes
    for part in at.parts(axis, Cut.PIECE, size):
        yield from _pieces(part, inner)
