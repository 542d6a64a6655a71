"""Things that register themselves by name: ops, operations and tile orders."""

import importlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from cubevec.errors import InputError, suggestion
from cubevec.plugin_loader import load_installed

T = TypeVar("T")


class Registry(Generic[T]):
    """Entries of one kind. With `op_module`, they are in that module of each op's folder, or else in its `op`."""

    def __init__(self, key: str, op_module: str | None = None) -> None:
        self._key, self._op_module = key, op_module
        self._entries: dict[str, T] = {}

    def add(self, name: str, entry: T) -> T:
        """Register `entry`, in place of any other of that name."""
        self._entries[name] = entry
        return entry

    def register(self, name: str) -> Callable[[T], T]:
        """`add` as a decorator."""
        return lambda entry: self.add(name, entry)

    def names(self) -> list[str]:
        """Every registered name."""
        self._find("")
        return sorted(self._entries)

    def __getitem__(self, name: str) -> T:
        if not self._find(name):
            raise InputError(f"{self._key}: '{name}' is not known; {suggestion(name, self.names())}")
        return self._entries[name]

    def _find(self, name: str) -> bool:
        """Import folders until one has the name, the likeliest first, since each import delays the answer."""
        load_installed()
        if self._op_module and name not in self._entries:
            modules = _op_modules(self._op_module)
            for folder in sorted(modules, key=lambda folder: folder not in name):
                importlib.import_module(modules[folder])
                if name in self._entries:
                    break
        return name in self._entries


@cache
def _op_modules(module: str) -> dict[str, str]:
    folders = sorted(path.parent for path in (Path(__file__).parent / "ops").glob("*/op.py"))
    return {
        folder.name: f"cubevec.ops.{folder.name}.{module if (folder / f'{module}.py').exists() else 'op'}"
        for folder in folders
    }
