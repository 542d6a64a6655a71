"""Do hybrid, compressed and drafting models have their true sizes, and do their steps run?"""

import json

import pytest

import cubevec
from cubevec.errors import InputError
from cubevec.importers.models import load_model


def sizes(model_type, layers, hidden, heads, kv_heads, head_dim, vocab, **others):
    keys = (
        "model_type num_hidden_layers hidden_size num_attention_heads num_key_value_heads head_dim vocab_size"
    )
    return (
        dict(zip(keys.split(), (model_type, layers, hidden, heads, kv_heads, head_dim, vocab), strict=True))
        | others
    )


def experts(count, top_k, width):
    return {"n_routed_experts": count, "num_experts_per_tok": top_k, "moe_intermediate_size": width}


QWEN = sizes("qwen3_5", 64, 5120, 24, 4, 256, 248320, intermediate_size=17408, linear_num_value_heads=48)
QWEN_MOE = sizes("qwen3_5_moe", 40, 2048, 16, 2, 256, 248320, **experts(256, 8, 512), mtp_num_hidden_layers=1)
GLM = sizes("glm_moe_dsa", 78, 6144, 64, 64, 64, 154880, **experts(256, 8, 2048), intermediate_size=12288)
GLM |= {"q_lora_rank": 2048, "qk_nope_head_dim": 192, "v_head_dim": 256}
GLM_4 = sizes("glm4_moe", 92, 5120, 96, 8, 128, 151552, **experts(160, 8, 1536), intermediate_size=12288)
GLM_4 |= {"first_k_dense_replace": 3, "attention_bias": True, "use_qk_norm": True}
MINIMAX = sizes("minimax_m2", 62, 3072, 48, 8, 128, 200064, num_local_experts=256, num_experts_per_tok=8)
MINIMAX |= {"intermediate_size": 1536}
GEMMA = sizes("gemma4", 30, 2816, 16, 8, 256, 262144, intermediate_size=2112, sliding_window=1024)
GEMMA_MOE = GEMMA | experts(128, 8, 704) | {"enable_moe_block": True, "hidden_size_per_layer_input": 0}
GEMMA_MOE |= {"attention_k_eq_v": True, "num_global_key_value_heads": 2}
GEMMA_SMALL = GEMMA | sizes("gemma4", 30, 1536, 8, 1, 256, 262144, intermediate_size=6144)
GEMMA_SMALL |= {"num_kv_shared_layers": 12, "use_double_wide_mlp": True}
NEMOTRON = sizes("nemotron_h", 52, 2688, 32, 2, 128, 131072, **experts(128, 6, 1856), mamba_num_heads=64)
NEMOTRON |= {"hybrid_override_pattern": "MEMEM*E" * 5 + "MEMEMEM*EMEMEMEME"}
NEMOTRON |= {"moe_shared_expert_intermediate_size": 3712}
V4 = sizes("deepseek_v4", 43, 4096, 64, 1, 512, 129280, **experts(256, 6, 2048), expert_dtype="fp4")
V4 |= {"compress_ratios": [0, 0, *[4, 128] * 20, 4]}
# As transformers 5.17 counts them.
COUNTS = [
    (QWEN, 26_895_998_464),
    (QWEN_MOE, 34_660_610_688),
    (GLM, 743_911_199_232),
    (GLM | {"index_topk_freq": 4, "index_skip_topk_offset": 3}, 743_377_000_704),
    (GLM_4, 352_797_829_024 - 89 * 160),  # its checkpoint, less the routers' biases, which are buffers
    (MINIMAX, 228_689_748_992),
    (GEMMA_MOE, 25_233_141_760),
    (GEMMA_SMALL, 3_877_356_288),
    (NEMOTRON, 31_577_937_344),
    (NEMOTRON | {"moe_latent_size": 1024}, 13_520_147_904),
    (V4, 284_332_230_231),
]


