"""Running a launch's flat code without time: a stream goes on until it has to wait."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cubevec.checking.order import Clock, Token, meet
from cubevec.errors import DeadlockError
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.program.operands import Meaning, RingLayout


class _Instruction(NamedTuple):
    opcode: int
    target: int
    register: int
    row: int
    col: int


@dataclass(slots=True, eq=False)
class Walker:
    """One stream of one worker."""

    clock: Clock
    address: int
    registers: list[int]
    blocks_entered: int = 0
    passed: Counter[RingLayout] = field(default_factory=Counter)
    """How many slots of each ring it has handed on."""
    loops: dict[int, list[int]] = field(default_factory=dict)
    """For each loop's register: its count, and the rounds left."""

    def slot(self, ring: RingLayout) -> int:
        """The slot of a ring that it holds."""
        return self.passed[ring] % ring.slots


Executed = tuple[Walker, int, Meaning]
"""An instruction that touches data: who runs it, its opcode, and what it means."""


def walk(launch: fmt.Launch) -> Iterator[Executed]:
    """Every such instruction, in one order that the waits allow. Dynamic blocks go round-robin."""
    return _Walk(launch).run()


class _Walk:
    def __init__(self, launch: fmt.Launch) -> None:
        self.launch, roles = launch, len(launch.stream_names)
        self.code = list(map(_Instruction, *(launch.code[name].tolist() for name in _Instruction._fields)))
        terms = launch.terms.tolist()
        self.expressions = [
            Affine(constant, tuple(term[:2] for term in terms[first:end]), divisor=divisor)
            for constant, first, end, divisor in launch.expressions.tolist()
        ]
        dealt = launch.block_workers
        self.blocks: dict[int, list[int]] = {worker: [] for worker in range(launch.workers)}
        for block, worker in enumerate(
            (np.arange(len(launch.block_bodies)) % launch.workers if dealt is None else dealt).tolist()
        ):
            self.blocks[worker].append(block)
        credit, released = Token([0] * 2 * roles, 0), list[dict[int, list[int]]]()
        credits = launch.semaphores["credits"].tolist()
        self.tokens = [[deque([credit] * count) for count in credits] for _ in self.blocks]
        self.ready: deque[Walker] = deque()
        for worker in self.blocks:
            registers = [worker * (at == fmt.WORKER_REGISTER) for at in range(fmt.REGISTERS)]
            for role, start in enumerate(launch.stream_starts):
                self.ready.append(
                    Walker(Clock(worker, role, credit.epochs, released), start, registers.copy())
                )
        self.waiting: dict[tuple[int, int], Walker] = {}
        self.at_barrier: list[Walker] = []

    def run(self) -> Iterator[Executed]:
        while self.ready:
            yield from self._advance(self.ready.pop())
        for (_, semaphore), walker in self.waiting.items():
            self._deadlock(walker, self.launch.semaphore_names[semaphore])
        for walker in self.at_barrier:
            self._deadlock(walker, "a barrier")

    def _advance(self, walker: Walker) -> Iterator[Executed]:
        while True:
            op, meaning = self.code[walker.address], self.launch.meanings.get(walker.address)
            if op.opcode == fmt.WAIT and not self._wait(walker, op.target):
                return
            walker.address += 1
            if op.opcode == fmt.SIGNAL:
                self._signal(walker, op.target)
            elif op.opcode == fmt.BARRIER:
                self._arrive(walker)
                return
            elif op.opcode > fmt.BARRIER and not self._steer(walker, op):
                return
            if meaning and meaning.operation == "pass_slot":
                walker.passed[meaning.attributes["ring"]] += 1
            elif meaning and (meaning.output or meaning.inputs):
                yield walker, op.opcode, meaning

    def _wait(self, walker: Walker, semaphore: int) -> bool:
        if tokens := self.tokens[walker.clock.worker][semaphore]:
            walker.clock.join(tokens.popleft())
            return True
        self.waiting[walker.clock.worker, semaphore] = walker
        return False

    def _signal(self, walker: Walker, semaphore: int) -> None:
        self.tokens[walker.clock.worker][semaphore].append(walker.clock.publish())
        if woken := self.waiting.pop((walker.clock.worker, semaphore), None):
            self.ready.append(woken)

    def _arrive(self, walker: Walker) -> None:
        self.at_barrier.append(walker)
        if len(self.at_barrier) == self.launch.barrier_streams:
            meet(each.clock for each in self.at_barrier)
            self.ready += self.at_barrier
            self.at_barrier = []

    def _steer(self, walker: Walker, op: _Instruction) -> bool:
        """Returns whether the stream goes on."""
        registers = walker.registers
        if op.opcode == fmt.LOOP:
            if (count := self.expressions[op.row].evaluate(registers)) > 0:
                walker.loops[op.register] = [count, count]
                registers[op.register] = self.expressions[op.col].evaluate(registers) % count
            else:
                walker.address = op.target
        elif op.opcode == fmt.REPEAT:
            loop = walker.loops[op.register]
            loop[1] -= 1
            if loop[1]:
                registers[op.register], walker.address = (registers[op.register] + 1) % loop[0], op.target
        elif op.opcode == fmt.ADVANCE:
            registers[op.register] = (registers[op.register] + 1) % op.target
        elif op.opcode == fmt.LOOK_UP:
            entry = op.target + self.expressions[op.row].evaluate(registers)
            registers[fmt.LOOKUP_REGISTER] = int(self.launch.lookups[entry])
        elif op.opcode == fmt.JUMP:
            walker.address = op.target
        return op.opcode != fmt.ENTER or self._enter(walker)

    def _enter(self, walker: Walker) -> bool:
        launch, blocks = self.launch, self.blocks[walker.clock.worker]
        if walker.blocks_entered == len(blocks):
            return False
        block = blocks[walker.blocks_entered]
        walker.blocks_entered += 1
        fields = launch.block_fields[block].tolist()
        walker.registers[fmt.FIRST_FIELD : fmt.FIRST_FIELD + len(fields)] = fields
        walker.address = int(launch.entries[launch.block_bodies[block], walker.clock.role])
        return True

    def _deadlock(self, walker: Walker, awaited: str) -> None:
        name = self.launch.stream_names[walker.clock.role]
        raise DeadlockError(f"launch '{self.launch.name}' never ends: {name} waits for {awaited}")
