"""Which module, or which line of the user's code, an op comes from."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.nn.modules import module as modules

from cubevec.importers.python.function import is_library


class Origins:
    """A gradient's op counts for the forward op that it belongs to."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._names: dict[int, str] = {}
        self._forward: dict[int, str] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the calls of every module."""
        with (
            modules.register_module_forward_pre_hook(self._enter),
            modules.register_module_forward_hook(self._leave, always_call=True),
        ):
            yield

    def now(self) -> str:
        """That of the running op."""
        if (node := torch._C._current_autograd_node()) is not None:
            return f"{self._forward.get(node._sequence_nr(), node.name())} (backward)"
        origin = self._open[-1] if self._open else _users_line()
        self._forward.setdefault(torch.autograd._get_sequence_nr() - 1, origin)
        return origin

    def _enter(self, module: torch.nn.Module, *_: Any) -> None:
        """Repeated layers share a name, with a star for their number."""
        if id(module) not in self._names:
            for name, part in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(id(part), re.sub(r"\.\d+\b", ".*", name))
        self._open.append(self._names[id(module)])

    def _leave(self, *_: Any) -> None:
        self._open.pop()


def _users_line() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else ""
