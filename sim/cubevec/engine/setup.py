"""The state that a run starts from."""

from typing import Any

import numpy as np

from cubevec.arithmetic import MIB, WHOLE, ceil_div
from cubevec.engine import state
from cubevec.engine.results import RecordingPlan
from cubevec.hardware.chip import Chip
from cubevec.program import format as fmt


def starting_chip(program: fmt.Program, chip: Chip) -> dict[str, Any]:
    """The fields of a Machine that outlast a stage. L2 is empty but for the tensors that start in it."""
    shared = np.zeros(1, state.SHARED)
    shared["capacity_bytes"] = int(chip.l2.usable_bytes)
    shared["l2_latency_ps"] = round(chip.l2.latency_ns * 1e3)
    shared["hbm_latency_ps"] = round(max(chip.hbm.latency_ns, chip.l2.latency_ns) * 1e3)
    shared["write_ps_per_mib"] = round(MIB * 1e3 / chip.hbm_read_gb_s * chip.hbm.write_cost)
    shared["repeat_miss_share"] = round(chip.hbm.repeat_miss_cost * WHOLE)
    shared["fill_cost_share"] = round(chip.l2.fill_cost * WHOLE)
    shared["neighbour_cores"] = chip.l2.neighbour_cores or sum(core.count for core in chip.cores.values())
    shared["merge_ps"] = round(chip.l2.merge_window_ns * 1e3)
    shared["latency_spread_ps"] = round(chip.l2.latency_spread_ns * 1e3)
    shared["loaded_latency_ps"] = round(chip.hbm.loaded_latency_ns * 1e3)
    shared["newest"] = shared["oldest"] = shared["overflowed"] = fmt.NOTHING
    cells, access = np.zeros(program.cells, state.CELL), np.zeros(1, state.ACCESS)
    if any(tensor.in_l2 for tensor in program.tensors):
        _fill_l2(cells, shared[0], program)
    if program.l2_dirty_share:
        shared["stale_bytes"] = shared["capacity_bytes"] - shared["used_bytes"]
        shared["stale_dirty_share"] = round(program.l2_dirty_share * WHOLE)
    return {"tensors": program.grids, "cells": cells, "access": access, "shared": shared}


def start_clock(lasting: dict[str, Any], program: fmt.Program, recording: RecordingPlan | None) -> None:
    """Make it tick 0 with nothing in flight. L2 keeps its contents."""
    shared, pipes = lasting["shared"], len(program.pipes)
    if shared["l2_free"]:
        for field in ("ready", "read_until", "joinable_until"):
            lasting["cells"][field] = 0
        shared["l2_free"] = shared["hbm_free"] = 0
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


def _fill_l2(cells: fmt.Records, shared: state.Row, program: fmt.Program) -> None:
    """Put in the tensors that an earlier kernel left there. Of more than fits, what came last is left."""
    cell_bytes = np.zeros(len(cells), np.int64)
    for tensor, grid in zip(program.tensors, program.grids, strict=True):
        if tensor.in_l2 and not tensor.bypass:
            tops = np.arange(0, grid["rows"], grid["cell_rows"]) % grid["batch_stride"]
            lefts = np.arange(grid["cells_across"]) * grid["cell_bytes"]
            heights = np.minimum(grid["cell_rows"], grid["batch_rows"] - tops)
            sizes = np.outer(heights, np.minimum(grid["cell_bytes"], grid["pitch_bytes"] - lefts)).ravel()
            cell_bytes[grid["first_cell"] :][: len(sizes)] = sizes
    fits = cell_bytes[::-1].cumsum()[::-1] <= shared["capacity_bytes"]
    kept = np.flatnonzero(cell_bytes * fits)
    if len(kept):
        cells["valid_bytes"][kept] = cell_bytes[kept]
        cells["newer"][kept] = np.append(kept[1:], fmt.NOTHING)
        cells["older"][kept] = np.append(fmt.NOTHING, kept[:-1])
        shared["oldest"], shared["newest"], shared["used_bytes"] = kept[0], kept[-1], cell_bytes[kept].sum()
