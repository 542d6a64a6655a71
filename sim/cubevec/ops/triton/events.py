"""A scope's machine code as stretches of instructions between events: accesses, waits, products and barriers."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple

from cubevec.hardware import prices
from cubevec.hardware.chip import Chip
from cubevec.ops.triton.ir import ACCESSES, DOTS, LOADS, IrLoop, IrOp, IrScope, product_of
from cubevec.ops.triton.issuing import Issuer, Stretch, cube_cycles, product_shape
from cubevec.ops.triton.parser import Parsed
from cubevec.ops.triton.sass import COPY_ENGINE, GLOBAL_ACCESSES, MachineInstruction, ScopeCode


class AccessEvents(NamedTuple):
    """`issue` starts it; of a load that runs ahead, the one for a later step. `start` lets such loads begin."""

    action: Literal["issue", "await", "start"]
    op: IrOp


@dataclass
class Products:
    """Instructions that an asynchronous cube has been given together."""

    line: int
    cycles: float = 0
    port_cycles: float = 0
    count: int = 0
    has_result: bool = True
    """If not, they are only the first part of a batch."""


class AwaitProducts(NamedTuple):
    """Until only so many batches of products are left."""

    left: int
    line: int


class Barrier(NamedTuple):
    """All of a block's warps meet."""

    line: int


Event = Stretch | AccessEvents | Products | AwaitProducts | Barrier | IrScope


def is_queued_product(instruction: MachineInstruction) -> bool:
    """Whether the cube runs it while its warps go on."""
    return bool(re.fullmatch(r"\wGMMA|UTC\wMMA", instruction.name))


