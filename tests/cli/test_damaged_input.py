"""Does anything but a clear refusal ever come out of a damaged case, chip or study file?"""

import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cubevec.errors import InputError
from cubevec.hardware.chip_file import load_chip, values_by_key
from cubevec.importers.case_file import load_job
from cubevec.importers.study_file import load_study
from cubevec.ops.catalog import lower
from cubevec.ops.settings import known_keys
from cubevec.reading.bundled import CONFIGS_DIR, WORKLOADS_DIR
from cubevec.runner.simulate import simulate

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
SCRAPS = [
    b"",
    b":",
    b"\t",
    b"\n",
    b"- ",
    b"{",
    b"[",
    b"&a ",
    b"*a",
    b"!!",
    b"\xff",
    b"\x00",
    b"9" * 30,
    b"-",
    b".",
]
ODD_VALUES = st.sampled_from(
    [
        0,
        -1,
        1,
        2,
        3,
        7,
        17,
        1000,
        2**31,
        0.5,
        1e-6,
        1e12,
        1e300,
        float("nan"),
        True,
        None,
        "",
        "x",
        [],
        [1],
        {},
    ]
)


def lower_file(file):
    job = load_job(file)
    lower(job.case, job.chip)


@pytest.mark.parametrize(
    ("file", "read"),
    [
        (WORKLOADS_DIR / "cases" / "qwen3-32b-down-row.yaml", lower_file),
        (CONFIGS_DIR / "ascend-950pr.yaml", load_chip),
        (WORKLOADS_DIR / "studies" / "shape-affinity.yaml", load_study),
    ],
    ids=["case", "chip", "study"],
)
@settings(SEEDED, max_examples=150)
@given(
    edits=st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 9), st.sampled_from(SCRAPS)), max_size=3)
)
def test_damaged_files(file, read, edits, tmp_path):
    data = file.read_bytes()
    for at, length, scrap in edits:
        data = data[: at % len(data)] + scrap + data[at % len(data) + length :]
    (tmp_path / "damaged.yaml").write_bytes(data)
    with contextlib.suppress(InputError):
        read(tmp_path / "damaged.yaml")


CASES = [
    {"m": 20, "n": 130, "k": 300},
    {"m": 20, "n": 130, "k": 300, "w_dtype": "fp8_block", "pipeline": "serial"},
    {"op": "grouped_matmul", "group_counts": [3, 0, 20], "n": 130, "k": 300, "w_dtype": "int4_g128"},
    {"op": "dequant", "n": 130, "k": 300, "w_dtype": "mxfp4"},
    {"op": "cast", "m": 20, "n": 130, "a_dtype": "fp32"},
]


@pytest.mark.parametrize("chip", ["atlas-300i-a2", "h100-sxm"])
@settings(SEEDED, max_examples=300)
@given(data=st.data())
def test_odd_values_run_or_are_refused(chip, data):
    case = data.draw(st.sampled_from(CASES))
    own_keys = [key for key in known_keys(case.get("op", "matmul")) if key not in ("m", "n", "k")]
    keys = st.sampled_from(own_keys) | st.sampled_from(
        [f"chip.{key}" for key in values_by_key(load_chip(chip))]
    )
    changes = data.draw(st.dictionaries(keys, ODD_VALUES, min_size=1, max_size=2))
    with contextlib.suppress(InputError):
        assert simulate(load_job(case | {"chip": chip}, changes), "compiled").result.time_us > 0
