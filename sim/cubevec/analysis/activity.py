"""A recorded run as series over time: busy shares, memory traffic and buffer occupancy."""

from dataclasses import dataclass

import numpy as np

from cubevec.analysis.pipes import PipeGroups
from cubevec.arithmetic import ceil_div
from cubevec.engine.results import Run
from cubevec.program.format import Launch, Records


@dataclass(frozen=True)
class Activity:
    """Each series has one value for each bin of time."""

    edges_us: Records
    busy: Records
    """[pipe, bin], as a share."""
    pipes: PipeGroups
    memory_busy: dict[str, Records]
    traffic_gb_s: dict[str, Records]
    buffer_bytes: dict[str, Records]
    """In slots that are taken; the mean over the cores that the stage uses."""

    def mean_busy(self) -> dict[str, Records]:
        """For each pipe that the run uses, the mean over all cores that have it."""
        members = self.pipes.members.items()
        return {label: self.busy[rows].mean(axis=0) for label, rows in members if self.busy[rows].any()}


def activity(run: Run) -> Activity:
    """The series of a run that has a timeline."""
    timeline = run.timeline
    assert timeline
    bins = ceil_div(run.time_ps, timeline.bin_ps)
    edges_ps = np.minimum(np.arange(bins + 1) * timeline.bin_ps, run.time_ps)
    widths_ps, traffic = np.diff(edges_ps), timeline.traffic[:bins]
    # The queues may serve write-backs past the end of the run, so the last bin counts as whole.
    rates = {"HBM read": "hbm_read_bytes", "HBM write": "hbm_write_bytes", "L2": "l2_bytes"}
    shares = {"HBM": "hbm_busy_ps", "L2": "l2_busy_ps"}
    return Activity(
        edges_us=edges_ps / 1e6,
        busy=np.minimum(1, timeline.busy_ps[:, :bins] / widths_ps),
        pipes=PipeGroups(run.program.pipes),
        memory_busy={name: traffic[field] / timeline.bin_ps for name, field in shares.items()},
        traffic_gb_s={name: traffic[field] / timeline.bin_ps * 1e3 for name, field in rates.items()},
        buffer_bytes=_buffer_bytes(run, edges_ps),
    )


def _buffer_bytes(run: Run, edges_ps: Records) -> dict[str, Records]:
    assert run.timeline
    series: dict[str, Records] = {}
    for launch, counters, slot_ps in zip(
        run.program.launches, run.launches, run.timeline.slot_ps, strict=True
    ):
        running_ps = np.diff(edges_ps.clip(counters.start_ps, counters.end_ps))
        for buffer, byte_ps in _byte_time(launch, slot_ps[:, : len(running_ps)], running_ps).items():
            series[buffer] = series.get(buffer, 0) + byte_ps / np.diff(edges_ps)
    return series


def _byte_time(launch: Launch, slot_ps: Records, running_ps: Records) -> dict[str, Records]:
    """Bytes x time in each buffer of one core. Scratch tiles, which nobody hands on, count throughout."""
    totals: dict[str, Records] = {}
    handed_on = set(launch.code["ring"].tolist())
    for number, ring in enumerate(launch.rings):
        whole_ps = running_ps * float(ring.stored_slots * launch.resident)
        held_ps = np.clip(slot_ps[number] / launch.groups, 0, whole_ps) if number in handed_on else whole_ps
        alike = launch.kinds.count(launch.kinds[ring.core])
        for buffer, slot_bytes in ring.slot_bytes().items():
            totals[buffer.upper()] = totals.get(buffer.upper(), 0) + held_ps * slot_bytes / alike
    return totals
