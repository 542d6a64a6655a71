"""Semaphores and barriers. They carry timestamps, so it does not matter which stream an engine runs first."""

from cubevec.engine import timeline
from cubevec.engine.accounting import copy_path, move_clock
from cubevec.engine.state import AT_BARRIER, BLOCKED, RUNNING, Machine, Row
from cubevec.program import format as fmt


def wait(machine: Machine, stream: Row, op: Row) -> None:
    """Take the oldest timestamp, or block on this instruction until there is one."""
    semaphore = machine.semaphores[stream.first_semaphore + op.target]
    if semaphore.waiting == 0:
        stream.status = BLOCKED
        semaphore.blocked = 1
        return
    token = machine.tokens[semaphore.first_token + semaphore.oldest]
    semaphore.oldest = 0 if semaphore.oldest + 1 == semaphore.slots else semaphore.oldest + 1
    semaphore.waiting -= 1
    if token.tick > stream.clock:
        # For as long as the signaller was itself starved, the blame passes upstream.
        upstream_until = min(token.resumed, stream.clock + token.starved_ps)
        if upstream_until > stream.clock:
            _delay(stream, upstream_until, token.starved_by)
        _delay(stream, token.tick, token.cause)
        copy_path(stream.path, token.path)
    if op.ring != fmt.NOTHING and machine.shared[0].bin_ps:
        timeline.record_slot(machine, op.ring, stream.clock, 1)
    stream.executed += 1
    stream.pc += 1


def signal(machine: Machine, stream: Row, op: Row) -> int:
    """Post the tick at which the stream's work has landed. Returns the stream that this wakes, if any."""
    semaphore = machine.semaphores[stream.first_semaphore + op.target]
    if semaphore.waiting == semaphore.slots:
        machine.shared[0].overflowed = op.target
        stream.status = BLOCKED
        return fmt.NOTHING
    slot = semaphore.oldest + semaphore.waiting
    token = machine.tokens[
        semaphore.first_token + (slot - semaphore.slots if slot >= semaphore.slots else slot)
    ]
    semaphore.waiting += 1
    token.tick = _settled(stream, token.path) + op.latency_ps
    token.path[fmt.BY_SYNC] += op.latency_ps
    token.cause, token.resumed = op.cause, 0
    if op.cause == fmt.AS_SUPPLIED:
        token.cause, token.resumed = stream.worked_as, stream.resumed
        token.starved_ps, token.starved_by = stream.starved_ps, stream.starved_by
    if op.cause != fmt.WAIT_BUFFER:
        stream.has_signalled = 1
    if op.ring != fmt.NOTHING and machine.shared[0].bin_ps:
        timeline.record_slot(machine, op.ring, token.tick - op.latency_ps, -1)
    stream.executed += 1
    stream.pc += 1
    if not semaphore.blocked:
        return fmt.NOTHING
    semaphore.blocked = 0
    woken: int = semaphore.consumer
    machine.streams[woken].status = RUNNING
    return woken


def arrive(machine: Machine, stream: Row, op: Row) -> bool:
    """Stop at the barrier. Returns whether all have arrived; the engine then calls `leave` on each."""
    shared = machine.shared[0]
    number = stream.worker * shared.roles + stream.role
    tick = max(stream.clock, stream.landed) + op.latency_ps
    latest = tick > shared.barrier_tick or (tick == shared.barrier_tick and number < shared.barrier_latest)
    if shared.barrier_arrivals == 0 or latest:
        shared.barrier_tick, shared.barrier_latest = tick, number
        _settled(stream, shared.barrier_path)
        shared.barrier_path[fmt.BY_SYNC] += op.latency_ps
    stream.status = AT_BARRIER
    shared.barrier_arrivals += 1
    if shared.barrier_arrivals < shared.barrier_streams:
        return False
    shared.barrier_arrivals = 0
    return True


def leave(machine: Machine, stream: Row) -> None:
    """Go on from the barrier, at its latest arrival."""
    shared = machine.shared[0]
    if shared.barrier_tick > stream.clock:
        _delay(stream, shared.barrier_tick, fmt.WAIT_CORE)
        copy_path(stream.path, shared.barrier_path)
    stream.status = RUNNING
    stream.executed += 1
    stream.pc += 1


def _settled(stream: Row, path: Row) -> int:
    """When all of the stream's work is complete; `path` gets the longest path to then."""
    tick: int = max(stream.landed, stream.clock)
    if stream.landed > stream.clock:
        copy_path(path, stream.landed_path)
    else:
        copy_path(path, stream.path)
    return tick


def _delay(stream: Row, tick: int, cause: int) -> None:
    if cause != fmt.WAIT_BUFFER:
        if stream.has_signalled:  # not at the signal, as several in a row owe to the same waits
            stream.starved_ps = stream.starved_lead_ps = stream.has_signalled = 0
        # A running majority vote: it finds the cause of over half the wait without a total for each.
        waited_ps = tick - stream.clock
        stream.starved_lead_ps += waited_ps if cause == stream.starved_by else -waited_ps
        if stream.starved_lead_ps < 0:
            stream.starved_by, stream.starved_lead_ps = cause, -stream.starved_lead_ps
        stream.starved_ps += waited_ps
        stream.resumed = tick
    move_clock(stream, tick, cause)
