"""What the public functions share: their `out`, and settings as a command line writes them."""

import os
from pathlib import Path
from typing import TypeVar

from cubevec.importers.case_file import parse_assignments
from cubevec.result import Result

__all__ = ["parse_assignments", "saved"]

_Saved = TypeVar("_Saved", bound=Result)


def saved(result: _Saved, out: str | os.PathLike[str] | None) -> _Saved:
    """The result, once it is written to `out`, if there is one."""
    if out is not None:
        result.save(Path(out))
    return result
