"""Operands pass through shared memory to the cube, and its results stay where the vector unit can read them."""

from collections import defaultdict
from functools import partial

from cubevec.program.operands import Meaning
from cubevec.tile.backend import Backend, Traced
from cubevec.tile.flow import Segment, VectorWork
from cubevec.tile.keys import OneCoreKeys
from cubevec.tile.lanes import Lane
from cubevec.tile.one_core.cluster import Cluster, Feed
from cubevec.tile.one_core.held import Held, Streams
from cubevec.tile.one_core.main_loop import MainLoop
from cubevec.tile.one_core.results import declare_result, declare_turns
from cubevec.tile.one_core.units import CubeTile, multiply
from cubevec.tile.spans import Cut, Places, Rooms, room_of
from cubevec.tile.statements import Dot, Load, Loop, Scope, Statement, TileStatement, Variable
from cubevec.tile.steps import Hold, Nest, Step, Steps
from cubevec.tile.transfers import Arrangement
from cubevec.tile.vector_stage import VectorStage

_BOX_SLOTS = 2


class OneCore(Backend):
    """A main loop loads both operands into one slot, and may run on a cluster. Other operands each have a ring."""

    def __init__(self, traced: Traced, keys: OneCoreKeys) -> None:
        chip, flow = traced.builder.chip, traced.flow
        counts = (keys.cluster_m or 1, keys.cluster_n or 1)
        size = counts[0] * counts[1]
        groups = keys.cores and keys.cores // size
        launch = traced.builder.launch(traced.name, [chip.cube_kind] * size, groups, keys.blocks_per_core)
        super().__init__(traced, launch, "static" if keys.persistent else "dynamic")
        launch.load_bytes, launch.store_bytes = keys.load_bytes, keys.store_bytes
        self.keys, self.main = keys, flow.main_loop()
        self.cluster = Cluster(launch, dict(zip(flow.dots[0].axes, counts, strict=True)))
        self.band: Rooms = {flow.dots[0].axes[0]: keys.band_rows} if keys.band_rows else {}
        self.held: dict[TileStatement | Variable, Held] = {}
        self.further_holds: dict[Dot, list[Hold]] = defaultdict(list)
        """The slots that a product needs beside those of its operands and its result."""
        self._declare_streams()
        self.join_stages(_BOX_SLOTS)
        self._main_loop = MainLoop(self, self.main) if self.main else None
        for load in () if self.main else self.staged_loads():
            self._stage_load(load)
        for result in self.storers:
            declare_result(self, result)
        for stage in flow.stages:
            declare_turns(self, stage)
        for stage in flow.stages:
            self._allocate(stage)
        for dot in flow.dots:
            self.planned[dot] = self._dot_steps(dot)

    def scope_steps(self, scope: Scope) -> Steps:
        """A main loop's loader runs apart from the rest. Elsewhere, bands take turns on each step's operands."""
        if self._main_loop and self.main in scope.body and isinstance(scope, Loop):
            return self._main_loop.steps(scope)
        if not (self.band and any(isinstance(each, Dot) for each in scope.body)):
            return super().scope_steps(scope)
        ((axis, rows),) = self.band.items()
        feeding = self.steps([each for each in scope.body if _feeds(each)])
        banded = self.steps([each for each in scope.body if not _feeds(each)])
        return [Nest(scope.rounds, [*feeding, Nest(lambda at: at.parts(axis, Cut.BAND, rows), banded)])]

    def cubes_of(self, dot: Dot) -> Streams:
        """The streams that run a product."""
        return self._cubes[self.flow.levels[dot]]

    def readers(self, *nodes: TileStatement) -> list[Streams]:
        """Those of each product that takes any of these tiles."""
        levels = dict.fromkeys(self.flow.levels[dot] for dot in self.dots_using(*nodes))
        return [self._cubes[level] for level in levels]

    def is_paired(self, dot: Dot) -> bool:
        """Whether pairs of cores split the cube's right operand between them."""
        along_m = self.cluster.counts.get(dot.axes[1 if self.keys.swap_operands else 0], 1)
        return self.keys.shares_instructions or (self.chip.cube_unit.paired and along_m % 2 == 0)

    def _declare_streams(self) -> None:
        flow = self.flow
        if self.main:
            self.loaders.append(self.launch.cores[0].stream("loader"))
        levels = dict.fromkeys(flow.levels[dot] for dot in flow.dots)
        self._cubes = {
            level: self._streams(f"product {level} cube" if len(levels) > 1 else "cube") for level in levels
        }
        results = dict.fromkeys(dot.into or dot for dot in flow.dots if dot.into or flow.stores(dot))
        self.storers = {
            result: self._streams(f"result {at} storer" if at else "storer")
            for at, result in enumerate(results)
        }
        for stage in flow.stages:
            name = self.stage_name(stage)
            places = zip(self._vector_streams(stage, name), self.cluster.positions, strict=True)
            lanes = [Lane(stream, name, partial(self.cluster.share, position)) for stream, position in places]
            self.stages[stage] = VectorStage(self.builder, flow, stage, name, lanes, self.cluster.rooms)

    def _streams(self, name: str) -> Streams:
        return [core.stream(name) for core in self.launch.cores]

    def _vector_streams(self, stage: VectorWork, name: str) -> Streams:
        """The warps that store a total also finish it, and without a producer warp those that multiply convert."""
        if self.main and stage.operand:
            for other_operand in self.stages.values():
                return other_operand.vectors
            return self._streams("converter") if self.keys.loop.producer_warp else self.cubes_of(self.main)
        totals = self._finished_totals(stage)
        if totals and (variable := self.flow.maker(totals[0]).into):
            return self.storers[variable]
        return self._streams(name)

    def _finished_totals(self, stage: VectorWork) -> list[TileStatement]:
        """What a stage takes from the cube, unless it takes turns with it."""
        results = self.from_cube(stage)
        return [] if any(isinstance(node, Dot) for node in results) else results

    def _stage_load(self, load: Load) -> None:
        name = load.access.tensor.name
        self.loaders.append(self.launch.cores[0].stream(f"{name} loader"))
        slots = self.keys.stages if self.flow.in_loop(load) else 1
        is_shared = self.keys.shares_instructions and all(
            dot.right.node is load for dot in self.dots_using(load)
        )
        feed = Feed(self.builder, self.cluster, {load: True}, load if is_shared else None)
        feed.declare(name, self.loaders[-1], [cubes[0] for cubes in self.readers(load)], slots, slots)
        self.held[load] = Held([feed.ring], feed.views(load))
        self.planned[load].append(feed.step(0))

    def _allocate(self, stage: VectorWork) -> None:
        vector = self.stages[stage]
        if totals := self._finished_totals(stage):
            rows, working_copy = totals[0].axes[0], self.main is not None
            vector.allocate(
                {rows: vector.fitting_rows(rows, _BOX_SLOTS, working_copy)}, _BOX_SLOTS, working_copy
            )
        else:
            vector.allocate({}, self.keys.stages if stage.operand else _BOX_SLOTS, False)

    def cube_tile(self, dot: Dot) -> CubeTile:
        """How a product lies on the cube."""
        converts = bool(self.main) and not all(isinstance(node, Load) for node in dot.inputs)
        if self.main:  # its converted activations go back into shared memory
            in_registers = converts and bool(self.keys.swap_operands)
        else:
            on_m_side = dot.right if self.keys.swap_operands else dot.left
            in_registers = self.held[on_m_side.node].views[0].tile.use != "staging"
        rows, cols = (room_of(axis, self.cluster.rooms | self.band) for axis in dot.axes)
        return CubeTile(
            rows, cols, self.is_paired(dot), in_registers, converts, reads_padding=bool(self.main)
        )

    def _dot_steps(self, dot: Dot) -> Steps:
        keys, cubes, tile = self.keys, self.cubes_of(dot), self.cube_tile(dot)
        total, total_layout = self.held[dot.into or dot], Arrangement.of(dot.axes)
        factors = [(self.held[each.node], Arrangement.of(each.axes)) for each in (dot.left, dot.right)]
        if dot.rescale:
            factors.append((self.held[dot.rescale], Arrangement.of(dot.rescale.axes)))
        attributes = {"turned": (dot.left.axes[0] is dot.depth, dot.right.axes[0] is dot.depth)}
        first_of_its_streams = next(each for each in self.flow.dots if self.cubes_of(each) is cubes)
        comes_back_from_vector = self.flow.levels[dot] > 1 and dot is first_of_its_streams

        def write(at: Places) -> None:
            for core, position in enumerate(self.cluster.positions):
                for share in self.cluster.share(position, at):
                    inputs = tuple(
                        layout.part(held.views[core], share, held.cuts) for held, layout in factors
                    )
                    output = total_layout.part(total.views[core], share, total.cuts)
                    meaning = Meaning("multiply", output, inputs, attributes)
                    cubes[core].pause(keys.loop.step_cycles if comes_back_from_vector else 0)
                    multiply(cubes[core], keys, tile, meaning, at.useful_share)

        def issue_next_loads(_: Places) -> None:
            for cube in cubes:
                cube.pause(keys.step_cycles + (0 if keys.by_warps else self.chip.cube_unit.latency_cycles))

        holds = total.by(cubes) + self.further_holds[dot]
        product = Step(write, holds + [hold for held, _ in factors for hold in held.by(cubes)])
        return [product, Step(issue_next_loads)] if keys.waits_for_cube and not tile.converts else [product]


def _feeds(statement: Statement) -> bool:
    return isinstance(statement, Load) or (isinstance(statement, Segment) and bool(statement.stage.operand))
