"""The first core of a group stages operands in L1 and multiplies. The others share out the vector work."""

from collections import defaultdict
from functools import partial

from cubevec.errors import ProgramError
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import View
from cubevec.program.rings import Ring
from cubevec.program.streams import GroupCore, Stream
from cubevec.tile.backend import Backend, Traced
from cubevec.tile.flow import Segment, VectorWork
from cubevec.tile.keys import SHARE_ALIGNMENT, SplitCoreKeys
from cubevec.tile.lanes import Lane
from cubevec.tile.spans import Cut, Places, Rooms, room_of
from cubevec.tile.split_cores import exchange
from cubevec.tile.split_cores.exchange import Handoff, Sharing, Workspace
from cubevec.tile.split_cores.multiplier import Matrix, Multiplier, shared_l0_tile
from cubevec.tile.statements import Dot, Factor, Load, Loop, Map, Scope, Store, TileStatement, Update
from cubevec.tile.steps import Nest, Step, Steps
from cubevec.tile.transfers import Arrangement, Incoming, region_of, tile_of
from cubevec.tile.vector_stage import VectorStage

_BOX_SLOTS = 2
_ROOM_FOR_SUMS = 0.6  # of the vector buffer; an epilogue works in the rest
_STEPS_PAST_THE_OPERANDS = 4  # in L0, on their way to the vector cores, and being summed there


