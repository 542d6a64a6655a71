"""The state that a run starts from, and that each launch starts from."""

from typing import Any

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.engine import state
from cubevec.engine.results import Recording
from cubevec.engine.state import Machine
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt
from cubevec.program.costs import MIB

_NEIGHBOURHOOD_BITS = 62
_GOLDEN_RATIO = 0.618034


def cold_chip(program: fmt.Program, chip: Chip) -> dict[str, Any]:
    """The fields of a Machine that outlast a launch, with L2 empty."""
    shared = np.zeros(1, state.SHARED)
    shared["capacity_bytes"] = int(chip.l2.size_mib * chip.l2.usable_share * MIB)
    shared["line_bytes"] = chip.l2.line_bytes
    shared["l2_latency_ps"] = round(chip.l2.latency_ns * 1e3)
    shared["hbm_latency_ps"] = round(max(chip.hbm.latency_ns, chip.l2.latency_ns) * 1e3)
    shared["write_ps_per_mib"] = round(MIB * 1e3 / chip.hbm_read_gb_s * chip.hbm.write_cost)
    shared["repeat_miss_share"] = round(chip.hbm.repeat_miss_cost * fmt.WHOLE)
    shared["fill_cost_share"] = round(chip.l2.fill_cost * fmt.WHOLE)
    shared["neighbour_cores"] = chip.l2.neighbour_cores or sum(core.count for core in chip.cores.values())
    shared["merge_ps"] = round(chip.l2.merge_window_ns * 1e3)
    shared["latency_spread_ps"] = round(chip.l2.latency_spread_ns * 1e3)
    shared["loaded_latency_ps"] = round(chip.hbm.loaded_latency_ns * 1e3)
    shared["newest"] = shared["oldest"] = shared["overflowed"] = fmt.NOTHING
    cells, access = np.zeros(program.cells, state.CELL), np.zeros(1, state.ACCESS)
    return {"tensors": program.grids, "cells": cells, "access": access, "shared": shared}


def start_clock(lasting: dict[str, Any], program: fmt.Program, recording: Recording | None) -> None:
    """Make it tick 0 with nothing in flight. L2 keeps its contents."""
    shared, pipes = lasting["shared"], len(program.pipes)
    if shared["l2_free"]:
        lasting["cells"]["ready"] = lasting["cells"]["read_until"] = shared["l2_free"] = shared[
            "hbm_free"
        ] = 0
        lasting["cells"]["joinable_until"] = 0
    shared["hbm_load_ps"] = shared["hbm_load_at"] = 0
    if recording:
        shared["bins"], shared["bin_ps"] = recording.bins, ceil_div(recording.time_ps + 1, recording.bins)
        shared["window_start"], shared["window_end"] = recording.window_ps or (0, recording.time_ps + 1)
    lasting["pipes"] = np.zeros(pipes, state.PIPE)
    rooms = np.broadcast_to(recording.event_room if recording else 0, pipes)
    lasting["pipes"]["event_room"], lasting["pipes"]["first_event"] = rooms, np.cumsum(rooms) - rooms
    lasting["events"] = np.zeros(rooms.sum(), state.EVENT)
    lasting["busy_bins"] = np.zeros(pipes * shared["bins"][0], np.int64)
    lasting["traffic_bins"] = np.zeros(shared["bins"][0], state.TRAFFIC_BIN)


