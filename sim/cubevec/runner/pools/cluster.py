"""Workers on a Dask cluster."""

import logging
import time
from typing import Any

from cubevec.errors import InputError
from cubevec.runner.pools.base import Lost, Task

_LOG = logging.getLogger("cubevec")
_CONNECT_S = 10
_RECOUNT_S = 2
_TASKS_PER_THREAD = 2  # one runs while the next is on its way


class ClusterPool:
    """Dask itself moves the tasks of a dead worker to the others."""

    def __init__(self, address: str) -> None:
        if not address.strip():
            raise InputError("--scheduler: the address is empty; give one such as tcp://HOST:8786")
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask; pip install 'cubevec[dask]'") from None
        self._dask: Any = distributed
        self._address = address
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"--scheduler {address}: cannot connect ({error}); give the address that "
                "`dask scheduler` prints, such as tcp://HOST:8786"
            ) from None
        self._tickets: dict[Any, int] = {}
        self._finished = self._dask.as_completed(loop=self._client.loop)
        self._threads, self._counted_at = self._count_threads(), time.monotonic()
        if not self._threads:
            _LOG.warning("waiting for a worker to join %s", address)

    def capacity(self) -> int:
        if time.monotonic() - self._counted_at > _RECOUNT_S:
            self._threads, self._counted_at = self._count_threads(), time.monotonic()
        return _TASKS_PER_THREAD * max(1, self._threads)

    def submit(self, ticket: int, task: Task) -> None:
        self._check_connection()
        future = self._client.submit(task, pure=False)
        self._tickets[future] = ticket
        self._finished.add(future)

    def take(self) -> tuple[int, Any]:
        future = next(self._finished)
        ticket = self._tickets.pop(future)
        try:
            return ticket, future.result()
        except self._dask.KilledWorker:
            return ticket, Lost()
        except Exception:
            if future.cancelled():
                raise self._disconnected() from None
            raise
        finally:
            future.release()

    def cancel(self) -> None:
        for future in self._tickets:
            future.release()
        self._tickets.clear()
        self._finished = self._dask.as_completed(loop=self._client.loop)

    def close(self) -> None:
        self._client.close()

    def _count_threads(self) -> int:
        self._check_connection()
        try:
            return int(sum(self._client.nthreads().values()))
        except OSError:
            raise self._disconnected() from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._disconnected()

    def _disconnected(self) -> InputError:
        return InputError(
            f"--scheduler {self._address}: the connection was lost; run the same command again to resume"
        )
