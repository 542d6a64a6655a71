"""The figures of a chip that `explain` improves in turn, and why one may do nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cubevec.analysis.result import RunResult
from cubevec.arithmetic import MIB
from cubevec.graph.workload import summed
from cubevec.hardware.chip import Chip
from cubevec.ops.settings import Job, Settings

_RAISED = (
    *("clock_mhz", "bandwidth_gb_s", "size_mib", "size_kib", "in_flight_kib"),
    *("bytes_per_cycle", "operand_bytes_per_cycle", "macs_per_cycle", "elements_per_cycle"),
)
_LOWERED = (
    "latency_ns",
    "launch_ns",
    "core_start_ns",
    "block_start_ns",
    "cross_core_flag_ns",
    "startup_cycles",
)
_RESOURCE_OF_KEY = {"latency_ns": "latency", "cross_core_flag_ns": "sync", "sync": "launch", "links": "link"}
_RESOURCE_OF_KEY |= {"cube_unit": "cube", "vector_unit": "vector", "hbm": "hbm", "l2": "l2"}


@dataclass(frozen=True)
class Knob:
    """One figure, or a set that moves together, improved by `factor`."""

    key: str
    factor: float
    settings: Settings

    @property
    def buffer(self) -> str | None:
        """The buffer that it enlarges."""
        return self.key.split(".")[-2] if self.key.endswith(".size_kib") else None


def chip_knobs(job: Job, factor: float, uses_links: bool) -> list[Knob]:
    """Every rate and capacity raised, and every fixed cost lowered, by `factor`."""
    chip = job.chip
    figures = chip.model_dump(exclude={"figures", "sources", "area", "energy"})
    if not uses_links:
        del figures["links"]
    # Kinds of core work in groups, so their counts rise together and keep their ratio.
    fewest = min(core.count for core in chip.cores.values())
    growth = max(fewest + 1, round(fewest * factor)) / fewest
    counts = {f"chip.cores.{kind}.count": round(core.count * growth) for kind, core in chip.cores.items()}
    knobs = [Knob("cores.*.count", growth, counts), *_walk(figures, "", factor)]
    if job.case.power == "sustained" and chip.energy and chip.energy.limit_w:
        knobs.append(Knob("energy.limit_w", factor, {"chip.energy.limit_w": chip.energy.limit_w * factor}))
    return knobs


def _walk(section: Mapping[str, Any], prefix: str, factor: float) -> Iterator[Knob]:
    for name, value in section.items():
        key = prefix + name
        if value and name in (*_RAISED, *_LOWERED):
            scale = factor if name in _RAISED else 1 / factor
            each = (
                {f"{key}.{part}": one for part, one in value.items()}
                if isinstance(value, dict)
                else {key: value}
            )
            yield Knob(key, scale, {f"chip.{dotted}": one * scale for dotted, one in each.items()})
        elif isinstance(value, dict):
            yield from _walk(value, f"{key}.", factor)


def why_idle(knob: Knob, chip: Chip, called: Sequence[tuple[RunResult, int]]) -> str:
    """What the figures of the runs, each made so many times, say about a knob that saved nothing."""
    parts, time_us = knob.key.split("."), sum(run.time_us * count for run, count in called)
    if knob.buffer:
        used_kib = max(run.peak_buffer_bytes.get(knob.buffer.upper(), 0) for run, _ in called) / 1024
        size_kib = chip.cores[parts[1]].buffers[knob.buffer].size_kib
        return f"the schedule uses {used_kib:.0f} of its {size_kib:g} KiB, and no nearby one gains from more"
    if knob.key == "l2.size_mib":
        data_mib = sum(sum(run.tensor_bytes.values()) * count for run, count in called) / MIB
        if data_mib * MIB <= chip.l2.usable_bytes:
            return f"all {data_mib:,.1f} MiB of data fit already"
        read_mib = sum(run.hbm_read_bytes * count for run, count in called) / MIB
        return f"{read_mib:,.0f} MiB come from HBM, for {data_mib:,.0f} MiB of data"
    if parts[0] == "cores" and parts[2] == "paths":
        pipe = chip.cores[parts[1]].paths[parts[3]].pipe.upper()
        busy_us = summed((run.pipe_utilization, run.time_us * count) for run, count in called)
        busy = {name.upper(): us for name, us in busy_us.items()}[f"{parts[1].upper()}.{pipe}"] / time_us
        if not busy:
            return f"this kernel never uses its pipe, {pipe}"
        return f"the pipe {pipe} is busy {busy:.0%} of the time, waits for memory included"
    path_us = summed((run.critical_path_us, count) for run, count in called)
    resource = next((resource for key, resource in _RESOURCE_OF_KEY.items() if key in parts), None)
    if resource is None:
        return f"the critical path is mostly {max(path_us, key=path_us.__getitem__)}"
    share = path_us[resource] / time_us
    finding = f"{resource} is {share:.0%} of the critical path"
    return f"{finding}, but this figure is not what holds it there" if share >= 0.1 else finding
