import base64
import re
from pathlib import Path

import pytest
import yaml

from command_line import cubevec
from cubevec.api.run import run
from cubevec.api.study import study
from cubevec.errors import InputError
from cubevec.importers.study_file import STUDIES_DIR, load_study
from cubevec.reading.bundled import files_in
from cubevec.studies.grid.measures import MEASURES
from cubevec.studies.grid.names import check_names_can_exist
from cubevec.studies.grid.plan import SectionPlan, StudyOverrides

BASE = {"chip": "ascend-910b1", "m": 16, "n": 256, "k": 256}
FP8 = {"w_dtype": "fp8_block", "pipeline": "serial"}
GRID = {"set": BASE, "vary": {"k": [256, 1024]}, "variants": {"bf16": None, "fp8": FP8}, "baseline": "bf16"}


def studied(data=GRID, **keys):
    return study(data | keys, workers=1, engine="compiled")


def result_of(**settings):
    return run(BASE, engine="compiled", **settings)


def test_metrics_reach_stages_tensors_the_chip_and_other_points():
    metrics = [
        "stages.dequant.time_us",
        {"Weight KiB": "(tensor_bytes.w + workspace_bytes) / 1024"},
        {"share": "weight_kib / 1024 / chip.l2.size_mib", "winner": "argmin(variant, time_us, over=variant)"},
        {"growth": "time_us / at(time_us, k=256)", "slowest": "time_us == max(time_us)"},
    ]
    plain, fp8 = studied(metrics=metrics).rows[2:]
    expected = result_of(k=1024, **FP8)
    assert fp8["speedup"] == pytest.approx(result_of(k=1024).time_us / expected.time_us)
    assert (plain["stages.dequant.time_us"], fp8["stages.dequant.time_us"]) == (
        None,
        expected.stages[0].time_us,
    )
    assert (plain["weight_kib"], fp8["weight_kib"]) == (512, 256 + 512)
    assert plain["share"] == pytest.approx(0.5 / 192)
    assert fp8["growth"] == pytest.approx(expected.time_us / result_of(**FP8).time_us)
    assert (fp8["winner"], fp8["slowest"], plain["slowest"]) == ("bf16", True, False)


def test_prose_quotes_results_across_sections():
    time_us = result_of(k=1024).time_us
    sections = {
        "a": {
            "vary": {"k": [256, 1024]},
            "text": f"{{{{ crossing(k, time_us, {time_us - 1e-3}) }}}} {{{{ count(k) }}}}",
        },
        "b": {"text": "{{ k }} {{ max(time_us, section='a') }} {{ first(k, time_us < 0) or 'never' }}"},
    }
    result = studied(
        {"set": BASE, "sections": sections, "formats": {"time_us": ".3f"}},
        assumptions=["{{ count(k) }} points on {{ chip.l2.size_mib / 1000 | .0% }}, {{ -0.001 | +.0% }}"],
    )
    assert [section.text for section in result.sections] == ["1024 2", f"256 {time_us:.3f} never"]
    assert result.assumptions == ["3 points on 19%, +0%"]
    assert [row["section"] for row in result.rows] == ["a", "a", "b"]


def test_a_quote_without_a_value_is_named_and_loses_nothing(caplog):
    assert studied(text="It takes {{ at(time_us, k=1) }}.").text == "It takes n/a."
    assert "at(time_us, k=1) }}: no point that ran gives it a value" in caplog.text


def test_published_values_stand_beside_the_simulated_until_settings_change(tmp_path):
    published = {"source": "a talk", "values": [{"k": 256, "variant": "fp8", "time_us": 10, "gain": -0.5}]}
    data = GRID | {"published": published, "metrics": {"gain": "speedup - 1"}}
    path = tmp_path / "talk.yaml"
    path.write_text(yaml.safe_dump(data | {"text": "{{ max(error.time_us) }}"}, sort_keys=False))
    rows = study(path, workers=1).rows
    assert [row["published.time_us"] for row in rows] == [None, 10, None, None]
    assert rows[1]["error.time_us"] == pytest.approx(result_of(**FP8).time_us / 10 - 1)
    assert rows[1]["error.gain"] == pytest.approx(rows[1]["gain"] / -0.5 - 1)
    changed = study(path, workers=1, k=512, w_dtype="fp16", a_dtype="bf16", vary={"m": [1]})
    assert (changed.text, "published.time_us" in changed.columns) == ("n/a", False)
    assert [(row["k"], row["m"], row["variant"]) for row in changed.rows] == [
        (512, 1, "bf16"),
        (512, 1, "fp8"),
    ]
    assert changed.rows[1]["failure"] is None  # the variant keeps its own w_dtype


def test_files_are_found_beside_the_study(tmp_path):
    (tmp_path / "slow.yaml").write_text("extends: ascend-910b1\nclock_mhz: 500")
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(BASE))
    (tmp_path / "mine.yaml").write_text("cases: [tiny.yaml]\nvary: {chip: [ascend-910b1, slow.yaml]}")
    rows = study(tmp_path / "mine.yaml", workers=1).rows
    assert (rows[1]["case"], rows[1]["chip"]) == ("tiny", "slow.yaml")
    assert rows[1]["time_us"] == result_of(**{"chip.clock_mhz": 500}).time_us


def test_a_measure_runs_only_where_it_is_named_and_with_its_options(monkeypatch):
    MEASURES.names()
    monkeypatch.setitem(MEASURES._entries, "toy", lambda job, options: {"k": job.case.k * options["times"]})
    assert studied(metrics=["toy.k"], measures={"toy": {"times": 2}}).rows[0]["toy.k"] == 512
    assert studied(metrics=["toy.k"], measures={"toy": {"times": 3}}).rows[0]["toy.k"] == 768
    assert studied().rows[0]["failure"] is None


