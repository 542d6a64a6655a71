"""The chips and workloads that ship with cubevec, and how a name or a path finds its file."""

import re
from collections.abc import Mapping
from pathlib import Path

from cubevec.errors import InputError, suggestion

_PACKAGE_DIR = Path(__file__).resolve().parents[1]
# A wheel carries the data inside the package; a checkout keeps it at the top.
_DATA_DIR = _PACKAGE_DIR / "bundled" if (_PACKAGE_DIR / "bundled").is_dir() else _PACKAGE_DIR.parents[1]
CONFIGS_DIR = _DATA_DIR / "configs"
WORKLOADS_DIR = _DATA_DIR / "workloads"


def files_in(folder: Path) -> dict[str, Path]:
    """The folder's YAML files by name, in order."""
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def squeezed(name: str) -> str:
    """One spelling for `Ascend910B3` and `ascend-910b3`."""
    return re.sub(r"[\s_.-]", "", name.lower())


def find_bundled(name: str, bundled: Mapping[str, Path]) -> Path | None:
    """The bundled file of that name, however the name is spelled."""
    return next((path for known, path in bundled.items() if squeezed(known) == squeezed(name)), None)


def find_file(name: str | Path, bundled: Mapping[str, Path], what: str, beside: Path = Path()) -> Path:
    """A bundled file by its name, or else a user's file, relative to the folder `beside`."""
    if isinstance(name, str) and (path := find_bundled(name, bundled)):
        return path
    try:
        path = beside / Path(name).expanduser()
        if path.exists():
            return path
    except (OSError, ValueError, RuntimeError):
        pass
    raise InputError(f"'{name!s:.200}' is neither a file nor a bundled {what}; {suggestion(name, bundled)}")
