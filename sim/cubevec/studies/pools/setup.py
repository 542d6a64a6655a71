"""The one place where a worker, local or on a cluster, is made to match the process that asks for work."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cubevec.errors import InputError

_PACKAGE_DIR = Path(__file__).resolve().parents[2]
_WITHOUT_EFFECT_ON_RESULTS = ("cli", "report", "bundled")  # chips and cases are part of each result's key


@dataclass(frozen=True)
class Setup:
    """All that results depend on besides their own inputs. It is part of every stored result's key."""

    code: str
    """A hash of cubevec's source."""

    @classmethod
    def current(cls) -> "Setup":
        """That of this process."""
        return cls(code=_source_hash())

    def digest(self) -> str:
        """Changes whenever a field does. NumPy's version counts, since its random streams may change."""
        return hashlib.sha256(f"{self!r} {np.__version__}".encode()).hexdigest()


@cache
def prepare_worker(setup: Setup) -> None:
    """Runs once in each worker, before its first task."""
    if setup.code != _source_hash():
        raise InputError(
            "a worker runs another version of cubevec than this process; "
            "install the same one everywhere, then restart the workers or this process"
        )


@cache
def _source_hash() -> str:
    digest = hashlib.sha256()
    files = [*_PACKAGE_DIR.rglob("*.py"), *_PACKAGE_DIR.rglob("*.yaml")]
    for name in sorted(path.relative_to(_PACKAGE_DIR).as_posix() for path in files):
        if name.partition("/")[0] not in _WITHOUT_EFFECT_ON_RESULTS:
            digest.update(name.encode() + (_PACKAGE_DIR / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
