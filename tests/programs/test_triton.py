"""Are users' Triton kernels read as they are written, and timed as an H100 runs them?"""

import json
import runpy
from pathlib import Path

import pytest

import cubevec as api
from command_line import cubevec
from cubevec.errors import InputError
from cubevec.hardware.chip_file import load_chip

CODE = Path(__file__).with_name("user_code.py")
PROGRAMS = Path(__file__).parents[2] / "workloads" / "programs"
KERNELS, H100 = PROGRAMS / "triton_kernels.py", "h100-sxm"
RECORDED = json.loads((PROGRAMS.parents[1] / "reports/accuracy/errors.json").read_text())
SMALL = {"m": 16, "n": 512, "k": 1024}


def run(function, file=CODE, chip=H100, **keys):
    return cubevec("run", f"{file}:{function}", "--chip", chip, "--json", **keys).json()


def line_with(result, text):
    (line,) = (each for each in result["kernels"][0]["lines"] if text in each["text"])
    return line


def test_a_copy_moves_its_bytes_at_the_speed_of_memory():
    size = 2**26
    result = run("double", size=size)
    assert line_with(result, "tl.load")["bytes"] == line_with(result, "tl.store")["bytes"] == 4 * size
    assert (result["bound"], result["hbm_read_bytes"]) == ("hbm", pytest.approx(4 * size, rel=0.01))
    assert 2.6 < 8 * size / result["time_us"] / 1e6 < 3.35
    assert 0.9 < sum(line["share"] for line in result["kernels"][0]["lines"]) <= 1


def test_a_strided_load_is_named_and_costs_whole_sectors():
    plain, strided = run("double", size=2**22), run("double", size=2**22, stride=16)
    assert line_with(plain, "tl.load")["problems"] == []
    assert "not coalesced" in line_with(strided, "tl.load")["problems"][0]
    assert strided["time_us"] > 3 * plain["time_us"]


def test_loops_follow_loaded_lengths_and_early_returns():
    for length in (8192, 65536):
        result = run("ragged", length=length)
        assert (line_with(result, "total +=")["bytes"], result["assumptions"]) == (512 * length * 4, [])


def test_unknown_lengths_are_a_stated_assumption_without_a_range():
    result = run("ragged", known=0)
    assert any("loop's length depends on data" in each for each in result["assumptions"])
    assert result["time_range_us"] is None


def test_blocks_that_draw_tickets_cover_every_tile_once():
    result = run("draw_tiles", tiles=4096)
    assert line_with(result, "tl.store")["bytes"] == 2 * 4096 * 4096 * 4
    assert result["kernels"][0]["facts"]["grid"] == [132, 1, 1]


def test_a_table_of_pointers_leads_to_separate_tensors():
    assert run("through_table")["hbm_read_bytes"] == pytest.approx(4 * 4 * 2**22, rel=0.02)


def test_a_product_has_its_flops_and_the_compilers_resources():
    result = run("matmul", KERNELS, m=1024, n=1024, k=1024)
    assert result["flops"] == 2 * 1024**3
    assert result["kernels"][0]["facts"]["shared_bytes"] == 3 * (128 + 128) * 64 * 2


def test_spills_are_reported_and_slow():
    fitting, spilling = (
        run("matmul", KERNELS, m=512, n=4096, k=1024, bn=256, warps=warps) for warps in (8, 4)
    )
    assert (
        fitting["kernels"][0]["facts"]["spilled_bytes"]
        == 0
        < spilling["kernels"][0]["facts"]["spilled_bytes"]
    )
    assert spilling["time_us"] > 2 * fitting["time_us"]


@pytest.mark.parametrize("chip", ["ascend-910b2", "ascend-950pr", "b200"])
def test_other_chips_run_the_same_kernel_unvalidated(chip):
    result = run("int4_matmul", KERNELS, chip, **SMALL)
    assert result["flops"] == 2 * 16 * 512 * 1024
    assert result["validation"].startswith("Not validated")


def test_a_state_that_feeds_a_product_is_laid_out_on_split_cores():
    keys = {"heads": 4, "length": 256, "dim": 64}
    ascend, gpu = (
        run("linear_attention", PROGRAMS / "triton_training.py", chip, **keys)
        for chip in ("ascend-910b2", H100)
    )
    assert ascend["flops"] == gpu["flops"]


@pytest.mark.parametrize("function", ["int4_matmul", "fp8_block_matmul"])
def test_both_engines_agree(function):
    times = {
        api.run(f"{KERNELS}:{function}", chip=H100, engine=each, **SMALL).time_us
        for each in ("simpy", "compiled")
    }
    assert len(times) == 1


