"""Semaphores, barriers and the ends of launches. All carry timestamps, so any stream may be run first."""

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
        machine.shared[0].overflowed = stream.number
        stream.status = BLOCKED
        return fmt.NOTHING
    slot = semaphore.oldest + semaphore.waiting
    token = machine.tokens[
        semaphore.first_token + (slot - semaphore.slots if slot >= semaphore.slots else slot)
    ]
    semaphore.waiting += 1
    if op.at_once:
        token.tick = stream.clock + op.latency_ps
        copy_path(token.path, stream.path)
    else:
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
    launch, number = machine.launches[stream.launch], stream.number
    tick = max(stream.clock, stream.landed) + op.latency_ps
    latest = tick > launch.barrier_tick or (tick == launch.barrier_tick and number < launch.barrier_latest)
    if launch.barrier_arrivals == 0 or latest:
        launch.barrier_tick, launch.barrier_latest = tick, number
        _settled(stream, launch.barrier_path)
        launch.barrier_path[fmt.BY_SYNC] += op.latency_ps
    stream.status = AT_BARRIER
    launch.barrier_arrivals += 1
    if launch.barrier_arrivals < launch.barrier_streams:
        return False
    launch.barrier_arrivals = 0
    return True


def leave(machine: Machine, stream: Row) -> None:
    """Go on from the barrier, at its latest arrival."""
    launch = machine.launches[stream.launch]
    if launch.barrier_tick > stream.clock:
        _delay(stream, launch.barrier_tick, fmt.WAIT_CORE)
        copy_path(stream.path, launch.barrier_path)
    stream.status = RUNNING
    stream.executed += 1
    stream.pc += 1


def end_stream(machine: Machine, stream: Row) -> int:
    """Count a stream that has finished. Returns the launch that this starts, if any."""
    launch = machine.launches[stream.launch]
    launch.running -= 1
    if launch.running > 0 or launch.follower == fmt.NOTHING:
        return fmt.NOTHING
    latest = launch.first_stream
    for number in range(launch.first_stream, launch.end_stream):
        if machine.streams[number].clock > machine.streams[latest].clock:
            latest = number
    last, follower = machine.streams[latest], machine.launches[launch.follower]
    for number in range(follower.first_stream, follower.end_stream):
        waiter = machine.streams[number]
        delay_ps = waiter.path[fmt.BY_LAUNCH]
        copy_path(waiter.path, last.path)
        waiter.path[fmt.BY_LAUNCH] += delay_ps
        waiter.clock, waiter.status = last.clock + delay_ps, RUNNING
    follower.start = last.clock
    started: int = launch.follower
    return started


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
