"""A program written against a release keeps working: today's surface holds all of the release's."""

import subprocess
import sys

import pytest

from promises.releases import REQUIRED, losses, read
from promises.surface import PARTS

IMPORT_EVERYTHING = """
import importlib, inspect, pkgutil, sys
import cubevec

for module in pkgutil.walk_packages(cubevec.__path__, "cubevec."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
shadowed = [name for name in sys.argv[1:] if inspect.ismodule(getattr(cubevec, name))]
assert not shadowed, shadowed
"""


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_nothing_is_lost(release, apart, part):
    lost = losses(read(release / "surface" / f"{part.__name__}.json"), apart(part))
    assert not lost, "\n".join(lost)


def test_no_submodule_shadows_a_public_name(release):
    """Importing a subpackage called `check` would put it in the place of the function `cubevec.check`."""
    names = [name for name in read(release / "surface" / "names.json") if "." not in name]
    finished = subprocess.run(
        [sys.executable, "-c", IMPORT_EVERYTHING, *names], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ({"a": ["x"], REQUIRED: ["a"]}, {"a": ["y", "x"], "b": [], REQUIRED: []}, False),
        ({"a": 1}, {"b": 1}, True),
        ({"a": ["x"]}, {"a": ["y"]}, True),
        ({"a": [{"b": 1}]}, {"a": [{"b": 2}]}, True),
        ({"a": [{"b": 1}]}, {"a": []}, True),
        ({REQUIRED: ["a"]}, {REQUIRED: ["a", "b"]}, True),
    ],
)
def test_only_optional_additions_are_no_loss(old, new, lost):
    assert bool(losses(old, new)) == lost
