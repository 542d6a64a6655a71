"""The backend of NVIDIA's cores: a launch is laid out as its machine code runs."""

from functools import cache, partial
from itertools import dropwhile, takewhile
from math import prod

import numpy as np

from cubevec.arithmetic import ceil_div, round_up
from cubevec.errors import BufferOverflowError
from cubevec.hardware import prices
from cubevec.hardware.core import Core, Warps
from cubevec.hardware.prices import THREADS_A_WARP
from cubevec.ops.triton import l1
from cubevec.ops.triton.analysed import Analysed
from cubevec.ops.triton.case import KernelVariant, MachineCode
from cubevec.ops.triton.events import (
    AccessEvents,
    AwaitProducts,
    Barrier,
    Event,
    Products,
    Script,
    is_queued_product,
    pipelined_loads,
)
from cubevec.ops.triton.groups import Signals, WarpGroups
from cubevec.ops.triton.ir import ATOMICS, DOTS, LOADS, IrBranch, IrLoop, IrOp, IrScope, product_of
from cubevec.ops.triton.issuing import Issuer, Stretch
from cubevec.ops.triton.placing import Route, place_in_bytes
from cubevec.ops.triton.sass import code_by_scope, read_sass
from cubevec.ops.triton.warp_access import WarpAccess
from cubevec.program import format as fmt
from cubevec.program.blocks import Blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.listing import Listing
from cubevec.program.operands import Meaning
from cubevec.program.streams import Stream

_REGISTER_BYTES, _REGISTERS_AT_A_TIME = 4, 8


