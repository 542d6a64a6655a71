"""Compiles the engine's plain functions with Numba, once for each version of their source."""

import hashlib
import inspect
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from cubevec.engine import accounting, control, memory, scheduler, state, sync, timeline
from cubevec.engine import cache as l2_cache
from cubevec.program import format as fmt

_LOG = logging.getLogger("cubevec")
_MODULES = (accounting, l2_cache, control, memory, scheduler, sync, timeline)
_PATH_LENGTH = len(fmt.RESOURCES)
_TURNS_BETWEEN_INTERRUPTS = 200_000  # Ctrl-C is only seen from Python
# Nothing here allocates, so reference counts are off; they would cost more than the work.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def run_launch(machine: state.Machine) -> None:
    """Run until every stream has finished or is blocked for good."""
    streams = len(machine.streams)
    heap, stack = np.zeros(streams + 1, scheduler.TURN), np.arange(streams, dtype=np.int64)
    machine.shared["queued"], machine.shared["runnable"] = 0, streams
    run_streams = _compiled(tuple(array.dtype for array in machine))
    while run_streams(machine, heap, stack, _TURNS_BETWEEN_INTERRUPTS):
        pass


@overload(accounting.copy_path, jit_options=_OPTIONS | {"forceinline": True})  # type: ignore[untyped-decorator]
def _copy_path(target: Any, source: Any) -> Any:
    def unrolled(target: Any, source: Any) -> Any:
        for at in range(_PATH_LENGTH):
            target[at] = source[at]

    return unrolled


class _Announce(event.Listener):  # type: ignore[misc]
    def __init__(self, cached: bool) -> None:
        self._message: str | None = "Compiling the engine, which takes about 20 s. " + (
            "It is kept for later runs." if cached else "Set NUMBA_CACHE_DIR to a writable folder to keep it."
        )

    def on_start(self, _: Any) -> None:
        if self._message:
            _LOG.info(self._message)
            self._message = None

    def on_end(self, _: Any) -> None:
        pass


@cache
def _compiled(dtypes: tuple[np.dtype[Any], ...]) -> Callable[..., bool]:
    for module in _MODULES:
        for function in _own_functions(module):
            if function not in (accounting.copy_path, scheduler.run_streams):
                register_jitable(forceinline=True, **_OPTIONS)(function)
    folder = _cache_folder()
    machine_type = numba.typeof(state.Machine(*(np.zeros(1, dtype) for dtype in dtypes)))
    signature = (machine_type, numba.from_dtype(scheduler.TURN)[::1], numba.int64[::1], numba.int64)
    usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        with event.install_listener("numba:compile", _Announce(cached=folder is not None)):
            compiled = numba.njit(signature, cache=folder is not None, **_OPTIONS)(scheduler.run_streams)
    finally:
        numba.config.CACHE_DIR = usual_folder
    entry: Callable[..., bool] = compiled.overloads[signature].entry_point  # skips typing the arguments
    return entry


def _own_functions(module: ModuleType) -> list[Callable[..., Any]]:
    functions = inspect.getmembers(module, inspect.isfunction)
    return [function for _, function in functions if function.__module__ == module.__name__]


def _cache_folder() -> Path | None:
    """Numba notices changes to one file only, so the folder is named after all of them."""
    sources = b"".join(Path(inspect.getfile(module)).read_bytes() for module in (*_MODULES, state, fmt))
    version = hashlib.sha256(sources + Path(__file__).read_bytes()).hexdigest()[:16]
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("cubevec")) / f"engine-{version}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
