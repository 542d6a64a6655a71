"""Things that register themselves by name: ops, kernels, main loops and tile orders."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Generic, TypeVar

from cubevec.errors import InputError, suggestion
from cubevec.plugin_loader import load_installed

T = TypeVar("T")


class Registry(Generic[T]):
    """Entries of one kind. The modules under `package` are imported once a name is missing."""

    def __init__(self, key: str, package: str) -> None:
        self._key = key
        self._package = package
        self._entries: dict[str, T] = {}
        self._complete = False

    def add(self, name: str, entry: T) -> T:
        """Register `entry`, in place of any other of that name."""
        self._entries[name] = entry
        return entry

    def register(self, name: str) -> Callable[[T], T]:
        """`add` as a decorator."""
        return lambda entry: self.add(name, entry)

    def names(self) -> list[str]:
        """Every registered name."""
        load_installed()
        if not self._complete:
            package = importlib.import_module(self._package)
            for module in pkgutil.walk_packages(getattr(package, "__path__", []), f"{self._package}."):
                importlib.import_module(module.name)
            self._complete = True
        return sorted(self._entries)

    def __getitem__(self, name: str) -> T:
        load_installed()
        if name not in self._entries and name not in self.names():
            raise InputError(f"{self._key}: '{name}' is not known; {suggestion(name, self.names())}")
        return self._entries[name]
