"""Recording a run in as much detail as a bound allows, on the cores and in the window asked for."""

import re
from collections.abc import Sequence
from math import inf, isnan

import numpy as np

from cubevec.analysis.pipes import core_name
from cubevec.analysis.result import Cores, Window
from cubevec.engine.results import Run
from cubevec.errors import InputError
from cubevec.program.format import Integers, Pipe, Records
from cubevec.runner.simulate import Simulation

_BINS = 600
_CORES = re.compile(r"(.*?)\s*(?:(\d{1,9})(?:-(\d{1,9}))?)?")


def record(simulation: Simulation, most_events: int, chosen: Records, window_ps: tuple[int, int]) -> Run:
    """The run with a timeline. Half of the events go to the first chosen core of each kind, if it needs them."""
    pipes = simulation.run.program.pipes
    counted = simulation.recorded(1, 0, window_ps).timeline
    assert counted
    wanted = counted.dropped_events * chosen
    first = _fair_shares(wanted * _first_cores(pipes, wanted > 0), most_events // 2)
    room = first + _fair_shares(wanted - first, most_events - int(first.sum()))
    return simulation.recorded(_BINS, room, window_ps)


def chosen_pipes(pipes: Sequence[Pipe], cores: Cores) -> Records:
    """Whether each pipe is on one of the cores."""
    if cores is None:
        return np.ones(len(pipes), bool)
    text = str(cores) if isinstance(cores, str | int) else ",".join(map(str, cores))
    chosen = np.zeros(len(pipes), bool)
    for word in text.split(","):
        matches = np.array([_is_on(pipe, word.strip().lower()) for pipe in pipes])
        if not matches.any():
            counts = {pipe.kind: pipe.core for pipe in pipes if pipe.kind}
            known = ", ".join(f"{kind}0-{last}" for kind, last in counts.items())
            raise InputError(f"cores to trace: '{word}' is no core of this chip; choose from {known}")
        chosen |= matches
    return chosen


def window_in_ps(window_us: Window, time_ps: int) -> tuple[int, int]:
    """The window, within the run."""
    start_us, end_us = window_us or (0, inf)
    if isnan(start_us) or isnan(end_us) or not 0 <= start_us < min(end_us, time_ps / 1e6):
        raise InputError(
            f"window: {start_us:g}:{end_us:g} holds nothing of this run; give FROM:TO within 0:{time_ps / 1e6:g} us"
        )
    return round(start_us * 1e6), round(min(end_us * 1e6, time_ps))


def _is_on(pipe: Pipe, word: str) -> bool:
    parts = _CORES.fullmatch(word)
    if not word or not parts or word in (core_name(pipe), pipe.kind):
        return bool(word and parts)
    kind, first, last = parts.groups()
    return bool(
        first and pipe.kind and kind in ("", pipe.kind) and int(first) <= pipe.core <= int(last or first)
    )


def _first_cores(pipes: Sequence[Pipe], active: Records) -> Records:
    firsts: dict[str, int] = {}
    for number in np.flatnonzero(active).tolist():
        firsts.setdefault(pipes[number].kind, pipes[number].core)
    return np.array([firsts.get(pipe.kind) == pipe.core for pipe in pipes])


def _fair_shares(wanted: Integers, total: int) -> Integers:
    """The same part of what each wants, so that all pipes' detail ends at about the same time."""
    if wanted.sum() <= total:
        return wanted
    least = np.minimum(wanted, total // (8 * np.count_nonzero(wanted)))
    rest = wanted - least
    shares: Integers = least + (rest * ((total - least.sum()) / rest.sum())).astype(np.int64)
    return shares
