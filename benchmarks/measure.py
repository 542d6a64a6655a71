"""Time and memory of a function or of a whole process, and the tables that the benchmarks print."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from platformdirs import user_cache_path

if sys.dont_write_bytecode:  # or start-up would be mostly Python's compiler, as it is not after `pip install`
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(user_cache_path("cubevec") / "benchmark-bytecode")


class Cost(NamedTuple):
    """CPU time is user plus system time, of the process and its workers."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    status: int
    out: str
    err: str


def process_cost(command, cpu_cap_s=None, memory_cap_gb=None, folder=None, variables=None):
    """Run a command to its end, or to a cap."""

    def set_caps():
        if cpu_cap_s:
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_cap_s, cpu_cap_s))
        if memory_cap_gb:
            resource.setrlimit(resource.RLIMIT_DATA, (int(memory_cap_gb * 1e9),) * 2)

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=out, stderr=err, cwd=folder, env=variables, preexec_fn=set_caps
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Cost(
            wall_s, usage.ru_utime + usage.ru_stime, peak_mb, process.returncode, out.read(), err.read()
        )


def cubevec_cost(*arguments, **settings):
    """The `cubevec` program, which must succeed. Keyword arguments become `--set key=value`."""
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    cost = process_cost([sys.executable, "-m", "cubevec", *arguments, *assignments])
    if cost.status:
        sys.exit(cost.err)
    return cost


def compile_engine():
    """So that no measurement includes the first compilation."""
    cubevec_cost("run", "--engine=compiled", chip="ascend-910b1", m=16, n=16, k=16)


def least_cpu_s(function, repeats=3):
    """The CPU time of the fastest of a few calls."""
    times_s = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times_s.append(time.process_time() - start)
    return min(times_s)


def print_heading(*headers):
    """Start a Markdown table."""
    print(f"\n| {' | '.join(headers)} |\n|---|{'--:|' * (len(headers) - 1)}")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
