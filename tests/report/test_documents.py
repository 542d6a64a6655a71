"""Does every public result print, show in a notebook, become Markdown and save itself?"""

import json

import pytest

import cubevec
from cubevec.report.markdown import markdown_text

SMALL = {"chip": "ascend-910b1", "m": 16, "n": 64, "k": 64}
HERE = {"workers": 1, "store": False}


@pytest.mark.parametrize(
    ("make", "said", "file"),
    [
        (lambda table: cubevec.run(SMALL), "Critical path", "result.json"),
        (lambda table: cubevec.check(SMALL), "Passed", "check.json"),
        (lambda table: cubevec.formats(only="mxfp4"), "mxfp4", "formats.json"),
        (lambda table: cubevec.explain(SMALL, **HERE), "Hardware", "explain.json"),
        (lambda table: cubevec.tune(SMALL, space={"tile_n": [32]}, **HERE), "The default", "tune.json"),
        (lambda table: cubevec.validate(table, workers=1), "Worst rows", "validation.json"),
        (
            lambda table: cubevec.calibrate(table, only="hbm", rounds=1, workers=1),
            "Calibration",
            "calibrate.json",
        ),
    ],
)
def test_each_renderer_takes_each_result(make, said, file, tmp_path):
    (table := tmp_path / "t.csv").write_text("chip,m,n,k,time_us\nascend-910b1,16,64,64,5\n")
    result = make(table)
    paths = {path.name: path for path in result.save(tmp_path / "out")}
    shown = (
        str(result),
        result._repr_html_(),
        markdown_text(result._document()),
        paths["report.html"].read_text(),
    )
    assert all(said in text for text in shown)
    assert paths[file].read_text() == json.dumps(result.to_dict(), indent=2) + "\n"


def test_a_model_shows_its_ops_by_time_and_stores_them_in_running_order():
    result = cubevec.model("Qwen3-30B-A3B", chip="h100-sxm", workers=1)
    lines = str(result).partition("Ops by time\n")[2].splitlines()[2 : 2 + len(result.ops)]
    times_us = {op.name: op.total_us for op in result.ops}
    assert [times_us[line.split()[0]] for line in lines] == sorted(times_us.values(), reverse=True)
    assert [result.to_dict()["ops"][at]["name"] for at in (0, -1)] == ["embedding", "lm_head"]
