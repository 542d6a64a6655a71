"""The time of a transfer to or from global memory.

A transfer streams through its core's port, L2 and, for what misses, HBM, all at once. Each is a queue
that is busy until some tick, so the slowest sets the pace; the latency comes on top.
"""

from cubevec.arithmetic import MIB, WHOLE
from cubevec.engine import cache, timeline
from cubevec.engine.accounting import begin, cross_hops, finish, go_on, land, occupy
from cubevec.engine.control import evaluate
from cubevec.engine.state import Machine, Row
from cubevec.program import format as fmt

_LOAD_MEMORY_PS = 1_000_000  # HBM's load is its busy share of about this long


def transfer(machine: Machine, stream: Row, op: Row) -> None:
    """Run a LOAD or a STORE."""
    shared, access, tensor = machine.shared[0], machine.access[0], machine.tensors[op.target]
    cache.locate(access, tensor, op, evaluate(machine, stream, op.row), evaluate(machine, stream, op.col))
    cache.touch(machine, stream, op, access, tensor)
    _count(shared, op, access)
    l2_done = _queue_at_l2(machine, shared, stream, op, access)
    hbm_done = _queue_at_hbm(machine, shared, stream, op, access)
    if op.issue_ps:
        _hand_over(machine, stream, op, l2_done, hbm_done)
    else:
        _stream_through(machine, stream, op, l2_done, hbm_done)


def _hand_over(machine: Machine, stream: Row, op: Row, l2_done: int, hbm_done: int) -> None:
    """A copy engine's transfer: the stream goes on at once, and the port is held only to move bytes."""
    shared, access, issued = machine.shared[0], machine.access[0], stream.clock
    in_l2, miss_ps = access.ready, shared.hbm_latency_ps - shared.l2_latency_ps - op.sooner_ps
    if access.missed_bytes > 0:
        in_l2 = max(in_l2, max(hbm_done, issued + _loaded_latency_ps(shared)) + miss_ps)
    else:
        in_l2 = max(in_l2, hbm_done)  # what it evicts must leave first
    start = begin(machine, stream, op)
    ported = max(start + op.hold_ps, cross_hops(machine, stream, op)[0])
    occupy(machine, stream, op, start, start + op.hold_ps, fmt.USEFUL)
    if op.opcode == fmt.LOAD:
        joinable_until = max(issued, in_l2) + shared.merge_ps
        cache.mark_read(machine, stream, access, machine.tensors[op.target], joinable_until, in_l2)
    cause = fmt.WAIT_HBM if in_l2 > l2_done else fmt.WAIT_L2
    go_on(stream, issued + op.issue_ps, fmt.OVERHEAD, fmt.BY_PORT)

    served = max(l2_done, in_l2)
    arrived = max(ported, served + op.hold_ps)
    if land(
        stream, arrived + shared.l2_latency_ps + stream.distance_ps + op.latency_ps, cause, fmt.BY_LATENCY
    ):
        # A line that another core is fetching has the same way to come as one's own.
        travel_ps = miss_ps if access.missed_bytes > 0 or served == access.ready else 0
        queued_ps = 0 if arrived == ported else max(0, served - travel_ps - stream.clock)
        port_ps = (ported - issued if arrived == ported else op.hold_ps) - op.issue_ps
        port_ps += min(0, shared.l2_latency_ps + stream.distance_ps + op.latency_ps)  # what the warps overlap
        at_l2_ps = (
            min(queued_ps, max(0, l2_done - travel_ps - stream.clock)) if in_l2 > l2_done else queued_ps
        )
        stream.landed_path[fmt.BY_L2] += at_l2_ps
        stream.landed_path[fmt.BY_HBM] += queued_ps - at_l2_ps
        stream.landed_path[fmt.BY_PORT] += port_ps
        stream.landed_path[fmt.BY_LATENCY] -= queued_ps + port_ps


