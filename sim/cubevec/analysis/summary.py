"""From a Run's counters to the figures that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cubevec.analysis.result import RunResult, Stage
from cubevec.analysis.verdict import verdict
from cubevec.engine.results import LaunchRun, Run
from cubevec.program import format as fmt
from cubevec.spec.chip import Chip
from cubevec.spec.schedule import Schedule
from cubevec.spec.settings import Job

_ALWAYS_REPORTED = ("cube", "vector", "load", "store")


def summarise(job: Job, run: Run, schedule: Schedule) -> RunResult:
    """The result of a job's run."""
    program = run.program
    pairs = list(zip(program.launches, run.launches, strict=True))
    stages = tuple(
        Stage(
            name=launch.name,
            cores=launch.groups * len(launch.kinds),
            blocks=len(launch.block_bodies),
            **_figures([(launch, counters)], program, job.chip),
        )
        for launch, counters in pairs
    )
    return RunResult(
        name=job.case.name,
        title=job.case.title(),
        chip=job.chip.name,
        verdict=verdict(stages),
        stages=stages,
        tensor_bytes={tensor.name: tensor.stored_bytes for tensor in program.tensors},
        workspace_bytes=sum(tensor.stored_bytes for tensor in program.tensors if tensor.temporary),
        schedule=schedule.stated(),
        case=job.written_out(),
        **_figures(pairs, program, job.chip),
    )


def pipe_label(pipe: fmt.Pipe) -> str:
    """The name under which all cores' copies of a pipe are reported, such as `cube.MTE2`."""
    return f"{pipe.kind or 'link'}.{pipe.name}"


def _figures(
    pairs: Sequence[tuple[fmt.Launch, LaunchRun]], program: fmt.Program, chip: Chip
) -> dict[str, Any]:
    runs = [counters for _, counters in pairs]
    time_ps = sum(run.end_ps - run.start_ps for run in runs)
    traffic = {name: sum(run.traffic[name] for run in runs) for name in runs[0].traffic}
    path_ps = np.sum([run.path_ps for run in runs], axis=0)
    busy = np.sum([run.busy_ps for run in runs], axis=0) / time_ps
    useful = np.sum([run.spent_ps[:, fmt.USEFUL] for run in runs], axis=0) / time_ps
    roles = np.array([pipe.role for pipe in program.pipes])
    labels = np.array([pipe_label(pipe) for pipe in program.pipes])
    shared = {"l2": _share(traffic["l2_busy_ps"], time_ps), "hbm": _share(traffic["hbm_busy_ps"], time_ps)}
    return {
        "time_us": time_ps / 1e6,
        "cycles": round(time_ps / chip.cycle_ps),
        "tflops": round(sum(launch.flops for launch, _ in pairs) / time_ps, 6),
        "bound": fmt.RESOURCES[int(path_ps.argmax())],
        "utilization": _by_role(busy, roles, labels) | shared,
        "pipe_utilization": {str(label): _mean(busy[labels == label]) for label in dict.fromkeys(labels)},
        "cube_useful_share": _mean(useful[roles == "cube"]),
        "load_imbalance": round(sum(_imbalance(*pair, program, chip) for pair in pairs) / time_ps, 6),
        **{name: traffic[name] for name in traffic if name.endswith("_bytes") and name != "l2_hit_bytes"},
        "l2_hit_rate": _share(traffic["l2_hit_bytes"], traffic["l2_read_bytes"]),
        "critical_path_us": {name: int(ps) / 1e6 for name, ps in zip(fmt.RESOURCES, path_ps, strict=True)},
        "peak_buffer_bytes": _peak_buffers([launch for launch, _ in pairs]),
        "instructions": sum(run.instructions for run in runs),
    }


def _by_role(busy: fmt.Records, roles: fmt.Records, labels: fmt.Records) -> dict[str, float]:
    """Where several kinds of core have a role, the busier kind's."""
    return {
        str(role): max((_mean(busy[labels == label]) for label in set(labels[roles == role])), default=0.0)
        for role in dict.fromkeys([*_ALWAYS_REPORTED, *roles])
    }


def _imbalance(launch: fmt.Launch, run: LaunchRun, program: fmt.Program, chip: Chip) -> float:
    """The busiest core's work over the mean of its kind, times the launch's ticks."""
    roles = np.array([pipe.role if pipe.kind == launch.kinds[0] else "" for pipe in program.pipes])
    work_ps = run.spent_ps[:, fmt.USEFUL] + run.spent_ps[:, fmt.PADDING]
    by_core = work_ps[roles != ""].reshape(chip.cores[launch.kinds[0]].count, -1).sum(axis=1)
    return float(by_core.max() / by_core.mean() if by_core.any() else 1) * (run.end_ps - run.start_ps)


def _peak_buffers(launches: Sequence[fmt.Launch]) -> dict[str, int]:
    names = dict.fromkeys(name for launch in launches for name in launch.buffer_bytes)
    return {name.upper(): max(launch.buffer_bytes.get(name, 0) for launch in launches) for name in names}


def _mean(values: fmt.Records) -> float:
    return round(float(values.mean()), 6) if len(values) else 0.0


def _share(part: int, whole: int) -> float:
    return round(min(1.0, part / whole), 6) if whole else 0.0
