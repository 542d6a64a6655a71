"""NVIDIA machine code, and which scope of the kernel each of its instructions runs in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import NamedTuple

from cubevec.hardware.prices import THREADS_A_WARP
from cubevec.ops.triton.arithmetic import constant
from cubevec.ops.triton.ir import ACCESSES, DOTS, IrLoop, IrOp, IrScope, bytes_of, tile_of
from cubevec.ops.triton.parser import Parsed

_TOKEN = re.compile(
    r'//## File "[^"]*", line (?P<line>\d+)|^(?P<label>\.L\w+):'
    r"|/\*[0-9a-f]+\*/\s+(?P<guard>@\S+ )?(?P<opcode>[\w.]+)(?P<operands>[^;]*);\s*/\*.*\*/\s*/\* (?P<high>0x\w+)",
    re.MULTILINE,
)
_NO_SCOREBOARD = 7
GLOBAL_ACCESSES = ("LDG", "LDGSTS", "STG", "RED", "REDG", "ATOMG", "ATOM", "LD", "ST")
COPY_ENGINE = ("UTMALDG", "UTMASTG", "UTMAREDG")


class MachineInstruction(NamedTuple):
    """With what the compiler tells the scheduler about it."""

    name: str
    """Its opcode without the modifiers."""
    opcode: str
    operands: str
    guarded: bool
    line: int
    """Of the IR."""
    stall_cycles: int
    """The least until its warp's next instruction."""
    writes: int | None
    reads: int | None
    """The scoreboards that are busy until its results are there, and until it has read its operands."""
    waits: int
    """A bit for each scoreboard that it waits for."""
    target: int | None = None

    @property
    def thread_bytes(self) -> int:
        """What each thread moves, if it is a load or a store."""
        if self.name in ("LDSM", "STSM"):
            return 4 * int(last) if (last := self.opcode.rpartition(".")[2]) in ("2", "4") else 4
        if found := re.search(r"\.F(\d\d)x(\d)", self.opcode):
            return int(found[1]) * int(found[2]) // 8
        return int(found[1]) // 8 if (found := re.search(r"\.[US]?(8|16|64|128)\b", self.opcode)) else 4


@dataclass
class ScopeCode:
    """A scope's own instructions, with the scopes inside it in their places."""

    parts: list[MachineInstruction | IrScope] = field(default_factory=list)
    unrolled: float = 1
    """How many of the scope's steps they make."""

    @property
    def instructions(self) -> list[MachineInstruction]:
        """Without the inner scopes."""
        return [part for part in self.parts if isinstance(part, MachineInstruction)]


@lru_cache(maxsize=16)
def read_sass(text: str) -> tuple[MachineInstruction, ...]:
    """The output of `nvdisasm -c -hex -g`, up to the subroutines that follow the kernel's last exit."""
    code: list[MachineInstruction] = []
    labels, line = {}, 0
    for found in _TOKEN.finditer(text):
        if found["line"]:
            line = int(found["line"])
        elif found["label"]:
            labels[found["label"]] = len(code)
        else:
            control, opcode = int(found["high"], 16) >> 41, found["opcode"]
            code.append(
                MachineInstruction(
                    name="NOP" if found["guard"] == "@!PT " else opcode.partition(".")[0],  # which never runs
                    opcode=opcode,
                    operands=found["operands"],
                    guarded=bool(found["guard"]),
                    line=line,
                    stall_cycles=control & 15,
                    writes=_scoreboard(control >> 5),
                    reads=_scoreboard(control >> 8),
                    waits=control >> 11 & 63,
                )
            )
    for at, each in enumerate(code):
        if each.name == "BRA" and (label := re.search(r"\.L\w+", each.operands)):
            code[at] = each._replace(target=labels[label[0]])
    last_exit = max(at for at, each in enumerate(code) if each.name == "EXIT")
    end = next(
        at for at in range(last_exit, len(code)) if code[at].name in ("EXIT", "BRA") and not code[at].guarded
    )
    return tuple(code[: end + 1])


def _scoreboard(bits: int) -> int | None:
    return None if bits & 7 == _NO_SCOREBOARD else bits & 7


