"""The families whose layers all have one kind of attention and one MLP."""

from collections.abc import Callable
from typing import Any

from cubevec.importers.models.config_parts import (
    Fields,
    attention_of,
    dense_of,
    full_layers_of,
    layers_of,
    mixture_of,
    one_for_each_layer,
    stacked,
    window_of,
)
from cubevec.importers.models.json_file import JsonObject

_GPT2_NAMES = {
    "n_layer": ("num_hidden_layers", 12),
    "n_embd": ("hidden_size", 768),
    "n_head": ("num_attention_heads", 12),
    "n_positions": ("max_position_embeddings", 1024),
}


def with_usual_names(config: JsonObject) -> JsonObject:
    """GPT-2's sizes, under the names that later families gave them."""
    return config.with_defaults(
        {usual: config.whole(own, size) for own, (usual, size) in _GPT2_NAMES.items()}
    )


def gpt2(config: JsonObject) -> Fields:
    config.pass_over(
        "n_ctx", "scale_attn_weights", "scale_attn_by_inverse_layer_idx", "reorder_and_upcast_attn"
    )
    attention = attention_of(config, qkv_bias=True, o_bias=True, no_rope_layers=list(layers_of(config)))
    mlp = {"width": config.whole("n_inner", 4 * config.whole("hidden_size")), "gated": False, "bias": True}
    layer = [{"attention": attention}, {"mlp": mlp}]
    return stacked([layer]) | {"norm_bias": True, "learned_positions": True}


def llama(config: JsonObject) -> Fields:
    return dense_of(config, attention_of(config)) | {"mlp_bias": config.flag("mlp_bias")}


def _mistral_attention(config: JsonObject) -> Fields:
    return attention_of(config, qkv_bias=False, o_bias=False, **window_of(config))


def mistral(config: JsonObject) -> Fields:
    return dense_of(config, _mistral_attention(config))


def mixtral(config: JsonObject) -> Fields:
    return {"attention": _mistral_attention(config)} | mixture_of(config, "intermediate_size")


def _qwen_window(config: JsonObject, is_full: Callable[[int, int], bool]) -> Fields:
    """`is_full` takes a layer's index and `max_window_layers`."""
    if not config.flag("use_sliding_window"):
        config.pass_over("sliding_window", "max_window_layers", "layer_types")
        return {}
    max_window_layers = config.whole("max_window_layers", 28, least=0)
    windowed = config.with_defaults({"sliding_window": 4096})
    return window_of(windowed, lambda layer: is_full(layer, max_window_layers))


def qwen2(config: JsonObject) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer < limit)
    return dense_of(config, attention_of(config, qkv_bias=True, o_bias=False, **window))


def qwen3(config: JsonObject) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer < limit)
    return dense_of(config, attention_of(config, qk_norm="weighted", **window))


def qwen_mixture(config: JsonObject, **fields: Any) -> Fields:
    step, only_mlp = config.whole("decoder_sparse_step", 1), set(config.wholes("mlp_only_layers"))
    dense_layers = [i for i in layers_of(config) if i in only_mlp or (i + 1) % step]
    return mixture_of(
        config, "moe_intermediate_size", "intermediate_size", dense_layers=dense_layers, **fields
    )


def qwen2_moe(config: JsonObject) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer % 2 == 1 or layer >= limit)
    attention = attention_of(config, qkv_bias=config.flag("qkv_bias", True), o_bias=False, **window)
    shared_width = config.whole("shared_expert_intermediate_size", 5632, least=0)
    return {"attention": attention} | qwen_mixture(config, shared_width=shared_width, shared_gate=True)


def qwen3_moe(config: JsonObject) -> Fields:
    window = _qwen_window(config, lambda layer, limit: False)
    config.pass_over("use_qk_norm")
    return {"attention": attention_of(config, qk_norm="weighted", **window)} | qwen_mixture(config)


