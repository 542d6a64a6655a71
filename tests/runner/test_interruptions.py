"""Real processes, really killed."""

import json
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress

import pytest

from cubevec.api.sweep import sweep
from cubevec.errors import InputError

psutil = pytest.importorskip("psutil")  # comes with Dask

CASE = {"chip": "ascend-910b1", "n": 1024, "k": 512}
POINTS = 40
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def expected_rows():
    return sweep(CASE, vary={"m": f"1..{POINTS}"}, workers=1, store=False).rows


@pytest.fixture
def start():
    with ExitStack() as stack:

        def started(*arguments, **options):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)
            )
            stack.callback(process.kill)
            return process

        yield started


def start_sweep(start, store, *options):
    settings = [word for key, value in CASE.items() for word in ("--set", f"{key}={value}")]
    return start(
        *("cubevec", "sweep", *settings, "--vary", f"m=1..{POINTS}", "--engine", "simpy", "--json"),
        *("--store", store, *options),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.default_int_handler
        ),  # ignored in background jobs
    )


def saved(store):
    for path in store.glob("*.sqlite"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM results").fetchone()[0]
    return 0


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_sweep_resumes_after_ctrl_c_and_kill_9(tmp_path, start, expected_rows):
    for stop in (signal.SIGINT, signal.SIGKILL):
        before = saved(tmp_path)
        process = start_sweep(start, tmp_path, "--workers", 2)
        wait_until(lambda before=before: saved(tmp_path) >= before + 2)
        children = psutil.Process(process.pid).children()
        workers = [child for child in children if "resource_tracker" not in " ".join(child.cmdline())]
        process.send_signal(stop)
        out, err = process.communicate()
        assert (len(workers), out) == (2, "")
        assert "Traceback" not in err and ("the same command resumes" in err) == (stop == signal.SIGINT)
        wait_until(lambda children=children: all(map(is_gone, children)))
    finished = saved(tmp_path)
    resumed = sweep(CASE, vary={"m": f"1..{POINTS}"}, workers=1, store=tmp_path)
    assert 4 <= finished == resumed.reused < POINTS
    assert resumed.rows == expected_rows


def start_cluster(start, tmp_path, names):
    quiet, address_file = {"stderr": subprocess.DEVNULL}, tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", address_file, **quiet)
    wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
    address = json.loads(address_file.read_text())["address"]
    options = (*LOOPBACK, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
    workers = [start("dask", "worker", address, *options, "--name", name, **quiet) for name in names]
    return address, scheduler, workers


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_lost_scheduler_is_one_line(tmp_path, start, stop):
    address, scheduler, _ = start_cluster(start, tmp_path, "a")
    process = start_sweep(start, tmp_path, "--scheduler", address)
    wait_until(lambda: saved(tmp_path) >= 2)
    scheduler.send_signal(stop)
    _, err = process.communicate(timeout=180)
    assert process.returncode == 2
    assert "Traceback" not in err and "the connection was lost" in err.splitlines()[-1]


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, start, expected_rows):
    distributed = pytest.importorskip("distributed")
    address, _, workers = start_cluster(start, tmp_path, "ab")
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        process = start_sweep(start, tmp_path, "--scheduler", address)
        wait_until(lambda: saved(tmp_path) >= 2 and all(client.processing().values()))
    assert psutil.Process(process.pid).children() == []
    workers[0].kill()
    assert saved(tmp_path) < POINTS
    out, err = process.communicate(timeout=180)
    assert process.returncode == 0, err
    assert json.loads(out)["rows"] == expected_rows


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("cubevec.runner.cluster._CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot connect"):
            sweep(CASE, vary={"m": [1]}, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
