"""What all backends share: the walk from statements to steps, and the hand-over between vector stages."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cubevec.program.blocks import Blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.launch import Dealing, LaunchBuilder
from cubevec.program.streams import Stream
from cubevec.tile.flow import Flow, Segment, VectorWork
from cubevec.tile.lanes import LANE_CUTS, own_home
from cubevec.tile.spans import Places
from cubevec.tile.statements import Dot, Load, Read, Scope, Statement, TileStatement
from cubevec.tile.steps import Nest, Step, Steps, with_waits
from cubevec.tile.transfers import tile_of
from cubevec.tile.vector_stage import VectorStage

_SLOTS_FOR_TILES = 2


class Traced(NamedTuple):
    """A launch that is ready to be laid out."""

    builder: ProgramBuilder
    name: str
    flow: Flow
    blocks: Blocks


class Backend:
    """A subclass declares streams and rings, and fills in `stages` and `planned`."""

    def __init__(self, traced: Traced, launch: LaunchBuilder, dealing: Dealing) -> None:
        self.builder, self.name, self.flow, self.blocks = traced
        self.chip, self.launch, self._dealing = traced.builder.chip, launch, dealing
        self.stages: dict[VectorWork, VectorStage] = {}
        self.planned: dict[Statement, Steps] = defaultdict(list)
        """The steps of a statement; for a segment, those that follow its own."""
        self.loaders: list[Stream] = []
        """The first finds each block's addresses."""

    def write(self) -> None:
        """Deal the blocks, and write their body."""
        write_block = with_waits(self.block_steps())
        self.launch.deal(self.blocks, self._dealing)
        with self.launch.body():
            write_block(Places(self.launch))

    def block_steps(self) -> Steps:
        """All that a block does."""
        setting_up = [Step(lambda _: self.loaders[0].set_up_block())] if self.loaders else []
        return [Step(self._pause_between_blocks), *setting_up, *self.steps(self.flow.body.body)]

    def _pause_between_blocks(self, _: Places) -> None:
        for stream in self.launch.streams:
            stream.pause(self.launch.costs.block_cycles)

    def steps(self, statements: Sequence[Statement]) -> Steps:
        """Those of some statements."""
        steps: Steps = []
        for statement in statements:
            if isinstance(statement, Scope):
                steps += self.scope_steps(statement)
            elif isinstance(statement, Segment):
                steps.append(self.stages[statement.stage].step(statement))
            steps += self.planned[statement]
        return steps

    def scope_steps(self, scope: Scope) -> Steps:
        """Those of a loop or a branch."""
        return [Nest(scope.rounds, self.steps(scope.body))]

    def stage_name(self, stage: VectorWork) -> str:
        """What its streams and instructions are called."""
        if stage.operand:
            source = self.flow.source(stage.operand)
            return f"{source.access.tensor.name} convert" if source else "convert"
        return "epilogue" if self.flow.main_loop() else f"{self.name} stage {stage.level}"

    def from_cube(self, stage: VectorWork) -> list[TileStatement]:
        """The cube's results that a stage works on."""
        inputs = dict.fromkeys(node for segment in stage.segments for node in segment.inputs)
        return [node for node in inputs if isinstance(node, Dot | Read) and node not in self.flow.segments]

    def to_cube(self, segment: Segment) -> list[TileStatement]:
        """The tiles that a segment makes for the cube."""
        return [
            each for each in segment.statements if isinstance(each, TileStatement) and self.dots_using(each)
        ]

    def dots_using(self, *nodes: TileStatement) -> list[Dot]:
        """The products that take any of these tiles."""
        return [dot for dot in self.flow.dots if any(node in dot.inputs for node in nodes)]

    def staged_loads(self) -> list[Load]:
        """The loads that the cube takes as they are."""
        return [each for each in self.flow.scopes if isinstance(each, Load) and self.dots_using(each)]

    def join_stages(self, row_slots: int) -> None:
        """Pass tiles from one stage to another, on each core. Numbers for each row get `row_slots` slots."""
        passed: dict[tuple[Segment, VectorWork], list[TileStatement]] = defaultdict(list)
        for node, segment in self.flow.segments.items():
            users = self.flow.users(node) if isinstance(node, TileStatement) else ()
            for stage in dict.fromkeys(user.stage for user in users if isinstance(user, Segment)):
                if stage is not segment.stage and isinstance(node, TileStatement):
                    passed[segment, stage].append(node)
        for (segment, stage), nodes in passed.items():
            source, target = self.stages[segment.stage], self.stages[stage]
            tiles = [tile_of(node, "vector", source.rooms) for node in nodes]
            slots = row_slots if all(len(node.axes) < 2 for node in nodes) else _SLOTS_FOR_TILES
            ends = zip(source.vectors, target.vectors, strict=True)
            rings = [self.launch.ring("passed on", ours, theirs, slots, tiles) for ours, theirs in ends]
            filling = list(zip(rings, source.vectors, strict=True))
            draining = list(zip(rings, target.vectors, strict=True))
            for at, node in enumerate(nodes):
                views = [ring.tiles[at] for ring in rings]
                source.targets[node].append(own_home(node, views, LANE_CUTS, filling))
                target.sources[node] = own_home(node, views, LANE_CUTS, draining)
