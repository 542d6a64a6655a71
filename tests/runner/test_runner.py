import json
import logging
import os
import subprocess
import sys
from dataclasses import replace

import pytest

import cubevec
from command_line import cubevec as command
from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.runner import runner as runner_module
from cubevec.runner.outcomes import FailureKind, Pruned
from cubevec.runner.runner import Runner
from cubevec.runner.setup import Setup, prepare_worker
from cubevec.runner.simulate import outcome_of, simulate
from cubevec.runner.store import ResultStore, job_key

SMALL = {"chip": "ascend-910b1", "m": 16, "n": 64, "k": 64}
ADD = {"chip": "h100-sxm", "op": "add", "m": 16, "n": 64}

# An op that notes each process which lowers it, and misbehaves as its `m` says.
MOODY = """
import os, pathlib, signal
from cubevec.ops.row_wise import TokenwiseCase
from cubevec.ops.catalog import KERNELS
from cubevec.plugin import kernel

@kernel("moody", TokenwiseCase)
def moody(builder, case, schedule):
    print("from the kernel")
    pathlib.Path(f"m{case.m}-{os.getpid()}.pid").touch()
    if case.m == 3 or (case.m == 2 and len(list(pathlib.Path().glob("m2-*"))) == 1):
        os.kill(os.getpid(), signal.SIGKILL)
    if case.m == 4:
        1 / 0
    return KERNELS["add"](builder, case, schedule)
"""
SCRIPT = """
import json, cubevec
print("top")
cubevec.load_plugin("moody.py")
found = cubevec.sweep(op="moody", chip="h100-sxm", n=64, vary={"m": "1..5"}, workers=2, store="store", engine="simpy")
print(json.dumps([found.reused, [row["failure"] for row in found.rows]]))
"""


def jobs(*sizes):
    return [load_job(SMALL | {"m": m}) for m in sizes]


@pytest.fixture
def simulated_here(monkeypatch):
    """The `m` of each job that this process simulates."""
    sizes = []
    monkeypatch.setattr(
        runner_module, "outcome_of", lambda job, engine: sizes.append(job.case.m) or outcome_of(job, engine)
    )
    return sizes


def test_a_script_without_a_main_guard_outlives_its_workers(tmp_path):
    (tmp_path / "moody.py").write_text(MOODY)
    (tmp_path / "script.py").write_text(SCRIPT)
    for expected_reused, tries in ((0, 3), (4, 6)):  # a death is never stored
        top, printed = subprocess.check_output(
            [sys.executable, "script.py"], cwd=tmp_path, text=True
        ).splitlines()
        reused, (fine, second_try, deadly, faulty, last) = json.loads(printed)
        assert (top, reused, fine, second_try, last) == ("top", expected_reused, None, None, None)
        assert "died" in deadly and "ZeroDivisionError" in faulty
        assert len(list(tmp_path.glob("m3-*.pid"))) == tries


def test_jobs_are_drawn_only_as_there_is_room():
    drawn = iter(jobs(1, 2, 3))
    with Runner(1) as runner:
        assert next(runner.map(drawn))[0] == 0
    assert next(drawn).case.m == 2


def test_equal_jobs_are_simulated_once_and_progress_counts_each(simulated_here):
    reports = []
    with Runner(1, store=False, progress=lambda *report: reports.append(report)) as runner:
        first, other, again = runner.ordered(jobs(1, 2, 1))
    assert first == again == simulate(jobs(1)[0]).result != other
    assert (simulated_here, reports) == ([1, 2], [(1, 3), (2, 3), (3, 3)])


def test_every_kind_of_outcome_is_typed_and_comes_back_from_the_store(tmp_path, monkeypatch):
    changes = [{}, {"cores": 99}, {"tile_k": 65536, "k": 65536}, {"m": 2**31, "n": 2**31}]
    work = [load_job(SMALL | each) for each in changes] + [replace(jobs(1)[0], cutoff_ps=1)]

    def outcomes():
        with Runner(1, store=tmp_path) as runner:
            return runner.ordered(work), runner.reused

    (result, invalid, overflow, huge, pruned), reused = first = outcomes()
    assert (reused, result.trust.chip) == (0, "ascend-910b1")
    assert [failure.kind for failure in (invalid, overflow, huge)] == [
        FailureKind.INVALID_INPUT,
        FailureKind.DOES_NOT_FIT,
        FailureKind.PAST_A_LIMIT,
    ]
    assert overflow.buffer == "l1"
    assert isinstance(pruned, Pruned) and 1 < pruned.bound_ps <= result.time_us * 1e6
    assert outcomes() == (first[0], 5)
    monkeypatch.setattr(Setup, "current", lambda: Setup("edited"))
    assert outcomes() == first


@pytest.mark.parametrize(("job_s", "here"), [(0.1, [1, 2, 3, 4, 5]), (5, [1])])
def test_workers_start_only_once_the_work_left_pays_for_them(job_s, here, simulated_here, monkeypatch):
    monkeypatch.setattr(runner_module, "process_time", lambda: job_s * len(simulated_here))
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    with Runner(store=False, engine="simpy") as runner:
        results = runner.ordered(jobs(1, 2, 3, 4, 5))
    assert simulated_here == here
    assert results == [simulate(job).result for job in jobs(1, 2, 3, 4, 5)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["check"],
        ["compare", "--vary", "m=1,2"],
        ["sweep", "--vary", "m=1..3", "-j", 1],
        ["tune", "-j", 1],
        ["explain", "-j", 1],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_stated_key_that_does_nothing_is_named_once(arguments):
    finished = command(*arguments, "--json", **ADD, algorithm="ring", cores=2)
    assert finished.json()
    [warning] = [line for line in finished.err.splitlines() if line.startswith("warning")]
    assert warning.startswith("warning: the schedule key 'algorithm' does nothing for this case: add")


def test_python_callers_and_tables_get_that_warning_too(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("op,m,n,algorithm\nadd,1,64,ring\nadd,2,64,tree\n")
    with caplog.at_level(logging.WARNING, "cubevec"):
        cubevec.run(ADD, cores=2)
        cubevec.tune(ADD, space={"protocol": ["flagged", "fenced"]}, workers=1)
        assert not caplog.messages
        cubevec.predict(tmp_path / "t.csv", chip="h100-sxm")
    assert ["'algorithm'" in message for message in caplog.messages] == [True]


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
    ResultStore("v", tmp_path).close()
    (path,) = tmp_path.iterdir()
    path.write_bytes(os.urandom(5000))
    store = ResultStore("v", tmp_path)
    store.put("key", "1")
    assert (store.get("key"), store.get("other")) == ("1", None)
    with pytest.raises(InputError, match="cannot keep results there"):
        ResultStore("v", path)


def test_a_worker_that_holds_someone_elses_plugin_is_refused(monkeypatch):
    setup = Setup.current()
    monkeypatch.setattr("cubevec.plugin_loader._SOURCES", {"theirs.py": ""})
    assert Setup.current().digest() != setup.digest()
    with pytest.raises(InputError, match=r"still holds the plugin theirs\.py"):
        prepare_worker(setup)
