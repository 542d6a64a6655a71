"""Does the key of the saved code change with everything that the code is made of, and with nothing else?"""

import importlib
import sys

import numpy as np
import pytest

from cubevec.engine import scheduler
from cubevec.engine.code_key import code_key, modules_behind, text_behind
from cubevec.program.format import record

PACKAGE = {
    "__init__": "",
    "root": "from parts import by_module\nfrom parts.by_function import step\n",
    "by_module": "from parts.by_class import State\n",
    "by_function": "from parts.numbers import SIZE, SIZES\ndef step(): return SIZE\n",
    "by_class": "class State: pass\n",
    "numbers": "SIZE = 1\nSIZES = (1, 2)\nUNUSED = 3\n",
}


def text_of_package(folder, monkeypatch, **changes):
    (folder / "parts").mkdir(parents=True)
    for name, source in PACKAGE.items():
        (folder / "parts" / f"{name}.py").write_text(source + changes.get(name, ""))
    monkeypatch.syspath_prepend(folder)
    try:
        return text_behind(importlib.import_module("parts.root"))
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "parts"]:
            del sys.modules[name]


@pytest.mark.parametrize(
    ("module", "added", "matters"),
    [
        ("root", "# edited", True),
        ("by_module", "# edited", True),
        ("by_function", "# edited", True),
        ("by_class", "# edited", True),
        ("numbers", "SIZE = 2", True),
        ("numbers", "SIZES = (1, 3)", True),
        ("numbers", "UNUSED = 4", False),
    ],
)
def test_an_edit_counts_if_the_code_can_reach_it(tmp_path, monkeypatch, module, added, matters):
    before = text_of_package(tmp_path / "before", monkeypatch)
    after = text_of_package(tmp_path / "after", monkeypatch, **{module: added})
    assert (before != after) == matters


def test_the_engines_modules_are_found():
    names = {module.__name__.removeprefix("cubevec.") for module in modules_behind(scheduler)}
    assert {"engine.memory", "engine.cache", "engine.timeline", "engine.state", "program.format"} <= names
    assert "engine.driver" not in names


def test_every_layout_has_its_own_key():
    dtypes = [record("a", "b"), record("b", "a"), record("a", ("b", 2)), np.dtype("i8"), np.dtype("i4")]
    assert len({code_key((dtype,)) for dtype in dtypes}) == len(dtypes)


def test_code_compiled_for_debugging_is_kept_apart(monkeypatch):
    usual = code_key(())
    monkeypatch.setenv("NUMBA_OPT", "0")
    assert code_key(()) != usual
