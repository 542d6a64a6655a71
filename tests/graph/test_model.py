"""Whole models: which ops a step has, how they are split over chips, and what they add up to."""

import json

import pytest
import yaml

import cubevec
from command_line import cubevec as run_command
from cubevec.api.model import model
from cubevec.errors import InputError
from cubevec.importers.models import bundled_models
from cubevec.importers.workload import load_workload
from cubevec.ops.settings import resolve

ASCEND, GPU = "ascend-910b1", "h100-sxm"
DENSE = {
    "format_version": 1,
    "name": "tiny",
    "layers": 3,
    "hidden": 512,
    "vocab": 2048,
    "attention": {"heads": 8, "kv_heads": 2, "head_dim": 64},
    "mlp_width": 1024,
}
MOE = {"moe": {"experts": 16, "top_k": 2, "width": 256, "shared_width": 256, "dense_layers": [0]}}
LATENT = {
    "attention": None,
    "latent_attention": {
        "heads": 16,
        "q_lora_rank": 256,
        "kv_lora_rank": 512,
        "qk_nope_head_dim": 128,
        "qk_rope_head_dim": 64,
        "v_head_dim": 128,
    },
}


@pytest.fixture
def described(tmp_path):
    def write(**changes):
        path = tmp_path / "tiny.yaml"
        path.write_text(yaml.safe_dump(DENSE | changes))
        return path

    return write


def simulated(path, chip=GPU, **settings):
    return model(path, chip=chip, engine="compiled", workers=1, **settings)


def nodes(source, chip=GPU, **settings):
    """Those of each distinct block, without simulating them."""
    [graph] = load_workload({"model": source, "chip": chip, **settings}).graphs
    return [node for block in dict.fromkeys(graph.blocks) for node in block.nodes()]


def cases(source, chip=GPU, **settings):
    """Their keys, by name."""
    return {node.name: node.case.model_dump() for node in nodes(source, chip, **settings)}


@pytest.mark.parametrize("chip", [ASCEND, GPU])
@pytest.mark.parametrize("q_len", [1, 64])
def test_a_step_is_the_sum_of_its_ops(described, chip, q_len):
    result = simulated(described(**MOE, **LATENT), chip, batch=4, q_len=q_len, kv_len=64, tp=2, ep=4)
    by_name = {op.name: op for op in result.ops}
    assert result.time_us == pytest.approx(sum(op.time_us * op.count for op in result.ops))
    assert result.time_us == pytest.approx(sum(result.critical_path_us.values()))
    for layer in result.layers:
        assert layer.time_us == pytest.approx(sum(by_name[name].time_us for name in layer.ops))
    assert result.layer_time_us == pytest.approx(sum(layer.time_us for layer in result.layers) / 3)
    assert result.tokens_per_s == pytest.approx(4 * q_len / result.time_us * 1e6)
    waits = (result.time_to_first_token_us, result.time_per_output_token_us)
    assert waits == ((None, result.time_us) if q_len == 1 else (result.time_us, None))
    assert (by_name["attention"].count, by_name["experts.down"].count, by_name["down"].count) == (3, 2, 1)
    assert result.simulated_ops < len(result.ops) + 6
    assert 0 < result.communication_share < 1


def test_a_prefill_with_an_output_gives_both_waits(described):
    path, sizes = described(), {"batch": 4, "tp": 2}
    both = simulated(path, q_len=64, output_len=200, **sizes)
    prefill, decode = simulated(path, q_len=64, **sizes), simulated(path, kv_len=164, **sizes)
    assert (both.time_to_first_token_us, both.time_per_output_token_us) == (prefill.time_us, decode.time_us)
    assert both.request_time_us == pytest.approx(prefill.time_us + 199 * decode.time_us)
    assert both.output_tokens_per_s == decode.output_tokens_per_s == decode.tokens_per_s
    assert both.kv_cache_bytes * 64 == prefill.kv_cache_bytes * 264
    with pytest.raises(InputError, match="output_len follows a prefill"):
        simulated(path, output_len=200)


