"""`compare`, and the questions that users of other simulators ask, answered by the output alone."""

import json
import re

import pytest

import cubevec as cv
from command_line import cubevec
from cubevec.api.compare import compare
from cubevec.api.load_result import load_result
from cubevec.report.views.comparison import folder_names

TILES = {"tile_m": 128, "tile_n": 128, "tile_k": 128}
CASE = {"chip": "ascend-910b1", "m": 128, "n": 3072, "k": 4096}
L1 = "chip.cores.cube.buffers.l1.size_kib"


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")


def printed(*arguments, **settings):
    finished = cubevec(*arguments, "--engine", "compiled", **settings)
    assert finished.status == 0, finished.err
    return finished.out


def row(text, label):
    return re.split(r" {2,}", re.search(rf"^{re.escape(label)}  +(.*?) *$", text, re.MULTILINE)[1])


def test_the_demo_says_why_the_column_order_differs():
    names = ["qwen3-32b-down-row", "qwen3-32b-down-column"]
    comparison = compare(*names, engine="compiled")
    (row_run, column_run), (difference,) = comparison.runs, comparison.differences
    assert [run.name for run in comparison.runs] == names
    assert difference.speedup == pytest.approx(row_run.time_us / column_run.time_us)
    assert difference.changed["dequant_order"] == ("row", "column")
    for changes_us in (difference.critical_path_change_us, difference.stage_change_us):
        assert sum(changes_us.values()) == pytest.approx(column_run.time_us - row_run.time_us)
    saved_mb = (row_run.hbm_read_bytes - column_run.hbm_read_bytes) / 1e6
    assert f"It reads {saved_mb:.0f} MB less from HBM." in difference.reasons


def test_out_writes_a_page_and_each_runs_plots(tmp_path):
    text = printed("compare", "--vary", "stages=1,2", "--out", tmp_path, **CASE | TILES | {"k": 512})
    for folder in ("stages-1", "stages-2"):
        assert str(tmp_path / folder / "utilization.png") in text
        assert (tmp_path / folder / "timeline.png").exists()
        assert f'href="./{folder}/report.html"' in (tmp_path / "report.html").read_text(encoding="utf-8")
    loaded = load_result(tmp_path)
    assert loaded == compare(CASE | TILES, vary={"stages": [1, 2]}, k=512)
    assert loaded.verdict in text and loaded.verdict in loaded._repr_html_()
    stored = printed(
        "compare", tmp_path / "stages-1/result.json", tmp_path / "stages-2/result.json", "--json"
    )
    assert stored == (tmp_path / "comparison.json").read_text()
    assert stored == printed("compare", tmp_path / "stages-1", tmp_path / "stages-2", "--json")


def test_variations_multiply_and_may_be_lists_or_chips():
    vary = ["--vary", "group_counts=[1,2],[30,0]", "--vary", "chip=ascend-910b1,ascend-910b4"]
    runs = json.loads(printed("compare", *vary, "--json", op="grouped_matmul", n=256, k=256))["runs"]
    assert [(run["case"]["group_counts"], run["chip"][-2:]) for run in runs] == [
        ([1, 2], "b1"),
        ([1, 2], "b4"),
        ([30, 0], "b1"),
        ([30, 0], "b4"),
    ]


def test_results_are_compared_as_they_stand_and_equal_names_are_numbered():
    result = cv.run(CASE, name="mine", k=256)
    comparison = compare(result, result)
    assert [run.name for run in comparison.runs] == ["mine (1)", "mine (2)"]
    assert comparison.differences[0].reasons == ("The two have the same settings.",)


def test_folders_stay_inside_out_and_apart():
    assert folder_names(["../a", "A", "a-2", "..", "report.html"]) == [
        "a",
        "A-2",
        "a-2-3",
        "run",
        "report-html",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "two runs or more"),
        (["--vary", "stages"], "key=a,b"),
        (["--vary", "stages="], "needs a list"),
        (["--vary", "stages=1,2", "--vary", "stages=3"], "given twice"),
        (["--vary", "stagse=1,2"], "did you mean 'stages'"),
        (["--vary", "stages=2,0"], "with stages=0"),
        (["--vary", "tile_k=128,65536"], "tile_k=65536: schedule: the matmul tiles overflow L1"),
        (["--vary", "m=1,2,3,4,5", "--vary", "n=1,2,3,4"], "cubevec sweep"),
        (["--vary", "m=[1,2"], "not valid YAML"),
    ],
)
def test_bad_input(arguments, message):
    finished = cubevec("compare", *arguments, **CASE | TILES | {"k": 65536, "n": 128})
    assert (finished.status, finished.out) == (2, "") and message in finished.err


def test_what_are_the_units_and_which_utilisation_is_which():
    text = printed("run", **CASE)
    read_mb, unit = row(text, "HBM read")[0].split()
    assert (float(read_mb), unit) == (pytest.approx(2 * 4096 * (128 + 3072) / 1e6, rel=0.05), "MB")
    assert float(row(text, "HBM GB/s")[0].replace(",", "")) == pytest.approx(
        float(read_mb) * 1e3 / float(row(text, "time (us)")[0]), rel=0.01
    )
    assert "Busy is" in text and "useful is" in text