def occupancy(core: Core, spec: Warps, kernel: KernelVariant, machine: MachineCode) -> dict[str, int]:
    """How many blocks each of a core's resources has room for."""
    warp_bytes = round_up(machine.registers, _REGISTERS_AT_A_TIME) * THREADS_A_WARP * _REGISTER_BYTES
    warps = core.capacity_bytes("vector") // spec.schedulers // warp_bytes * spec.schedulers
    shared_bytes = machine.shared_bytes + spec.reserved_shared_bytes
    needs = {"staging": shared_bytes, "vector": warp_bytes * round_up(kernel.warps, spec.schedulers)}
    for use in ("staging", "vector"):
        if needs[use] > core.capacity_bytes(use):
            raise BufferOverflowError(kernel.name, core.buffer_for(use), needs[use], core.capacity_bytes(use))
    return {
        "slots for blocks": core.max_blocks,
        "slots for warps": max(1, core.max_warps // kernel.warps),
        "registers": warps // kernel.warps,
        "shared memory": core.capacity_bytes("staging") // shared_bytes,
    }


class CompiledLaunch:
    """The first group of warps issues the block's accesses, but a load that runs ahead has a stream of its own."""

    def __init__(
        self, builder: ProgramBuilder, analysed: Analysed, spec: Warps, machine: MachineCode
    ) -> None:
        self._analysed, self._spec, self._machine = analysed, spec, machine
        chip, kernel, blocks = builder.chip, analysed.launch.kernel, analysed.tour.blocks
        self._room = occupancy(chip.vector_core, spec, kernel, machine)
        resident = min(*self._room.values(), ceil_div(blocks, chip.vector_core.count))
        self._launch = launch = builder.launch(kernel.name, [chip.vector_kind], resident=resident)
        self._core, self._sass = launch.cores[0], read_sass(machine.sass)
        launch.block_start_ns = spec.block_start_ns
        register_bytes = machine.registers * _REGISTER_BYTES * THREADS_A_WARP * kernel.warps
        launch.buffer_bytes[0, self._core.spec.buffer_for("staging")] += resident * machine.shared_bytes
        launch.buffer_bytes[0, self._core.spec.buffer_for("vector")] += resident * register_bytes

        queues = any(map(is_queued_product, self._sass))
        groups = (
            max(1, kernel.warps // spec.schedulers)
            if any(each.name.endswith("GMMA") for each in self._sass)
            else 1
        )
        self._groups = WarpGroups(launch, spec, groups, queues, analysed.row)
        self._ahead = pipelined_loads(analysed.parsed, machine.loads_ahead)
        l1_bytes = max(0, self._core.spec.capacity_bytes("staging") - resident * machine.shared_bytes)
        spilled_bytes = resident * kernel.warps * THREADS_A_WARP * machine.spilled_bytes
        issuer = partial(Issuer, chip, spec, kernel.warps, groups, spilled_bytes > l1_bytes)
        self._scripts = {
            scope: Script(scope, code, analysed.parsed, issuer(), chip, self._ahead)
            for scope, code in code_by_scope(self._sass, analysed.parsed, kernel.warps).items()
        }
        self._placed = place_in_bytes(builder, list(analysed.footprints.values()), analysed.tour)
        self._route = Route(analysed.tour, launch.lookups)
        self._accesses = {
            op: WarpAccess(
                self._core,
                spec,
                placed,
                [each for each in self._sass if each.line == op.line],
                l1.miss_share(op, self._placed, l1_bytes, launch.groups, blocks / launch.groups / resident),
            )
            for op, placed in self._placed.items()
        }
        self._declare_loaders()

    def write(self) -> None:
        """Deal the blocks, and write their body."""
        launch, chip, body = self._launch, self._launch.chip, self._analysed.body
        launch.deal(Blocks({}, {"block": np.arange(self._analysed.tour.blocks)}), "dynamic")
        if any(isinstance(event, Products) for script in self._scripts.values() for event in script.events):
            self._groups.speed = self._core.cube_speed
        elif not body.ops(*DOTS):
            self._groups.speed = self._spec.speed_without_cube
        with launch.body():
            starting = prices.in_cycles(chip, 0, 0, self._spec.block_interval_ns * 1e3 / chip.cycle_ps)
            starting |= {"cause": fmt.LAUNCH, "resource": fmt.BY_LAUNCH}
            dots = body.ops(*DOTS)
            flops = (
                sum(2 * prod(product_of(dot)) * self._route.runs(dot.scope) for dot in dots)
                / launch.dealt.count
            )
            self._groups.streams[0].work(
                self._core.pipe("scalar"), starting, Meaning("start_block"), flops=flops
            )
            self._write_scope(body)

    def annotate(self, listing: Listing) -> None:
        """Add what the compiler's output shows."""
        machine, row = self._machine, self._analysed.row
        limit = min(self._room, key=self._room.__getitem__)
        listing.facts |= {"registers": machine.registers, "spilled_bytes": machine.spilled_bytes}
        listing.facts |= {"shared_bytes": machine.shared_bytes, "instructions": len(self._sass)}
        listing.facts |= {"blocks_per_core": self._room[limit], "limited_by": limit}
        for each in self._sass:
            if each.name in ("STL", "LDL") and machine.spilled_bytes:
                listing.lines[row(each.line)].problems["spilling registers"] = None
        for op, access in self._accesses.items():
            problems = listing.lines[row(op.line)].problems
            if (
                op.name in LOADS
                and op.scope.loop.parent
                and op not in self._ahead
                and access.miss_share > 0.5
            ):
                problems["not pipelined: each step waits for this load"] = None
            if problem := access.problem(self._analysed.launch.kernel.warps):
                problems[f"not coalesced: {problem}"] = None

    def _declare_loaders(self) -> None:
        warps = self._groups.streams
        loader = cache(lambda steps: self._core.stream(f"loads {steps} ahead"))
        self._rings: dict[IrOp, tuple[Stream, Signals, Signals]] = {}
        self._gates: dict[IrScope, dict[Stream, Signals]] = {}
        for op, steps in self._ahead.items():
            if op in self._placed:
                stream, loop = loader(steps), op.scope.loop
                free = Signals("room for a load", warps[0], [stream], steps + 2, steps)
                self._rings[op] = stream, free, Signals("a load", stream, warps, steps + 4)
                if isinstance(loop, IrLoop) and not getattr(loop.outer, "flattened", False):
                    gates = self._gates.setdefault(loop, {})
                    gates[stream] = gates.get(stream) or Signals("its loop", warps[0], [stream], 4 + steps)
        self._opened: set[IrScope] = set()

    def _write_scope(self, scope: IrScope) -> None:
        groups, script, queued = self._groups, self._scripts[scope], self._groups.queued
        loads = _DirectLoads(groups, scope)
        for at, event in enumerate(script.events):
            match event:
                case Stretch():
                    groups.run(event, 1 / script.unrolled)
                case AccessEvents(action, op) if op in self._placed:
                    self._write_access(action, op, loads, script.events[at + 1 :])
                case Products():
                    groups.multiply(event)
                case AwaitProducts(left, line):
                    groups.await_products(left, line)
                case Barrier(line):
                    groups.meet(line)
                case IrScope() if event.ops() and self._route.runs(event):
                    loads.await_unless_later(script.events[at + 1 :])
                    self._write_inner(event)
        loads.await_unless_later([])
        groups.keep_queued(queued, scope.line)
        groups.flush()

    def _write_inner(self, scope: IrScope) -> None:
        groups = self._groups
        self._open_gates(scope)
        groups.flush()
        for gate in self._gates.get(scope, {}).values():
            gate.wait()
        if isinstance(scope, IrLoop):
            groups.keep_queued(self._left_queued(scope), scope.line)
        self._route.enter(scope)
        for _ in self._route.rounds(self._launch, scope):
            groups.in_step = False
            self._write_scope(scope)
            if not any(isinstance(event, Barrier) for event in self._scripts[scope].events):
                groups.meet(scope.line)  # or one group could run ahead without bound

    def _left_queued(self, scope: IrScope) -> int:
        """How many batches of products a step of the loop leaves to the next."""
        queued = 0
        for event in self._scripts[scope].events:
            if isinstance(event, Products):
                queued += 1
            elif isinstance(event, AwaitProducts):
                queued = min(queued, event.left)
        return queued

    def _open_gates(self, loop: IrScope) -> None:
        if loop in self._gates and loop not in self._opened:
            self._opened.add(loop)
            self._groups.flush()
            for gate in self._gates[loop].values():
                gate.go()

    def _write_access(self, action: str, op: IrOp, loads: "_DirectLoads", later: list[Event]) -> None:
        groups = self._groups
        if action == "start":
            self._open_gates(op.scope)
        elif op in self._rings:
            groups.flush()
            stream, free, full = self._rings[op]
            if action == "await":
                full.wait(groups.meaning("load", {op.line: 1}))
            else:
                free.go()
                free.wait()
                self._transfer(stream, op)
                full.landed()
        elif action == "await":
            loads.await_load(op)
        else:
            groups.flush()
            self._transfer(
                groups.streams[0], op, _cycles_of_use(op, later) / self._scripts[op.scope].unrolled
            )
            is_needed = isinstance(op.scope, IrBranch) or any(isinstance(each, IrScope) for each in later)
            if AccessEvents("await", op) in later or (op.name in LOADS and is_needed):
                loads.add(op)

    def _transfer(self, stream: Stream, op: IrOp, overlap_cycles: float = 0) -> None:
        placed, access = self._placed[op], self._accesses[op]
        region = placed.tensor.tile(0, self._route.origin(placed), placed.rows, placed.cols)
        name = "load" if op.name in LOADS else "store"
        meaning = Meaning(name, region, attributes=self._groups.meaning(name, {op.line: 1}).attributes)
        extras = {"profiled": int(stream.index == 0)}
        stream.repriced_transfer(
            access.path, region, meaning, lambda price: access.price(price, overlap_cycles) | extras
        )


def _cycles_of_use(load: IrOp, later: list[Event]) -> float:
    """The warps' work between their wait for a load and the next event that needs all of its tile."""
    following = dropwhile(lambda each: each != AccessEvents("await", load), later)
    working = takewhile(lambda each: isinstance(each, Stretch | AccessEvents), following)
    return sum(each.cycles for each in working if isinstance(each, Stretch))


class _DirectLoads:
    """Loads that the warps issue and then wait for, in order, within one scope."""

    def __init__(self, groups: WarpGroups, scope: IrScope) -> None:
        self._groups, self._pending = groups, list[IrOp]()
        slots = 4 + 2 * len(scope.ops(*LOADS, *ATOMICS))
        self._channel = cache(lambda: Signals("a load", groups.streams[0], groups.streams, slots))

    def add(self, load: IrOp) -> None:
        self._channel().landed()
        self._pending.append(load)

    def await_load(self, load: IrOp) -> None:
        while load in self._pending:
            self._groups.flush()
            self._channel().wait(self._groups.meaning("load", {self._pending.pop(0).line: 1}))

    def await_unless_later(self, later: list[Event]) -> None:
        for load in [each for each in self._pending if AccessEvents("await", each) not in later]:
            self.await_load(load)