def test_written_cases_repeat_their_ops(described, tmp_path):
    result = simulated(described(**MOE), out=tmp_path / "out", batch=8, tp=2, **{"chip.clock_mhz": 900})
    files = {path.stem: path for path in (tmp_path / "out" / "cases").iterdir()}
    assert set(files) == {op.name for op in result.ops}
    for op in result.ops:
        assert cubevec.run(files[op.name], engine="compiled").time_us == op.time_us
    assert json.loads((tmp_path / "out" / "result.json").read_text())["total_params"] == result.total_params
    assert all("experts.gate_up" in shown for shown in (str(result), result._repr_html_()))
    assert "host overheads" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("name", bundled_models())
@pytest.mark.parametrize("chip", [ASCEND, GPU])
def test_every_op_of_a_bundled_model_is_a_valid_case(name, chip):
    for settings in ({"batch": 8}, {"q_len": 256, "tp": 8, "fuse": True, "chunks": 2}):
        jobs = load_workload({"model": name, "chip": chip, **settings}).jobs.values()
        assert all(resolve(job.settings).case.title() == job.case.title() for job in jobs)


def test_tensor_parallelism_splits_weights_and_copies_scarce_kv_heads():
    ops = cases("Qwen3-32B", batch=4, tp=16)
    shapes = {name: (ops[name]["n"], ops[name]["k"]) for name in ("qkv", "o", "gate_up", "down", "lm_head")}
    assert shapes == {
        "qkv": ((4 + 2) * 128, 5120),
        "o": (5120, 512),
        "gate_up": (3200, 5120),
        "down": (5120, 1600),
        "lm_head": (9496, 5120),
    }
    assert (ops["attention"]["heads"], ops["attention"]["kv_heads"]) == (4, 1)
    assert (ops["o.all_reduce"]["ranks"], ops["o.all_reduce"]["bytes"]) == (16, 4 * 5120 * 2)
    assert not any("all_" in name for name in cases("Qwen3-32B", batch=4, dp=2))


def test_only_the_last_token_of_a_prompt_gets_logits():
    ops = cases("Llama-3.1-8B", batch=3, q_len=100)
    assert (ops["qkv"]["m"], ops["lm_head"]["m"], ops["attention"]["kv_len"]) == (300, 3, 100)


def test_expert_parallelism_exchanges_tokens_only_beyond_the_tensor_parallel_group():
    wide = cases("DeepSeek-R1", batch=64 * 32, ep=32, routing="balanced")
    assert wide["experts.gate_up"]["group_counts"] == (64,) * 8
    assert wide["attention"]["batch"] == 64
    assert wide["dispatch.all_to_all"]["bytes"] == 512 * (7168 + 56 * 4)
    assert (wide["combine.all_to_all"]["ranks"], wide["combine.all_to_all"]["bytes"]) == (32, 512 * 7168 * 2)
    narrow = cases("DeepSeek-R1", batch=64, tp=8, ep=4, routing="balanced")
    assert (narrow["experts.gate_up"]["group_counts"], narrow["experts.down"]["k"]) == ((2,) * 64, 1024)
    assert "experts.all_reduce" in narrow and "dispatch.all_to_all" not in narrow


def test_the_busiest_rank_sets_the_pace(described):
    def busiest_rows(routing):
        result = simulated(described(**MOE), batch=1024, kv_len=8, ep=8, routing=routing, skew=2)
        return sum(next(op for op in result.ops if op.name == "experts.down").case["group_counts"])

    assert busiest_rows("balanced") == 256
    assert busiest_rows("zipf") > 700


def test_mla_absorbs_its_weights_only_for_few_new_tokens(described):
    assert cases("DeepSeek-R1", q_len=4, kv_len=4096)["attention"]["op"] == "mla_decode"
    prefill = cases("DeepSeek-R1", q_len=1024, kv_len=4096)
    assert (prefill["attention"]["head_dim"], prefill["attention"]["v_head_dim"]) == (192, 128)
    assert prefill["kv_b"]["m"] == 4096
    indexed = LATENT["latent_attention"] | {"indexer": {"heads": 16, "head_dim": 128, "top_k": 128}}
    path = described(attention=None, latent_attention=indexed)
    assert cases(path, kv_len=512)["attention"]["top_k"] == 128
    assert "sparse_index" in {op.name for op in simulated(path, kv_len=512).ops}
    assert "sparse_index" not in cases(path, kv_len=128)


