"""The token-wise ops: the bytes that they move, and the numbers that they give."""

import pytest

from cubevec.checking.check import check_program
from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower
from cubevec.reading.bundled import CONFIGS_DIR, files_in
from cubevec.runner.simulate import simulate

CHIPS = ["h100-sxm", "atlas-300i-a2"]
M, N = 512, 4096
MATRIX = M * N * 2

# The case, and the bytes that it reads and writes.
CASES = [
    ({"op": "add"}, 2 * MATRIX, MATRIX),
    ({"op": "rmsnorm"}, MATRIX + 2 * N, MATRIX),
    ({"op": "rmsnorm", "residual": True}, 2 * MATRIX + 2 * N, 2 * MATRIX),
    ({"op": "layernorm"}, MATRIX + 4 * N, MATRIX),
    ({"op": "softmax"}, MATRIX, MATRIX),
    ({"op": "embedding", "vocab": 10_000}, MATRIX, MATRIX),
    ({"op": "rope"}, MATRIX + M * 128 * 2, MATRIX),
    ({"op": "swiglu", "out_dtype": "fp8_block"}, 2 * MATRIX, M * (N + N // 128 * 4)),
    ({"op": "quantize", "out_dtype": "int8_channel"}, MATRIX, M * (N + 4)),
    ({"op": "kv_write", "out_dtype": "fp8_e4m3"}, MATRIX, M * N),
    ({"op": "moe_dispatch", "top_k": 3}, MATRIX, 3 * MATRIX),
    ({"op": "moe_combine", "top_k": 3}, 3 * MATRIX + M * 3 * 4, MATRIX),
]
each_case = pytest.mark.parametrize(
    ("case", "read", "written"), CASES, ids=[case["op"] for case, *_ in CASES]
)


def job(chip, case):
    return load_job(None, {"chip": chip, "m": M} | case)


@pytest.mark.parametrize("chip", CHIPS)
@each_case
def test_each_input_is_read_once_and_no_faster_than_hbm(chip, case, read, written):
    simulation = simulate(job(chip, case | {"n": N}), "compiled")
    result = simulation.result
    assert result.hbm_read_bytes - result.hbm_fill_bytes == pytest.approx(read, rel=0.001)
    assert result.l2_write_bytes == written
    assert result.time_us > read / simulation.job.chip.hbm.bandwidth_gb_s / 1e3


@pytest.mark.parametrize("chip", CHIPS)
@each_case
def test_ragged_pieces_give_the_reference(chip, case, read, written):
    loaded = job(chip, case | {"m": 5, "n": 2944})
    findings = check_program(loaded.case, lower(loaded.case, loaded.chip).program)
    assert findings.passed
    assert findings.outputs


@pytest.mark.parametrize("chip", CHIPS)
def test_a_row_too_long_for_the_buffer_is_read_twice(chip):
    short, long = (simulate(job(chip, {"op": "rmsnorm", "m": 1, "n": n})).result for n in (4096, 2**17))
    assert short.l2_read_bytes == 2 * 4096 * 2
    assert long.l2_read_bytes == (2 + 1) * 2**17 * 2  # only the second pass needs the weights


@pytest.mark.parametrize("chip", CHIPS)
def test_routing_costs_more_for_each_further_expert_chosen(chip):
    one, eight = (
        simulate(job(chip, {"op": "moe_route", "m": 8192, "experts": 256, "top_k": top_k}), "compiled").result
        for top_k in (1, 8)
    )
    assert [stage.name for stage in eight.stages] == ["moe_route", "moe_sort"]
    assert eight.time_us > one.time_us


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"op": "rope", "n": 100}, "divide n"),
        ({"op": "add", "n": 128, "a_dtype": "mxfp8"}, "plain type"),
        ({"op": "moe_route", "experts": 4, "top_k": 8}, "at most experts"),
    ],
)
def test_bad_cases_are_refused(case, message):
    with pytest.raises(InputError, match=message):
        job("h100-sxm", case)


@pytest.mark.parametrize("chip", files_in(CONFIGS_DIR))
@pytest.mark.parametrize("n", [200, 70_001])
@pytest.mark.parametrize(
    "case",
    [{"op": "softmax"}, {"op": "layernorm"}, {"op": "rmsnorm", "out_dtype": "int8_channel"}],
    ids=lambda case: case["op"],
)
def test_short_rows_and_rows_read_twice_are_right_on_every_chip(chip, n, case):
    loaded = job(chip, case | {"m": 3, "n": n})
    findings = check_program(loaded.case, lower(loaded.case, loaded.chip).program)
    assert findings.passed and findings.outputs
