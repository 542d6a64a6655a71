"""Holding a pipe, and booking every tick of it to a cause and every tick of a stream to a resource."""

from cubevec.engine import timeline
from cubevec.engine.state import Machine, Row
from cubevec.program import format as fmt


def copy_path(target: Row, source: Row) -> None:
    """Overwrite one set of totals by resource with another."""
    target[:] = source


def work(machine: Machine, stream: Row, op: Row) -> None:
    """Run a WORK: compute, or a copy that stays clear of global memory."""
    start = begin(machine, stream, op)
    end, cause, resource = start + op.hold_ps, op.cause, op.resource
    if op.end_hop > op.first_hop:
        hop_done, hop = cross_hops(machine, stream, op)
        if hop_done > end:
            end, cause, resource = hop_done, machine.hops[hop].cause, machine.hops[hop].resource
    finish(machine, stream, op, start, end, cause, resource)
    land(stream, end + op.latency_ps, cause, resource)


def begin(machine: Machine, stream: Row, op: Row) -> int:
    """When the instruction gets its pipe."""
    start: int = max(stream.clock, machine.pipes[op.pipe + op.pipe_stride * stream.group].free)
    return start


def cross_hops(machine: Machine, stream: Row, op: Row) -> tuple[int, int]:
    """Queue at each further pipe that the instruction holds. Returns when the last is done, and which."""
    done, slowest = 0, 0
    for number in range(op.first_hop, op.end_hop):
        hop = machine.hops[number]
        pipe_number = hop.pipe + hop.pipe_stride * stream.group
        start = max(stream.clock, machine.pipes[pipe_number].free)
        _hold(machine, stream, pipe_number, start, start + hop.hold_ps, fmt.USEFUL)
        machine.pipes[pipe_number].spent_ps[fmt.USEFUL] += hop.hold_ps
        if start + hop.hold_ps > done:
            done, slowest = start + hop.hold_ps, number
    return done, slowest


def finish(machine: Machine, stream: Row, op: Row, start: int, end: int, cause: int, resource: int) -> None:
    """Hold the pipe and the stream until `end`."""
    occupy(machine, stream, op, start, end, cause)
    go_on(stream, end, cause, resource)


def occupy(machine: Machine, stream: Row, op: Row, start: int, end: int, cause: int) -> None:
    """Hold the instruction's pipe. Whatever exceeds its own cost is `cause`."""
    pipe_number = op.pipe + op.pipe_stride * stream.group
    held_ps = end - start - op.hold_ps
    _hold(machine, stream, pipe_number, start, end, cause if held_ps > 0 else fmt.USEFUL)
    spent_ps = machine.pipes[pipe_number].spent_ps
    spent_ps[fmt.USEFUL] += op.useful_ps
    spent_ps[fmt.PADDING] += op.padding_ps
    spent_ps[fmt.OVERHEAD] += op.hold_ps - op.useful_ps - op.padding_ps
    spent_ps[cause] += held_ps


def go_on(stream: Row, end: int, cause: int, resource: int) -> None:
    """Let the stream issue its next instruction at `end`."""
    stream.path[resource] += end - stream.clock
    move_clock(stream, end, cause)
    stream.executed += 1
    stream.pc += 1


def land(stream: Row, tick: int, supplied_as: int, resource: int) -> bool:
    """Note when the last instruction is complete. Returns whether that is later than all before it."""
    if tick < stream.landed:
        return False
    stream.landed = tick
    stream.worked_as = supplied_as
    if tick > stream.clock:
        copy_path(stream.landed_path, stream.path)
        stream.landed_path[resource] += tick - stream.clock
    return True


def move_clock(stream: Row, tick: int, cause: int) -> None:
    """A stream remembers its last two causes of delay, to explain the gap before its next instruction."""
    if cause != stream.cause:
        stream.earlier_cause = stream.cause
        stream.cause = cause
        stream.since = stream.clock
    stream.clock = tick


def _hold(machine: Machine, stream: Row, pipe_number: int, start: int, end: int, held_by: int) -> None:
    pipe = machine.pipes[pipe_number]
    idle_cause = stream.cause
    if start > pipe.free:
        earlier_ps = max(0, stream.since - pipe.free)
        pipe.spent_ps[stream.earlier_cause] += earlier_ps
        pipe.spent_ps[stream.cause] += start - pipe.free - earlier_ps
        if 2 * earlier_ps > start - pipe.free:
            idle_cause = stream.earlier_cause
    if machine.shared[0].bin_ps:
        timeline.record_hold(machine, stream, pipe_number, (start, end), idle_cause, held_by)
    pipe.busy_ps += end - start
    pipe.free = end
