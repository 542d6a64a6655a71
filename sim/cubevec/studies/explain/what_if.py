"""Simulating a workload again with each knob and each nearby schedule, and ranking them."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from typing import NamedTuple

from cubevec.analysis.result import RunResult
from cubevec.analysis.verdict import verdict
from cubevec.analysis.words import settings_text
from cubevec.graph.program.workload import ProgramWorkload
from cubevec.graph.workload import Runs, Workload
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Settings
from cubevec.runner.outcomes import Failure
from cubevec.runner.runner import Runner
from cubevec.studies.batch import run_each
from cubevec.studies.explain.knobs import Knob, chip_knobs, why_idle
from cubevec.studies.explain.nearby import nearby_keys, nearby_schedules
from cubevec.studies.explain.result import NOTICEABLE_SHARE, ExplainResult, WhatIf


class _Variation(NamedTuple):
    """The workload with some settings changed."""

    settings: Settings
    time_us: float
    schedules: list[Settings]
    """Those of its ops."""
    peak_bytes: int


def explanation(workload: Workload, factor: float, runner: Runner) -> ExplainResult:
    """The hardware changes and the schedule changes, each by the time saved."""
    runs = runner.runs(workload)
    result, base = workload.result(runs), _variation(workload, runs)
    called = [(runs[call.key], count) for call, count in workload.counts(runs).items()]
    # Of several ops, the matmuls take the schedule keys, so the steps start from the costliest of those.
    lead = max(workload.costliest(runs), key=lambda call: isinstance(call.case, ProductCase)).key
    is_program = isinstance(workload, ProgramWorkload)
    steps = (
        nearby_keys(workload, runs)
        if is_program
        else nearby_schedules(workload.jobs[lead], runs[lead].schedule)
    )
    uses_links = any(name.startswith("link.") for run in runs.values() for name in run.pipe_utilization)
    knobs = chip_knobs(workload.jobs[lead], factor, uses_links)
    runner.expect((len(steps) + len(knobs)) * len(runs))
    nearby = _vary(workload, steps, runner)
    if is_program:  # a key that changes the tensors changes the problem
        nearby = [each if isinstance(each, Failure) or _is_same_work(each, base) else base for each in nearby]
    choices = [[outcome] for outcome in _with_schedule_held(workload, knobs, base, runner)]
    freed = [
        (at, knob.settings | step) for at, knob in enumerate(knobs) for step in _freed_by(knob, steps, nearby)
    ]
    for (at, _), outcome in zip(
        freed, _vary(workload, [changes for _, changes in freed], runner), strict=True
    ):
        choices[at].append(outcome)

    hardware = []
    for knob, outcomes in zip(knobs, choices, strict=True):
        if ran := [outcome for outcome in outcomes if isinstance(outcome, _Variation)]:
            change = _hardware(knob, min(ran, key=lambda variation: variation.time_us), base)
            hardware.append(
                replace(change, note=why_idle(knob, workload.chip, called)) if change.does_nothing else change
            )
    schedules = [
        _what_if(_step_name(outcome.settings), outcome, base)
        for outcome in nearby
        if isinstance(outcome, _Variation) and outcome.schedules != base.schedules
    ]
    for changes in (hardware, schedules):
        changes.sort(key=lambda change: change.time_us)
    return ExplainResult(
        **{
            key: getattr(result, key)
            for key in ("title", "chip", "time_us", "bound", "validation", "schedule", "case")
        },
        verdict=result.verdict if isinstance(result, RunResult) else verdict([result]),
        advice=f"{_advice('nearby schedule', schedules)} {_advice('hardware change', hardware)}",
        hardware=tuple(hardware),
        schedules=tuple(schedules),
        no_effect=tuple(change.change for change in (*hardware, *schedules) if change.does_nothing),
    )


def _variation(workload: Workload, runs: Runs) -> _Variation:
    result = workload.result(runs)
    launched = [run.kernel.facts for run in runs.values() if run.kernel]
    schedules = [run.schedule for run in runs.values() if not run.kernel]
    compiled = [{key: facts[key] for key in ("grid", "constants", "warps", "stages")} for facts in launched]
    return _Variation({}, result.time_us, schedules + compiled, getattr(result, "peak_bytes", None) or 0)


def _is_same_work(variation: _Variation, base: _Variation) -> bool:
    return isclose(variation.peak_bytes, base.peak_bytes, rel_tol=0.01)


def _vary(workload: Workload, changes: Sequence[Settings], runner: Runner) -> list[_Variation | Failure]:
    outcomes = run_each([workload.settings | each for each in changes], runner, _variation, warn=False)
    return [
        outcome if isinstance(outcome, Failure) else outcome._replace(settings=each)
        for each, outcome in zip(changes, outcomes, strict=True)
    ]


def _with_schedule_held(
    workload: Workload, knobs: Sequence[Knob], base: _Variation, runner: Runner
) -> list[_Variation | Failure]:
    """Where a lone op would choose another schedule on the changed chip, its own is stated as well."""
    outcomes = _vary(workload, [knob.settings for knob in knobs], runner)
    again = {
        at: outcome.settings | base.schedules[0]
        for at, outcome in enumerate(outcomes)
        if isinstance(outcome, _Variation)
        and len(base.schedules) == 1
        and not isinstance(workload, ProgramWorkload)
        and outcome.schedules != base.schedules
    }
    held = dict(zip(again, _vary(workload, list(again.values()), runner), strict=True))
    return [held.get(at, outcome) for at, outcome in enumerate(outcomes)]


def _freed_by(knob: Knob, steps: list[Settings], nearby: list[_Variation | Failure]) -> list[Settings]:
    """More room or more cores only help a schedule that uses them."""
    if knob.buffer:
        tried = zip(steps, nearby, strict=True)
        return [
            step for step, outcome in tried if isinstance(outcome, Failure) and outcome.buffer == knob.buffer
        ]
    return [{}] if knob.key.endswith(".count") else []


def _hardware(knob: Knob, best: _Variation, base: _Variation) -> WhatIf:
    change = _what_if(f"{knob.key} x{knob.factor:.3g}", best, base)
    if best.schedules == base.schedules:
        return change
    step = {key: value for key, value in best.settings.items() if key not in knob.settings}
    return replace(change, note=f"with {_step_name(step)}" if step else "with the schedule chosen again")


def _what_if(change: str, variation: _Variation, base: _Variation) -> WhatIf:
    saved_us = base.time_us - variation.time_us
    return WhatIf(
        change=change,
        time_us=variation.time_us,
        saved_us=round(saved_us, 6),
        saved_share=round(saved_us / base.time_us, 6),
        settings=variation.settings,
    )


def _step_name(step: Settings) -> str:
    stated = {key: value for key, value in step.items() if value is not None}
    return settings_text(stated) or f"the default {', '.join(step)}"


def _advice(kind: str, changes: Sequence[WhatIf]) -> str:
    if changes and changes[0].saved_share >= NOTICEABLE_SHARE:
        return f"The best {kind}, {changes[0].change}, saves {changes[0].saved_share:.1%}."
    return f"No {kind} helps."
