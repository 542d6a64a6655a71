"""Do odd and huge values of a model's ops run or get refused, without taking the machine's memory?"""

import contextlib
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cubevec
from cubevec.errors import InputError, LimitError
from cubevec.importers.case_file import load_job
from cubevec.importers.models.modules import Patterns
from cubevec.importers.workload import load_workload
from cubevec.ops.catalog import lower
from cubevec.ops.settings import known_keys

ODD_VALUES = [0, -1, 1, 2, 3, 7, 17, 1000, 2**31, 0.5, 1e12, float("nan"), True, None, "", "x", [1], {}]
ODD_VALUES += ["fp32", "int4", "int8", "fp8_block", "mxfp4", "int4_g128", "tf32", "fp8_e4m3"]
HEADS = {"heads": 4, "q_len": 20, "kv_len": 70, "head_dim": 64}
CASES = [
    *({"op": op, **HEADS} for op in ("attention", "attention_backward", "mla_decode", "sparse_index")),
    *({"op": op, "m": 20, "n": 256} for op in ("add", "swiglu", "quantize", "kv_write", "rmsnorm", "rope")),
    *({"op": op, "m": 20, "n": 256, "top_k": 2} for op in ("moe_dispatch", "moe_combine")),
    {"op": "moe_route", "m": 20, "experts": 8, "top_k": 2},
    *({"op": op, "ranks": 4, "bytes": 5000} for op in ("all_reduce", "all_gather", "all_to_all")),
    *(
        {"op": op, "ranks": 4, "m": 40, "n": 130, "k": 300}
        for op in ("matmul_all_reduce", "all_gather_matmul")
    ),
]
CHIPS = ["ascend-910b1", "h100-sxm"]


def lowered(case, changes):
    job = load_job(case, changes)
    return lower(job.case, job.chip)


@pytest.mark.parametrize("chip", CHIPS)
@settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck), max_examples=150
)
@given(data=st.data())
def test_odd_values_are_lowered_or_refused(chip, data):
    case = data.draw(st.sampled_from(CASES))
    keys = st.sampled_from(list(case)) | st.sampled_from(list(known_keys(case["op"])))
    changes = data.draw(st.dictionaries(keys, st.sampled_from(ODD_VALUES), min_size=1, max_size=2))
    with contextlib.suppress(InputError):
        lowered(case | {"chip": chip}, changes)


@pytest.mark.parametrize(
    "step",
    [
        {"batch": 1e12},
        {"batch": 2e9},
        {"batch": 4e6},
        {"q_len": 2e9},
        {"kv_len": 2e9},
        {"tp": 2**20},
        {"ep": 1e9},
    ],
)
def test_huge_steps_are_refused_in_little_memory(step):
    simulate_model = cubevec.model
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=next(iter(step))):
            simulate_model("Qwen3-30B-A3B", chip="h100-sxm", **step)
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        (r"(.|.)+\d\d\d", "takes too long"),
        ("((a{1000}){1000}){1000}", "counted repeats"),
        ("(?R)", "not a valid pattern"),
        ("(", "not a valid pattern"),
    ],
)
def test_an_expression_that_runs_away_is_refused(expression, said):
    with pytest.raises(InputError, match=said):
        Patterns([f"re:{expression}"], "config.json: ignore").select(["model.layers.3.self_attn.q_proj"])


@pytest.mark.parametrize("expression", ["(.*)*x", "(.|.)+x", ".*" * 9 + "x", ".?" * 40 + "x", "(.?){50}x"])
def test_an_expression_that_only_looks_costly_is_matched(expression):
    assert not Patterns([f"re:{expression}"], "config.json: ignore").select(["model.layers.3.mlp.up_proj"])


@pytest.mark.parametrize(
    "step",
    [
        {"chip": "ascend-910b1", "q_len": 2**20},
        {"chip": "ascend-910b1", "q_len": 2**18, "kv_len": 2**23},
        {"chip": "h100-sxm", "batch": 2**22, "kv_len": 4},
        {"chip": "ascend-910b1", "q_len": 2**16, "tile_m": 16, "tile_n": 16, "tile_k": 16},
    ],
)
def test_a_step_with_an_op_past_a_limit_is_refused_as_it_is_loaded(step):
    with pytest.raises(LimitError, match=r"above the limit.*lower batch, q_len"):
        load_workload({"model": "Llama-3.1-8B"} | step)


@pytest.mark.parametrize(
    "expression",
    [
        r".*mlp\.(gate|up|gate_up|down)_proj.*",
        r"^model\.layers\.(?:[0-9]|[1-5]\d)\..*?",
        r"((?!attn).)*_proj$",
    ],
)
def test_the_expressions_of_real_checkpoints_are_matched(expression):
    assert Patterns([f"re:{expression}"], "config.json: ignore").select(["model.layers.3.mlp.up_proj"])


@pytest.mark.parametrize("op", ["matmul_all_reduce", "all_gather_matmul"])
def test_a_product_too_large_to_send_is_refused(op):
    with pytest.raises(InputError, match="above the limit"):
        lowered({"op": op, "ranks": 4, "m": 2**31, "n": 512, "k": 512, "chip": "h100-sxm"}, {})
