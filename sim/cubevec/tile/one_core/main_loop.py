"""A main loop: one slot of shared memory holds both operands of a step, which may be converted from there."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from cubevec.arithmetic import ceil_div
from cubevec.hardware.prices import Work
from cubevec.program.operands import Meaning
from cubevec.program.streams import Stream
from cubevec.tile.flow import Segment
from cubevec.tile.lanes import own_home
from cubevec.tile.one_core.cluster import Feed
from cubevec.tile.one_core.held import Held, Streams
from cubevec.tile.one_core.units import queueing_cycles
from cubevec.tile.spans import Place, Places
from cubevec.tile.statements import Dot, Loop, TileStatement
from cubevec.tile.steps import Nest, Step, Steps
from cubevec.tile.transfers import tile_of

if TYPE_CHECKING:
    from cubevec.tile.one_core.backend import OneCore

_BARRIERS_A_STEP = 4


class MainLoop:
    """Making one declares the operands' rings, and tells the backend where they are held."""

    def __init__(self, core: "OneCore", dot: Dot) -> None:
        self._core, self._dot = core, dot
        cubes = core.cubes_of(dot)
        self._loads = {node: load for node in dot.inputs if (load := core.flow.source(node))}
        self._stages = {
            node: core.stages[core.flow.segments[node].stage]
            for node, load in self._loads.items()
            if node is not load
        }
        converters = next(iter(self._stages.values())).vectors if self._stages else cubes
        self._feed = feed = self._declare_feed(cubes, converters)
        self._first_load = self._loads[dot.left.node]
        core.planned[self._first_load].append(feed.step(self._issuing_cycles()))
        core.further_holds[dot] += [(feed.ring, cube) for cube in cubes]
        for load in self._loads.values():
            core.held[load] = Held([feed.ring] * len(cubes), feed.views(load))
        self._declare_converted(cubes, converters)

    def steps(self, loop: Loop) -> Steps:
        """Warps that also load refill a slot only once the next has arrived, or their product is done."""
        keys, ring, readers = self._core.keys, self._feed.ring, self._feed.readers
        loading = self._core.planned.pop(self._first_load)
        body = self._core.steps(loop.body)
        if keys.loop.producer_warp or keys.waits_for_cube or keys.stages == 1:
            return [Nest(loop.rounds, loading + body)]
        body = [
            Step(step.write, [hold for hold in step.holds if hold[0] is not ring])
            for step in body
            if isinstance(step, Step)
        ]

        def take(_: Places) -> None:
            for reader in readers:
                ring.take(reader)

        def give(_: Places) -> None:
            for reader in readers:
                ring.give(reader)

        return [
            Nest(loop.rounds, loading),
            Step(take),
            Nest(partial(_all_but_the_last_round, loop), [*body, Step(take), Step(give)]),
            Nest(partial(_last_round, loop), body),
            Step(give),
        ]

    def _issuing_cycles(self) -> float:
        """Warps that also multiply get to their loads once the cube has queued their last instruction."""
        keys, dot = self._core.keys, self._dot
        if keys.by_warps:
            return (
                keys.step_cycles / _BARRIERS_A_STEP
            )  # they refill a slot at the first barrier after reading it
        if keys.loop.producer_warp or keys.waits_for_cube:
            return keys.loop.step_cycles
        types = dot.left.node.dtype, dot.right.node.dtype
        tile = self._core.cube_tile(dot)
        return keys.step_cycles + queueing_cycles(self._core.chip, keys, tile, dot.depth.room, types)

    def _declare_feed(self, cubes: Streams, converters: Streams) -> Feed:
        core, dot, keys = self._core, self._dot, self._core.keys
        on_n_side = dot.left if keys.swap_operands else dot.right
        halved = self._loads[on_n_side.node] if core.is_paired(dot) else None
        for_cube = {load: node is load for node, load in self._loads.items()}
        feed = Feed(core.builder, core.cluster, for_cube, halved)
        readers = dict.fromkeys(stream for pair in zip(cubes, converters, strict=True) for stream in pair)
        # Triton counts the registers that hold converted weights as one of the stages.
        slots = max(1, keys.stages - 1) if keys.waits_for_cube else keys.stages
        name = " and ".join(load.access.tensor.name for load in self._loads.values())
        stored_slots = slots if self._stages or keys.by_warps else keys.stages
        feed.declare(name, core.loaders[0], list(readers), slots, stored_slots)
        return feed

    def _declare_converted(self, cubes: Streams, converters: Streams) -> None:
        core, launch = self._core, self._core.launch
        converted: list[TileStatement] = list(self._stages)
        tiles = [tile_of(node, "vector", core.cluster.rooms) for node in converted]
        if converters == cubes:
            rings = []
            views = [launch.scratch("converted", cube.core, tiles) for cube in cubes]
        else:  # such kernels hold only the fractal being multiplied and the next
            held_bytes = 2 * sum(tile.rows for tile in tiles) * core.chip.cube_unit.fractal_k_bytes
            ends = zip(converters, cubes, strict=True)
            rings = [
                launch.sized_ring("converted", ours, [cube], 2, tiles, held_bytes) for ours, cube in ends
            ]
            views = [ring.tiles for ring in rings]
        for at, (node, stage) in enumerate(self._stages.items()):
            load = self._loads[node]
            held = core.held[node] = Held(rings, [own[at] for own in views])
            stage.sources[load] = own_home(load, self._feed.views(load), (), core.held[load].by(converters))
            stage.targets[node].append(own_home(node, held.views, (), held.by(converters)))
        if converted and converters == cubes:
            body = core.flow.scopes[self._dot].body
            first = min(self._stages.values(), key=lambda stage: body.index(stage.segments[0]))
            first.run = partial(_pause_and_run, core.keys.loop.conversion_step_cycles)


def _last_offset(loop: Loop, at: Places) -> int:
    return (ceil_div(at.size(loop.whole), loop.step.room) - 1) * loop.step.room


def _all_but_the_last_round(loop: Loop, at: Places) -> Iterator[Places]:
    return loop.rounds(at.put(loop.whole, Place(at[loop.whole].start, _last_offset(loop, at))))


def _last_round(loop: Loop, at: Places) -> Iterator[Places]:
    whole, offset = at[loop.whole], _last_offset(loop, at)
    yield at.put(loop.step, Place(whole.start + offset, whole.size - offset))


def _pause_and_run(cycles: float, _: Segment, stream: Stream, meaning: Meaning, work: list[Work]) -> None:
    stream.pause(cycles)
    stream.vector_work(meaning, work)
