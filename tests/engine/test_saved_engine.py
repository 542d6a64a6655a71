"""Is the engine compiled once, loaded without Numba, and rebuilt whenever its file cannot be trusted?

Numba runs once here, for `first_runs`. The other tests start from copies of the file that it leaves.
"""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest
from filelock import FileLock

from cubevec.engine import auto_engine, code_cache, code_key, compiled_engine, simpy_engine
from cubevec.engine.driver import run_program
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower

SMALL = {"chip": "atlas-300i-a2", "m": 16, "n": 512, "k": 1024}
LARGE = {"chip": "atlas-300i-a2", "m": 4096, "n": 4096, "k": 4096}
COMPILING = "Compiling the engine, which takes about 20 s. This happens once for this machine."
DAY_S = 24 * 3600
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs owners and limits")


def start_python(arguments, cache_home):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_home)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **pipes)


def start_run(case, cache_home):
    settings = [f"--set={key}={value}" for key, value in case.items()]
    return start_python(["-X", "importtime", "-m", "cubevec", "run", "--json", *settings], cache_home)


def finish(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    return SimpleNamespace(time_us=json.loads(out)["time_us"], err=err, imported=imported)


@pytest.fixture(scope="module")
def first_runs(tmp_path_factory):
    """Two processes that start a large case at once, on an empty cache."""
    home = tmp_path_factory.mktemp("first")
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(finish, [start_run(LARGE, home) for _ in range(2)]))
    (file,) = home.glob("*/*.bin")
    return SimpleNamespace(runs=runs, home=home, file=file)


@pytest.fixture
def cache(first_runs, tmp_path, monkeypatch):
    """A copy of the good file, in a process that has run nothing yet and whose compiler only counts calls."""
    good = first_runs.file.read_bytes()
    file = tmp_path / first_runs.file.relative_to(first_runs.home)
    file.parent.mkdir(mode=0o700)
    file.touch(mode=0o600)
    file.write_bytes(good)
    compiler = mock.Mock(return_value=good.partition(b"\n")[2])
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiled_engine, "_compile", compiler)
    monkeypatch.setattr(compiled_engine, "_LOADED", {})
    monkeypatch.setattr(auto_engine, "_simpy_spent_s", 0.0)
    return SimpleNamespace(file=file, folder=file.parent, good=good, compiler=compiler)


@pytest.fixture
def simpy_launches(monkeypatch):
    spy = mock.Mock(wraps=simpy_engine.run_launch)
    monkeypatch.setattr(simpy_engine, "run_launch", spy)
    return spy


def time_ps(engine, case=SMALL):
    job = load_job(case)
    return run_program(lower(job.case, job.chip).program, job.chip, engine).time_ps


def assert_runs_right():
    assert time_ps("compiled") == time_ps("simpy")


def test_of_two_processes_one_compiles_and_both_answer(first_runs):
    compiler, other = sorted(first_runs.runs, key=lambda run: COMPILING not in run.err)
    assert COMPILING in compiler.err
    assert "Compiling" not in other.err
    assert "numba" not in other.imported
    assert compiler.time_us == other.time_us == time_ps("simpy", LARGE) / 1e6


def test_a_later_process_needs_neither_numba_nor_simpy(first_runs):
    later = finish(start_run(SMALL, first_runs.home))
    assert later.time_us == time_ps("simpy") / 1e6
    assert not {"numba", "simpy", "filelock"} & later.imported
    assert "Compiling" not in later.err


def test_without_saved_code_a_small_case_loads_no_llvm_and_writes_nothing(tmp_path):
    assert not {"numba", "llvmlite"} & finish(start_run(SMALL, tmp_path)).imported
    assert not list(tmp_path.iterdir())


def with_header(good, **changes):
    line, _, code = good.partition(b"\n")
    header = json.loads(line)
    header["format"] = changes.pop("format", header["format"])
    header["key"] |= changes
    return json.dumps(header).encode() + b"\n" + code


