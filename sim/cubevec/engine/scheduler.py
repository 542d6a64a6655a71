"""The compiled engine's event loop, written as plain Python for Numba.

Streams that can go on are on a stack. Those whose next instruction touches shared state wait in a heap,
by (tick, stream number), until the stack is empty.
"""

from typing import Any

from cubevec.engine import sync
from cubevec.engine.accounting import work
from cubevec.engine.control import steer
from cubevec.engine.memory import transfer
from cubevec.engine.state import AT_BARRIER, FINISHED, RUNNING, Machine, Row
from cubevec.program import format as fmt

TURN = fmt.record("tick", "stream")


def run_streams(machine: Machine, heap: Any, stack: Any, turns: int) -> bool:
    """Give streams up to `turns` turns. Returns whether any can still go on."""
    shared = machine.shared[0]
    for _ in range(turns):
        has_turn = shared.runnable == 0
        if not has_turn:
            shared.runnable -= 1
            number = stack[shared.runnable]
        elif shared.queued > 0:
            number = _pop(shared, heap)
        else:
            return False
        stream = machine.streams[number]
        if stream.status == RUNNING:  # or its launch has yet to start
            _run_stream(machine, stream, stack, has_turn)
        if stream.status == RUNNING:
            _push(shared, heap, stream.clock, number)
    return True


def _run_stream(machine: Machine, stream: Row, stack: Any, has_turn: bool) -> None:
    """Run until the stream stops, or needs a turn that it does not have."""
    shared = machine.shared[0]
    while stream.status == RUNNING:
        op = machine.code[stream.pc]
        if op.ordered and not has_turn:
            return
        has_turn, address, clock = False, stream.pc, stream.clock
        if op.opcode == fmt.WAIT:
            sync.wait(machine, stream, op)
        elif op.opcode == fmt.SIGNAL:
            woken = sync.signal(machine, stream, op)
            if woken != fmt.NOTHING:
                _wake(shared, stack, woken)
        elif op.opcode == fmt.WORK:
            work(machine, stream, op)
        elif op.opcode <= fmt.STORE:
            transfer(machine, stream, op)
        elif op.opcode > fmt.BARRIER:
            steer(machine, stream, op)
        elif sync.arrive(machine, stream, op):
            _release_barrier(machine, stream, stack)
        if op.profiled:
            machine.code_ps[address] += stream.clock - clock
    if stream.status == FINISHED:
        _end_stream(machine, stream, stack)


def _end_stream(machine: Machine, stream: Row, stack: Any) -> None:
    started = sync.end_stream(machine, stream)
    if started != fmt.NOTHING:
        for number in range(machine.launches[started].first_stream, machine.launches[started].end_stream):
            _wake(machine.shared[0], stack, number)


def _release_barrier(machine: Machine, last: Row, stack: Any) -> None:
    sync.leave(machine, last)
    launch = machine.launches[last.launch]
    for number in range(launch.first_stream, launch.end_stream):
        if machine.streams[number].status == AT_BARRIER:
            sync.leave(machine, machine.streams[number])
            _wake(machine.shared[0], stack, number)


def _wake(shared: Row, stack: Any, number: int) -> None:
    stack[shared.runnable] = number
    shared.runnable += 1


def _before(turn: Row, tick: int, stream: int) -> bool:
    earlier: bool = (turn.tick < tick) | ((turn.tick == tick) & (turn.stream < stream))
    return earlier


def _sift_up(heap: Any, at: int, tick: int, stream: int) -> None:
    while at > 0 and not _before(heap[(at - 1) >> 1], tick, stream):
        parent = (at - 1) >> 1
        heap[at].tick, heap[at].stream = heap[parent].tick, heap[parent].stream
        at = parent
    heap[at].tick, heap[at].stream = tick, stream


def _push(shared: Row, heap: Any, tick: int, stream: int) -> None:
    _sift_up(heap, shared.queued, tick, stream)
    shared.queued += 1


def _pop(shared: Row, heap: Any) -> int:
    """Sink the hole to a leaf without comparing with the last entry, which nearly always belongs there."""
    first: int = heap[0].stream
    shared.queued -= 1
    last = heap[shared.queued]
    at, child = 0, 1
    while child < shared.queued:
        child += _before(heap[child + 1], heap[child].tick, heap[child].stream) & (child + 1 < shared.queued)
        heap[at].tick, heap[at].stream = heap[child].tick, heap[child].stream
        at, child = child, 2 * child + 1
    _sift_up(heap, at, last.tick, last.stream)
    return first
