"""A time that no run of a Program can beat, read from its code without running it.

A pipe does one thing at a time and so does L2, so a launch lasts at least until the busiest of them has
done its own work. Waits, latency and HBM only add to that.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.program import format as fmt

_L2 = (fmt.NOTHING, 0)
_FIELDS = [
    "opcode",
    "pipe",
    "pipe_stride",
    "hold_ps",
    "l2_ps",
    "same_line_l2_ps",
    "row",
    "first_hop",
    "end_hop",
]
_Work = dict[tuple[int, int], Any]
"""(pipe, stride) -> picoseconds, for all blocks alike or as an array by block."""


def lower_bound_ps(program: fmt.Program) -> int:
    """At most the time of any run, whatever L2 holds at its start."""
    return sum(
        max(_launch_bound_ps(program.launches[number]) for number in stage) for stage in program.stages
    )


def _launch_bound_ps(launch: fmt.Launch) -> int:
    code = launch.code[_FIELDS].tolist()
    by_block: _Work = defaultdict(lambda: np.zeros(len(launch.block_bodies)))
    for body, entries in enumerate(launch.entries.tolist()):
        blocks = np.flatnonzero(launch.block_bodies == body)
        work: _Work = defaultdict(float)
        for entry in entries:
            _add_stream(work, launch, code, entry, launch.block_fields[blocks])
        for queue, held_ps in work.items():
            by_block[queue][blocks] = held_ps
    ends_ps = [_end_ps(launch, held_ps, shared=not stride) for (_, stride), held_ps in by_block.items()]
    return int(max(ends_ps, default=0))


def _add_stream(work: _Work, launch: fmt.Launch, code: list[Any], entry: int, fields: fmt.Integers) -> None:
    repeats: list[Any] = [1.0]
    for address in range(entry, len(code)):
        opcode, pipe, stride, hold_ps, l2_ps, same_line_l2_ps, count, first_hop, end_hop = code[address]
        if opcode == fmt.JUMP:
            return
        if opcode == fmt.LOOP:
            repeats.append(repeats[-1] * _loop_count(launch, count, fields))
        elif opcode == fmt.REPEAT:
            repeats.pop()
        elif opcode in (fmt.WORK, fmt.LOAD, fmt.STORE):
            work[pipe, stride] += repeats[-1] * hold_ps
            work[_L2] += repeats[-1] * min(l2_ps, same_line_l2_ps)
            for hop in launch.hops[first_hop:end_hop] if end_hop > first_hop else ():
                work[int(hop["pipe"]), int(hop["pipe_stride"])] += repeats[-1] * int(hop["hold_ps"])


def _loop_count(launch: fmt.Launch, expression: int, fields: fmt.Integers) -> Any:
    count, first_term, end_term, divisor = launch.expressions[expression].tolist()
    for register, factor, _ in launch.terms[first_term:end_term].tolist():
        count = count + factor * fields[:, register - fmt.FIRST_FIELD]
    return np.maximum(0, count // divisor)


def _end_ps(launch: fmt.Launch, held_ps: fmt.Records, shared: bool) -> float:
    """The earliest that a queue, or the busiest group's copy of it, is done with these blocks."""
    first_start_ps = launch.group_start_ps.min()
    if shared:
        return float(first_start_ps + held_ps.sum())
    if launch.block_workers is not None:
        by_group = np.bincount(launch.block_workers % launch.groups, held_ps, launch.groups)
        return float((launch.group_start_ps + by_group)[by_group > 0].max(initial=0))
    most_blocks = ceil_div(len(held_ps), launch.groups)  # some group runs at least so many
    least_ps = max(held_ps.sum() / launch.groups, held_ps.max(), np.sort(held_ps)[:most_blocks].sum())
    return float(first_start_ps + least_ps)
