"""The engine as machine code, which is compiled once for each machine and then loaded without Numba."""

import logging
import threading

import numpy as np

from cubevec.engine import code_loader, scheduler
from cubevec.engine.code_cache import CodeCache, UnusableCodeError
from cubevec.engine.code_key import Layout, code_key, source_digest
from cubevec.engine.state import Machine
from cubevec.program.format import Records

_LOG = logging.getLogger("cubevec")
_TURNS_BETWEEN_INTERRUPTS = 200_000  # Ctrl-C is only seen from Python
_ONE_THREAD_COMPILES = threading.Lock()
_LOADED: dict[Layout, code_loader.LoadedCode] = {}


def run_launch(machine: Machine) -> None:
    """Run until every stream has finished or is blocked for good. The first call may have to compile."""
    arrays = _arrays(machine)
    layout = _layout(arrays)
    if layout not in _LOADED:
        with _ONE_THREAD_COMPILES:
            if layout not in _LOADED:
                _LOADED[layout] = code_loader.LoadedCode(_saved_or_compiled(layout))
    machine.shared["queued"], machine.shared["runnable"] = 0, len(machine.streams)
    table = code_loader.pointer_table(arrays)
    while _LOADED[layout].run_streams(table, _TURNS_BETWEEN_INTERRUPTS):
        pass


def load_if_saved(machine: Machine) -> bool:
    """Returns whether `run_launch` can now start without compiling."""
    layout = _layout(_arrays(machine))
    if layout in _LOADED:
        return True
    if not CodeCache.holds_any(source_digest()):  # the whole key needs LLVM, to name the CPU
        return False
    try:
        code = CodeCache(code_key(layout)).read()
    except UnusableCodeError:
        return False  # the process that compiles it anew says why
    if code is None:
        return False
    _LOADED.setdefault(layout, code_loader.LoadedCode(code))
    return True


def _arrays(machine: Machine) -> list[Records]:
    """The arguments of `scheduler.run_streams`: the machine's fields, an empty heap and a full stack."""
    streams = len(machine.streams)
    return [*machine, np.zeros(streams + 1, scheduler.TURN), np.arange(streams, dtype=np.int64)]


def _layout(arrays: list[Records]) -> Layout:
    return tuple(array.dtype for array in arrays)


def _saved_or_compiled(layout: Layout) -> bytes:
    cache = CodeCache(code_key(layout))
    try:
        if code := cache.read():
            return code
    except UnusableCodeError as error:
        _LOG.warning("The saved engine is not used: %s.", error)
    try:
        cache.prepare_folder()
    except UnusableCodeError as error:
        _LOG.warning("Compiling the engine, which takes about 20 s. %s", _cannot_keep(error))
        return _compile(layout)
    with cache.turn_to_compile():
        return _saved_meanwhile(cache) or _compile_and_save(layout, cache)


def _saved_meanwhile(cache: CodeCache) -> bytes | None:
    try:
        return cache.read()
    except UnusableCodeError:
        return None


def _compile_and_save(layout: Layout, cache: CodeCache) -> bytes:
    _LOG.warning("Compiling the engine, which takes about 20 s. This happens once for this machine.")
    code = _compile(layout)
    try:
        cache.write(code)
    except UnusableCodeError as error:
        _LOG.warning("The engine is compiled. %s", _cannot_keep(error))
    return code


def _cannot_keep(error: UnusableCodeError) -> str:
    return f"It cannot be kept for later runs: {error}. Set NUMBA_CACHE_DIR to a writable folder of your own."


def _compile(layout: Layout) -> bytes:
    from cubevec.engine.compiler import compile_object_code

    return compile_object_code(layout)
