"""Tuning a program: ranking its autotuner's configs, or values of its function's keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from cubevec.analysis.trust import least_sure_ratio
from cubevec.errors import InputError
from cubevec.graph.calls import GraphCall
from cubevec.graph.program.workload import ProgramWorkload
from cubevec.graph.workload import Runs
from cubevec.ops.settings import Settings
from cubevec.ops.triton.case import TritonCase
from cubevec.runner.outcomes import Failure
from cubevec.runner.runner import Runner
from cubevec.studies.batch import run_each
from cubevec.studies.tune.result import Candidate, Tuning

_LEAST_LISTED = 3
_DOUBT_WITHOUT_A_RANGE = 2
_Timed = tuple[float, Settings]


def rank_configs(workload: ProgramWorkload, runs: Runs, top: int) -> Tuning:
    """Those of the autotuned launch that takes longest. Its first config is the default."""
    calls = max(workload.autotuned(), key=lambda own: min(runs[call.key].time_us for call in own))
    timed = [(runs[call.key].time_us, config) for call, config in zip(calls, _configs(calls), strict=True)]
    best = min((runs[call.key] for call in calls), key=lambda run: run.time_us)
    title = f"{workload.title}: the configs of {calls[0].name}"
    return _tuning(title, timed, timed[0], best.flops, least_sure_ratio(best.time_range_us), top, workload, 0)


def rank_keys(
    workload: ProgramWorkload, runs: Runs, points: Sequence[Settings], top: int, runner: Runner
) -> Tuning:
    """The function is run at each point. Its own defaults are the default."""
    default = workload.result(runs)
    outcomes = run_each(
        [workload.settings | each for each in points], runner, lambda own, its: own.result(its).time_us
    )
    timed = [
        (each, point) for each, point in zip(outcomes, points, strict=True) if not isinstance(each, Failure)
    ]
    refusals = [each.message for each in outcomes if isinstance(each, Failure)]
    if not timed:
        raise InputError(
            f"none of the {len(points):,} points of this space can run; the first: {refusals[0]}"
        )
    doubt = least_sure_ratio(default.time_range_us)
    return _tuning(
        workload.title, timed, (default.time_us, {}), default.flops, doubt, top, workload, len(refusals)
    )


def _configs(calls: Sequence[GraphCall]) -> list[Settings]:
    """The constants that differ between them, as `triton.Config` takes them."""
    kernels = [call.case.launch.kernel for call in calls if isinstance(call.case, TritonCase)]
    varied = [
        key
        for key, value in kernels[0].constants.items()
        if any(each.constants[key] != value for each in kernels)
    ]
    return [
        {key: each.constants[key] for key in varied} | {"num_warps": each.warps, "num_stages": each.stages}
        for each in kernels
    ]


def _tuning(
    title: str,
    timed: Sequence[_Timed],
    default: _Timed,
    flops: int,
    doubt: float | None,
    top: int,
    workload: ProgramWorkload,
    refused: int,
) -> Tuning:
    """It lists those that a real chip could put first."""

    def candidate(time_us: float, keys: Mapping[str, Any]) -> Candidate:
        tflops, speedup = round(flops / time_us / 1e6, 6), round(default[0] / time_us, 6)
        return Candidate(time_us=time_us, tflops=tflops, speedup=speedup, schedule=dict(keys))

    ranked = sorted(timed, key=lambda each: each[0])
    close = sum(time_us <= ranked[0][0] * (doubt or _DOUBT_WITHOUT_A_RANGE) for time_us, _ in ranked)
    return Tuning(
        title=title,
        candidates=tuple(candidate(*each) for each in ranked[: min(top, max(_LEAST_LISTED, close))]),
        default=candidate(*default),
        simulated=len(timed),
        pruned=0,
        refused=refused,
        case=workload.written_out(),
        least_sure_speedup=doubt,
    )
