"""Does what a page says repeat its run from another folder, and do the pages lead to each other?"""

import html
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import cubevec as cv
from command_line import cubevec

PLUGIN = """
import numpy as np
from cubevec.plugin import tile_order

@tile_order("backwards")
def backwards(down, across, band):
    return np.divmod(np.arange(down * across)[::-1], across)
"""
CASE = {"chip": "mine.yaml", "m": 16, "n": 64, "k": 64}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The user's folder, with a name that needs quoting, and `elsewhere` with another chip of the same name."""
    for name, clock_mhz in (("elsewhere", 2000), ("it's $HOME", 500)):
        (folder := tmp_path / name).mkdir()
        (folder / "mine.yaml").write_text(f"extends: ascend-910b1\nclock_mhz: {clock_mhz}\n")
    monkeypatch.chdir(folder)
    return folder


def commands(page):
    return list(
        map(html.unescape, re.findall(r"<pre>(cubevec .*?)</pre>", page.read_text("utf-8"), re.DOTALL))
    )


def links(page):
    found = re.findall(r'<a href="(.*?)"', page.read_text("utf-8"))
    return [(page.parent / unquote(link)).resolve() for link in found]


def in_a_shell(command, folder):
    """In a process of its own, since plugins stay loaded."""
    line = f"{shlex.quote(sys.executable)} -m {command} --json"
    finished = subprocess.run(["sh", "-c", line], cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def repeated_us(page):
    os.chdir("../elsewhere")
    return [cubevec(*shlex.split(command)[1:], "--json").json()["time_us"] for command in commands(page)]


def test_a_runs_command_brings_its_plugin_its_chip_and_its_weights(home):
    Path("order.py").write_text(PLUGIN)
    np.save("w.npy", np.ones((64, 64), np.float32))
    sets = " ".join(f"--set {key}={value}" for key, value in (CASE | {"weights_file": "w.npy"}).items())
    first = in_a_shell(f"cubevec run --plugin order.py {sets} --set order=backwards --out out", home)
    Path("mine.yaml").unlink()
    (command,) = commands(home / "out/report.html")
    again = in_a_shell(command, home.parent / "elsewhere")
    assert (again["time_us"], again["schedule"]) == (first["time_us"], first["schedule"])
    assert again["schedule"]["order"] == "backwards"
    assert shlex.split(Path("out/case.yaml").read_text().splitlines()[0])[-2:] == [
        "--plugin",
        str(home / "order.py"),
    ]


def test_a_comparisons_commands_repeat_each_run_and_its_runs_link_back(home):
    comparison = cv.compare(CASE, vary={"chip.hbm.latency_ns": [500, 900]}, out="out")
    page = home / "out/report.html"
    assert [links(own) for own in links(page)] == [[page], [page]]
    assert repeated_us(page) == [run.time_us for run in comparison.runs]


def test_a_models_command_and_case_file_find_its_folder(home):
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 2}
    Path("tiny").mkdir()
    Path("tiny/config.json").write_text(json.dumps({"model_type": "llama", "vocab_size": 512, **sizes}))
    result = cv.model("tiny", chip="mine.yaml", batch=2, kv_len=64, w_dtype="int8", workers=1, out="out")
    assert (
        repeated_us(home / "out/report.html") == [result.time_us] == [cv.run(home / "out/case.yaml").time_us]
    )


def test_tunes_command_runs_its_best(home):
    result = cv.tune(CASE, space={"tile_n": [16, 32]}, workers=1, store=False)
    result.save("out")
    assert repeated_us(home / "out/report.html") == [result.best.time_us]


def test_stored_runs_keep_their_own_chip_and_are_linked_from_anywhere(home):
    result = cv.run(CASE, out="a #1")
    os.chdir("../elsewhere")
    stored = home / "a #1"
    assert cv.compare(stored, vary={"l2": ["cold", "warm"]}).runs[0].time_us == result.time_us
    assert cv.load_result(stored).figure("memory").axes[1].get_xlim() == (0, result.time_us)
    cv.compare(stored, stored / "result.json", out="deep/er")
    assert links(Path("deep/er/report.html")) == [stored / "report.html"] * 2


def test_a_result_whose_chip_is_gone_is_still_compared():
    Path("r.json").write_text(json.dumps(cv.run(CASE).to_dict()))
    Path("mine.yaml").unlink()
    cv.compare("r.json", "r.json", out="out")
    assert "It cannot be repeated from here" in Path("out/report.html").read_text("utf-8")
