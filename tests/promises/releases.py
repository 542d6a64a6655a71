"""The frozen releases, a process in which to try one, and what it means to have lost part of one."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

RELEASES = sorted(Path(__file__).parent.glob("release_*"), key=lambda path: int(path.name.split("_")[1]))
REQUIRED = "(required)"


def read(path):
    """A JSON or YAML file is read as plain data."""
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(text) if Path(path).suffix == ".json" else yaml.safe_load(text)


def process_in(folder):
    """Plugins stay loaded, so whatever may load one runs in a process of its own."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os.chdir, (folder,))


def losses(old, new, where=""):
    """Each part of `old` that `new` lacks or changes gets a line. Additions are free unless they are required."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{where}/{key} is gone" for key in old if key not in new]
        return gone + [
            line for key in old if key in new for line in losses(old[key], new[key], f"{where}/{key}")
        ]
    if isinstance(old, list) and isinstance(new, list | tuple):
        if where.endswith(REQUIRED):
            return [f"{where} now has {name}" for name in new if name not in old]
        if all(isinstance(item, str) for item in old):
            return [f"{where} lacks {item!r}" for item in old if item not in new]
        if len(old) == len(new):
            return losses(dict(enumerate(old)), dict(enumerate(new)), where)
    return [] if old == new else [f"{where} was {old!r} and is {new!r}"]