class Script:
    """The events of one scope. `ahead` has the loads that the compiler pipelined, and gains those that it unrolled."""

    def __init__(
        self,
        scope: IrScope,
        code: ScopeCode,
        parsed: Parsed,
        issuer: Issuer,
        chip: Chip,
        ahead: dict[IrOp, int],
    ) -> None:
        self.events: list[Event] = []
        self.unrolled = code.unrolled
        self._scope, self._by_line, self._issuer, self._chip, self._ahead = (
            scope,
            parsed.by_line,
            issuer,
            chip,
            ahead,
        )
        self._own = [part for part in scope.body if isinstance(part, IrOp) and part.name in ACCESSES]
        self._counts = Counter((each.line, _kind(each)) for each in code.instructions)
        self._issued: Counter[IrOp] = Counter()
        self._awaited: set[IrOp] = set()
        self._boards: dict[IrOp, int] = {}
        self._batch: Products | None = None
        self._long_batches: list[tuple[Products, float, Event]] = []
        for part in code.parts:
            if isinstance(part, IrScope):
                self._add(part)
            else:
                self._read(part)
        self._finish()

    def _read(self, instruction: MachineInstruction) -> None:
        op, kind = self._by_line.get(instruction.line), _kind(instruction)
        op = op if isinstance(op, IrOp) else None
        for load in [each for each, boards in self._boards.items() if boards & instruction.waits]:
            self._await(load)
        if kind == "wait":
            self._read_wait(instruction, op)
        simulated = kind == "access" and (op not in self._awaited or op in self._ahead or self.unrolled > 1)
        self._issuer.run(instruction, simulated)
        if kind == "access" and op:
            self._read_access(instruction, op)
        elif kind == "product":
            self._read_product(instruction, op)
        elif instruction.name == "BAR":
            self._add(Barrier(instruction.line))

    def _read_wait(self, instruction: MachineInstruction, op: IrOp | None) -> None:
        if instruction.name == "WARPGROUP":
            self._add(AwaitProducts(int(instruction.operands.split(",")[-1], 16), instruction.line))
        elif op and op.name in DOTS:  # a cube that signals a barrier is left one step behind in a loop
            self._add(
                AwaitProducts(
                    int(isinstance(self._scope, IrLoop) and len(self._scope.ops(*DOTS)) == 1), op.line
                )
            )
        else:
            # The compiler merges waits, so one stands for all the copies that have none of their own.
            for load in (each for each in self._own if each.name in LOADS and each not in self._boards):
                begun = load in self._ahead or load in self._issued
                if begun and (load is op or not self._counts[load.line, "wait"]):
                    self._await(load)

    def _read_access(self, instruction: MachineInstruction, op: IrOp) -> None:
        is_own = op in self._own
        if op not in self._issued and (is_own or (op in self._ahead and op.scope.parent is self._scope)):
            self._add(AccessEvents("issue" if is_own else "start", op))
        self._issued[op] += 1
        waits_in_registers = instruction.writes is not None and instruction.name in GLOBAL_ACCESSES
        if is_own and waits_in_registers and instruction.name != "LDGSTS" and op not in self._awaited:
            self._boards[op] = self._boards.get(op, 0) | 1 << (instruction.writes or 0)

    def _read_product(self, instruction: MachineInstruction, op: IrOp | None) -> None:
        cube, batch = self._chip.cube_unit, self._batch or Products(instruction.line)
        if self._batch is None:
            self._add(batch)
        batch.count += 1
        if shape := product_shape(instruction):
            in_registers = not re.match(r"\s*R\d+, gdesc", instruction.operands)
            reading = prices.operand_cycles(cube, shape[:2], cube.fractal_k_bytes, in_registers, False)
            batch.cycles += cube_cycles(self._chip, instruction, prod(shape)) / self.unrolled
            batch.port_cycles += reading / self.unrolled
        elif op and op.name in DOTS:
            macs = prod(product_of(op)) / self._counts[op.line, "product"]
            batch.cycles += cube_cycles(self._chip, instruction, macs)
        is_last = (
            "gsb" in instruction.operands
            if shape
            else batch.count == self._counts[instruction.line, "product"]
        )
        self._batch = None if is_last else batch
        if is_last and batch.count > (room := cube.queued_instructions or batch.count):
            self._add(AwaitProducts(1, batch.line))
            self._long_batches.append((batch, 1 - room / batch.count, self.events[-1]))

    def _split(self, batch: Products, share: float, handing_over: Event) -> None:
        """Only a batch's last few instructions can queue, which matters unless its warps then wait for it anyway."""
        start, end = (
            next(at for at, each in enumerate(self.events) if each is one) for one in (batch, handing_over)
        )
        following = next((each for each in self.events[end + 1 :] if not isinstance(each, Stretch)), None)
        if isinstance(following, AwaitProducts) and not following.left:
            del self.events[end]
        else:
            self.events[start : start + 1] = [
                Products(batch.line, batch.cycles * part, batch.port_cycles * part, has_result=is_last)
                for part, is_last in ((share, False), (1 - share, True))
            ]

    def _await(self, load: IrOp) -> None:
        self._boards.pop(load, None)
        if load in self._awaited:
            return
        self._awaited.add(load)
        if self.unrolled > 1 and load not in self._ahead and isinstance(self._scope, IrLoop):
            steps = self._issued[load] * self.unrolled // max(1, self._counts[load.line, "access"])
            if steps > 1:
                self._ahead[load] = int(steps) - 1
        self._add(AccessEvents("await", load))

    def _add(self, event: Event) -> None:
        if (stretch := self._issuer.cut()).cycles_by_line:
            self.events.append(stretch)
        self.events.append(event)

    def _finish(self) -> None:
        """An access whose instructions lie elsewhere still moves its bytes."""
        if (stretch := self._issuer.cut()).cycles_by_line:
            self.events.append(stretch)
        for long_batch in self._long_batches:
            self._split(*long_batch)
        for op in self._own:
            if op in self._ahead and op not in self._awaited:
                self.events.insert(0, AccessEvents("await", op))
            if op not in self._issued:
                self.events.append(AccessEvents("issue", op))


def _kind(instruction: MachineInstruction) -> str:
    if instruction.name in (*GLOBAL_ACCESSES, *COPY_ENGINE):
        return "access"
    if is_queued_product(instruction):
        return "product"
    return "wait" if re.match(r"DEPBAR|WARPGROUP.DEPBAR|SYNCS.PHASECHK", instruction.opcode) else ""


def pipelined_loads(parsed: Parsed, loads_ahead: Mapping[int, int]) -> dict[IrOp, int]:
    """How many steps ahead each runs."""
    found = {parsed.by_line.get(line): steps for line, steps in loads_ahead.items()}
    return {
        op: steps
        for op, steps in found.items()
        if isinstance(op, IrOp) and op.name in LOADS and isinstance(op.scope.loop, IrLoop)
    }
