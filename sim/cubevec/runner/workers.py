"""Long work: one function over many items, on all cores or a cluster, with each result saved as it arrives."""

import json
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from cubevec.errors import CubevecError, InputError
from cubevec.runner.pools.base import InlinePool, Lost, Pool
from cubevec.runner.pools.cluster import ClusterPool
from cubevec.runner.pools.processes import ProcessPool
from cubevec.runner.pools.setup import Setup, prepare_worker
from cubevec.runner.store import Store

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Called with (done, total)."""

WORKER_DIED = "every worker that tried this died, perhaps for lack of memory; try fewer --workers"
_MAX_WORKERS = 1024
_LOG = logging.getLogger("cubevec")
_ONE_AT_A_TIME = threading.RLock()  # a Dask worker may have several threads, which would share caches


class Workers:
    """Use it in a `with` block. Workers start when first needed and serve every `map` in the block."""

    def __init__(
        self, count: int | None = None, scheduler: str | None = None, store: str | Path | bool = True
    ) -> None:
        """`count`: processes; by default one for each core, and with 1 the work runs in this one.

        `scheduler`: the address of a Dask scheduler, to use its workers instead.
        `store`: a folder for results; True for the user's cache; False to neither save nor reuse any.
        """
        if count is not None and not 1 <= count <= _MAX_WORKERS:
            raise InputError(f"--workers: must be from 1 to {_MAX_WORKERS}, not {count}")
        self.count = count or _usable_cores()
        self.reused = 0
        """How many results came from the store."""
        self._scheduler, self._store_at = scheduler, store
        self._setup = Setup.current()
        self._pool: Pool | None = None
        self._store: Store | None = None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._pool = ClusterPool(self._scheduler)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is KeyboardInterrupt and self._store:
            _LOG.info("Interrupted. Finished points are saved; the same command resumes.")
        for resource in (self._pool, self._store):
            if resource:
                resource.close()
        self._pool = self._store = None

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        key: Callable[[Item], str] | None = None,
        if_lost: Callable[[Item], Result] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """(position, result) for each item, as they arrive. What `function` raises is raised here.

        `function` is a module's own, or a `partial` of one. An item is drawn only once a worker is free,
        so a generator may prune by the results so far.

        With `key`, results are stored, and must be JSON data. The key is text that covers everything the
        result depends on (see `store.job_key`), but for the function's name and cubevec's version.

        An item whose worker dies is tried again. If that keeps happening, `if_lost` gives its result.
        """
        pool = self._pool_for(items)
        name = _name(function)
        waiting: dict[int, tuple[Item, str | None]] = {}

        def take() -> tuple[int, Any]:
            position, result = pool.take()
            item, stored_as = waiting.pop(position)
            if not isinstance(result, Lost):
                return position, result if stored_as is None else self._saved(stored_as, result)
            if if_lost is None:
                raise CubevecError(WORKER_DIED)
            return position, if_lost(item)

        try:
            for position, item in enumerate(items):
                stored_as = f"{name} {key(item)}" if key else None
                if stored_as and (store := self._opened_store()) and (text := store.get(stored_as)):
                    self.reused += 1
                    yield position, json.loads(text)
                    continue
                waiting[position] = (item, stored_as)
                task = partial(_work, function, item)
                is_here = isinstance(pool, InlinePool)
                pool.submit(
                    position, task if is_here else partial(_work_elsewhere, self._setup, pickle.dumps(task))
                )
                while len(waiting) >= pool.capacity():
                    yield take()
            while waiting:
                yield take()
        finally:
            pool.cancel()

    def ordered(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        key: Callable[[Item], str] | None = None,
        if_lost: Callable[[Item], Result] | None = None,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Every result of `map`, in the order of the items."""
        results: dict[int, Result] = {}
        for position, result in self.map(function, items, key, if_lost):
            results[position] = result
            if progress:
                progress(len(results), len(items))
        return [results[position] for position in range(len(items))]

    def _pool_for(self, items: Iterable[Any]) -> Pool:
        if self._pool is None:
            if self.count == 1 or (isinstance(items, Sized) and len(items) < 2):
                return InlinePool()
            self._pool = ProcessPool(self.count)
        return self._pool

    def _opened_store(self) -> Store | None:
        if self._store is None and self._store_at is not False:
            folder = None if self._store_at is True else Path(self._store_at).expanduser()
            self._store = Store(self._setup.digest(), folder)
        return self._store

    def _saved(self, key: str, result: Any) -> Any:
        """The result as the store would give it back, so that a resumed run is the same as a whole one."""
        text = json.dumps(result)
        if store := self._opened_store():
            store.put(key, text)
        return json.loads(text)


def _usable_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota_us, period_us = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, -(-quota_us // period_us))
    return cores


def _work(function: Callable[[Item], Result], item: Item) -> Result | Lost:
    try:
        return function(item)
    except MemoryError:
        return Lost()


def _work_elsewhere(setup: Setup, task: bytes) -> Any:
    """The task stays pickled until the worker is prepared, since it may hold a plugin's classes."""
    with _ONE_AT_A_TIME:
        prepare_worker(setup)
        return pickle.loads(task)()


def _name(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return f"{function.__module__}.{function.__qualname__}"
