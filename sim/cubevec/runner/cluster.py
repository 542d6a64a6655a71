"""Workers on a Dask cluster."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from cubevec.errors import InputError

_LOG = logging.getLogger("cubevec")
_CONNECT_S = 10
_RECOUNT_S = 2
_CLIENT_PACKAGES = ("distributed", "tornado", "asyncio")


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
        names = [name for name in logging.root.manager.loggerDict if name.startswith(_CLIENT_PACKAGES)]
        self._client_logs = [logging.getLogger(name) for name in names]
        for log in self._client_logs:
            log.addFilter(self._is_worth_logging)
        self._executor = self._client.get_executor(pure=False)
        self._threads, self._counted_at = self._count_threads(), time.monotonic()
        if not self._threads:
            _LOG.warning("waiting for a worker to join %s", address)

    def size(self) -> int:
        """How many tasks run at once. Workers may come and go."""
        self._check_connection()
        if time.monotonic() - self._counted_at > _RECOUNT_S:
            self._threads, self._counted_at = self._count_threads(), time.monotonic()
        return max(1, self._threads)

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        """Start a task."""
        try:
            future: Future[Any] = self._executor.submit(task)
        finally:
            self._check_connection()
        return future

    def result(self, future: Future[Any]) -> Any:
        """That of a finished task; None if every worker that tried it died."""
        if future.cancelled() or isinstance(future.exception(), self._dask.comm.CommClosedError):
            raise self._disconnected()
        return None if isinstance(future.exception(), self._dask.KilledWorker) else future.result()

    def close(self) -> None:
        """Drop the tasks that are left."""
        self._client.close()
        for log in self._client_logs:
            log.removeFilter(self._is_worth_logging)

    def _is_worth_logging(self, record: logging.LogRecord) -> bool:
        """The client's own thread logs tracebacks for a lost scheduler, which this pool reports once."""
        return record.threadName != "IO loop" or (record.levelno < logging.ERROR and not record.exc_info)

    def _count_threads(self) -> int:
        try:
            return int(sum(self._client.nthreads().values()))
        except (OSError, AttributeError):  # a client that has lost its scheduler holds None in its place
            raise self._disconnected() from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._disconnected()

    def _disconnected(self) -> InputError:
        return InputError(
            f"--scheduler {self._address}: the connection was lost; run the same command again to resume"
        )
