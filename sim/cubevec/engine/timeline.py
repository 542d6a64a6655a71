"""Recording a timeline within a bound: totals in bins of time, and each pipe's first events in a window."""

from cubevec.engine.state import Machine, Row


def record_hold(
    machine: Machine, stream: Row, pipe_number: int, span: tuple[int, int], idle_cause: int, held_by: int
) -> None:
    """A pipe is held for `span`."""
    shared, pipe = machine.shared[0], machine.pipes[pipe_number]
    start, end = span
    for number in range(start // shared.bin_ps, min(shared.bins, end // shared.bin_ps + 1)):
        machine.busy_bins[pipe_number * shared.bins + number] += _part(
            shared, number, start, end, end - start
        )
    block = machine.block_spans[stream.block]
    block.start = start if block.end == 0 else min(block.start, start)
    block.end = max(block.end, end)
    launch = machine.launches[stream.launch]
    block.group = stream.group - launch.first_group
    # An instruction after the window is kept too if its pipe began to wait for it within the window.
    if end > shared.window_start and pipe.free < shared.window_end:
        if pipe.events < pipe.event_room:
            event = machine.events[pipe.first_event + pipe.events]
            event.launch, event.pc = launch.number, stream.pc - launch.first_instruction
            event.block = stream.block - launch.first_block
            event.start, event.end = start, end
            event.idle_ps, event.idle_cause, event.held_by = start - pipe.free, idle_cause, held_by
        pipe.events += 1


def record_l2(machine: Machine, shared: Row, access: Row, start: int, end: int) -> None:
    """L2 serves an access."""
    for number in range(start // shared.bin_ps, min(shared.bins, end // shared.bin_ps + 1)):
        traffic = machine.traffic_bins[number]
        traffic.l2_bytes += _part(shared, number, start, end, access.moved_bytes)
        traffic.l2_busy_ps += _part(shared, number, start, end, end - start)


def record_hbm(machine: Machine, shared: Row, access: Row, start: int, end: int) -> None:
    """HBM serves an access's misses and evictions."""
    for number in range(start // shared.bin_ps, min(shared.bins, end // shared.bin_ps + 1)):
        traffic = machine.traffic_bins[number]
        traffic.hbm_read_bytes += _part(shared, number, start, end, access.fetched_bytes)
        traffic.hbm_write_bytes += _part(shared, number, start, end, access.written_back_bytes)
        traffic.hbm_busy_ps += _part(shared, number, start, end, end - start)


def record_slot(machine: Machine, ring: int, tick: int, change: int) -> None:
    """A slot of a ring is taken (+1) or freed (-1)."""
    shared = machine.shared[0]
    number = min(tick // shared.bin_ps, shared.bins - 1)
    occupancy = machine.occupancy_bins[ring * shared.bins + number]
    occupancy.change += change
    occupancy.partial_ps += change * max(0, (number + 1) * shared.bin_ps - tick)


def _part(shared: Row, number: int, start: int, end: int, amount: int) -> int:
    """The part of an amount, spread evenly from `start` to `end`, that falls in one bin."""
    if end == start:
        return amount
    rate = amount / (end - start)
    before_ps = max(0, number * shared.bin_ps - start)
    until_ps = (number + 1) * shared.bin_ps - start
    return (amount if until_ps >= end - start else int(rate * until_ps)) - int(rate * before_ps)
