"""Plugins written as a release's docs taught still run, compute the right numbers and obey their schedules."""

import json
import subprocess
import sys

import pytest

from command_line import cubevec

SQUARE = ("plugins/square.yaml", "--plugin", "plugins/square.py", "--json")
PRODUCT = ("plugins/product.yaml", "--plugin", "plugins/product.py", "--json")
POWER = ("--chip", "chips/whole.yaml", "--set", "op=power", "--plugin", "plugins/power.py", "--json")
SNAKE = ("--chip", "chips/whole.yaml", "--plugin", "plugins/snake.py", "--json")
GRID = {"m": 192, "n": 320, "k": 64, "tile_m": 64, "tile_n": 64}


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        (SQUARE, {"m": 100, "n": 1500}),
        (SQUARE, {"m": 100, "n": 1500, "stages": 2, "chip": "h100-sxm"}),
        (PRODUCT, {"stages": 1}),
        (PRODUCT, {"stages": 3, "a_dtype": "bf16", "chip": "ascend-910b1"}),
        (POWER, {}),
        (SNAKE, GRID | {"order": "snake"}),
    ],
)
def test_a_plugin_runs_and_passes_check(apart, arguments, settings):
    assert apart(cubevec, "run", *arguments, **settings).json()["time_us"] > 0
    checked = apart(cubevec, "check", *arguments, **settings).json()
    assert checked["passed"] and checked["outputs"]


@pytest.mark.parametrize("arguments", [SQUARE, PRODUCT])
def test_a_second_stage_saves_time(apart, arguments):
    single, double = (apart(cubevec, "run", *arguments, stages=stages).json() for stages in (1, 2))
    assert (single["schedule"]["stages"], double["schedule"]["stages"]) == (1, 2)
    assert double["time_us"] < 0.9 * single["time_us"]


def test_tune_varies_the_keys_that_a_plugin_returns(apart):
    tuned = apart(cubevec, "tune", *PRODUCT, "--no-store", "-j", 1).json()
    assert len({candidate["schedule"]["stages"] for candidate in tuned["candidates"]}) > 1


def test_a_matmul_takes_the_plugins_order(apart):
    assert apart(cubevec, "run", *SNAKE, **GRID, order="snake").json()["schedule"]["order"] == "snake"


@pytest.mark.parametrize(("arguments", "fault"), [(POWER, {"exponent": 4}), (PRODUCT, {"barrier": False})])
def test_check_fails_a_plugin_that_is_wrong(apart, arguments, fault):
    finished = apart(cubevec, "check", *arguments, **fault)
    assert (finished.status, json.loads(finished.out)["passed"]) == (1, False)


def test_a_plugin_can_refuse_a_case(apart):
    finished = apart(cubevec, "run", *PRODUCT, m=100)
    assert finished.status == 2
    assert "m: must be a multiple of 64" in finished.err


def test_an_installed_plugin_needs_no_flag(release):
    package = release / "plugins" / "mine-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[cubevec.plugins]\nsquare = square\n")
    command = [sys.executable, "-m", "cubevec", "run", "square.yaml", "--set", "m=8"]
    finished = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
