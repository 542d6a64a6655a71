"""Simulating a case again with each knob and each nearby schedule, and ranking them."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from cubevec.analysis.result import RunResult
from cubevec.errors import BufferOverflowError, InputError
from cubevec.ops.settings import Job, Settings
from cubevec.runner.simulate import simulate
from cubevec.runner.store import job_key
from cubevec.runner.workers import Progress, Workers
from cubevec.studies.explain.knobs import Knob, chip_knobs, why_idle
from cubevec.studies.explain.nearby import nearby_schedules

NOTICEABLE_SHARE = 0.005
"""A change that moves the time by less than this does nothing."""


@dataclass(frozen=True, kw_only=True)
class WhatIf:
    """One change, and the time with it."""

    change: str
    time_us: float
    saved_us: float
    saved_share: float
    settings: dict[str, Any]
    """The overrides with which `run` gives this time."""
    note: str = ""
    """Why it does nothing, or what else had to change."""

    @property
    def does_nothing(self) -> bool:
        """Whether the time stays about the same."""
        return abs(self.saved_share) < NOTICEABLE_SHARE


class _Outcome(TypedDict, total=False):
    settings: Settings
    time_us: float
    schedule: dict[str, Any]
    overflows: str


def what_ifs(
    job: Job, base: RunResult, factor: float, workers: Workers, progress: Progress | None
) -> tuple[list[WhatIf], list[WhatIf]]:
    """The hardware changes and the schedule changes, each by the time saved."""
    steps = nearby_schedules(job, base.schedule)
    uses_links = any(name.startswith("link.") for name in base.pipe_utilization)
    knobs = chip_knobs(job, factor, uses_links)
    this_job = job_key(job)

    def run_all(changes: list[Settings], held: Settings, before: int, after: int) -> list[_Outcome]:
        def report(done: int, total: int) -> None:
            if progress:
                progress(before + done, before + total + after)

        def key(settings: Settings) -> str:
            return json.dumps([settings, held, this_job])

        return workers.ordered(partial(_try, job, held), changes, key, lambda _: _Outcome(), report)

    nearby = run_all(steps, {}, 0, len(knobs))
    held = run_all([knob.settings for knob in knobs], base.schedule, len(steps), 0)
    freed = [
        (at, knob.settings | step) for at, knob in enumerate(knobs) for step in _freed_by(knob, steps, nearby)
    ]
    choices = [[outcome] for outcome in held]
    for (at, _), outcome in zip(
        freed, run_all([one for _, one in freed], {}, len(steps) + len(knobs), 0), strict=True
    ):
        choices[at].append(outcome)

    hardware = [_hardware(knob, outcomes, job, base) for knob, outcomes in zip(knobs, choices, strict=True)]
    schedules = [
        _what_if(_step_name(outcome["settings"]), outcome, base)
        for outcome in nearby
        if outcome.get("schedule", base.schedule) != base.schedule
    ]
    return _ranked([one for one in hardware if one]), _ranked(schedules)


def changes_text(settings: Settings) -> str:
    """Overrides as `--set` takes them."""
    return " ".join(f"{key}={_value_text(value)}" for key, value in settings.items())


def _step_name(step: Settings) -> str:
    stated = {key: value for key, value in step.items() if value is not None}
    return changes_text(stated) or f"the default {', '.join(step)}"


def _value_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)


def _try(job: Job, held: Settings, settings: Settings) -> _Outcome:
    """If the kernel would then choose another schedule than `held`, that is stated as well."""
    try:
        result = simulate(replace(job, source="").changed(settings), "compiled", suggest_fit=False).result
        if held and result.schedule != held:
            return _try(job, {}, settings | held)
    except BufferOverflowError as overflow:
        return {"overflows": overflow.buffer}
    except InputError:
        return {}
    return {"settings": settings, "time_us": result.time_us, "schedule": result.schedule}


def _freed_by(knob: Knob, steps: list[Settings], nearby: list[_Outcome]) -> list[Settings]:
    """More room or more cores only help a schedule that uses them."""
    if knob.buffer:
        return [
            step
            for step, outcome in zip(steps, nearby, strict=True)
            if outcome.get("overflows") == knob.buffer
        ]
    return [{}] if knob.key.endswith(".count") else []


def _hardware(knob: Knob, outcomes: list[_Outcome], job: Job, base: RunResult) -> WhatIf | None:
    if not (ran := [outcome for outcome in outcomes if "time_us" in outcome]):
        return None
    best = min(ran, key=lambda outcome: outcome["time_us"])
    what_if = _what_if(f"{knob.key} x{knob.factor:.3g}", best, base)
    if what_if.does_nothing:
        return replace(what_if, note=why_idle(knob, job.chip, base))
    if best["schedule"] == base.schedule:
        return what_if
    step = {key: value for key, value in best["settings"].items() if key not in knob.settings}
    return replace(what_if, note=f"with {_step_name(step)}" if step else "with the schedule chosen again")


def _what_if(change: str, outcome: _Outcome, base: RunResult) -> WhatIf:
    saved_us = base.time_us - outcome["time_us"]
    return WhatIf(
        change=change,
        time_us=outcome["time_us"],
        saved_us=round(saved_us, 6),
        saved_share=round(saved_us / base.time_us, 6),
        settings=outcome["settings"],
    )


def _ranked(changes: list[WhatIf]) -> list[WhatIf]:
    return sorted(changes, key=lambda change: change.time_us)
