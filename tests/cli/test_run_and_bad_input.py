"""Does the command line work end to end, and does bad input get a message that names the fix?"""

import json
import os
import subprocess
import sys

import pytest

from command_line import cubevec

SMALL = {"chip": "atlas-300i-a2", "m": 16, "n": 512, "k": 1024}
CASE = "chip: atlas-300i-a2\nm: 16\nn: 512\nk: 1024\n"


def write(tmp_path, text, name="case.yaml", encoding="utf-8"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def test_json_is_the_same_bytes_from_either_engine():
    outputs = [
        cubevec("run", "--json", "--engine", engine, **SMALL) for engine in ("simpy", "compiled", "auto")
    ]
    assert len({finished.out for finished in outputs}) == 1
    result = outputs[0].json()
    assert result["schema_version"] == 1
    assert result["hbm_read_bytes"] - result["hbm_fill_bytes"] == 2 * 1024 * (16 + 512)
    assert {"cube", "vector", "load", "store", "hbm"} <= result["utilization"].keys()


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cubevec", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_heavy():
    assert not {"numpy", "pydantic", "numba", "matplotlib"} & imported_by("--help")


def test_a_plain_run_on_the_saved_engine_loads_no_heavy_library():
    arguments = ["run", "--chip", "ascend-910b3", *(f"--set={key}=4096" for key in "mnk")]
    imported_by(*arguments)  # which may have to compile the engine
    heavy = {"matplotlib", "scipy", "numba", "dask", "distributed", "torch", "ml_dtypes"}
    assert not heavy & imported_by(*arguments)


def test_a_small_case_needs_neither_numba_nor_matplotlib(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # with a saved engine it needs no SimPy either
    modules = imported_by("run", str(write(tmp_path, CASE)))
    assert "simpy" in modules
    assert not {"numba", "matplotlib"} & modules


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CASE + "schedule:\n  tile_mm: 64\n", ["unknown key 'tile_mm'", "did you mean 'tile_m'"]),
        (CASE + "m: 32\n", ["line 5", "duplicate key 'm'"]),
        (CASE + "M: 32\n", ["duplicate key 'm'"]),
        (CASE.replace("16", "0"), ["m: must be greater than 0"]),
        (CASE.replace("16", "-4"), ["m: must be greater than 0"]),
        (CASE.replace("16", "1.5"), ["m: must be a whole number"]),
        (CASE.replace("16", "true"), ["m: must be a number"]),
        (CASE.replace("16", "1000000000000"), ["m: must be at most"]),
        (CASE.replace("16", "2e9").replace("512", "2e9"), ["blocks, above the limit"]),
        (CASE.replace("16", "40000").replace("1024", "2e9"), ["instructions, above the limit"]),
        (CASE.replace("k: 1024\n", ""), ["k: is missing"]),
        (CASE.replace("atlas-300i", "atlas-30i"), ["did you mean 'atlas-300i-a2'"]),
        (CASE + "a_dtype: fp8_e4m3\n", ["a_dtype", "takes fp16, bf16"]),
        (CASE + "w_dtype: fp8_block\npipeline: native\n", ["pipeline: native", "serial or overlapped"]),
        (CASE + "w_dtype: fp8_block\npipeline: fused\n", ["pipeline: fused", "has none", "overlapped"]),
        (CASE + "w_dtype: fp8_blok\n", ["w_dtype", "did you mean 'fp8_block'"]),
        (CASE + "order: colum\n", ["order", "did you mean 'column'"]),
        (CASE + "cores: 21\n", ["cores", "room for 20"]),
        (CASE + "l2_bypass: [weights]\n", ["l2_bypass", "choose from a, w, out"]),
        (CASE + "chip.hbm.bandwith_gb_s: 1\n", ["did you mean 'bandwidth_gb_s'"]),
        (CASE + "chip.cores.cube.count: 100000\n", ["cores.cube.count: must be at most 4,096"]),
        (CASE + "op: grouped_matmul\ngroup_list: [1, 5, 3]\n", ["group_list", "from 5 to 3 at position 2"]),
        (CASE + "op: grouped_matmul\ngroup_list: [1, 5, 17]\n", ["17 at position 2", "exceeds m = 16"]),
        ("- m\n", ["expected lines of 'key: value'"]),
        ("m: [1\n", ["not valid YAML"]),
        ("m: !!python/object/apply:os.getpid []\n", ["not valid YAML"]),
        ("m: " + "[" * 50 + "]" * 50, ["nested deeper than the limit"]),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)), ["aliases"]),
    ],
    ids=lambda value: "" if isinstance(value, str) else value[0],
)
def test_bad_cases_name_the_file_the_key_and_the_fix(tmp_path, text, expected):
    file = write(tmp_path, text)
    finished = cubevec("run", file, "--json")
    assert (finished.status, finished.out) == (2, "")
    for words in [str(file), *expected]:
        assert words in finished.err