def test_figures_show_the_rows():
    figures = {
        "lines": {"x": "k", "y": ["time_us", "speedup"], "marks": {"claimed": 2}},
        "bars": {"kind": "bar", "x": "variant", "y": "time_us", "panels": "k"},
        "stack": {"kind": "bar", "x": "k", "y": ["m", "n"], "stacked": True},
        "map": {"kind": "map", "stage": "dequant", "where": "variant == 'fp8' and k == 256"},
    }
    result = studied(figures=figures)
    times = [row["time_us"] for row in result.rows]
    time_axes, speedup_axes = result.figure("lines").axes
    assert list(time_axes.lines[1].get_ydata()) == times[1::2]
    assert speedup_axes.get_ylim()[1] >= 2
    assert time_axes.get_ylim()[0] == 0 < max(times) < time_axes.get_ylim()[1]
    assert [bar.get_height() for axes in result.figure("bars").axes for bar in axes.patches] == times
    assert [bar.get_y() for bar in result.figure("stack").axes[0].patches] == [0] * 4 + [16] * 4
    assert "dequant" in result.figure("map").axes[0].get_title("left")


def test_the_report_keeps_names_as_text_and_repeats_to_the_byte(tmp_path):
    name = "<b>a|b</b> $x_{$ [/red]"
    data = GRID | {"variants": {"bf16": None, name: FP8}, "text": "Some **bold** <script>x</script>"}
    data |= {
        "tables": [{"columns": ["time_us"], "across": "variant"}],
        "figures": {"t": {"x": "k", "y": "time_us"}},
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(data, sort_keys=False))
    files = []
    for out in (tmp_path / "first", tmp_path / "second"):
        assert "[/red]" in cubevec("study", tmp_path / "s.yaml", "--out", out, "-j", 1).out
        files.append({path.name: path.read_bytes() for path in out.iterdir()})
    assert files[0] == files[1]
    assert files[0].keys() == {"results.csv", "t.png", "report.md", "report.html"}
    markdown, page = files[0]["report.md"].decode(), files[0]["report.html"].decode()
    assert r"| k | bf16 | \<b>a\|b\</b> " in markdown
    assert f"| 256 | {result_of().time_us:.4g} | {result_of(**FP8).time_us:.4g} |" in markdown
    assert "![t.png](t.png)" in markdown
    assert f'<img src="data:image/png;base64,{base64.b64encode(files[0]["t.png"]).decode()}"' in page
    assert "Some <strong>bold</strong> &lt;script&gt;" in page and "&lt;b&gt;a|b" in page


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format_version": 2}, "format_version"),
        ({"varients": {}}, "did you mean 'variants'"),
        ({"sections": {"a": {}}}, "must stand inside one"),
        ({"baseline": "bf61"}, "variant is never 'bf61'; choose from bf16, fp8"),
        ({"vary": {"w_dtype": {"element": "int4"}}}, "write a list, a range"),
        ({"metrics": ["stages.dequnt.time_us"]}, "did you mean 'stages.dequant.time_us'"),
        ({"metrics": {"k": "n"}}, "already a column"),
        ({"text": "{{ at(time_us, k=256) }}"}, "picks 2 points; pick by variant too"),
        ({"text": "{{ time_us }}"}, "differs between points"),
        ({"text": "{{ m | 99999999s }}"}, "not a number format"),
        ({"figures": {"../up": {"x": "k", "y": "m"}}}, "names a file"),
        ({"figures": {"f": {"kind": "heatmap", "x": "k"}}}, "needs y and value"),
        ({"figures": {"f": {"x": "k", "y": "bound"}}}, "figures.f: bound must be a number"),
        (
            {"figures": {"f": {"kind": "map", "stage": "nope", "where": "k == 256"}}},
            "figures.f: no point has 'stages.nope",
        ),
        ({"published": {"source": "s", "values": [{"varient": "fp8"}]}}, "neither a metric"),
        ({"tables": [{"across": "n"}]}, "'n' is not an axis"),
        ({"suite": {"a": {"weight": -1}}}, "weight must be a number above 0"),
    ],
)
def test_bad_studies(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        studied(**keys)


def test_bundled_studies_and_the_manuals_example_are_well_formed(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    (tmp_path / "example.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1], encoding="utf-8"
    )
    for file in map(load_study, [tmp_path / "example.yaml", *files_in(STUDIES_DIR)]):
        for name, section in file.study.all_sections().items():
            assert SectionPlan(file, name, section, StudyOverrides()).grid.size > 0
    listed = cubevec("study", "--json").json()["studies"]
    assert [entry["name"] for entry in listed] == list(files_in(STUDIES_DIR))


@pytest.mark.parametrize("name", files_in(STUDIES_DIR))
def test_bundled_studies_use_only_names_that_can_exist(name):
    file = load_study(name)
    plans = [SectionPlan(file, *section, StudyOverrides()) for section in file.study.all_sections().items()]
    names = {name: key for plan in plans for name, key in plan.names.items()}
    check_names_can_exist(names, plans, False)
    with pytest.raises(InputError, match="did you mean 'time_us'"):
        check_names_can_exist(names | {"time_su": "text"}, plans, False)


def test_prose_keeps_its_emphasis_in_a_page_but_runs_and_fetches_nothing():
    report = studied(text="`m` is **small** [a](javascript:b) ![c](d.png) <img src=e>")
    page = report._repr_html_()
    assert "<code>m</code> is <strong>small</strong>" in page
    assert not re.search('href="javascript|<img src=(?!"data:)', page)
    assert "m is small" in str(report)
