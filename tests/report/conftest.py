import pytest
import yaml

from command_line import cubevec

AWKWARD_NAME = '</script><img src=x onerror="window.ran=1"> [red]$\\frac$ {{7*7}} 名'


@pytest.fixture(scope="session")
def awkward_name():
    return AWKWARD_NAME


@pytest.fixture(scope="session")
def saved_run(tmp_path_factory):
    """A three-stage run with an awkward name, written by `run --out`: its folder, and what was printed."""
    folder = tmp_path_factory.mktemp("run")
    case = {
        "name": AWKWARD_NAME,
        "chip": "atlas-300i-a2",
        "m": 40,
        "n": 1024,
        "k": 2048,
        "w_dtype": "fp8_block",
    }
    case["schedule"] = {"pipeline": "serial", "cast_on": "vector"}
    (folder / "mine.yaml").write_text(yaml.safe_dump(case), encoding="utf-8")
    finished = cubevec("run", folder / "mine.yaml", "--engine", "compiled", "--out", folder / "out")
    assert finished.status == 0, finished.err
    return folder / "out", finished.out
