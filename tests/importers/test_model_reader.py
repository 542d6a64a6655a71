import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubevec.errors import InputError
from cubevec.importers.models import load_model

SIZES = {
    "hidden_size": 256,
    "num_hidden_layers": 8,
    "num_attention_heads": 32,
    "vocab_size": 1000,
    "intermediate_size": 384,
}
MOE = {"moe_intermediate_size": 96, "num_experts_per_tok": 2, "num_experts": 4}
LLAMA = SIZES | {"model_type": "llama"}
DEEPSEEK = SIZES | MOE | {"model_type": "deepseek_v32"}
INT4_GROUPS = {"g": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "group_size": 32}}}


def load(folder, config, **side_files):
    for name, data in {"config": config, **side_files}.items():
        (folder / f"{name}.json").write_text(json.dumps(data))
    return load_model(folder)


def formats(model, layer=-1):
    linears = (*model.layers[layer].linears, model.lm_head)
    return {f"{each.group}.{each.name}": (each.w_dtype.name, each.a_dtype.name) for each in linears}


@pytest.mark.parametrize(
    ("name", "total", "active"),
    [
        ("Qwen3-32B", 32_762_123_264, 32_762_123_264),
        ("Qwen/Qwen3-32B-FP8", 32_762_123_264, 32_762_123_264),
        ("qwen3-30b-a3b", 30_532_122_624, 3_353_032_704),
        ("DeepSeek-R1", 671_026_404_352, 37_552_282_624),
        ("Llama-3.1-8B", 8_030_261_248, 8_030_261_248),
        ("Llama-3.1-70B", 70_553_706_496, 70_553_706_496),
        ("gpt-oss-20b", 20_914_757_184, 4_187_440_704),
    ],
)
def test_bundled_models_count_as_transformers_does(name, total, active):
    model = load_model(name)
    assert (model.total_params, model.active_params) == (total, active)


def test_the_cache_minds_latents_and_windows():
    assert load_model("DeepSeek-R1").kv_cache_bytes(10) == 61 * 10 * 576 * 2
    assert load_model("gpt-oss-120b", {"kv_dtype": "fp8"}).kv_cache_bytes(1000) == 18 * (128 + 1000) * 1024


def test_llama4_interleaves_experts_and_chunks(tmp_path):
    text = SIZES | MOE | {"model_type": "llama4_text", "interleave_moe_layer_step": 2}
    layers = load(tmp_path, {"model_type": "llama4", "text_config": text}).layers[:4]
    assert [hasattr(layer.mlp, "experts") for layer in layers] == [False, True, False, True]
    assert [layer.attention.chunk for layer in layers] == [8192, 8192, 8192, None]


def test_sparse_attention_has_its_top_k(tmp_path):
    assert load(tmp_path, DEEPSEEK).layers[0].attention.sparse_top_k == 2048


@pytest.mark.parametrize(
    ("quantisation", "attention", "mlp"),
    [
        (
            {"quant_method": "fp8", "weight_block_size": [128, 128], "modules_to_not_convert": ["mlp.gate"]},
            "fp8_block",
            "fp8_block",
        ),
        (
            {"quant_method": "awq", "bits": 4, "modules_to_not_convert": ["model.layers.*.self_attn"]},
            "bf16",
            "int4_g128",
        ),
        (
            {"quant_method": "gptq", "modules_in_block_to_quantize": [["self_attn.o_proj"]]},
            "int4_g128",
            "bf16",
        ),
        (
            {
                "quant_method": "compressed-tensors",
                "config_groups": INT4_GROUPS,
                "ignore": ["lm_head", "re:.*attn.*"],
            },
            "bf16",
            "int4_g32",
        ),
    ],
)
def test_skip_lists(tmp_path, quantisation, attention, mlp):
    read = formats(load(tmp_path, LLAMA | {"quantization_config": quantisation}))
    assert [read[name][0] for name in ("attention.o", "mlp.gate_up", "lm_head.lm_head")] == [
        attention,
        mlp,
        "bf16",
    ]


def test_modelopt_is_read_from_its_own_file(tmp_path):
    stated = {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8", "exclude_modules": ["model.layers.0.*"]}
    model = load(tmp_path, LLAMA, hf_quant_config={"quantization": stated})
    assert [formats(model, layer)["mlp.down"] for layer in (0, 1)] == [("bf16", "bf16"), ("nvfp4", "nvfp4")]
    assert model.kv_dtype.name == "fp8_e4m3"


def test_modelslim_gives_each_module_its_type(tmp_path):
    description = {
        "kv_cache_type": "C8",
        "model.layers.7.self_attn.o_proj.weight": "W8A8",
        "model.layers.7.self_attn.kv_b_proj.weight": "FLOAT",
        "model.layers.7.mlp.experts.0.down_proj.weight": "W4A8_DYNAMIC",
    }
    model = load(tmp_path, DEEPSEEK, quant_model_description=description)
    read = [formats(model)[name] for name in ("attention.o", "attention.kv_b", "experts.down")]
    assert read == [("int8", "int8"), ("bf16", "bf16"), ("int4", "int8")]
    assert model.kv_dtype.name == "int8"


def test_the_narrower_override_wins():
    read = formats(load_model("DeepSeek-R1", {"experts.down": "mxfp4", "experts": "W4A8", "w_dtype": "bf16"}))
    assert read["experts.down"] == ("mxfp4", "bf16")
    assert read["experts.gate_up"] == ("int4", "int8")
    assert read["attention.o"] == ("bf16", "bf16")
    with pytest.raises(InputError, match="did you mean 'experts'"):
        load_model("DeepSeek-R1", {"expert": "int8"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mamba"}, "'mamba'"),
        ({"architectures": ["JambaForCausalLM"]}, "JambaForCausalLM"),
        ({"hidden_size": None}, "hidden_size: is missing"),
        ({"num_hidden_layers": 10**12}, "num_hidden_layers"),
        ({"quantization_config": {"quant_method": "hqq"}}, "'hqq'"),
    ],
)
def test_refusals_name_the_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, LLAMA | change)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "re:(", "4"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["weights", "-:("]), inner),
    max_leaves=3,
)
KEYS = [*DEEPSEEK, "layer_types", "head_dim", "text_config", "dtype", "q_lora_rank", "architectures"]
QUANTISATION_KEYS = ["bits", "group_size", "ignore", "dynamic", "config_groups", "weight_block_size"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.sampled_from(["llama4", "qwen2_moe", "gpt_oss", "deepseek_v32"]),
    st.dictionaries(st.sampled_from(KEYS), JUNK, max_size=1),
    st.sampled_from(["fp8", "awq", "gptq", "compressed-tensors", "modelopt"]),
    st.dictionaries(st.sampled_from(QUANTISATION_KEYS), JUNK, max_size=2),
)
def test_a_damaged_config_is_read_or_refused(tmp_path_factory, family, damage, method, quantisation):
    config = DEEPSEEK | {"model_type": family, "quantization_config": {"quant_method": method} | quantisation}
    try:
        model = load(tmp_path_factory.mktemp("model"), config | damage)
    except InputError as error:
        assert "config.json" in str(error)
    else:
        assert 0 < model.active_params <= model.total_params
