"""Users' own Python files. Only `--plugin`, `load_plugin` and installed entry points load one; no YAML can."""

import hashlib
import linecache
import sys
import tokenize
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from cubevec.errors import InputError

ENTRY_POINT_GROUP = "cubevec.plugins"
_SOURCES: dict[str, str] = {}
_FULL_PATHS: list[Path] = []
_INSTALLED_FILES: list[str] = []


def load_plugin(file: str | Path) -> None:
    """Run a Python file that registers kernels or tile orders, here and later on every worker."""
    try:
        with tokenize.open(file) as text:
            source = text.read()
    except OSError as error:
        raise InputError(f"plugin {file}: cannot read it: {error.strerror}") from None
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"plugin {file}: not a Python file in UTF-8") from None
    run_source(str(file), source)
    _FULL_PATHS.append(Path(file).resolve())


def run_source(file: str, source: str) -> None:
    """Workers get a plugin's text, since they may not see its file."""
    if _SOURCES.get(file) == source:
        return
    module = ModuleType(f"cubevec_plugin_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        exec(compile(source, file, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"plugin {file}{_line_in(file, error)}: {type(error).__name__}: {error}") from error
    _SOURCES[file] = source


def loaded_sources() -> tuple[tuple[str, str], ...]:
    """The name and text of each plugin file."""
    return tuple(_SOURCES.items())


def loaded_files() -> list[Path]:
    """The full path of each plugin file."""
    return list(dict.fromkeys(_FULL_PATHS))


def installed_digest() -> str:
    """Changes when an installed plugin does."""
    load_installed()
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in _INSTALLED_FILES)).hexdigest()


def blame(error: BaseException) -> str | None:
    """Where a plugin's code was running when this was raised, if it was."""
    for file in (*_SOURCES, *_INSTALLED_FILES):
        if line := _line_in(file, error):
            return f"plugin {file}{line}"
    return None


@cache
def _entry_points() -> list[tuple[str, str]]:
    from importlib.metadata import entry_points

    return sorted((point.name, point.module) for point in entry_points(group=ENTRY_POINT_GROUP))


def load_installed() -> None:
    """Import the modules that installed packages list under the entry point group."""
    pending = _entry_points()
    while pending:  # taken off first, as a plugin that registers something calls this again
        name, module = pending.pop(0)
        try:
            __import__(module)
        except Exception as error:
            raise InputError(f"installed plugin {name}: {type(error).__name__}: {error}") from error
        _INSTALLED_FILES.extend(filter(None, [sys.modules[module].__file__]))


def _line_in(file: str, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f", line {lines[-1]}" if lines else ""
