"""Happens-before: which accesses a launch's waits and barriers order, whatever the timing.

Each stream has two threads: one for its loads, which land later, and one for all else. A signal publishes
both. Semaphores join the streams of one worker; only barriers reach across workers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Stamp(NamedTuple):
    """Who made an access."""

    worker: int
    thread: int

    @property
    def role(self) -> int:
        """The number of its stream within the worker."""
        return self.thread // 2


class Token(NamedTuple):
    """What a signal tells its waiter."""

    epochs: list[int]
    barriers: int


@dataclass(slots=True)
class Clock:
    """A stream's vector clock over its worker's threads, and the barriers that it is known to follow."""

    worker: int
    role: int
    seen: list[int]
    released: list[dict[int, list[int]]]
    """For each barrier so far, each worker's epochs before it. All of a launch's clocks share this."""
    epoch: int = 1
    barriers: int = 0

    def stamp(self, loads: bool) -> Stamp:
        """Its mark on an access."""
        return Stamp(self.worker, 2 * self.role + loads)

    def publish(self) -> Token:
        """Close an epoch."""
        epochs = self.seen.copy()
        epochs[2 * self.role] = epochs[2 * self.role + 1] = self.epoch
        self.epoch += 1
        return Token(epochs, self.barriers)

    def join(self, token: Token) -> None:
        """Learn all that the signaller knew."""
        self.seen = list(map(max, self.seen, token.epochs))
        self.barriers = max(self.barriers, token.barriers)

    def follows(self, earlier: Stamp, epoch: int) -> bool:
        """Whether an access was complete before this stream's next instruction."""
        if earlier.worker == self.worker:
            return earlier.thread == 2 * self.role or self.seen[earlier.thread] >= epoch
        epochs = self.released[self.barriers - 1].get(earlier.worker) if self.barriers else None
        return epochs is not None and epochs[earlier.thread] >= epoch


def meet(clocks: Iterable[Clock]) -> None:
    """A barrier: each of these streams comes to follow all that any of them did."""
    arrived = list(clocks)
    by_worker: dict[int, list[int]] = {}
    for clock in arrived:
        epochs = clock.publish().epochs
        by_worker[clock.worker] = list(map(max, epochs, by_worker.get(clock.worker, epochs)))
    released = arrived[0].released
    released.append(by_worker)
    for clock in arrived:
        clock.join(Token(by_worker[clock.worker], len(released)))
