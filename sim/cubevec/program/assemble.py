"""From a launch as it was written to flat arrays: each stream gets its own copy of the loops it works in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cubevec.arithmetic import Sizes, varies
from cubevec.errors import ProgramError
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.program.code import Code
from cubevec.program.launch import LaunchBuilder
from cubevec.program.nodes import Node, Op, PipeRef, ops_in
from cubevec.program.operands import Tensor
from cubevec.program.rings import Semaphore


def assemble(launch: LaunchBuilder, tensors: Sequence[Tensor], grids: fmt.Records) -> fmt.Launch:
    """The launch as the engines run it."""
    ops = [op for body in launch.bodies for op, _ in ops_in(body)]
    if not ops:
        raise ProgramError(f"launch '{launch.name}' has no instructions")
    blocks, semaphores = launch.dealt, list(launch.semaphores)
    code = Code(tensors, grids, _shared_pipes(ops, launch.resident))
    starts, entries = _write_streams(code, launch, semaphores)
    instructions, flops = _totals(launch)
    if launch.block_workers is None:
        instructions += _dealing_instructions(launch)
    buffer_bytes: dict[str, int] = {}
    for (_, buffer), size_bytes in launch.buffer_bytes.items():
        buffer_bytes[buffer] = max(size_bytes, buffer_bytes.get(buffer, 0))
    return fmt.Launch(
        name=launch.name,
        kinds=launch.kinds,
        follows=launch.follows,
        first_group=launch.first_group,
        groups=launch.groups,
        resident=launch.resident,
        group_start_ps=np.rint(_group_starts_ns(launch, flops > 0) * 1e3).astype(np.int64),
        stream_names=tuple(stream.name for stream in launch.streams),
        stream_starts=starts,
        code=np.concatenate(code.instructions),
        hops=np.array(code.hops, fmt.HOP),
        expressions=np.array(code.expressions, fmt.EXPRESSION),
        terms=np.array(code.terms, fmt.TERM),
        lookups=np.concatenate([np.zeros(0, np.int64), *launch.lookups]),
        semaphores=np.array([(s.consumer, s.slots, s.credits) for s in semaphores], fmt.SEMAPHORE),
        semaphore_names=tuple(semaphore.name for semaphore in semaphores),
        barrier_streams=len({op.stream for op in ops if op.opcode == fmt.BARRIER})
        * launch.groups
        * launch.resident,
        entries=entries,
        block_bodies=blocks.variants,
        block_fields=blocks.fields,
        field_names=blocks.field_names,
        body_extents=tuple(map(blocks.extents_of, range(blocks.variant_count))),
        block_workers=launch.block_workers,
        rings=tuple(launch.rings),
        meanings=code.meanings,
        buffer_bytes=buffer_bytes,
        instructions=instructions,
        flops=flops,
    )


def _group_starts_ns(launch: LaunchBuilder, multiplies: bool) -> Any:
    """A kernel's first phase starts the cores of all its phases, one after another."""
    chip, sync = launch.chip, launch.chip.sync
    if launch is not launch.phases[0]:
        return np.full(launch.groups, sync.barrier_ns)
    cores: Counter[str] = Counter()
    for phase in launch.phases:
        cores |= Counter(phase.kinds * phase.groups)
    start_ns = sync.launch_ns + max(chip.cores[kind].start_ns for kind in cores)
    start_ns += launch.costs.start_ns + (sync.cube_launch_ns if multiplies else 0)
    core_ns = sync.core_start_ns if launch.costs.core_start_ns is None else launch.costs.core_start_ns
    return start_ns + core_ns * (np.arange(1, launch.groups + 1) * cores.total() / launch.groups)


def _shared_pipes(ops: Sequence[Op], resident: int) -> set[PipeRef]:
    users: dict[PipeRef, set[int]] = defaultdict(set)
    for op in ops:
        if op.pipe is not None:
            for pipe in (op.pipe, *(hop.pipe for hop in op.hops)):
                users[pipe].add(op.stream)
    return {pipe for pipe, streams in users.items() if len(streams) * resident > 1 or pipe.stride == 0}


