"""The source of an earlier commit, unpacked so that it can run beside the working tree."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "b4f35b3"


def tree_of(commit: str) -> Path:
    """The commit's files, under `out/`, which git ignores."""
    git = ["git", "-C", str(ROOT)]
    name = subprocess.check_output([*git, "rev-parse", "--short=12", commit], text=True).strip()
    folder = ROOT / "out" / "commits" / name
    if not folder.exists():
        archive = subprocess.check_output([*git, "archive", name, "sim", "configs", "workloads"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def environment(tree: Path) -> dict[str, str]:
    """The variables under which `import cubevec` finds that tree."""
    return os.environ | {"PYTHONPATH": str(tree / "sim")}
