"""All that the engine's machine code depends on, found without importing Numba."""

import hashlib
import os
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cubevec.engine import scheduler
from cubevec.engine.code_loader import host_target

Layout = tuple[np.dtype[Any], ...]
"""The dtype of each array that the code is given."""

_TOOLS = ("compiler.py", "code_loader.py")  # they choose how the code is generated and called
_NUMBA_SWITCHES = ("NUMBA_OPT", "NUMBA_BOUNDSCHECK")  # set for debugging, and they make slow code


class CodeKey(NamedTuple):
    """Saved code is used only by a process whose key is the same."""

    sources: str
    layout: str
    python: str
    numba: str
    numba_switches: str
    llvmlite: str
    triple: str
    cpu: str
    cpu_features: str


def code_key(layout: Layout) -> CodeKey:
    """The key of the code that this process would compile."""
    import llvmlite

    switches = [f"{name}={os.environ[name]}" for name in _NUMBA_SWITCHES if name in os.environ]
    return CodeKey(
        sources=source_digest(),
        layout=hashlib.sha256(repr([dtype.descr for dtype in layout]).encode()).hexdigest(),
        python=platform.python_version(),
        numba=version("numba"),
        numba_switches=" ".join(switches),
        llvmlite=llvmlite.__version__,
        **host_target()._asdict(),
    )


@cache
def source_digest() -> str:
    """A hash of the engine's modules and of those that compile them."""
    tools = b"".join(Path(__file__).with_name(name).read_bytes() for name in _TOOLS)
    return hashlib.sha256(tools + text_behind(scheduler)).hexdigest()


def text_behind(root: ModuleType) -> bytes:
    """The source of `modules_behind`, and their constants' values, since those may be imported from anywhere."""
    parts = []
    for module in modules_behind(root):
        constants = {name: value for name, value in vars(module).items() if _is_constant(value)}
        parts += [Path(str(module.__file__)).read_bytes(), repr(constants).encode()]
    return b"\0".join(parts)


def modules_behind(root: ModuleType) -> list[ModuleType]:
    """`root`, and each module of its package that it reaches through imported modules, functions and classes."""
    package = root.__name__.partition(".")[0]
    modules = [root]
    for module in modules:  # the list grows meanwhile
        for value in vars(module).values():
            home = sys.modules.get(value.__module__) if isinstance(value, FunctionType | type) else value
            if not isinstance(home, ModuleType) or home in modules:
                continue
            if home.__name__.partition(".")[0] == package:
                modules.append(home)
    return modules


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | np.number)
