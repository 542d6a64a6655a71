"""Naming a user's function, loading it, and showing what goes wrong in it."""

import ast
import contextlib
import importlib.util
import inspect
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from cubevec.errors import CubevecError, InputError, UnknownKeyError, missing_extra, suggestion
from cubevec.reading.schema import canonical

_NAMED = re.compile(r"(.+\.py)(?::(\w*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Function:
    """One that makes its inputs and returns the call to time. No text in a file or a table becomes one."""

    file: Path
    name: str
    given: Callable[..., Any] | None = None
    """The function itself, where the API was given that."""

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def saved_as(self) -> tuple[int, int]:
        """Changes when its file does."""
        found = self.file.stat() if self.given is None else None
        return (found.st_mtime_ns, found.st_size) if found else (0, 0)


def function_named(source: Any) -> Function | None:
    """The function that a workload on the command line or in a call of the API is, if it is one."""
    if inspect.isfunction(source):
        return Function(Path(source.__code__.co_filename), source.__name__, source)
    found = _NAMED.fullmatch(os.fspath(source)) if isinstance(source, str | os.PathLike) else None
    if found and not found[2]:
        raise InputError(f"{source}: name the function as well, as in {found[1]}:FUNCTION")
    return Function(python_file(found[1]), found[2]) if found else None


def names_python(source: str | Path) -> bool:
    """Whether a workload's name has the form `FILE.py:FUNCTION`."""
    return bool(_NAMED.fullmatch(str(source)))


def python_file(name: str | os.PathLike[str]) -> Path:
    """The path of a file that a user has named."""
    if not (path := Path(name).expanduser()).is_file():
        raise InputError(f"{name}: there is no such file")
    return path


@contextmanager
def users_code(function: Function) -> Iterator[None]:
    """Inside, its file finds the modules beside it, what it prints stays out of results, and its errors are its own."""
    folder = str(function.file.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except CubevecError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(_described(error)) from error
    finally:
        sys.path.remove(folder)


def call_to_time(function: Function, keys: Mapping[str, Any]) -> Callable[[], Any]:
    """Run its file, and then the function."""
    found = function.given or _loaded(function)
    call: Callable[[], Any] = found(**_arguments(found, keys))
    if not callable(call):
        raise InputError(
            f"{function.name} must make its inputs and return the call to time, as in `return lambda: model(x)`; "
            f"it returned {type(call).__name__}"
        )
    return call


def _loaded(function: Function) -> Callable[..., Any]:
    spec = importlib.util.spec_from_file_location(
        f"cubevec_user_{function.file.stem}", function.file.resolve()
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    found: Callable[..., Any] | None = getattr(module, function.name, None)
    if found is None or not inspect.isroutine(inspect.unwrap(found)):
        own = [
            name
            for name, each in vars(module).items()
            if inspect.isfunction(each) and each.__module__ == spec.name and name[0] != "_"
        ]
        what = "is no plain function that returns the call to time" if found else "is not in that file"
        raise InputError(
            f"'{function.name}' {what}; {suggestion(function.name, own) if own else 'write one'}"
        )
    return found


def _arguments(function: Callable[..., Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """Keys have lost their letter case on the way here."""
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    spelled = {canonical(each.name): each.name for each in named}
    if len(spelled) < len(named):
        raise InputError("two of its parameters differ only in letter case, which keys ignore; rename one")
    if not any(each.kind == each.VAR_KEYWORD for each in parameters):
        for key in keys.keys() - spelled.keys():
            hint = suggestion(key, spelled.values()) if spelled else "the function takes none"
            raise UnknownKeyError(f"unknown key '{key}': {hint}")
    if missing := [
        each.name for each in named if each.default is each.empty and canonical(each.name) not in keys
    ]:
        raise InputError("\n".join(f"{name}: is missing; add it, as in --set {name}=..." for name in missing))
    return {spelled.get(key, key): value for key, value in keys.items()}


def is_library(file: str) -> bool:
    """Whether code in that file is cubevec's, PyTorch's, Triton's or Python's own."""
    modules = (sys.modules.get(name) for name in ("cubevec.importers", "torch", "triton"))
    folders = tuple(module.__path__[0] + os.sep for module in modules if module)
    return file.startswith((*folders, "<frozen", contextlib.__file__))


def _described(error: BaseException) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not is_library(each.filename)]
    if isinstance(error, ModuleNotFoundError) and error.name == "triton":
        return missing_extra("triton")
    causes = [error, *([error.__cause__] if error.__cause__ else [])]
    lines = [
        *traceback.format_list(frames),
        *(line for each in causes for line in traceback.format_exception_only(each)),
    ]
    return "its code raised an exception:\n" + textwrap.indent("".join(lines).rstrip(), "  ", lambda _: True)


def declared_keys(function: Function) -> dict[str, Any]:
    """Its parameters, each with its default if that is a plain value, and else None. Its file is only read."""
    return _declared_in(function.file, function.saved_as).get(function.name, {})


@lru_cache(maxsize=8)
def _declared_in(file: Path, _saved_as: tuple[int, int]) -> dict[str, dict[str, Any]]:
    try:
        defined = [
            each for each in ast.walk(ast.parse(file.read_bytes())) if isinstance(each, ast.FunctionDef)
        ]
    except (OSError, SyntaxError, ValueError):
        return {}
    declared = {}
    for each in defined:
        given = each.args
        defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
        pairs = zip((*given.args, *given.kwonlyargs), defaults, strict=True)
        declared[each.name] = {
            canonical(name.arg): getattr(default, "value", None) for name, default in pairs
        }
    return declared
