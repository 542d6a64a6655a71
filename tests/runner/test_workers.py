import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from cubevec.errors import CubevecError, InputError
from cubevec.importers.case_file import load_job
from cubevec.runner.pools.setup import Setup, prepare_worker
from cubevec.runner.store import Store, job_key
from cubevec.runner.workers import Workers

# Workers cannot import a test module, so tasks are expressions for `eval`.
DIE = f"__import__('os').kill(__import__('os').getpid(), {int(signal.SIGKILL)})"


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\n"
        "from cubevec.runner.workers import Workers\n"
        "print('top')\n"
        "with Workers(2) as workers:\n"
        "    pids = workers.ordered(eval, ['print(1) or __import__(\"os\").getpid()'] * 4)\n"
        "print(len(set(pids) - {os.getpid()}))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True).split() == ["top", "2"]


def test_a_killed_worker_is_replaced_and_a_deadly_item_given_up(tmp_path):
    flag = tmp_path / "flag"
    flag.touch()
    path = f"__import__('pathlib').Path({str(flag)!r})"
    once = f"({path}.unlink(), {DIE}) if {path}.exists() else 'second try'"
    with Workers(2, store=tmp_path) as workers:
        results = workers.ordered(eval, ["1", once, DIE, "4"], key=str, if_lost=lambda item: "lost")
        assert results == [1, "second try", "lost", 4]
        with pytest.raises(CubevecError, match="died"):  # a loss is never stored
            workers.ordered(eval, [DIE, "1"], key=str)
        with pytest.raises(ZeroDivisionError):
            workers.ordered(eval, ["1 / 0", "2"])
        assert workers.ordered(abs, [-5, -6]) == [5, 6]


def test_items_are_drawn_only_as_workers_come_free():
    items = iter(range(100))
    with Workers(1) as workers:
        assert next(workers.map(abs, items)) == (0, 0)
    assert next(items) == 1


def test_results_are_reused_by_key_function_and_version(tmp_path, monkeypatch):
    def reused(function, items):
        with Workers(1, store=tmp_path) as workers:
            results = workers.ordered(function, items, key=str)
            assert json.dumps(results) == json.dumps([function(item) for item in items])
            return workers.reused

    assert reused(partial(divmod, 7), [1, 2]) == 0
    assert reused(partial(divmod, 7), [1, 2, 3]) == 2
    assert reused(abs, [1, 2]) == 0
    monkeypatch.setattr(Setup, "current", lambda: Setup("edited"))
    assert reused(abs, [1, 2]) == 0


def test_a_worker_of_another_version_is_refused():
    with pytest.raises(InputError, match="another version"):
        prepare_worker(Setup("other"))


def test_a_key_follows_what_files_hold(tmp_path):
    chip, counts = tmp_path / "chip.yaml", tmp_path / "counts.txt"

    def key(clock, tokens):
        chip.write_text(f"extends: ascend-910b1\nclock_mhz: {clock}")
        counts.write_text(tokens)
        case = {"op": "grouped_matmul", "n": 64, "k": 64, "group_counts_file": str(counts), "chip": str(chip)}
        return job_key(load_job(case))

    assert key(1000, "1 2") == key(1000, "1 2")
    assert len({key(1000, "1 2"), key(1001, "1 2"), key(1000, "2 1")}) == 3


def test_a_damaged_store_starts_again(tmp_path):
    Store("v", tmp_path).close()
    (path,) = tmp_path.iterdir()
    path.write_bytes(os.urandom(5000))
    store = Store("v", tmp_path)
    store.put("key", "1")
    assert (store.get("key"), store.get("other")) == ("1", None)
    with pytest.raises(InputError, match="cannot keep results there"):
        Store("v", path)


def test_a_worker_that_holds_someone_elses_plugin_is_refused(monkeypatch):
    setup = Setup.current()
    monkeypatch.setattr("cubevec.plugin_loader._SOURCES", {"theirs.py": ""})
    assert Setup.current().digest() != setup.digest()
    with pytest.raises(InputError, match=r"still holds the plugin theirs\.py"):
        prepare_worker(setup)
