"""What checkpoints say of their sizes and formats, as the tools that write and serve them mean it."""

import json

import pytest

from cubevec.errors import InputError
from cubevec.importers.models import load_model
from cubevec.importers.workload import load_workload

LLAMA = {
    "model_type": "llama",
    "hidden_size": 256,
    "num_hidden_layers": 12,
    "num_attention_heads": 2,
    "vocab_size": 1000,
    "intermediate_size": 512,
}
MOE = LLAMA | {"model_type": "qwen2_moe", "num_key_value_heads": 2, "moe_intermediate_size": 128}
MOE |= {"num_experts": 4, "num_experts_per_tok": 2}
INT4, INT8, FP8 = ({"num_bits": bits, "type": kind} for bits, kind in ((4, "int"), (8, "int"), (8, "float")))


@pytest.fixture
def load(tmp_path):
    def write_and_load(config=LLAMA, **quantisation):
        stated = {"quantization_config": quantisation} if quantisation else {}
        (tmp_path / "config.json").write_text(json.dumps(config | stated))
        return load_model(tmp_path)

    return write_and_load


def pair(linear):
    return linear.w_dtype.name, linear.a_dtype.name


def test_a_draft_model_has_a_small_head_and_a_whole_embedding(load, tmp_path):
    whole = load()
    draft = load(LLAMA | {"draft_vocab_size": 100, "tie_word_embeddings": True})
    assert (draft.lm_head.n, draft.total_params) == (100, whole.total_params - 900 * 256)
    plain, split = (load_workload({"model": tmp_path, "chip": "h100-sxm", "tp": tp}) for tp in (1, 2))
    assert split.graphs[0].resident_bytes == pytest.approx(plain.graphs[0].resident_bytes / 2, rel=0.002)


@pytest.mark.parametrize(
    "unknown",
    [
        {"extra_towers": 3},
        {"num_local_experts": 8},
        {"routes_per_token": 2},
        {"num_memory_tokens": 128},
        {"attn_output_gate": True},
        {"gated_mlp": False},
        {"ffn_multiplier": 1.5},
        {"hybrid_override_pattern": "M*M"},
        {"skipped": [3, 4]},
        {"sliding_window": 512},
    ],
)
def test_an_unknown_key_that_may_change_a_size_is_named(load, unknown):
    [key] = unknown
    wrapper = {"model_type": "mistral3", "text_config": LLAMA}
    for config in (LLAMA | unknown, wrapper | unknown, wrapper | {"text_config": LLAMA | unknown}):
        [warning] = load(config).warnings
        assert repr(key) in warning


def test_ordinary_keys_get_no_warning(load):
    ordinary = {"bos_token_id": 1, "eos_token_id": [2, 3], "rope_theta": 500000, "rms_norm_eps": 1e-5}
    ordinary |= {"hidden_act": "silu", "attention_dropout": 0.1, "pretraining_tp": 1, "use_cache": True}
    ordinary |= {"top_k": 50, "max_length": 20, "num_beams": 1, "vision_config": {"depth": 2}, "bias": None}
    ordinary |= {"layer_types": ["full_attention"] * 12, "unsloth_fixed": True, "torch_dtype": "bfloat16"}
    assert load(LLAMA | ordinary).warnings == ()
    assert load(MOE | ordinary | {"sliding_window": 4096, "max_window_layers": 21}).warnings == ()
    assert load(quant_method="gptq", bits=4, damp_percent=0.1, batch_size=1, nsamples=128).warnings == ()
    assert "'expert_dtype'" in load(quant_method="fp8", expert_dtype="fp4").warnings[0]


@pytest.mark.parametrize(
    ("outer", "inner", "tied"),
    [
        ({"model_type": "mistral3"}, {}, True),
        ({"architectures": ["Mistral3ForConditionalGeneration"]}, {}, True),
        ({"model_type": "kimi_k25"}, {}, True),
        ({"model_type": "mistral3", "tie_word_embeddings": False}, {}, False),
        ({"model_type": "mistral3"}, {"tie_word_embeddings": False}, False),
        ({"model_type": "qwen3_vl"}, {}, False),
        ({"model_type": "qwen3_vl", "tie_word_embeddings": False}, {"tie_word_embeddings": True}, False),
        ({"model_type": "qwen2_vl", "tie_word_embeddings": False}, {"tie_word_embeddings": True}, True),
    ],
)
def test_tied_embeddings(load, outer, inner, tied):
    assert load(outer | {"text_config": LLAMA | inner}).tied_embeddings == tied


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("FP8_PB_WO", ("fp8_block", "fp8_block")),
        ("FP8_BLOCK_SCALES", ("fp8_block", "fp8_block")),
        ("MXFP4", ("mxfp4", "mxfp4")),
        ("W4A16_MXFP4", ("mxfp4", "bf16")),
        ("NVFP4_SVD", ("nvfp4", "nvfp4")),
        ("INT8_PB_WO", ("int8/1x32/fp16", "bf16")),
        ("W4A8_AWQ", ("int4_g32", "fp8_e4m3")),
    ],
)
def test_modelopt_algorithms(load, algorithm, expected):
    stated = {"quant_algo": algorithm, "group_size": 32}
    mixed = {"quant_algo": "MIXED_PRECISION", "quantized_layers": {"model.layers.0.mlp": stated}}
    for settings in (stated, mixed):
        model = load(quant_method="modelopt", **settings)
        assert pair(model.layers[0].mlp.down) == expected
        assert any("low-rank" in warning for warning in model.warnings) == (algorithm == "NVFP4_SVD")


