"""A body as a backend plans it. A step names the slots that it needs, and every wait follows from that."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cubevec.program.rings import Ring
from cubevec.program.streams import Stream
from cubevec.tile.spans import Places

Hold = tuple[Ring, Stream]
"""A stream needs its slot of a ring."""


class Step(NamedTuple):
    """Writes some instructions."""

    write: Callable[[Places], object]
    holds: Sequence[Hold] = ()


class Nest(NamedTuple):
    """Steps inside a loop or a branch."""

    rounds: Callable[[Places], Iterator[Places]]
    steps: "Sequence[Step | Nest]"


Steps = list[Step | Nest]


def with_waits(
    steps: Sequence[Step | Nest], outer: frozenset[Ring] = frozenset()
) -> Callable[[Places], None]:
    """What writes the steps. A ring turns once in each round of the innermost loop that has all of its uses.

    Each stream takes its slot before the first step that needs it there, and gives it up after the last.
    """
    needs = [list(dict.fromkeys(_holds(step))) for step in steps]
    users = Counter(ring for holds in needs for ring in {ring for ring, _ in holds})
    first: dict[Hold, int] = {}
    last: dict[Hold, int] = {}
    for at, (step, holds) in enumerate(zip(steps, needs, strict=True)):
        for hold in holds:
            if hold[0] not in outer and (isinstance(step, Step) or users[hold[0]] > 1):
                first.setdefault(hold, at)
                last[hold] = at
    turning = outer | {ring for ring, _ in first}
    plan = [
        (
            [hold for hold in first if first[hold] == at],
            step.write if isinstance(step, Step) else _looped(step, turning),
            [hold for hold in reversed(first) if last[hold] == at],
        )
        for at, step in enumerate(steps)
    ]

    def write(at: Places) -> None:
        for taken, write_step, given in plan:
            for ring, stream in taken:
                ring.take(stream)
            write_step(at)
            for ring, stream in given:
                ring.give(stream)

    return write


def _looped(nest: Nest, outer: frozenset[Ring]) -> Callable[[Places], None]:
    write_round = with_waits(nest.steps, outer)

    def write(at: Places) -> None:
        for inner in nest.rounds(at):
            write_round(inner)

    return write


def _holds(step: Step | Nest) -> Iterator[Hold]:
    if isinstance(step, Step):
        yield from step.holds
    else:
        for inner in step.steps:
            yield from _holds(inner)
