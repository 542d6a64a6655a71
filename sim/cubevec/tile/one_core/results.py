"""What the cube makes, on its way to memory, to the vector unit, and from there back to the cube."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from cubevec.hardware.prices import Work
from cubevec.program.operands import Meaning
from cubevec.program.streams import Stream
from cubevec.tile.flow import Segment, VectorWork
from cubevec.tile.lanes import own_home
from cubevec.tile.one_core.held import Held, ring_on_each_core
from cubevec.tile.one_core.units import run_between_products
from cubevec.tile.spans import Cut, Places
from cubevec.tile.statements import Dot, Statement, Store, TileStatement, Update, Variable
from cubevec.tile.steps import Step
from cubevec.tile.transfers import Arrangement, region_of, tile_of
from cubevec.tile.vector_stage import VectorStage

if TYPE_CHECKING:
    from cubevec.tile.one_core.backend import OneCore


def declare_result(core: "OneCore", result: Variable | Dot) -> None:
    """A total, or a product that is stored as it is."""
    flow, layout = core.flow, Arrangement.of(result.axes)
    dot = result if isinstance(result, Dot) else next(dot for dot in flow.dots if dot.into is result)
    cubes, storers = core.cubes_of(dot), core.storers[result]
    statements: Sequence[Statement] = flow.stores(dot) if result is dot else flow.touching(dot.into)
    readers = {
        (node, stage): core.stages[stage].vectors
        for stage in core.stages
        for node in core.from_cube(stage)
        if node in statements
    }
    tile = layout.tile("accumulator", result.dtype, core.cluster.rooms)
    users = [storers] if any(isinstance(each, Store) for each in statements) else []
    slots = core.keys.accumulators if core.main else 1
    rings = ring_on_each_core("result", cubes, [*users, *readers.values()], slots, [tile])
    held = core.held[result] = Held(rings, [ring.tiles[0] for ring in rings])
    for (node, stage), streams in readers.items():
        core.stages[stage].sources[node] = own_home(node, held.views, (Cut.BAND, Cut.PIECE), held.by(streams))

    def clear(_: Places) -> None:
        for cube, view in zip(cubes, held.views, strict=True):
            cube.clear(view)

    def store(statement: Store, at: Places) -> None:
        for storer, view, position in zip(storers, held.views, core.cluster.positions, strict=True):
            for share in core.cluster.share(position, at):
                target = region_of(statement.access, share)
                storer.store(target, layout.part(view, share, held.cuts), add=statement.add)

    for statement in statements:
        if isinstance(statement, Update):
            core.planned[statement].append(Step(clear, held.by(cubes)))
        elif isinstance(statement, Store):
            core.planned[statement].append(Step(partial(store, statement), held.by(storers)))


def declare_turns(core: "OneCore", stage: VectorWork) -> None:
    """A stage's ways from products, and to them. A band's next results wait until these have been used."""
    for segment in stage.segments:
        products = [node for node in segment.inputs if isinstance(node, Dot) and node not in core.held]
        made = [node for node in core.to_cube(segment) if node not in core.held]
        if products:
            _declare_products(core, core.stages[stage], products, made)
        if made:
            _declare_operands(core, segment, made)


def _declare_products(
    core: "OneCore", vector: VectorStage, products: list[Dot], made: list[TileStatement]
) -> None:
    lanes = vector.vectors
    tiles = [tile_of(dot, "accumulator", core.band) for dot in products]
    users = [lanes, *core.readers(*made)]
    rings = ring_on_each_core(
        products[0].name or "products", core.cubes_of(products[0]), users, core.keys.accumulators, tiles
    )
    for at, dot in enumerate(products):
        held = core.held[dot] = Held(rings, [ring.tiles[at] for ring in rings], ())
        vector.sources[dot] = own_home(dot, held.views, (Cut.PIECE,), held.by(lanes))
    for dot in core.dots_using(*made):
        core.further_holds[dot] += held.by(core.cubes_of(dot))
    vector.loads_into = "staging"  # the registers are full of products
    vector.run = partial(_run_in_turn, core.keys.loop.step_cycles)


def _declare_operands(core: "OneCore", segment: Segment, made: list[TileStatement]) -> None:
    vector = core.stages[segment.stage]
    lanes = vector.vectors
    cuts: tuple[Cut, ...]
    if segment.stage.operand:
        tiles = [tile_of(node, "staging", {}) for node in made]
        slots, cuts = core.keys.stages if core.flow.in_loop(segment) else 1, (Cut.BAND,)
    else:
        tiles = [tile_of(node, "vector", core.band) for node in made]
        slots, cuts = core.keys.accumulators, ()
    rings = ring_on_each_core(made[0].name or "operands", lanes, core.readers(*made), slots, tiles)
    for at, node in enumerate(made):
        held = core.held[node] = Held(rings, [ring.tiles[at] for ring in rings], cuts)
        vector.targets[node].append(own_home(node, held.views, (Cut.PIECE,), held.by(lanes)))
    for dot in core.dots_using(*made):
        if dot.rescale in made:  # the vector unit does it, though it only shows with the product
            vector.instructions[segment].add(("mul_fp32",), dot.axes)


def _run_in_turn(cycles: float, segment: Segment, stream: Stream, meaning: Meaning, work: list[Work]) -> None:
    if any(isinstance(node, Dot) for node in segment.inputs):
        stream.pause(cycles)  # the barriers of a band's passing from one unit to the other
    run_between_products(stream, meaning, work)
