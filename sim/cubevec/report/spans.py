"""A pipe's recorded instructions, cut into what it did and what it waited for."""

from collections.abc import Iterator
from typing import NamedTuple

from cubevec.engine.results import Run
from cubevec.program import format as fmt


class PipeSpan(NamedTuple):
    """A stretch of one pipe's time."""

    start_ps: int
    end_ps: int
    cause: int
    """`USEFUL` stands for all of an instruction's own cost."""
    holds: bool
    """Whether an instruction holds the pipe."""


def own_cost_ps(run: Run, event: fmt.Records) -> int:
    """How long the instruction would have held its pipe, had nothing held it up."""
    length_ps = int(event["end"] - event["start"])
    if event["held_by"] == fmt.USEFUL:
        return length_ps
    return min(length_ps, int(run.program.launches[event["launch"]].code["hold_ps"][event["pc"]]))


def pipe_spans(run: Run, events: fmt.Records) -> Iterator[PipeSpan]:
    """For each instruction: the gap before it, its own cost, and how long it was held up."""
    for event in events:
        start_ps, end_ps = int(event["start"]), int(event["end"])
        worked_ps = start_ps + own_cost_ps(run, event)
        if event["idle_ps"]:
            yield PipeSpan(start_ps - int(event["idle_ps"]), start_ps, int(event["idle_cause"]), False)
        yield PipeSpan(start_ps, worked_ps, fmt.USEFUL, True)
        if end_ps > worked_ps:
            yield PipeSpan(worked_ps, end_ps, int(event["held_by"]), True)


def describe(run: Run, launch: int, pc: int) -> str:
    """An instruction in a few words."""
    meaning = run.program.launches[launch].meanings.get(pc)
    return meaning.describe() if meaning else "instruction"