def test_windows_and_chunks_shorten_attention(described):
    ops = cases("gpt-oss-20b", kv_len=4096)
    assert (ops["window_attention"]["kv_len"], ops["attention"]["kv_len"]) == (128, 4096)
    path = described(attention=DENSE["attention"] | {"chunk": 100})
    parts = [
        node.case.model_dump() for node in nodes(path, q_len=300, kv_len=330) if node.name == "attention"
    ]
    assert [(p["batch"], p["q_len"], p["kv_len"]) for p in parts] == [
        (1, 70, 100),
        (2, 100, 100),
        (1, 30, 30),
    ]


def test_fp8_activations_fall_back_where_the_cube_lacks_fp8(described):
    path = described(formats={"w_dtype": "w8a8_fp8"})
    native, emulated = simulated(path), simulated(path, ASCEND)
    for result, a_dtype in ((native, "fp8_block"), (emulated, "bf16")):
        qkv = next(op.case for op in result.ops if op.name == "qkv")
        assert (qkv["a_dtype"], qkv["w_dtype"]) == (a_dtype, "fp8_block")
        assert ("quantize" in {op.op for op in result.ops}) == (a_dtype != "bf16")
        assert any("activations stay bf16" in note for note in result.notes) == (a_dtype == "bf16")


def test_fusion_drops_launches_and_time(described):
    plain, fused = (simulated(described(), batch=8, w_dtype="w8a8", fuse=fuse) for fuse in (False, True))
    assert len(plain.layers[0].ops) - len(fused.layers[0].ops) == 5
    assert fused.layer_time_us < plain.layer_time_us


def test_memory_and_the_least_tp_that_fits(described):
    step = {"batch": 16, "kv_len": 512, "chip.hbm.capacity_gib": 14 / 1024}
    whole = simulated(described(), **step)
    assert (whole.weight_bytes, whole.kv_cache_bytes) == (2 * whole.total_params, 3 * 16 * 512 * 256 * 2)
    assert (whole.fits, whole.least_tp) == (False, 4)
    assert "--tp 4" in whole.warnings[0]
    assert [simulated(described(), tp=tp, **step).fits for tp in (2, 4)] == [False, True]
    assert simulated(described(), **step | {"batch": 64}).least_tp is None


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tp": 3}, "choose from 1, 2, 4, 8"),
        ({"ep": 2}, "no experts"),
        ({"tp": 2, "dp": 1, "ep": 4}, "change ep or dp"),
        ({"q_len": 8, "kv_len": 4}, "at least q_len"),
        ({"batch": 0}, "batch"),
        ({"q_len": "many"}, "q_len: must be a whole number"),
        ({"bacth": 2}, "did you mean 'batch'"),
        ({"tile_k": 8192, "tile_m": 256, "tile_n": 256}, "op qkv"),
    ],
)
def test_bad_settings_are_refused_with_the_fix(described, settings, said):
    with pytest.raises(InputError, match=said):
        simulated(described(), **settings)


def test_the_command_prints_one_document_or_a_summary_with_its_warnings(described):
    arguments = ("model", described(name="[red]tiny"), "--chip", GPU, "--batch", 2, "--kv-len", 64, "--tp", 2)
    small = {"chip.hbm.capacity_gib": 0.004, "lm_head": "int8"}
    printed = run_command(*arguments, "--json", **small)
    assert printed.out == run_command(*arguments, "--json", **small).out
    assert (printed.json()["total_params"], printed.json()["fits"]) == (8_785_408, False)
    assert "does not fit" in printed.err
    summary = " ".join(run_command(*arguments, **small).out.split())
    assert all(words in summary for words in ("[red]tiny", "host overheads", "least that fits is --tp 8"))
    assert run_command(*arguments, out="somewhere").status == 2