def code_by_scope(code: Sequence[MachineInstruction], parsed: Parsed, warps: int) -> dict[IrScope, ScopeCode]:
    """The compiler moves work out of loops and into them, so an instruction's place counts before its line."""
    loops, left_out = _machine_loops(code, parsed)
    left_out |= set(_slow_paths(code, parsed))
    found: dict[IrScope, ScopeCode] = defaultdict(ScopeCode)
    places: dict[IrScope, list[int]] = defaultdict(list)
    positions: dict[IrScope, list[tuple[float, MachineInstruction | IrScope]]] = defaultdict(list)
    for at, instruction in enumerate(code):
        if at not in left_out:
            scope = _scope_of(at, _own_scope(instruction, parsed), loops)
            positions[scope].append((at, instruction))
            for each in scope.outwards():
                places[each].append(at)
    for scope in (part for part in parsed.body.walk() if isinstance(part, IrScope)):
        assert scope.parent
        own = places[scope] or places[scope.parent][-1:] or [0]
        positions[scope.parent].append((own[len(own) // 2] + 0.5, scope))
    for scope, parts in positions.items():
        found[scope].parts = [part for _, part in sorted(parts, key=lambda pair: pair[0])]
    for scope in (part for part in parsed.body.walk() if isinstance(part, IrScope)):
        assert scope.parent
        found[scope].unrolled = _unrolled(scope, found, scope in loops, parsed, warps)
    return found


def _own_scope(instruction: MachineInstruction, parsed: Parsed) -> IrScope:
    part = parsed.by_line.get(instruction.line, parsed.body)
    return part.scope if isinstance(part, IrOp) else part


def _machine_loops(
    code: Sequence[MachineInstruction], parsed: Parsed
) -> tuple[dict[IrScope, range], set[int]]:
    """The longest machine loop of each loop; and the others, which only take the steps that unrolling leaves over."""
    spans: dict[IrScope, list[range]] = defaultdict(list)
    for at, instruction in enumerate(code):
        if instruction.target is None or instruction.target > at:
            continue
        span, loop = range(instruction.target, at + 1), _own_scope(instruction, parsed).loop
        spins = len({code[each].line for each in span}) == 1
        if isinstance(loop, IrLoop) and not spins:
            spans[
                loop.outer if getattr(loop.outer, "flattened", False) and _fused(loop, span, code) else loop
            ].append(span)
    longest = {loop: max(own, key=len) for loop, own in spans.items()}
    others = {at for loop, own in spans.items() for span in own for at in span if at not in longest[loop]}
    return longest, others


def _fused(loop: IrLoop, span: range, code: Sequence[MachineInstruction]) -> bool:
    return not any(each.target is not None and each.target <= span.start for each in code[span.stop :])


def _slow_paths(code: Sequence[MachineInstruction], parsed: Parsed) -> Iterator[int]:
    """What a division or a transcendental skips for all but extreme values: a call, or a loop."""
    for at, instruction in enumerate(code):
        if instruction.guarded and instruction.target is not None and instruction.target > at:
            skipped = code[at + 1 : instruction.target]
            op = parsed.by_line.get(instruction.line)
            is_rare = any(
                each.name == "CALL" or (each.target or len(code)) <= instruction.target - 2
                for each in skipped
            )
            alone = {each.line for each in skipped} == {instruction.line}
            if is_rare and alone and isinstance(op, IrOp) and op.name not in (*ACCESSES, *DOTS):
                yield from range(at + 1, instruction.target)


def _scope_of(at: int, own: IrScope, loops: dict[IrScope, range]) -> IrScope:
    for scope in list(own.outwards()):
        if scope in loops and at not in loops[scope] and scope.parent:
            own = scope.parent
    around = [loop for loop, span in loops.items() if at in span and loop not in own.outwards()]
    return min(around, key=lambda loop: len(loops[loop]), default=own)


def _unrolled(
    scope: IrScope, found: dict[IrScope, ScopeCode], loops: bool, parsed: Parsed, warps: int
) -> float:
    """Told by how often the code moves each tile. Threads may also share elements, so the least count holds."""
    assert scope.parent
    if not isinstance(scope, IrLoop):
        return found[scope.parent].unrolled
    if not loops and scope.bounds and all(bound.op.name == "arith.constant" for bound in scope.bounds):
        steps = range(*(int(constant(bound.op)[0]) for bound in scope.bounds))
        return max(1, len(steps)) * found[scope.parent].unrolled
    moved: dict[IrOp, int] = defaultdict(int)
    for instruction in found[scope].instructions:
        op = parsed.by_line.get(instruction.line)
        if instruction.name in GLOBAL_ACCESSES and isinstance(op, IrOp) and op.name in ACCESSES:
            moved[op] += instruction.thread_bytes
    if not moved or scope.ops(*DOTS):
        return 1
    threads = warps * THREADS_A_WARP
    once = {op: max(1, prod(tile_of(op)[0]) / threads) * bytes_of(tile_of(op)[1]) for op in moved}
    return max(1, round(min(moved[op] / once[op] for op in moved)))