class SplitCores(Backend):
    """A main loop has one loader for both operands. In any other kernel, each operand has its own."""

    def __init__(self, traced: Traced, keys: SplitCoreKeys) -> None:
        flow, launch = traced.flow, self.open_launch(traced, keys)
        super().__init__(traced, launch, "dynamic" if keys.persistent is False else "static")
        self.keys, self.main = keys, flow.main_loop()
        if self.main:
            self.loaders.append(launch.cores[0].stream("loader"))
        self._multipliers = self._declare_multipliers()
        self._sharing = {stage: self._sharing_of(stage) for stage in flow.stages}
        self.stages = {stage: self._vector_stage(stage) for stage in flow.stages}
        self.join_stages(2 * keys.stages + _STEPS_PAST_THE_OPERANDS)
        self._staged: dict[TileStatement, tuple[Ring, View]] = {}
        self._handoffs: dict[TileStatement, list[Handoff]] = defaultdict(list)
        for load in self.staged_loads():
            self._stage_load(load)
        for stage in flow.stages:
            self._connect(stage)
        for dot in flow.dots:
            self.planned[dot].append(self._summing_step(dot) if dot.into else self._product_step(dot))
        self._turn = (
            launch.ring("block", self.loaders[0], self._multipliers[self.main].cube, 1)
            if self.main and keys.preload is False
            else None
        )

    def open_launch(self, traced: Traced, keys: SplitCoreKeys) -> LaunchBuilder:
        """A group is a cube core, with its vector cores if there is work for them."""
        chip, lanes = (
            traced.builder.chip,
            traced.builder.chip.vector_cores_a_cube if traced.flow.stages else 0,
        )
        return traced.builder.launch(traced.name, [chip.cube_kind, *[chip.vector_kind] * lanes], keys.cores)

    def vector_cores(self) -> list[GroupCore]:
        """Those of a group that do its vector work."""
        return self.launch.cores[1:]

    def multiplier(self, name: str, dot: Dot, sharers: int) -> Multiplier:
        """For one kind of product, of so many that share the cube."""
        core, bits = self.launch.cores[0], max(node.dtype.bits for node in dot.inputs)
        return Multiplier(core, name, dot, self.keys.l0 or shared_l0_tile(core.spec, bits, max(2, sharers)))

    def block_steps(self) -> Steps:
        """Without `preload`, the loader starts a block only once the cube has finished the last."""
        steps = super().block_steps()
        if self._turn is None or self.main is None:
            return steps
        starting = Step(lambda _: None, [(self._turn, self.loaders[0])])
        finishing = Step(lambda _: None, [(self._turn, self._multipliers[self.main].cube)])
        return [starting, *steps, finishing]

    def scope_steps(self, scope: Scope) -> Steps:
        """A main loop may start at another step on each core, and convert a panel of several steps at once."""
        if not (self.main and scope is self.flow.scopes[self.main] and isinstance(scope, Loop)):
            return super().scope_steps(scope)
        first, panel_k = self.launch.worker if self.keys.shuffle_k else 0, self.keys.panel_k
        if panel_k is None:
            return [Nest(partial(scope.rounds, first=first), self.steps(scope.body))]
        converting = [each for each in scope.body if isinstance(each, Segment)]
        fetching = [step for segment in converting for step in self.planned[segment]]
        multiplying = self.steps([each for each in scope.body if each not in converting])
        in_steps = Nest(lambda at: at.parts(scope.step, Cut.BAND, scope.step.room), fetching + multiplying)
        panel: Steps = [self.stages[segment.stage].step(segment) for segment in converting]
        return [Nest(partial(scope.rounds, size=panel_k, first=first), [*panel, in_steps])]

    def _declare_multipliers(self) -> dict[Dot, Multiplier]:
        """Products that need no result of each other share one."""
        groups: dict[object, list[Dot]] = defaultdict(list)
        for dot in self.flow.dots:
            groups[self.flow.levels[dot], dot.into, dot.left.node.dtype, dot.right.node.dtype].append(dot)
        multipliers: dict[Dot, Multiplier] = {}
        for number, dots in enumerate(groups.values(), 1):
            multiplier = self.multiplier(
                f"product {number} " if len(groups) > 1 else "", dots[0], len(groups)
            )
            multipliers |= dict.fromkeys(dots, multiplier)
        return multipliers

    def _sharing_of(self, stage: VectorWork) -> Sharing:
        """A main loop's operand is shared out along K, and anything else by rows."""
        lanes = len(self.vector_cores())
        if self.main and stage.operand:
            return Sharing(self.main.depth, lanes, SHARE_ALIGNMENT)
        axis = (stage.operand or next(iter(self.from_cube(stage)), self.flow.dots[0])).axes[0]
        for node in (each for segment in stage.segments for each in segment.statements):
            if isinstance(node, Map) and node.reduces(axis):
                raise ProgramError(
                    "the vector cores share out a product's rows, so it cannot be reduced down them"
                )
        return Sharing(axis, lanes)

    def _vector_stage(self, stage: VectorWork) -> VectorStage:
        sharing, name = self._sharing[stage], self.stage_name(stage)
        cores = enumerate(self.vector_cores())
        lanes = [
            Lane.with_all_streams(core, name, partial(sharing.of_lane, number)) for number, core in cores
        ]
        rooms = {sharing.axis: sharing.share(room_of(sharing.axis, self._panel(stage)))}
        return VectorStage(self.builder, self.flow, stage, name, lanes, rooms)

    def _panel(self, stage: VectorWork) -> Rooms:
        return (
            {self.main.depth: self.keys.panel_k} if self.main and stage.operand and self.keys.panel_k else {}
        )

    def _loader(self, name: str) -> Stream:
        if not self.main:
            self.loaders.append(self.launch.cores[0].stream(f"{name} loader"))
        return self.loaders[-1]

    def _movers(self, *nodes: TileStatement) -> list[Stream]:
        return list(dict.fromkeys(self._multipliers[dot].mover for dot in self.dots_using(*nodes)))

    def _stage_load(self, load: Load) -> None:
        name = load.access.tensor.name
        incoming = Incoming(self.builder, load, "staging", for_cube=True)
        loader, slots = self._loader(name), self.keys.stages if self.flow.in_loop(load) else 1
        ring = self.launch.ring(name, loader, self._movers(load), slots, incoming.tiles({}))
        self._staged[load] = ring, ring.tiles[0]
        self.planned[load].append(Step(partial(incoming.load, loader, ring.tiles), [(ring, loader)]))

    def _connect(self, stage: VectorWork) -> None:
        """A stage's ways from and to the cube, and then its own buffers."""
        groups: dict[tuple[Scope, Multiplier], list[TileStatement]] = defaultdict(list)
        for node in self.from_cube(stage):
            groups[self.flow.scopes[node], self._multipliers[self.flow.maker(node)]].append(node)
        for number, ((_, multiplier), nodes) in enumerate(groups.items()):
            name = nodes[0].name or ("handoff" if self.main else f"handoff {stage.level}.{number}")
            handoffs = self._hand_over(name, stage, nodes, multiplier.storer)
            for node in nodes:
                self._handoffs[node] += handoffs
        for segment in stage.segments:
            if nodes := self.to_cube(segment):
                self._stage_results(segment, nodes)
        self._allocate(stage)

    def _hand_over(
        self, name: str, stage: VectorWork, nodes: list[TileStatement], storer: Stream
    ) -> list[Handoff]:
        vector, direct = self.stages[stage], self.chip.has_path_to_vector
        if isinstance(nodes[0], Dot):
            slots = self.keys.accumulators if stage.level == 1 else min(2, self.keys.accumulators)
        else:  # a finished total, once in a block
            share_bytes = sum(tile_of(node, "vector", vector.rooms).size_bytes for node in nodes)
            free_bytes = self.launch.free_bytes(self.vector_cores()[0], "vector")
            direct = direct and share_bytes <= _ROOM_FOR_SUMS * free_bytes
            slots = 1 if direct else 2
        if direct:
            return exchange.hand_over_directly(name, vector, nodes, storer, self._sharing[stage], slots)
        return exchange.hand_over_through_memory(self, name, vector, nodes, storer, slots)

    def _stage_results(self, segment: Segment, nodes: list[TileStatement]) -> None:
        vector, keys, source = self.stages[segment.stage], self.keys, self.flow.source(nodes[0])
        name = source.access.tensor.name if source else nodes[0].name or f"operands {len(self._staged)}"
        storers, movers = [lane.storer for lane in vector.lanes], self._movers(*nodes)
        tiles = [tile_of(node, "staging", {}) for node in nodes]
        slots = keys.stages if self.flow.in_loop(segment) else 1
        if self.chip.has_path_to_cube and keys.workspace_slots is None:
            staged = self.launch.ring(name, storers, movers, slots, tiles)
            exchange.stage_directly(vector, nodes, staged)
        else:
            loader = self._loader(name)
            staged = self.launch.ring(name, loader, movers, slots, tiles)
            is_weight = self.main and self.main.right.node in nodes
            its_name = "workspace" if is_weight else f"{name} workspace"
            ring = self.launch.ring(its_name, storers, loader, keys.workspace_slots or slots + 1)
            layout = source.access.tensor.layout if source else "nk"
            workspace = Workspace(self, ring, nodes, self._panel(segment.stage), layout)
            self.planned[segment].append(exchange.stage_through(workspace, vector, nodes, staged, loader))
        self._staged |= {node: (staged, view) for node, view in zip(nodes, staged.tiles, strict=True)}

    def _allocate(self, stage: VectorWork) -> None:
        vector, keys, axis = self.stages[stage], self.keys, self._sharing[stage].axis
        if stage.operand and keys.conversion:
            (rows,) = (each for each in stage.operand.axes if each is not axis)
            vector.allocate(
                {axis: keys.conversion.depth, rows: keys.conversion.rows}, keys.conversion.stages, True
            )
        elif keys.piece_elements:
            tiles = [stage.operand] if stage.operand else self.from_cube(stage)
            tiles = tiles or [node for segment in stage.segments for node in self.to_cube(segment)]
            cols = max((node.axes[-1].room for node in tiles), default=1)
            keeps_totals = stage.level > 1  # which take half of its room
            rows_a_piece = keys.piece_elements // (2 if keeps_totals else 1) // cols
            pieces = {axis: max(1, min(vector.rooms[axis], rows_a_piece))}
            vector.allocate(pieces, _BOX_SLOTS, False, 1 if keeps_totals else 0)
        else:
            vector.allocate({axis: vector.fitting_rows(axis, _BOX_SLOTS, True)}, _BOX_SLOTS, True)

    def _matrix(self, factor: Factor, dot: Dot, at: Places) -> Matrix:
        return Matrix(
            Arrangement.of(factor.axes).part(self._staged[factor.node][1], at), factor.axes[0] is dot.depth
        )

    def _operands(self, dot: Dot, at: Places) -> tuple[Matrix, Matrix, float]:
        return self._matrix(dot.left, dot, at), self._matrix(dot.right, dot, at), at.useful_share

    def _operand_holds(self, dot: Dot) -> list[tuple[Ring, Stream]]:
        return [(self._staged[node][0], self._multipliers[dot].mover) for node in dot.inputs]

    def _product_step(self, dot: Dot) -> Step:
        """Each part of the product leaves as soon as it is made."""
        multiplier, handoffs = self._multipliers[dot], self._handoffs[dot]

        def write(at: Places) -> None:
            for result, row, col in multiplier.results(*self._operands(dot, at)):
                for handoff in handoffs:
                    handoff.send(dot, result, row, col, at)
                for store in self.flow.stores(dot):
                    target = region_of(store.access, at).part(result.rows, result.cols, row, col)
                    multiplier.storer.store(target, result, add=store.add)

        return Step(write, [*self._operand_holds(dot), *(handoff.hold for handoff in handoffs)])

    def _summing_step(self, dot: Dot) -> Step:
        """The total stays in L0C. Also plans how it is cleared and how it leaves."""
        multiplier, layout = self._multipliers[dot], Arrangement.of(dot.axes)
        tile = layout.tile("accumulator", dot.dtype, {})
        cube = multiplier.cube
        storer = multiplier.storer
        ring = self.launch.ring(
            "result", cube, storer, self.keys.accumulators, [tile], bool(self.keys.unit_flag)
        )
        (total,) = ring.tiles

        def send(handoff: Handoff, read: TileStatement, at: Places) -> None:
            handoff.send(read, layout.part(total, at), 0, 0, at)

        for statement in self.flow.touching(dot.into):
            if isinstance(statement, Update):
                self.planned[statement].append(Step(lambda _: cube.clear(total), [(ring, cube)]))
            elif isinstance(statement, Store):
                self.planned[statement].append(
                    Step(partial(_store, storer, statement, total), [(ring, storer)])
                )
            elif isinstance(statement, TileStatement):
                for handoff in self._handoffs[statement]:
                    self.planned[statement].append(
                        Step(partial(send, handoff, statement), [(ring, storer), handoff.hold])
                    )
        return Step(
            lambda at: multiplier.add(total, *self._operands(dot, at)),
            [(ring, cube), *self._operand_holds(dot)],
        )


def _store(storer: Stream, store: Store, total: View, at: Places) -> None:
    storer.store(region_of(store.access, at), total, add=store.add)
