"""What every pool offers, and the pool that is this process itself."""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

Task = Callable[[], Any]
ATTEMPTS = 3
"""A task is given up once this many workers have died under it."""


class Lost:
    """In place of the result of a task that was given up."""


class Pool(Protocol):
    """Runs tasks, and hands their results back in any order."""

    def capacity(self) -> int:
        """How many tasks to keep submitted."""

    def submit(self, ticket: int, task: Task) -> None:
        """Start a task."""

    def take(self) -> tuple[int, Any]:
        """Wait for a ticket and its result, or `Lost`. Raises what the task raised."""

    def cancel(self) -> None:
        """Drop every task not yet taken."""

    def close(self) -> None:
        """Release the workers."""


class InlinePool:
    """Runs each task here, when its result is asked for."""

    def __init__(self) -> None:
        self._tasks: deque[tuple[int, Task]] = deque()

    def capacity(self) -> int:
        return 1

    def submit(self, ticket: int, task: Task) -> None:
        self._tasks.append((ticket, task))

    def take(self) -> tuple[int, Any]:
        ticket, task = self._tasks.popleft()
        return ticket, task()

    def cancel(self) -> None:
        self._tasks.clear()

    def close(self) -> None:
        self.cancel()
