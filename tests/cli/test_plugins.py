"""Does the tutorial work as written, and do users' kernels get all that the bundled ones do?"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def blocks(language, page="kernels.md"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


WITH_RINGS, WITH_SCALES = blocks("python", "ring-builder.md")
both_ways = pytest.mark.parametrize("source", [blocks("python")[0], WITH_RINGS], ids=["tiles", "rings"])


@pytest.fixture
def folder(tmp_path):
    for name, text in zip(
        ["square.py", "linear.py", "snake.py", "square.yaml"], blocks("python") + blocks("yaml"), strict=True
    ):
        (tmp_path / name).write_text(text)
    return tmp_path


def cubevec(folder, line, **environment):
    """In a process of its own, since plugins stay loaded."""
    command = [sys.executable, "-m", "cubevec", *shlex.split(line)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | environment)


def result(folder, line, **environment):
    finished = cubevec(folder, f"{line} --json", **environment)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("line", "".join(blocks("console")).splitlines())
def test_the_tutorials_commands(folder, line):
    finished = cubevec(folder, line.removeprefix("cubevec ") + " --no-store" * (" tune " in line))
    assert finished.returncode == 0, finished.stderr


@both_ways
def test_double_buffering_removes_the_tutorials_stall(folder, source):
    (folder / "square.py").write_text(source)
    single, double = (result(folder, f"run square.yaml --plugin square.py --set stages={n}") for n in (1, 2))
    assert (
        single["stalls_us"]["vector.VECTOR"]["wait_l2"] > 4 * double["stalls_us"]["vector.VECTOR"]["wait_l2"]
    )
    assert double["time_us"] < 0.8 * single["time_us"]


@both_ways
def test_check_catches_a_wrong_kernel(folder, source):
    wrong = source.replace("x.tile(*where)", "x.tile(0, *where[1:])")
    (folder / "square.py").write_text(wrong.replace("values * values", "values + values"))
    finished = cubevec(folder, "check square.yaml --plugin square.py --set m=64 --json")
    assert json.loads(finished.stdout)["relative_error"] > 0.5


def test_workers_get_the_plugin(folder):
    line = "sweep square.yaml --plugin square.py --vary m=8..64:x2 --no-store --format csv -j "
    alone, spread = (cubevec(folder, line + workers) for workers in "12")
    assert (spread.returncode, spread.stdout) == (0, alone.stdout)
    assert len(spread.stdout.splitlines()) == 5


def test_an_entry_point_needs_no_flag(folder):
    (folder / "mine-1.dist-info").mkdir()
    (folder / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (folder / "mine-1.dist-info" / "entry_points.txt").write_text("[cubevec.plugins]\nsquare = square\n")
    assert result(folder, "run square.yaml --set m=8")["stages"][0]["name"] == "square"


def test_a_case_file_cannot_load_code(folder):
    (folder / "square.yaml").write_text(blocks("yaml")[0] + "plugin: square.py\n")
    finished = cubevec(folder, "run square.yaml")
    assert finished.returncode == 2
    assert "op: 'square' is not known" in finished.stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("class Square(Case):", "class Square(Case)", "plugin square.py: SyntaxError"),
        ("case.m, case.n, fp16)", "case.rows, case.n, fp16)", "plugin square.py, line 18: AttributeError"),
        ('kernel("square"', 'kernel("matmul"', "one of cubevec's own names"),
        ("    return schedule", "", "must return the schedule"),
    ],
)
def test_a_faulty_plugin_is_named_without_a_traceback(folder, old, new, expected):
    (folder / "square.py").write_text(WITH_RINGS.replace(old, new))
    finished = cubevec(folder, "run square.yaml --plugin square.py")
    assert finished.returncode == 2
    assert expected in finished.stderr
    assert "Traceback" not in finished.stderr


def test_a_kernel_loads_the_scales_of_fp8_and_is_told_if_it_does_not(tmp_path):
    line = "check --plugin widen.py --chip ascend-910b2 --set op=widen --set n=200 --set k=700"
    (tmp_path / "widen.py").write_text(WITH_SCALES)
    assert result(tmp_path, line)["passed"]
    forgetful = re.sub(r".*scales.covering.*\n", "", WITH_SCALES)
    (tmp_path / "widen.py").write_text(forgetful)
    finished = cubevec(tmp_path, line)
    assert finished.returncode == 1
    assert "w is loaded without its scales" in finished.stdout