@pytest.fixture
def saved(tmp_path):
    def save(config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return tmp_path

    return save


@pytest.mark.parametrize(("config", "params"), COUNTS)
def test_parameters(saved, config, params):
    model = load_model(saved(config))
    assert (model.total_params, model.warnings) == (pytest.approx(params, rel=1e-5), ())


@pytest.mark.parametrize(
    ("config", "bytes_a_token"),
    [
        (QWEN, 16 * 2 * 4 * 256 * 2),
        (NEMOTRON, 6 * 2 * 2 * 128 * 2),
        (GEMMA_MOE, 5 * 2 * 2 * 512 * 2),
        (GEMMA_SMALL, 3 * 2 * 512 * 2),
        (V4, 21 * (512 + 128) * 2 // 4 + 20 * 512 * 2 // 128),
    ],
)
def test_only_some_layers_grow_with_the_context(saved, config, bytes_a_token):
    model = load_model(saved(config))
    assert model.kv_cache_bytes(16384) - model.kv_cache_bytes(8192) == 8192 * bytes_a_token


def test_a_state_has_its_size_from_the_first_token(saved):
    state, convolution = 48 * 128 * 128 * 4, 3 * (2 * 16 + 48) * 128 * 2
    assert load_model(saved(QWEN)).kv_cache_bytes(0) == 48 * (state + convolution)


@pytest.mark.parametrize("config", [config for config, _ in COUNTS[1:]])
@pytest.mark.parametrize(
    ("chip", "step"), [("ascend-910b2", {"kv_len": 4096}), ("h100-sxm", {"q_len": 200, "fuse": True})]
)
def test_a_step_does_at_least_its_weights_work_on_each_rank(saved, config, chip, step):
    result, model = cubevec.model(saved(config), chip=chip, tp=2, **step), load_model(saved(config))
    assert 0.5 <= result.weight_bytes / model.weight_bytes < 0.52
    in_layers = model.active_params - model.embedding_params - model.lm_head.params
    assert result.tflops * result.time_us * 1e6 > 0.95 * in_layers * result.q_len


def test_drafting_checks_the_drafts_and_runs_the_draft_layer_for_each(saved):
    given = {"chip": "h100-sxm", "batch": 4, "kv_len": 2048}
    plain, drafting = (cubevec.model(saved(QWEN_MOE), **given, **keys) for keys in ({}, {"draft_tokens": 2}))
    assert (drafting.q_len, drafting.phase, drafting.total_params) == (3, "decode", plain.total_params)
    assert sum(op.count for op in drafting.ops if op.name.startswith("draft.lm_head")) == 2
    assert drafting.kv_cache_bytes - plain.kv_cache_bytes == 4 * 2048 * 2 * 2 * 256 * 2
    assert drafting.weight_bytes - plain.weight_bytes > 256 * 3 * 512 * 2048 * 2
    with pytest.raises(InputError, match="no multi-token-prediction layer"):
        cubevec.model(saved(QWEN), **given, draft_tokens=1)


def test_a_skip_list_finds_modules_by_the_familys_own_names(saved):
    fp8 = {"quant_method": "fp8", "modules_to_not_convert": ["backbone.layers.0.mixer.in_proj"]}
    layers = load_model(saved(NEMOTRON | {"quantization_config": fp8})).layers
    assert [layers[at].attention.inputs.w_dtype.name for at in (0, 2)] == ["bf16", "fp8_e4m3"]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (NEMOTRON | {"hybrid_override_pattern": "X" * 52}, "'X' is not a kind of layer"),
        (QWEN | {"layer_types": ["full_attention", "linear_attention"]}, "lists 2 layers"),
        (V4 | {"compress_ratios": None}, "compress_ratios: is missing"),
    ],
)
def test_a_list_of_layers_that_cannot_be_read_is_refused(saved, config, said):
    with pytest.raises(InputError, match=said):
        load_model(saved(config))