def test_why_does_the_buffers_size_never_change_the_time():
    text = printed("compare", "--vary", f"{L1}=512,1024", **CASE | TILES | {"stages": 2})
    assert "takes the same time" in text
    assert "L1 holds 128 KiB of tiles in both, whether it has room for 512 KiB or 1,024 KiB" in text


def test_why_is_utilisation_low_with_ample_bandwidth():
    ample = {"chip.hbm.bandwidth_gb_s": 1e6, "chip.l2.bandwidth_gb_s": 1e6}
    _, *work, idle = row(printed("run", **CASE | TILES | ample | {"n": 1024}), "cube.CUBE")
    shares = [float(share) for share in re.findall(r"([\d.]+)%", " ".join([*work, idle]))]
    assert sum(shares) == pytest.approx(100, abs=3)
    assert idle.startswith("unused 67%")  # 8 blocks for 24 cores


def test_how_can_the_cube_be_busy_yet_do_little_and_which_tiles_ran():
    text = printed("run", **CASE | {"m": 4})
    busy, useful, padding, *_ = (float(cell.strip("<%")) for cell in row(text, "cube.CUBE")[:4])
    assert busy > padding == pytest.approx(3 * useful, rel=0.1)
    assert re.search(r"tile_m=\d+ tile_n=\d+ tile_k=\d+ stages=\d", text)


def test_why_is_compute_idle_between_tiles_despite_double_buffering():
    assert row(printed("run", **CASE | TILES | {"stages": 2}), "cube.CUBE")[-1].startswith(("HBM", "L2"))
    text = printed("compare", "--vary", "stages=1,2", **CASE | TILES)
    assert re.search(r"cube.CUBE spends [\d.]+ us less waiting for (HBM|L2)", text)


def test_why_does_a_smaller_memory_change_the_loads():
    sizes = {"m": 2048, "n": 2048, "k": 512}
    text = printed("compare", "--vary", f"{L1}=512,16", chip="ascend-910b1", **sizes)
    assert "Why l1.size_kib=16 differs" in text
    assert re.search(r"Its schedule has .*tile_\w \d+ \(was \d+\)", text)
    assert re.search(r"Its cores load [\d.]+ MB more", text)


def test_vary_takes_ranges_as_sweep_does():
    runs = json.loads(printed("compare", "--vary", "m=1..4:x2", "--json", **CASE))["runs"]
    assert [run["case"]["m"] for run in runs] == [1, 2, 4]


def test_runs_that_tie_are_said_to_tie_once():
    vary = ["--vary", f"{L1}=512,1024", "--vary", "chip.l2.size_mib=96,192"]
    text = printed("compare", *vary, **CASE | TILES)
    assert text.splitlines()[1].startswith("All 4 runs take the same time: ")
    assert "differs" not in text and "fastest" not in text
    assert [text.count(words) for words in ("Why they tie", "L1 holds", "L2's size changes nothing")] == [
        1,
        1,
        1,
    ]


def test_only_the_runs_that_differ_are_explained_as_differing():
    text = printed("compare", "--vary", "stages=1,2", "--vary", "chip.l2.size_mib=96,192", **CASE | TILES)
    assert "2 runs tie as the fastest: stages=2, l2.size_mib=96; stages=2, l2.size_mib=192." in text
    assert re.findall(r"Why (.*) differs", text) == ["stages=2, l2.size_mib=96", "stages=2, l2.size_mib=192"]
    assert "What ties with stages=1, l2.size_mib=96\nstages=1, l2.size_mib=192 takes the same time" in text


def test_a_baseline_that_wins_is_held_against_the_next_fastest():
    verdict = compare(CASE | TILES, vary={"k": [256, 4096, 1024]}).verdict
    assert re.match(r"The fastest is k=256\. It is [\d.]+x faster than k=1024: ", verdict)


def test_what_hbm_moved_is_not_confused_with_its_ceiling():
    comparison = compare(CASE | TILES, vary={"chip.hbm.bandwidth_gb_s": [200, 3200]})
    run = comparison.runs[1]
    moved = f"{run.hbm_bytes / run.time_us / 1e3:,.0f} of a possible {run.hbm_peak_gb_s:,.0f} GB/s"
    assert f"Its HBM moves {moved}" in " ".join(comparison.differences[0].reasons)


def test_long_settings_that_differ_only_at_the_end_still_have_their_row():
    counts = [[1] * 63 + [last] for last in (7, 9)]
    text = str(
        compare(
            {"chip": "ascend-910b1", "op": "grouped_matmul", "n": 64, "k": 64}, vary={"group_counts": counts}
        )
    )
    assert re.search(r"^group_counts +…1,7] +…1,9]$", text, re.MULTILINE)
