"""The one place where a worker, local or on a cluster, is made to match the process that asks for work."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cubevec.errors import InputError
from cubevec.plugin_loader import installed_digest, loaded_sources, run_source
from cubevec.reading.bundled import WORKLOADS_DIR

_PACKAGE_DIR = Path(__file__).resolve().parents[1]
_WITHOUT_EFFECT_ON_RESULTS = ("cli", "report", "bundled")  # chips and cases are part of each result's key


@dataclass(frozen=True)
class Setup:
    """All that results depend on besides their own inputs. It is part of every stored result's key."""

    code: str
    """A hash of cubevec's source and of the installed plugins."""
    plugins: tuple[tuple[str, str], ...] = ()
    """The name and text of each plugin file."""

    @classmethod
    def current(cls) -> "Setup":
        """That of this process."""
        return cls(_source_hash() + installed_digest(), loaded_sources())

    def digest(self) -> str:
        """Changes whenever a field does. NumPy's version counts, since its random streams may change."""
        return hashlib.sha256(f"{self!r} {np.__version__}".encode()).hexdigest()


def prepare_worker(setup: Setup) -> None:
    """Runs before each task, since a cluster's worker may serve several processes in turn."""
    own = Setup.current()
    if setup.code != own.code:
        raise InputError(
            "a worker runs another version of cubevec or its plugins than this process; "
            "install the same one everywhere, then restart the workers or this process"
        )
    for file in dict(own.plugins).keys() - dict(setup.plugins).keys():
        raise InputError(f"a worker still holds the plugin {file} from earlier work; restart the workers")
    for file, source in setup.plugins:
        run_source(file, source)


@cache
def _source_hash() -> str:
    digest = hashlib.sha256()
    files = [*_PACKAGE_DIR.rglob("*.py"), *_PACKAGE_DIR.rglob("*.yaml")]
    for name in sorted(path.relative_to(_PACKAGE_DIR).as_posix() for path in files):
        if name.partition("/")[0] not in _WITHOUT_EFFECT_ON_RESULTS:
            digest.update(name.encode() + (_PACKAGE_DIR / name).read_bytes().replace(b"\r\n", b"\n"))
    for record in sorted(WORKLOADS_DIR.glob("measurements/*.json")):  # a result says how far it is validated
        digest.update(record.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
