"""Worker processes on this machine.

They are fresh interpreters fed through pipes. Unlike `multiprocessing`'s, they never import the caller's
script, so it needs no `__main__` guard, and the death of one does not break the others.
"""

import logging
import os
import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from cubevec.errors import CubevecError
from cubevec.runner.pools.base import ATTEMPTS, Lost, Task

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LOG = logging.getLogger("cubevec")
_Replies = SimpleQueue[tuple["_Worker", bytes | tuple[int, str] | None]]
"""From a worker: a task's outcome, a log message with its level, or None at its death."""


class _Worker:
    """A process, and a thread that queues its replies."""

    def __init__(self, replies: _Replies) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        Thread(target=self._listen, args=(replies,), daemon=True).start()

    def send(self, task: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the listener reports its death
            pickle.dump(task, self._process.stdin)
            self._process.stdin.flush()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self, replies: _Replies) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                replies.put((self, pickle.load(pipe)))
        replies.put((self, None))


class ProcessPool:
    """Up to `count` workers, each started when first needed, and replaced if it dies."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._replies: _Replies = SimpleQueue()
        self._logged: set[tuple[int, str]] = set()
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, tuple[int, bytes, int]] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, ticket: int, task: Task) -> None:
        self._assign(ticket, pickle.dumps(task), attempt=1)

    def take(self) -> tuple[int, Any]:
        while True:
            worker, reply = self._next_reply()
            if reply is None:
                worker.stop()
                self._idle = [other for other in self._idle if other is not worker]
            if worker not in self._busy:
                continue
            ticket, task, attempt = self._busy.pop(worker)
            if reply is not None:
                self._idle.append(worker)
                return ticket, _opened(reply)
            if attempt == ATTEMPTS:
                return ticket, Lost()
            self._assign(ticket, task, attempt + 1)

    def cancel(self) -> None:
        while self._busy:
            self._busy.popitem()[0].stop()

    def close(self) -> None:
        self.cancel()
        while self._idle:
            self._idle.pop().stop()

    def _next_reply(self) -> tuple[_Worker, bytes | None]:
        """Meanwhile, what workers log is logged here, once however many of them say it."""
        while True:
            try:
                worker, reply = self._replies.get(timeout=0.5)  # Windows sees Ctrl-C only between waits
            except Empty:
                continue
            if not isinstance(reply, tuple):
                return worker, reply
            if reply not in self._logged:
                self._logged.add(reply)
                _LOG.log(reply[0], "%s", reply[1])

    def _assign(self, ticket: int, task: bytes, attempt: int) -> None:
        self._idle = [worker for worker in self._idle if worker.is_alive()]
        worker = self._idle.pop() if self._idle else _Worker(self._replies)
        self._busy[worker] = (ticket, task, attempt)
        worker.send(task)


def _opened(reply: bytes) -> Any:
    result, error = pickle.loads(reply)
    if error is not None:
        raise error
    return result


class _ToParent(logging.Handler):
    def __init__(self, replies: BinaryIO) -> None:
        super().__init__()
        self._replies = replies

    def emit(self, record: logging.LogRecord) -> None:
        pickle.dump((record.levelno, record.getMessage()), self._replies)
        self._replies.flush()


def serve() -> None:
    """A worker's life: answer tasks until the parent's pipe closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a task prints must not pass for a reply
    _LOG.addHandler(_ToParent(replies))
    _LOG.setLevel(logging.INFO)
    tasks: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_receive, args=(tasks,), daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            pickle.dump(_answer(tasks.get()), replies)
            replies.flush()
    os._exit(0)


def _receive(tasks: SimpleQueue[bytes]) -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # the parent has gone, perhaps by `kill -9`; leave even in the middle of a task


def _answer(task: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(task)(), None))
    except Exception as error:
        trace = f"In a worker:\n{traceback.format_exc()}"
        if not isinstance(error, CubevecError):
            error.add_note(trace)
        try:
            reply = pickle.dumps((None, error))
            pickle.loads(reply)
        except Exception:  # not every exception survives pickling
            return pickle.dumps((None, RuntimeError(trace)))
        return reply