def launch_machine(lasting: dict[str, Any], program: fmt.Program, number: int, start_ps: int) -> Machine:
    """The machine as one launch begins."""
    launch, shared = program.launches[number], lasting["shared"]
    blocks, bins = len(launch.block_bodies), int(shared["bins"][0])
    shared["launch"], shared["roles"] = number, len(launch.stream_names)
    shared["blocks"], shared["block_fields"], shared["next_block"] = blocks, len(launch.field_names), 0
    shared["barrier_streams"], shared["barrier_arrivals"] = launch.barrier_streams, 0
    for counter in state.TRAFFIC_COUNTERS:
        shared[counter] = 0
    pipes, delays_ps = lasting["pipes"], _pipe_delays(program, launch)
    pipes["spent_ps"] = pipes["busy_ps"] = 0
    pipes["spent_ps"][:, fmt.LAUNCH], pipes["free"] = delays_ps, start_ps + delays_ps
    semaphores = _semaphores(launch)
    first_blocks, following_block = _static_lists(launch)
    return Machine(
        code=launch.code,
        hops=launch.hops,
        expressions=launch.expressions,
        terms=launch.terms,
        entries=launch.entries.ravel(),
        block_bodies=launch.block_bodies,
        block_fields=launch.block_fields.ravel(),
        following_block=following_block,
        worker_blocks=first_blocks,
        streams=_streams(launch, start_ps, shared[0]),
        semaphores=semaphores,
        tokens=np.zeros(semaphores["slots"].sum(), state.TOKEN),
        block_spans=np.zeros(blocks if bins else 0, state.BLOCK_SPAN),
        occupancy_bins=np.zeros(len(launch.rings) * bins, state.OCCUPANCY_BIN),
        **lasting,
    )


def _pipe_delays(program: fmt.Program, launch: fmt.Launch) -> fmt.Integers:
    """How long each pipe waits for its core to start. Links and unused cores wait for the first."""
    groups = np.array(
        [pipe.core // (launch.kinds.count(pipe.kind) or np.inf) for pipe in program.pipes], np.int64
    )
    return launch.group_start_ps[np.where(groups < launch.groups, groups, 0)]


def _streams(launch: fmt.Launch, start_ps: int, shared: state.Row) -> fmt.Records:
    roles = len(launch.stream_names)
    streams = np.zeros(launch.workers * roles, state.STREAM)
    streams["worker"], streams["role"] = np.divmod(np.arange(len(streams)), roles)
    streams["group"] = streams["worker"] % launch.groups
    first_cores = streams["group"] * len(launch.kinds)
    streams["neighbourhood"] = 1 << (first_cores // shared["neighbour_cores"] % _NEIGHBOURHOOD_BITS)
    # Golden-ratio steps spread pairs of cores, which share a port, evenly over the distances.
    streams["distance_ps"] = first_cores // 2 * _GOLDEN_RATIO % 1 * shared["latency_spread_ps"]
    streams["pc"] = np.array(launch.stream_starts)[streams["role"]]
    streams["block"] = fmt.NOTHING
    streams["first_semaphore"] = streams["worker"] * len(launch.semaphores)
    streams["registers"][:, fmt.WORKER_REGISTER] = streams["worker"]
    streams["path"][:, fmt.BY_LAUNCH] = launch.group_start_ps[streams["group"]]
    streams["clock"] = start_ps + streams["path"][:, fmt.BY_LAUNCH]
    streams["cause"] = streams["earlier_cause"] = streams["worked_as"] = fmt.LAUNCH
    return streams


def _semaphores(launch: fmt.Launch) -> fmt.Records:
    declared = np.tile(launch.semaphores, launch.workers)
    workers = np.repeat(np.arange(launch.workers), len(launch.semaphores))
    semaphores = np.zeros(len(declared), state.SEMAPHORE)
    semaphores["slots"], semaphores["waiting"] = declared["slots"], declared["credits"]
    semaphores["first_token"] = np.cumsum(declared["slots"]) - declared["slots"]
    semaphores["consumer"] = workers * len(launch.stream_names) + declared["consumer"]
    return semaphores


def _static_lists(launch: fmt.Launch) -> tuple[fmt.Integers, fmt.Integers]:
    """Each worker's first block, and the block that follows each on its worker."""
    first = np.full(launch.workers, fmt.NOTHING, np.int64)
    if launch.block_workers is None:
        return first, np.zeros(0, np.int64)
    by_worker = np.argsort(launch.block_workers, kind="stable")
    workers = launch.block_workers[by_worker]
    starts = np.diff(workers, prepend=-1) > 0
    first[workers[starts]] = by_worker[starts]
    following = np.full(len(by_worker), fmt.NOTHING, np.int64)
    following[by_worker[:-1]] = np.where(starts[1:], fmt.NOTHING, by_worker[1:])
    return first, following