def _stream_through(machine: Machine, stream: Row, op: Row, l2_done: int, hbm_done: int) -> None:
    """A transfer that holds its stream and its pipe until memory has served it, or has room for more."""
    shared, access, tensor = machine.shared[0], machine.access[0], machine.tensors[op.target]
    start = begin(machine, stream, op)

    miss_ps, in_flight = shared.hbm_latency_ps - shared.l2_latency_ps, access.ready > stream.clock
    from_hbm = access.missed_bytes > 0 or in_flight
    level = fmt.WAIT_HBM if from_hbm else fmt.WAIT_L2
    served, cause, resource = l2_done, fmt.WAIT_L2, fmt.BY_L2
    if max(hbm_done, access.ready) > served:
        served, cause, resource = max(hbm_done, access.ready), fmt.WAIT_HBM, fmt.BY_HBM
    hop_done, hop = cross_hops(machine, stream, op)
    if hop_done > served:
        served, cause, resource = hop_done, machine.hops[hop].cause, machine.hops[hop].resource

    # Little's law: the transfer holds its share of the path's window for as long as it is in flight.
    latency_ps = shared.l2_latency_ps + miss_ps * access.missed_bytes // max(1, access.moved_bytes)
    collisions_ps = 0
    if op.window_share and access.missed_bytes:
        collisions_ps = _loaded_latency_ps(shared) * access.missed_bytes // access.moved_bytes
    queued_ps = _held_ps(op, served - start, latency_ps)
    own_ps = max(op.hold_ps, (latency_ps + collisions_ps) * op.window_share // WHOLE)
    own_resource = op.resource if own_ps == op.hold_ps else fmt.BY_LATENCY
    end = start + max(own_ps, queued_ps)
    if queued_ps < own_ps:
        finish(machine, stream, op, start, end, level, own_resource)
    else:
        finish(machine, stream, op, start, end, cause, resource)
        if resource == fmt.BY_HBM:  # it is to blame only for what the transfer would not take anyway
            anyway_ps = max(own_ps, _held_ps(op, l2_done - start, latency_ps))
            stream.path[fmt.BY_L2 if anyway_ps > own_ps else own_resource] += anyway_ps
            # The rest of a wait for another core's fetch is that fetch's way here.
            travel_ps = max(0, queued_ps - max(anyway_ps, _held_ps(op, shared.hbm_free - start, latency_ps)))
            stream.path[fmt.BY_LATENCY] += travel_ps
            stream.path[fmt.BY_HBM] -= anyway_ps + travel_ps

    in_l2 = max(end, served) + (miss_ps if access.missed_bytes > 0 else 0)
    if op.opcode == fmt.LOAD:
        cache.mark_read(machine, stream, access, tensor, max(end, served), in_l2)
    supplied = level if cause == fmt.WAIT_L2 or served <= start + op.hold_ps else cause
    if land(stream, in_l2 + shared.l2_latency_ps + op.latency_ps, supplied, fmt.BY_LATENCY) and served > end:
        queued_ps, at_l2_ps = served - end, 0
        if resource == fmt.BY_HBM:
            at_l2_ps = max(0, l2_done - end)
            queued_ps = max(at_l2_ps, min(queued_ps, shared.hbm_free - end))
        stream.landed_path[fmt.BY_LATENCY] -= queued_ps
        stream.landed_path[fmt.BY_L2] += at_l2_ps
        stream.landed_path[resource] += queued_ps - at_l2_ps


def _held_ps(op: Row, queued_ps: int, latency_ps: int) -> int:
    """How long a wait in a queue holds the pipe, which goes on once its window has room."""
    if 0 < op.window_share < WHOLE:
        queued_ps = min(queued_ps, (queued_ps + latency_ps) * op.window_share // WHOLE)
    return queued_ps


def _count(shared: Row, op: Row, access: Row) -> None:
    shared.hbm_read_bytes += access.fetched_bytes
    shared.hbm_write_bytes += access.written_back_bytes
    if op.opcode == fmt.LOAD:
        shared.l2_read_bytes += access.moved_bytes
        shared.l2_hit_bytes += access.moved_bytes - access.missed_bytes
    else:
        shared.l2_write_bytes += access.moved_bytes
        shared.hbm_fill_bytes += access.fetched_bytes


def _queue_at_l2(machine: Machine, shared: Row, stream: Row, op: Row, access: Row) -> int:
    service_ps = op.l2_ps
    if access.same_line_bytes:
        # Rows past the edge never merge.
        asked_bytes = op.rows * op.row_bytes if op.outside_l2_ps else access.moved_bytes
        same_line_share = access.same_line_bytes * WHOLE // asked_bytes
        service_ps += (op.same_line_l2_ps - op.l2_ps) * same_line_share // WHOLE
    service_ps += _l2_surcharge_ps(shared, op, access)
    done: int = max(shared.l2_free, stream.clock) + service_ps
    shared.l2_free = done
    shared.l2_busy_ps += service_ps
    if shared.bin_ps:
        timeline.record_l2(machine, shared, access, done - service_ps, done)
    return done


def _l2_surcharge_ps(shared: Row, op: Row, access: Row) -> int:
    """For bytes that lie outside the tensor, and for those that must first be fetched."""
    if op.outside_l2_ps == 0 and shared.fill_cost_share == 0:
        return 0
    asked_bytes = op.rows * op.row_bytes
    outside_share = fill_share = 0
    if access.moved_bytes != asked_bytes:
        outside_share = (asked_bytes - access.moved_bytes) * WHOLE // asked_bytes
    if access.missed_bytes == asked_bytes:
        fill_share = shared.fill_cost_share
    elif access.missed_bytes:
        fill_share = access.missed_bytes * shared.fill_cost_share // asked_bytes
    surcharge_ps: int = (op.outside_l2_ps * outside_share + op.l2_ps * fill_share) // WHOLE
    return surcharge_ps


def _loaded_latency_ps(shared: Row) -> int:
    load = min(WHOLE, shared.hbm_load_ps * WHOLE // _LOAD_MEMORY_PS)
    latency_ps: int = shared.loaded_latency_ps * (load * load * load // WHOLE) // (WHOLE * WHOLE)
    return latency_ps


def _queue_at_hbm(machine: Machine, shared: Row, stream: Row, op: Row, access: Row) -> int:
    repeated_bytes = access.repeated_bytes * shared.repeat_miss_share // WHOLE
    read_bytes = access.fetched_bytes + repeated_bytes + access.late_bytes * op.fetches_sectors
    if read_bytes + access.written_back_bytes == 0:
        return 0
    service_ps = (read_bytes * op.hbm_ps_per_mib + access.written_back_bytes * shared.write_ps_per_mib) // MIB
    done: int = max(shared.hbm_free, stream.clock) + service_ps
    shared.hbm_free = done
    shared.hbm_busy_ps += service_ps
    if repeated_bytes:
        shared.hbm_repeat_ps += repeated_bytes * op.hbm_ps_per_mib // MIB
    if shared.loaded_latency_ps:
        kept_ps = max(0, _LOAD_MEMORY_PS - (stream.clock - shared.hbm_load_at))
        shared.hbm_load_ps = shared.hbm_load_ps * kept_ps // _LOAD_MEMORY_PS + service_ps
        shared.hbm_load_at = stream.clock
    if shared.bin_ps:
        timeline.record_hbm(machine, shared, access, done - service_ps, done)
    return done
