"""Worker processes on this machine. They never import the caller's script, so it needs no `__main__` guard."""

import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Lock, Thread, get_ident
from typing import Any

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

_ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LOG = logging.getLogger("cubevec")


class ProcessPool:
    """Each worker is an executor of its own, fed by a thread, so that its death breaks no other's task."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = ThreadPoolExecutor(count)
        self._workers: dict[int, Any] = {}
        self._lock = Lock()
        self._lifeline, self._held_end = Pipe(duplex=False)

    def size(self) -> int:
        """How many tasks run at once."""
        return self._count

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        """Start a task."""
        return self._threads.submit(self._run, task)

    def result(self, future: Future[Any]) -> Any:
        """That of a finished task; None if every worker that tried it died."""
        return future.result()

    def close(self) -> None:
        """End the workers, even in the middle of a task."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            for worker in self._workers.values():
                worker.shutdown(kill_workers=True)
            self._held_end.close()
            self._lifeline.close()

    def _run(self, task: Callable[[], Any]) -> Any:
        for _ in range(_ATTEMPTS):
            try:
                with self._lock:
                    future = self._own_worker().submit(task)
                return future.result()
            except TerminatedWorkerError:
                with self._lock:
                    del self._workers[get_ident()]
        return None

    def _own_worker(self) -> Any:
        if get_ident() not in self._workers:
            # All would say the same, such as that the engine is being compiled, so only the first speaks.
            level = logging.ERROR if self._workers else _LOG.getEffectiveLevel()
            self._workers[get_ident()] = ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(self._lifeline, level), env=_ONE_THREAD
            )
        return self._workers[get_ident()]


def _start_worker(lifeline: Connection, log_level: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # what a kernel prints must not end up in a JSON document
    _LOG.addHandler(logging.StreamHandler())
    _LOG.setLevel(log_level)
    Thread(target=_leave_with_parent, args=(lifeline,), daemon=True).start()


def _leave_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent, so this waits until the parent has gone, perhaps by `kill -9`."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(0)