DAMAGE = {
    "empty": lambda good: b"",
    "cut in the header": lambda good: good[:100],
    "cut in the code": lambda good: good[:-1],
    "a flipped bit": lambda good: good[:-9000] + bytes([good[-9000] ^ 1]) + good[-8999:],
    "zeros at the end": lambda good: good[:-4096] + bytes(4096),
    "something appended": lambda good: good + b"\n",
    "not text": lambda good: b"\xff" * len(good),
    "another CPU": lambda good: with_header(good, cpu="other"),
    "another Numba": lambda good: with_header(good, numba="0.1"),
    "another format": lambda good: with_header(good, format=0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_file_is_rebuilt(cache, damage, caplog):
    assert with_header(cache.good) == cache.good
    cache.file.write_bytes(DAMAGE[damage](cache.good))
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert cache.file.read_bytes() == cache.good
    assert f"{cache.file} is damaged" in caplog.text


def test_a_good_file_is_used_in_silence(cache, caplog):
    assert_runs_right()
    assert not cache.compiler.called
    assert not caplog.text


def test_machines_that_share_a_folder_keep_a_file_each(cache, monkeypatch):
    other = code_key.host_target()._replace(cpu_features="+other")
    monkeypatch.setattr(code_key, "host_target", lambda: other)
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert len(list(cache.folder.glob("*.bin"))) == 2
    assert cache.file.read_bytes() == cache.good


@pytest.fixture
def read_only_disk(cache, monkeypatch):
    """Modes would not stop a test that runs as root."""
    refuse = mock.Mock(side_effect=OSError(errno.EROFS, "Read-only file system"))
    read_only_os = mock.Mock(wraps=os, utime=refuse, environ=os.environ)
    read_only_os.name = os.name
    monkeypatch.setattr(code_cache, "os", read_only_os)
    monkeypatch.setattr(code_cache, "tempfile", mock.Mock(TemporaryFile=refuse, mkstemp=refuse))


def test_a_read_only_folder_with_a_good_file_is_used(cache, read_only_disk, caplog):
    assert_runs_right()
    assert not cache.compiler.called
    assert not caplog.text


def test_a_read_only_folder_with_a_bad_file_costs_one_compilation(cache, read_only_disk, caplog):
    cache.file.write_bytes(b"")
    assert_runs_right()
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert "Read-only file system. Set NUMBA_CACHE_DIR" in caplog.text
    assert "once for this machine" not in caplog.text


@posix_only
def test_a_disk_that_fills_up_loses_no_result_and_keeps_no_part(cache, caplog):
    import resource

    cache.file.unlink()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(cache.good) // 2, usual[1]))
    try:
        assert_runs_right()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "cannot be kept for later runs" in caplog.text
    assert {path.suffix for path in cache.folder.iterdir()} <= {".lock"}


def test_a_folder_in_the_files_place_loses_no_result(cache, caplog):
    cache.file.unlink()
    cache.file.mkdir()
    assert_runs_right()
    assert "cannot be kept for later runs" in caplog.text


@posix_only
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(cache, mode, caplog):
    cache.folder.chmod(mode)
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert f"{cache.folder} can be written by other users" in caplog.text
    assert list(cache.folder.iterdir()) == [cache.file]


@posix_only
def test_another_users_folder_is_not_read(cache, monkeypatch, caplog):
    monkeypatch.setattr(os, "geteuid", lambda: cache.folder.stat().st_uid + 1)
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert f"{cache.folder} belongs to another user" in caplog.text


@posix_only
def test_a_file_that_others_can_write_is_replaced(cache, caplog):
    cache.file.chmod(0o666)
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert f"{cache.file} can be written by other users" in caplog.text
    assert cache.file.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own cache folders")
def test_it_is_kept_in_the_users_cache_whatever_the_umask(cache, tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    usual = os.umask(0o002)
    try:
        assert_runs_right()
    finally:
        os.umask(usual)
    compiled_engine._LOADED.clear()
    assert_runs_right()
    assert cache.compiler.call_count == 1
    assert (tmp_path / "xdg/cubevec/engines" / cache.file.name).read_bytes() == cache.good


def test_it_stops_waiting_for_a_process_that_hangs(cache, monkeypatch, caplog):
    cache.file.unlink()
    monkeypatch.setattr(code_cache, "_LONGEST_WAIT_S", 0.1)
    with FileLock(cache.file.with_suffix(".lock")):
        assert_runs_right()
    assert "Waiting for another process" in caplog.text
    assert cache.file.read_bytes() == cache.good


def test_files_go_after_a_month_without_use(cache):
    ages_in_days = {"engine-v1-a.bin": 31, "engine-v1-a.bin1.part": 31, "engine-v1-b.bin": 29, "notes": 31}
    for name, days in (ages_in_days | {cache.file.name: 31}).items():
        (cache.folder / name).touch()
        os.utime(cache.folder / name, (time.time() - days * DAY_S,) * 2)
    assert_runs_right()
    assert {path.name for path in cache.folder.iterdir()} == {cache.file.name, "engine-v1-b.bin", "notes"}
    assert time.time() - cache.file.stat().st_mtime < DAY_S


def test_the_first_releases_folders_go_after_a_month_too(cache, tmp_path):
    for name, days in {"engine-0123456789abcdef": 31, "engine-fedcba9876543210": 29, "engine-x": 31}.items():
        (tmp_path / name / "inner").mkdir(parents=True)
        os.utime(tmp_path / name, (time.time() - days * DAY_S,) * 2)
    assert_runs_right()
    assert {path.name for path in tmp_path.glob("engine-*")} == {"engine-fedcba9876543210", "engine-x"}


def test_auto_leaves_simpy_as_soon_as_any_process_has_saved_the_code(cache, simpy_launches):
    cache.file.write_bytes(cache.good[:-1])
    on_simpy = time_ps("auto")
    assert simpy_launches.call_count == 1
    cache.file.write_bytes(cache.good)
    assert time_ps("auto") == on_simpy
    assert simpy_launches.call_count == 1
    assert not cache.compiler.called


def test_auto_compiles_once_small_cases_have_added_up(cache, simpy_launches, monkeypatch, caplog):
    cache.file.unlink()
    monkeypatch.setattr(auto_engine, "thread_time", itertools.count(step=2.0).__next__)
    assert len({time_ps("auto") for _ in range(6)}) == 1
    assert simpy_launches.call_count == 3  # of 2 s each
    assert cache.compiler.call_count == 1
    assert COMPILING in caplog.text


def test_ctrl_c_stops_a_long_run_part_way(cache, monkeypatch):
    job = load_job(LARGE | {"m": 32768, "n": 32768, "k": 32768})
    program = lower(job.case, job.chip).program
    run_launch, machines = compiled_engine.run_launch, []

    def press_ctrl_c_once_it_runs(machine):
        while not machine.streams["executed"].any():
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    def watched(machine):
        machines.append(machine)
        threading.Thread(target=press_ctrl_c_once_it_runs, args=(machine,), daemon=True).start()
        run_launch(machine)

    monkeypatch.setattr(compiled_engine, "run_launch", watched)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_program(program, job.chip, "compiled")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert 0 < machines[0].streams["executed"].sum() < program.instructions / 2