@pytest.mark.parametrize("method", ["modelopt", "compressed-tensors"])
@pytest.mark.parametrize(
    ("cache", "token_bytes"),
    [
        ({}, 1024),
        ({"kv_cache_scheme": "FP8"}, 512),
        ({"kv_cache_scheme": INT8}, 512),
        ({"kv_cache_scheme": "NVFP4"}, 256 + 32 + 4),
        ({"kv_cache_scheme": {"num_bits": 4, "type": "float", "group_size": 16}}, 256 + 32 + 4),
        ({"kv_cache_quant_algo": "FP8_K_NVFP4_V"}, 256 + 128 + 16 + 4),
    ],
)
def test_the_cache_has_the_format_that_is_stated(load, method, cache, token_bytes):
    model = load(quant_method=method, **cache)
    assert (model.kv_cache_bytes(1), model.warnings) == (12 * token_bytes, ())


def test_an_unknown_cache_format_is_refused(load):
    with pytest.raises(InputError, match="kv_cache_scheme: 'FP3' is not known"):
        load(quant_method="modelopt", kv_cache_scheme="FP3")


@pytest.mark.parametrize(("chip", "multiplied"), [("h100-sxm", "fp8_block"), ("b200", "fp8_block_ue8m0")])
def test_power_of_two_scales_keep_the_fp8_cube(load, tmp_path, chip, multiplied):
    model = load(quant_method="fp8", weight_block_size=[128, 128], scale_fmt="ue8m0")
    assert pair(model.layers[0].mlp.down) == ("fp8_block_ue8m0",) * 2
    layer = load_workload({"model": tmp_path, "chip": chip}).graphs[0].blocks[1]
    assert [pair(node.case) for node in layer.nodes() if node.name == "down"] == [(multiplied,) * 2]


def test_fp8_in_rows_of_32_with_such_scales_is_mxfp8(load):
    model = load(quant_method="fp8", weight_block_size=[1, 32], scale_fmt="ue8m0")
    assert pair(model.layers[0].mlp.down) == ("mxfp8", "mxfp8")


def test_sparse_weights_get_a_warning(load):
    def warnings(**sparsity):
        return load(quant_method="compressed-tensors", sparsity_config=sparsity).warnings

    assert "as dense" in warnings(format="sparse-24-bitmask", sparsity_structure="2:4")[0]
    assert warnings() == warnings(format="dense", sparsity_structure="unstructured") == ()


@pytest.mark.parametrize("order", [1, -1])
def test_an_exact_name_outranks_an_expression_which_outranks_the_class(load, order):
    targets = [("Linear", FP8), ("re:.*down_proj", INT4), ("model.layers.1.mlp.down_proj", INT8)]
    groups = {name: {"targets": [name], "weights": weights} for name, weights in targets[::order]}
    first, second, *_ = load(quant_method="compressed-tensors", config_groups=groups).layers
    read = [linear.w_dtype.name for linear in (first.mlp.gate_up, first.mlp.down, second.mlp.down)]
    assert read == ["fp8_e4m3", "int4", "int8"]


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("W4A16", ("int4/1x128/fp16", "bf16")),
        ("W4A16_ASYM", ("int4_g128", "bf16")),
        ("W8A8", ("int8", "int8")),
        ("FP8_BLOCK", ("fp8_block", "fp8_block")),
        ("NVFP4A16", ("nvfp4", "bf16")),
    ],
)
def test_presets(load, preset, expected):
    model = load(quant_method="compressed-tensors", config_groups={preset: ["Linear"]})
    assert pair(model.layers[0].mlp.down) == expected


def test_awq_skips_by_any_part_of_a_name(load):
    def skipped(model):
        return [at for at, layer in enumerate(model.layers) if layer.attention.o.w_dtype.name == "bf16"]

    assert skipped(load(quant_method="awq", modules_to_not_convert=["layers.1"])) == [1, 10, 11]
    assert skipped(load(quant_method="awq", modules_to_not_convert=["attn"])) == list(range(12))
    mixture = load(MOE, quant_method="awq", modules_to_not_convert=["gate"]).layers[0].mlp
    assert (mixture.gate_up.w_dtype.name, mixture.shared.gate_up.w_dtype.name) == ("int4_g128", "bf16")


def test_w4afp8_narrows_only_the_routed_experts(load):
    mixture = load(MOE, quant_method="w4afp8", group_size=32).layers[0].mlp
    assert (pair(mixture.down), pair(mixture.shared.down)) == (("int4_g32", "fp8_e4m3"), ("fp8_block",) * 2)


@pytest.mark.parametrize(
    ("kind", "expected"), [("W8A8FP8_DYNAMIC", ("fp8_e4m3", "fp8_e4m3")), ("W4A16_MXFP4", ("mxfp4", "bf16"))]
)
def test_modelslim_types(load, tmp_path, kind, expected):
    description = {"model.layers.0.mlp.down_proj.weight": kind}
    (tmp_path / "quant_model_description.json").write_text(json.dumps(description))
    model = load()
    assert (pair(model.layers[0].mlp.down), model.warnings) == (expected, ())


def test_a_broken_link_to_the_quantisation_is_refused(load, tmp_path):
    (tmp_path / "hf_quant_config.json").symlink_to(tmp_path / "gone")
    with pytest.raises(InputError, match="hf_quant_config"):
        load()
