"""From a launch as it was written to flat arrays: each stream gets its own copy of the loops it works in."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cubevec.errors import ProgramError
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import Loop, Node, Op, PipeRef, ops_in
from cubevec.program.operands import Meaning, Tensor
from cubevec.program.rings import Semaphore

_BLANK = dict.fromkeys(fmt.INSTRUCTION.names or (), 0) | {"ring": fmt.NOTHING}


def assemble(launch: LaunchBuilder, tensors: Sequence[Tensor], grids: fmt.Records) -> fmt.Launch:
    """The launch as the engines run it."""
    ops = [op for body in launch.bodies for op, _ in ops_in(body)]
    if not ops:
        raise ProgramError(f"launch '{launch.name}' has no instructions")
    code = _Code(launch, tensors, grids, _shared_pipes(ops, launch.resident))
    starts, entries = code.write_streams()
    instructions, flops = _totals(launch)
    if launch.block_workers is None:
        instructions += _dealing_instructions(launch)
    buffer_bytes: dict[str, int] = {}
    for (_, buffer), size_bytes in launch.buffer_bytes.items():
        buffer_bytes[buffer] = max(size_bytes, buffer_bytes.get(buffer, 0))
    sync = launch.chip.sync
    started_cores = np.arange(1, launch.groups + 1) * len(launch.kinds)
    start_ns = sync.launch_ns + max(core.spec.start_ns for core in launch.cores)
    start_ns += sync.cube_launch_ns if flops else 0
    return fmt.Launch(
        name=launch.name,
        kinds=launch.kinds,
        follows=launch.follows,
        first_group=launch.first_group,
        groups=launch.groups,
        resident=launch.resident,
        group_start_ps=np.rint((start_ns + sync.core_start_ns * started_cores) * 1e3).astype(np.int64),
        stream_names=tuple(stream.name for stream in launch.streams),
        stream_starts=starts,
        code=np.array([tuple(fields.values()) for fields in code.instructions], fmt.INSTRUCTION),
        hops=np.array(code.hops, fmt.HOP),
        expressions=np.array(code.expressions, fmt.EXPRESSION),
        terms=np.array(code.terms, fmt.TERM),
        lookups=np.array(launch.lookups, np.int64),
        semaphores=np.array([(s.consumer, s.slots, s.credits) for s in code.semaphores], fmt.SEMAPHORE),
        semaphore_names=tuple(semaphore.name for semaphore in code.semaphores),
        barrier_streams=len({op.stream for op in ops if op.opcode == fmt.BARRIER})
        * launch.groups
        * launch.resident,
        entries=entries,
        block_bodies=launch.block_bodies,
        block_fields=launch.block_fields,
        field_names=launch.field_names,
        body_extents=tuple(launch.body_extents),
        block_workers=launch.block_workers,
        rings=tuple(launch.rings),
        meanings=code.meanings,
        buffer_bytes=buffer_bytes,
        instructions=instructions,
        flops=flops,
    )


def _shared_pipes(ops: Sequence[Op], resident: int) -> set[PipeRef]:
    users: dict[PipeRef, set[int]] = defaultdict(set)
    for op in ops:
        if op.pipe is not None:
            for pipe in (op.pipe, *(hop.pipe for hop in op.hops)):
                users[pipe].add(op.stream)
    return {pipe for pipe, streams in users.items() if len(streams) * resident > 1 or pipe.stride == 0}


def _totals(launch: LaunchBuilder) -> tuple[int, int]:
    """Instructions and useful flops over all blocks."""
    instructions = flops = 0
    for number, body in enumerate(launch.bodies):
        fields = launch.block_fields[launch.block_bodies == number]
        repeats: dict[tuple[Affine, ...], int] = {}
        for op, counts in ops_in(body):
            if counts not in repeats:
                repeats[counts] = _repeats(counts, fields)
            instructions += repeats[counts] * (op.opcode <= fmt.BARRIER)
            flops += repeats[counts] * op.flops
    return instructions, flops


def _repeats(counts: Sequence[Affine], fields: fmt.Integers) -> int:
    registers: Any = [0] * fmt.FIRST_FIELD + list(fields.T)
    fixed, varying = 1, np.ones(len(fields))
    for count in counts:
        if count.terms:
            varying *= np.maximum(0, count.evaluate(registers))
        else:
            fixed *= max(0, count.constant)
    return fixed * int(varying.sum())


def _dealing_instructions(launch: LaunchBuilder) -> int:
    """A signal and a wait each way for every follower and block, and once more when none is left."""
    return (len(launch.streams) - 1) * (4 * len(launch.block_bodies) + 2 * launch.groups * launch.resident)


class _Code:
    def __init__(
        self, launch: LaunchBuilder, tensors: Sequence[Tensor], grids: fmt.Records, shared: set[PipeRef]
    ) -> None:
        self.instructions: list[dict[str, int]] = []
        self.meanings: dict[int, Meaning] = {}
        self.hops: list[tuple[int, ...]] = []
        self.expressions: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int]] = []
        self.semaphores = list(launch.semaphores)
        self._launch = launch
        self._shared = shared
        self._tensors = {tensor: number for number, tensor in enumerate(tensors)}
        self._batch_strides: list[int] = grids["batch_stride"].tolist()
        self._known_expressions: dict[Affine, int] = {}

    def write_streams(self) -> tuple[tuple[int, ...], fmt.Integers]:
        """Write every stream; returns where each starts, and where it enters each body."""
        launch = self._launch
        starts, entries = [], np.zeros((len(launch.bodies), len(launch.streams)), np.int64)
        for stream, (before, after) in enumerate(self._dealing()):
            starts.append(len(self.instructions))
            self._write(before, stream)
            self._add(opcode=fmt.ENTER, target=launch.block_workers is None)
            for number, body in enumerate(launch.bodies):
                entries[number, stream] = len(self.instructions)
                self._write([*body, *after], stream)
                self._add(opcode=fmt.JUMP, target=starts[-1])
        return tuple(starts), entries

    def _dealing(self) -> list[tuple[list[Node], list[Node]]]:
        """What each stream does before and after a block.

        Static streams each walk their worker's list. Under dynamic dealing the first stream takes a
        block once all have finished the last, and then lets the others go.
        """
        streams = self._launch.streams
        if self._launch.block_workers is not None:
            return [([Op(stream.index, fmt.NEXT_BLOCK, {})], []) for stream in streams]
        start_ps = max(1, round(self._launch.chip.sync.block_start_ns * 1e3))
        plans: list[tuple[list[Node], list[Node]]] = [
            ([Op(0, fmt.TAKE_BLOCK, {"hold_ps": start_ps, "ordered": 1})], [])
        ]
        for stream in streams[1:]:
            go, done = len(self.semaphores), len(self.semaphores) + 1
            self.semaphores.append(Semaphore("the next block", stream.index, 1))
            self.semaphores.append(Semaphore(f"{stream.name} to finish its block", 0, 1))
            plans[0][0].append(Op(0, fmt.SIGNAL, {"target": go, "cause": fmt.WAIT_BUFFER}))
            plans[0][1].append(Op(0, fmt.WAIT, {"target": done}))
            finished = Op(stream.index, fmt.SIGNAL, {"target": done, "cause": fmt.WAIT_BUFFER})
            plans.append(([Op(stream.index, fmt.WAIT, {"target": go})], [finished]))
        return plans

    def _write(self, nodes: Sequence[Node], stream: int) -> None:
        for node in nodes:
            if isinstance(node, Loop):
                self._write_loop(node, stream)
            elif node.stream == stream:
                self._write_op(node)

    def _write_loop(self, loop: Loop, stream: int) -> None:
        head = len(self.instructions)
        count, first = self._expression(loop.count), self._expression(loop.first)
        self._add(opcode=fmt.LOOP, register=loop.register, row=count, col=first)
        self._write(loop.nodes, stream)
        if len(self.instructions) == head + 1:
            self.instructions.pop()
            return
        self._add(opcode=fmt.REPEAT, register=loop.register, target=head + 1)
        self.instructions[head]["target"] = len(self.instructions)

    def _write_op(self, op: Op) -> None:
        if op.meaning:
            self.meanings[len(self.instructions)] = op.meaning
        fields = self._add(opcode=op.opcode, **op.fields)
        if op.pipe is not None:
            fields["pipe"], fields["pipe_stride"] = op.pipe
            fields["ordered"] = op.pipe in self._shared or any(hop.pipe in self._shared for hop in op.hops)
            fields["first_hop"], fields["end_hop"] = len(self.hops), len(self.hops) + len(op.hops)
        for hop in op.hops:
            blame = (fmt.WAIT_ON_CHIP, fmt.BY_ON_CHIP) if hop.pipe.stride else (fmt.WAIT_LINK, fmt.BY_LINK)
            self.hops.append((*hop.pipe, hop.hold_ps, *blame))
            fields["latency_ps"] += hop.latency_ps
        if op.region is not None:
            stored, tensor = op.region.stored(), self._tensors[op.region.tensor]
            fields["target"], fields["ordered"] = tensor, 1
            fields["row"] = self._expression(stored.row + op.region.batch * self._batch_strides[tensor])
            fields["col"] = self._expression(stored.col)

    def _add(self, **fields: int) -> dict[str, int]:
        self.instructions.append(_BLANK | fields)
        return self.instructions[-1]

    def _expression(self, value: Affine) -> int:
        if value not in self._known_expressions:
            self._known_expressions[value] = len(self.expressions)
            end = len(self.terms) + len(value.terms)
            self.expressions.append((value.constant, len(self.terms), end, value.divisor))
            self.terms += value.terms
        return self._known_expressions[value]
