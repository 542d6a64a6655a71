"""A recorded run in the Chrome trace format, which Perfetto and chrome://tracing read.

Each core is a process and each pipe a thread, named as its vendor's profiler names it.
"""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from cubevec.analysis import words
from cubevec.analysis.activity import Activity
from cubevec.analysis.pipes import core_name
from cubevec.analysis.result import RunResult
from cubevec.engine.results import Run
from cubevec.program import format as fmt
from cubevec.report.spans import describe, own_cost_ps

_TRACE_VERSION = 1
_CHIP = 1  # the process of stages and counters; cores follow it
_Event = dict[str, Any]


def trace_json(
    result: RunResult, run: Run, activity: Activity, chosen: fmt.Records, window_ps: tuple[int, int]
) -> str:
    """The `chosen` pipes' instructions, with the stages and counters of the whole chip."""
    assert run.timeline
    events = [*_stages(run), *_counters(activity, window_ps), *_pipes(run, chosen, window_ps)]
    about = {
        "schema_version": _TRACE_VERSION,
        "name": result.name,
        "chip": result.chip,
        "window_us": [tick / 1e6 for tick in window_ps],
        "instructions_left_out": int(run.timeline.dropped_events[chosen].sum()),
    }
    document = {"displayTimeUnit": "ns", "otherData": about, "traceEvents": events}
    return json.dumps(document, separators=(",", ":")) + "\n"


def _stages(run: Run) -> Iterator[_Event]:
    yield from _named("process", _CHIP, _CHIP, "chip")
    yield from _named("thread", _CHIP, _CHIP, "stages")
    for launch, counters in zip(run.program.launches, run.launches, strict=True):
        yield _slice(launch.name, _CHIP, _CHIP, counters.start_ps, counters.end_ps)


def _counters(activity: Activity, window_ps: tuple[int, int]) -> Iterator[_Event]:
    tracks = {
        **{f"{name} (GB/s)": values for name, values in activity.traffic_gb_s.items()},
        **{f"{name} busy (%)": 100 * values for name, values in activity.mean_busy().items()},
        **{f"{name} in use (KiB)": values / 1024 for name, values in activity.buffer_bytes.items()},
    }
    edges_us = activity.edges_us
    inside = np.flatnonzero((edges_us[1:] > window_ps[0] / 1e6) & (edges_us[:-1] < window_ps[1] / 1e6))
    times_us = np.append(edges_us[inside], edges_us[inside[-1:] + 1])
    for name, values in tracks.items():
        shown = np.append(values[inside].round(1), 0)
        for at in np.flatnonzero(np.diff(shown, prepend=-1)[: len(times_us)]):
            yield {"ph": "C", "name": name, "pid": _CHIP, "ts": times_us[at], "args": {"value": shown[at]}}


def _pipes(run: Run, chosen: fmt.Records, window_ps: tuple[int, int]) -> Iterator[_Event]:
    assert run.timeline
    processes: dict[str, int] = {}
    name_of = cache(lambda launch, pc: describe(run, launch, pc))
    for number in np.flatnonzero(chosen).tolist():
        pipe, events, left_out = (
            run.program.pipes[number],
            run.timeline.events[number],
            int(run.timeline.dropped_events[number]),
        )
        if not len(events) and not left_out:
            continue
        core, tid = core_name(pipe), _CHIP + 1 + number
        if core not in processes:
            processes[core] = tid
            yield from _named("process", tid, tid, core)
        pid = processes[core]
        yield from _named("thread", pid, tid, pipe.name)
        for event in events[events["start"] < window_ps[1]]:
            name = name_of(int(event["launch"]), int(event["pc"]))
            yield _slice(name, pid, tid, int(event["start"]), int(event["end"])) | {
                "args": _waits(run, event)
            }
        start_ps = int(events["end"][-1]) if len(events) else window_ps[0]
        if left_out:
            name = f"{left_out:,} more instructions: choose fewer cores or a later window"
            yield _slice(name, pid, tid, start_ps, max(start_ps, window_ps[1]))


def _waits(run: Run, event: fmt.Records) -> dict[str, Any]:
    waits: dict[str, Any] = {"block": int(event["block"])}
    if event["idle_ps"]:
        waits |= {"idle_before_ns": int(event["idle_ps"]) / 1e3, "idle": _cause(event["idle_cause"])}
    if held_ps := int(event["end"] - event["start"]) - own_cost_ps(run, event):
        waits |= {"held_up_ns": held_ps / 1e3, "held_up": _cause(event["held_by"])}
    return waits


def _cause(code: Any) -> str:
    return words.CAUSES[fmt.CAUSES[code]]


def _slice(name: str, pid: int, tid: int, start_ps: int, end_ps: int) -> _Event:
    """Viewers count whole nanoseconds; rounding both ends keeps neighbours from overlapping."""
    start_ns, end_ns = round(start_ps / 1e3), round(end_ps / 1e3)
    return {
        "ph": "X",
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": start_ns / 1e3,
        "dur": (end_ns - start_ns) / 1e3,
    }


def _named(what: str, pid: int, tid: int, name: str) -> Iterator[_Event]:
    yield {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}}
    yield {"ph": "M", "name": f"{what}_sort_index", "pid": pid, "tid": tid, "args": {"sort_index": tid}}