def gpt_oss(config: JsonObject) -> Fields:
    attention = attention_of(config, sinks=True, **window_of(config, lambda layer: layer % 2 == 1))
    return {"attention": attention} | mixture_of(config, "intermediate_size", bias=True)


def llama4(config: JsonObject) -> Fields:
    layers = layers_of(config)
    # In spite of its name, `no_rope_layers` holds a 1 for each layer that has RoPE.
    has_rope = one_for_each_layer(config, "no_rope_layers", config.wholes("no_rope_layers"))
    interval = config.whole("no_rope_layer_interval", 4)
    no_rope_layers = [i for i in layers if not (has_rope[i] if has_rope else (i + 1) % interval)]
    attention = attention_of(
        config,
        qk_norm="weightless" if config.flag("use_qk_norm", True) else "none",
        chunk=config.optional_size("attention_chunk_size"),
        full_layers=full_layers_of(config, no_rope_layers.__contains__),
        no_rope_layers=no_rope_layers,
    )
    step = config.whole("interleave_moe_layer_step", 1)
    moe_layers = set(config.wholes("moe_layers") if config.has("moe_layers") else layers[step - 1 :: step])
    return {"attention": attention} | mixture_of(
        config,
        "intermediate_size",
        "intermediate_size_mlp",
        shared_width=config.whole("intermediate_size"),
        dense_layers=[i for i in layers if i not in moe_layers],
    )


def _deepseek_dense_layers(config: JsonObject) -> list[int]:
    if kinds := one_for_each_layer(config, "mlp_layer_types", config.words("mlp_layer_types")):
        config.pass_over("first_k_dense_replace", "moe_layer_freq")
        return [i for i, kind in enumerate(kinds) if kind != "sparse"]
    first_moe, step = config.whole("first_k_dense_replace", least=0), config.whole("moe_layer_freq", 1)
    return [i for i in layers_of(config) if i < first_moe or i % step]


def _deepseek_mixture(config: JsonObject) -> Fields:
    return mixture_of(
        config,
        "moe_intermediate_size",
        "intermediate_size",
        shared_width=config.whole("n_shared_experts", 0, least=0) * config.whole("moe_intermediate_size"),
        dense_layers=_deepseek_dense_layers(config),
    )


def deepseek(config: JsonObject) -> Fields:
    config.pass_over("num_key_value_heads", "head_dim", "qk_head_dim")  # they follow from the others
    attention: Fields = {
        "heads": config.whole("num_attention_heads"),
        "q_lora_rank": config.with_defaults({"q_lora_rank": 1536}).optional_size("q_lora_rank"),
        "kv_lora_rank": config.whole("kv_lora_rank", 512),
        "qk_nope_head_dim": config.whole("qk_nope_head_dim", 128),
        "qk_rope_head_dim": config.whole("qk_rope_head_dim", 64),
        "v_head_dim": config.whole("v_head_dim", 128),
        "bias": config.flag("attention_bias"),
    }
    if config.has("index_topk"):
        attention["indexer"] = {
            "heads": config.whole("index_n_heads", 64),
            "head_dim": config.whole("index_head_dim", 128),
            "top_k": config.whole("index_topk"),
        }
    return {"latent_attention": attention} | _deepseek_mixture(config)


def deepseek_v2(config: JsonObject) -> Fields:
    return deepseek(config) | {"mlp_bias": config.flag("mlp_bias")}


def glm4_moe(config: JsonObject) -> Fields:
    qk_norm = "weighted" if config.flag("use_qk_norm") else "none"
    return {"attention": attention_of(config, o_bias=False, qk_norm=qk_norm)} | _deepseek_mixture(config)


def minimax_m2(config: JsonObject) -> Fields:
    config.pass_over("use_qk_norm", "qk_norm_type", "use_routing_bias")
    shared_width = config.whole("shared_intermediate_size", 0, least=0)
    attention = attention_of(config, qk_norm="across_heads")
    return {"attention": attention} | mixture_of(config, "intermediate_size", shared_width=shared_width)