def test_an_autotuner_gets_its_best_config_and_tune_ranks_them():
    best, worst = cubevec("tune", f"{CODE}:tuned", "--chip", H100, "--json").json()["candidates"]
    assert (best["schedule"]["BLOCK"], worst["schedule"]["BLOCK"]) == (512, 32)
    assert run("tuned")["time_us"] == best["time_us"] < worst["time_us"]


def test_studies_take_the_functions_keys(tmp_path):
    named = (f"{CODE}:double", "--chip", H100, "--json")
    compared = cubevec("compare", *named, "--vary", "stride=1,16", "--out", tmp_path, size=2**20).json()
    assert [each["time_us"] for each in compared["runs"]] == [
        run("double", size=2**20, stride=s)["time_us"] for s in (1, 16)
    ]
    page = next(tmp_path.glob("*16/report.html"))
    assert "at &lt; size" in page.read_text()
    assert api.load_result(page.with_name("result.json")).kernels[0].name == "_double"
    swept = api.sweep(f"{CODE}:double", chip=H100, vary={"size": [2**20, 2**22]}, workers=1)
    assert [row["time_us"] for row in swept.rows] == [
        run("double", size=size)["time_us"] for size in (2**20, 2**22)
    ]
    explained = cubevec("explain", *named[:3], block=128)
    assert "block=256" in explained.out


@pytest.mark.parametrize(
    ("function", "keys", "said"),
    [
        ("prints", {}, r"user_code.py:\d+: printing from a kernel"),
        ("through_table", {"keep": 0}, r"user_code.py:\d+: its pointers lead to no tensor"),
        ("raises", {}, r'exception:\n +File ".*user_code.py", line \d+, in raises\n.*\n.*\n +KeyError'),
        ("returns_a_tensor", {}, "return the call to time"),
        ("double", {"blocks": 4}, "did you mean 'block'"),
        ("treble", {}, "is not in that file"),
    ],
)
def test_a_fault_names_its_place(function, keys, said):
    with pytest.raises(InputError, match=said):
        api.run(f"{CODE}:{function}", chip=H100, **keys)


def test_python_runs_only_when_the_user_names_it(tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef f(): pass")
    (tmp_path / "case.yaml").write_text("chip: h100-sxm\npython_function: trap.py:f")
    (tmp_path / "trap.csv").write_text("chip,function,keys\nh100-sxm,f,")
    assert "never from a file" in cubevec("run", tmp_path / "case.yaml").err
    assert "--python" in cubevec("predict", tmp_path / "trap.csv").err
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_says_how_to_install_it(tmp_path):
    (tmp_path / "own.py").write_text("def f():\n    raise ModuleNotFoundError(name='triton')")
    assert "pip install 'cubevec[triton]'" in cubevec("run", f"{tmp_path}/own.py:f", "--chip", H100).err


def test_calibrate_recovers_a_slower_memory(tmp_path):
    slower = {"chip.hbm.efficiency": 0.8}
    rows = [
        f"double,size={size},{run('double', size=size, **slower)['time_us']}"
        for size in (2**23, 2**24, 2**25)
    ]
    (tmp_path / "own.csv").write_text("\n".join(["function,keys,time_us", *rows]))
    given = (tmp_path / "own.csv", "--python", CODE, "--chip", H100, "--workers", 1)
    fitted = cubevec("calibrate", *given, "--only", "hbm.efficiency", "-o", tmp_path / "chip.yaml")
    assert fitted.status == 0, fitted.err
    assert load_chip(tmp_path / "chip.yaml").hbm.efficiency == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("name", ["triton_kernels", "triton_inference", "triton_training"])
def test_accuracy_has_not_slipped(name):
    table = PROGRAMS / f"{name}.csv"
    result = api.validate(table, python=table.with_suffix(".py"), sample=RECORDED["sample_rows"], workers=1)
    assert result.failures == {}
    assert result.overall.mean <= RECORDED["tables"][f"programs/{name}"]["sample"]["mean"] + 0.01


def test_the_upcast_study_is_up_to_date():
    study = runpy.run_path(PROGRAMS / "upcast_study.py")
    assert study["report"]() == (PROGRAMS.parents[1] / "reports/mxfp4-by-line/report.md").read_text()


@pytest.mark.parametrize("chip", [H100, "ascend-910b2"])
def test_descriptors_that_the_kernel_makes_lead_to_their_tensors(chip):
    result, size_bytes = run("described", chip=chip, size=4096), 2 * 4096**2
    assert line_with(result, "target.store")["bytes"] == 2 * size_bytes
    fills = 1 if chip == H100 else 2  # Ascend first fetches the long lines that these stores write in part
    assert result["hbm_read_bytes"] == pytest.approx(fills * size_bytes, rel=0.02)


@pytest.mark.parametrize("chip", [H100, "ascend-910b2"])
def test_a_product_of_two_packed_operands_has_its_whole_depth(chip):
    assert run("packed_product", chip=chip)["flops"] == 2 * 128**3