@pytest.mark.parametrize(
    ("tile", "expected"),
    [
        ({"tile_m": 128, "tile_n": 256, "tile_k": 512}, "overflow L1 by 262,144 bytes"),
        ({"tile_m": 512, "tile_n": 512, "tile_k": 64}, "overflow L0C by 917,504 bytes"),
        ({"tile_n": 256, "l0_n": 256, "l0_k": 128}, "overflow L0B by 65,536 bytes"),
        (
            {"w_dtype": "fp8_block", "pipeline": "serial", "dequant_transfer_rows": 64, "dequant_cols": 1024},
            "UB by",
        ),
    ],
)
def test_an_overflow_names_a_tile_that_fits(tile, expected):
    finished = cubevec("run", **SMALL, **tile)
    assert finished.status == 2
    assert expected in finished.err
    fitting = dict(pair.split("=") for pair in finished.err.strip().split("this fits: ")[1].split(", "))
    assert cubevec("run", **SMALL | tile | fitting).status == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_files_as_people_save_and_type_them(tmp_path, encoding):
    typed = "# 矩阵乘法的测试用例，权重按行存放\nChip: Ascend910B3\nM: 016\nN: 4,096\nK: 1e3\nA_dtype: torch.bfloat16\n"  # noqa: RUF001
    typed += "w-dtype: BF16\nSchedule:\n  Order: Row-Major\nformat_version: '1'\nop: \uff4datmul\n"
    messy = cubevec("run", write(tmp_path, typed.replace("\n", "\r\n"), encoding=encoding), "--json").json()
    clean = cubevec("run", "--json", chip="ascend-910b3", m=16, n=4096, k=1000, order="row").json()
    assert (messy["time_us"], messy["title"]) == (clean["time_us"], clean["title"])


def test_a_case_finds_its_chip_and_counts_beside_itself(tmp_path):
    write(tmp_path, "extends: atlas-300i-a2\nhbm:\n  bandwidth_gb_s: 100\n", "sub/slow.yaml")
    write(tmp_path, "tokens\n3\n0\n5\n", "sub/counts.csv")
    case = "chip: slow.yaml\nop: grouped_matmul\nn: 512\nk: 1024\ngroup_counts_file: counts.csv\n"
    from_files = cubevec("run", write(tmp_path, case, "sub/case.yaml"), "--json").json()
    stated = SMALL | {"op": "grouped_matmul", "m": 8, "group_list": [3, 3, 8], "chip.hbm.bandwidth_gb_s": 100}
    assert from_files["chip"] == "slow"
    assert from_files["time_us"] == cubevec("run", "--json", **stated).json()["time_us"]


def test_chips_that_extend_each_other_are_refused(tmp_path):
    finished = cubevec("chips", write(tmp_path, "extends: loop.yaml\n", "loop.yaml"))
    assert finished.status == 2
    assert "circle" in finished.err


def test_every_bundled_figure_has_an_origin():
    from cubevec.reading.bundled import CONFIGS_DIR
    from cubevec.reading.yaml_reader import read_yaml

    def bare_numbers(section, prefix):
        for key, value in section.items():
            if isinstance(value, dict) and "value" not in value:
                yield from bare_numbers(value, f"{prefix}{key}.")
            elif (type(value) in (int, float) and key != "format_version") or (
                isinstance(value, dict) and "origin" not in value
            ):
                yield prefix + key

    assert [
        key for file in CONFIGS_DIR.glob("*.yaml") for key in bare_numbers(read_yaml(file), f"{file.stem}: ")
    ] == []


def test_chips_and_workloads_list_and_show(tmp_path):
    listed = {chip["name"]: chip for chip in cubevec("chips", "--json").json()["chips"]}
    assert round(listed["atlas-300i-a2"]["peak_tflops"]["bf16"]) == 270
    assert "l2.size_mib = 168  (documented; ini)" in cubevec("chips", "Ascend910B4-1").out
    assert "qwen3-32b-down-row" in cubevec("workloads").out
    copied = write(tmp_path, cubevec("workloads", "qwen3-32b-down-row").out)
    assert cubevec("run", copied, "--json", n=256, k=512).json()["schedule"]["dequant_order"] == "row"


def test_without_a_writable_cache_it_compiles_anew_and_says_so(tmp_path):
    not_a_folder = write(tmp_path, "", "file")
    command = [
        sys.executable,
        "-m",
        "cubevec",
        "run",
        write(tmp_path, CASE),
        "--engine",
        "compiled",
        "--json",
    ]
    finished = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"NUMBA_CACHE_DIR": not_a_folder}
    )
    assert "Compiling the engine" in finished.stderr
    assert "NUMBA_CACHE_DIR" in finished.stderr
    assert json.loads(finished.stdout)["time_us"] == cubevec("run", "--json", **SMALL).json()["time_us"]
