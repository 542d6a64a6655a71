"""What the page's timeline draws, packed small. templates/viewer.js reads it."""

import base64
import zlib
from typing import Any

import numpy as np

from cubevec.analysis import words
from cubevec.analysis.activity import Activity
from cubevec.analysis.pipes import core_name
from cubevec.arithmetic import ceil_div
from cubevec.engine.results import Run
from cubevec.program import format as fmt
from cubevec.report.colours import CAUSE_COLOURS
from cubevec.report.spans import describe

_MOST_CELLS = 1_200_000  # lanes x bins, a byte each


def viewer_data(
    run: Run, activity: Activity, chosen: fmt.Records, window_ps: tuple[int, int]
) -> dict[str, Any]:
    """A lane for each pipe that works: its busy share in bins, and the instructions that were kept."""
    timeline = run.timeline
    assert timeline
    numbers = np.flatnonzero(activity.busy.any(axis=1)).tolist()
    merged = ceil_div(len(numbers) * activity.busy.shape[1], _MOST_CELLS) or 1
    firsts = np.arange(0, activity.busy.shape[1], merged)
    busy = np.add.reduceat(activity.busy[numbers], firsts, axis=1) / np.diff(
        firsts, append=activity.busy.shape[1]
    )
    events = np.concatenate([timeline.events[number] for number in numbers])
    places, kinds = np.unique(events["launch"] << 32 | events["pc"], return_inverse=True)
    return {
        "timePs": run.time_ps,
        "windowPs": window_ps,
        "binPs": timeline.bin_ps * merged,
        "bins": len(firsts),
        "stages": [
            {"name": launch.name, "start": counters.start_ps, "end": counters.end_ps}
            for launch, counters in zip(run.program.launches, run.launches, strict=True)
        ],
        "stageEndsPs": [stage.end_ps for stage in run.stages],
        "causes": [{"name": words.CAUSES[name], "colour": CAUSE_COLOURS[name]} for name in fmt.CAUSES],
        "lanes": [_lane(run, number, bool(chosen[number]), window_ps) for number in numbers],
        "kinds": [_kind(run, *divmod(place, 1 << 32)) for place in places.tolist()],
        "busy": _packed(np.ceil(busy * 255).clip(0, 255).astype(np.uint8)),
        "events": _packed(_event_planes(events, kinds)),
    }


def _lane(run: Run, number: int, chosen: bool, window_ps: tuple[int, int]) -> dict[str, Any]:
    """`detailPs` is the stretch of time in which the lane has every instruction.

    `donePs` is when it ends its work in each stage, or None where it has none.
    """
    assert run.timeline
    pipe, events = run.program.pipes[number], run.timeline.events[number]
    left_out = int(run.timeline.dropped_events[number])
    end_ps = window_ps[1] if chosen and not left_out else int(events["end"].max(initial=window_ps[0]))
    return {
        "core": core_name(pipe),
        "kind": pipe.kind,
        "pipe": pipe.name,
        "events": len(events),
        "donePs": [
            stage.end_ps - int(stage.spent_ps[number, fmt.TAIL]) if stage.busy_ps[number] else None
            for stage in run.stages
        ],
        "detailPs": (window_ps[0], end_ps),
    }


def _kind(run: Run, launch: int, pc: int) -> tuple[str, int]:
    return describe(run, launch, pc), int(run.program.launches[launch].code["hold_ps"][pc])


def _event_planes(events: fmt.Records, kinds: fmt.Records) -> fmt.Records:
    """Columns of int64, split into planes of their first, second, ... bytes, which deflate well."""
    gaps = events["start"] - np.append(0, events["end"][:-1]) - events["idle_ps"]
    lengths = events["end"] - events["start"]
    columns = [
        gaps,
        events["idle_ps"],
        lengths,
        kinds,
        events["block"],
        events["idle_cause"],
        events["held_by"],
    ]
    as_bytes = np.array(columns, "<i8").view(np.uint8).reshape(len(columns), len(events), 8)
    return as_bytes.transpose(0, 2, 1)


def _packed(values: fmt.Records) -> str:
    return base64.b64encode(zlib.compress(values.tobytes())).decode()