def _totals(launch: LaunchBuilder) -> tuple[int, int]:
    """Instructions and useful flops over all blocks."""
    blocks, instructions, flops = launch.dealt, 0.0, 0.0
    variants = blocks.variant_count // len(launch.bodies)
    for number, body in enumerate(launch.bodies):
        own = blocks.variants // variants == number
        fields, variant = blocks.fields[own], blocks.variants[own] % variants
        counted: dict[tuple[Affine, ...], Sizes] = defaultdict(int)
        body_flops: dict[tuple[Affine, ...], Sizes] = defaultdict(float)
        for op, counts in ops_in(body):
            if op.opcode <= fmt.BARRIER:
                counted[counts] += 1 * op.where
                body_flops[counts] += op.flops * op.where
        for counts in counted:
            repeats = _repeats(counts, fields, variant, variants)
            instructions += (repeats * counted[counts]).sum()
            flops += (repeats * body_flops[counts]).sum()
    return int(instructions), int(flops / launch.planes)


def _repeats(counts: Sequence[Affine], fields: fmt.Integers, variant: fmt.Integers, variants: int) -> Any:
    """For each variant: how often its blocks, together, run what lies inside these loops."""
    registers: Any = [0] * fmt.FIRST_FIELD + list(fields.T)
    by_variant: Sizes = 1.0
    by_block: Sizes = 1.0
    for count in counts:
        if count.terms:
            by_block = by_block * np.maximum(0, count.evaluate(registers))
        else:
            by_variant = by_variant * np.maximum(0, count.constant)
    return by_variant * np.bincount(variant, by_block if varies(by_block) else None, variants)


def _dealing_instructions(launch: LaunchBuilder) -> int:
    """A signal and a wait each way for every follower and block, and once more when none is left."""
    return (len(launch.streams) - 1) * (4 * launch.dealt.count + 2 * launch.groups * launch.resident)


def _write_streams(
    code: Code, launch: LaunchBuilder, semaphores: list[Semaphore]
) -> tuple[tuple[int, ...], fmt.Integers]:
    """Write every stream; returns where each starts, and where it enters each variant."""
    starts, entries = [], []
    variants = launch.dealt.variant_count // len(launch.bodies)
    for stream, (before, after) in enumerate(_dealing(launch, semaphores)):
        enter = Op(stream, fmt.ENTER, {"target": int(launch.block_workers is None)})
        starts += code.write([*before, enter], stream, 1)
        again = Op(stream, fmt.JUMP, {"target": starts[-1]})
        entries.append(
            [at for body in launch.bodies for at in code.write([*body, *after, again], stream, variants)]
        )
    return tuple(starts), np.array(entries, np.int64).T.copy()


def _dealing(launch: LaunchBuilder, semaphores: list[Semaphore]) -> list[tuple[list[Node], list[Node]]]:
    """What each stream does before and after a block.

    Static streams each walk their worker's list. Under dynamic dealing the first stream takes a
    block once all have finished the last, and then lets the others go.
    """
    if launch.block_workers is not None:
        return [([Op(stream.index, fmt.NEXT_BLOCK, {})], []) for stream in launch.streams]
    start_ps = max(1, round(launch.block_start_ns * 1e3))
    plans: list[tuple[list[Node], list[Node]]] = [
        ([Op(0, fmt.TAKE_BLOCK, {"hold_ps": start_ps, "ordered": 1})], [])
    ]
    for stream in launch.streams[1:]:
        go, done = len(semaphores), len(semaphores) + 1
        semaphores.append(Semaphore("the next block", stream.index, 1))
        semaphores.append(Semaphore(f"{stream.name} to finish its block", 0, 1))
        plans[0][0].append(Op(0, fmt.SIGNAL, {"target": go, "cause": fmt.WAIT_BUFFER}))
        plans[0][1].append(Op(0, fmt.WAIT, {"target": done}))
        finished = Op(stream.index, fmt.SIGNAL, {"target": done, "cause": fmt.WAIT_BUFFER})
        plans.append(([Op(stream.index, fmt.WAIT, {"target": go})], [finished]))
    return plans
