"""The families whose layers differ in kind. Each function lists the parts of every layer."""

from cubevec.importers.models.config_parts import (
    Fields,
    attention_of,
    kinds_of,
    known_kinds,
    layers_of,
    mixture_of,
    mlps_of,
    one_for_each_layer,
    stacked,
)
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.uniform_families import deepseek, qwen_mixture

_NEMOTRON_LETTERS = {"M": "mamba", "E": "moe", "*": "attention", "-": "mlp"}
_NEMOTRON_SYNONYMS = {"linear_attention": "mamba", "full_attention": "attention"}
_V4_KINDS = {"sliding_attention": 0, "compressed_sparse_attention": 4, "heavily_compressed_attention": 128}
_V4_INDEXED = "compressed_sparse_attention"


def with_layer_count(config: JsonObject) -> JsonObject:
    """Nemotron's list of layers may be all that gives their number."""
    listed = config.values.get("layers_block_type") or config.values.get("hybrid_override_pattern")
    return (
        config.with_defaults({"num_hidden_layers": len(listed)}) if isinstance(listed, list | str) else config
    )


def _qwen_hybrid(config: JsonObject, mlps: Fields) -> Fields:
    config.pass_over("attn_output_gate", "mlp_only_layers", "use_sliding_window")
    attention = {"attention": attention_of(config, qk_norm="weighted", gated=True)}
    recurrence = {
        "kind": "gated_delta",
        "heads": config.whole("linear_num_value_heads", 32),
        "key_heads": config.whole("linear_num_key_heads", 16),
        "head_dim": config.whole("linear_key_head_dim", 128),
        "v_head_dim": config.whole("linear_value_head_dim", 128),
        "taps": config.whole("linear_conv_kernel_dim", 4),
        "state_dtype": config.word("mamba_ssm_dtype", "fp32"),
    }
    kinds = kinds_of(config, "layer_types", ("full_attention", "linear_attention"))
    interval = config.whole("full_attention_interval", 4)
    is_full = [kinds[i] == "full_attention" if kinds else (i + 1) % interval == 0 for i in layers_of(config)]
    layers = [
        [attention if full else {"recurrence": recurrence}, mlp]
        for full, mlp in zip(is_full, mlps_of(config, mlps), strict=True)
    ]
    return stacked(layers, draft=[attention, layers[-1][1]])


def qwen3_5(config: JsonObject) -> Fields:
    return _qwen_hybrid(config, {"mlp_width": config.whole("intermediate_size")})


def qwen3_5_moe(config: JsonObject) -> Fields:
    shared_width = config.whole("shared_expert_intermediate_size", 512, least=0)
    return _qwen_hybrid(config, qwen_mixture(config, shared_width=shared_width, shared_gate=True))


def _nemotron_kinds(config: JsonObject, list_key: str, pattern_key: str) -> list[str]:
    pattern, listed = config.word(pattern_key), config.words(list_key)
    kinds = [_NEMOTRON_SYNONYMS.get(kind, kind) for kind in listed]
    kinds = kinds or [_NEMOTRON_LETTERS.get(letter, letter) for letter in pattern]
    return known_kinds(config, list_key if listed else pattern_key, kinds, _NEMOTRON_LETTERS.values())


def _nemotron_part(config: JsonObject, kind: str) -> Fields:
    if kind == "attention":
        return {kind: attention_of(config, no_rope_layers=list(layers_of(config)))}
    if kind == "mlp":
        return {
            kind: {
                "width": config.whole("intermediate_size"),
                "gated": False,
                "bias": config.flag("mlp_bias"),
            }
        }
    if kind == "moe":
        own: Fields = {"gated": False, "latent_width": config.optional_size("moe_latent_size")}
        shared_width = config.whole("moe_shared_expert_intermediate_size", 7688, least=0)
        return {kind: mixture_of(config, "moe_intermediate_size", shared_width=shared_width, **own)[kind]}
    recurrence = {
        "kind": "mamba2",
        "heads": config.whole("mamba_num_heads", 128),
        "key_heads": config.whole("n_groups", config.whole("mamba_n_groups", 8)),
        "head_dim": config.whole("ssm_state_size", 128),
        "v_head_dim": config.whole("mamba_head_dim", 64),
        "taps": config.whole("conv_kernel", config.whole("mamba_d_conv", 4)),
        "bias": config.flag("use_bias"),
        "state_dtype": config.word("mamba_ssm_cache_dtype", "fp32"),
    }
    return {"recurrence": recurrence}


def nemotron_h(config: JsonObject) -> Fields:
    config.pass_over("chunk_size", "expand", "use_conv_bias", "use_mamba_kernels", "intermediate_size")
    config.pass_over(
        "moe_intermediate_size", "moe_shared_expert_intermediate_size", "moe_shared_expert_overlap"
    )
    config.pass_over("n_routed_experts", "num_experts_per_tok")
    config.pass_over("n_shared_experts", "num_logits_to_keep", "rescale_prenorm_residual")
    kinds = _nemotron_kinds(config, "layers_block_type", "hybrid_override_pattern")
    if not kinds:
        raise config.fault("hybrid_override_pattern", "is missing; add it")
    kinds = one_for_each_layer(config, "hybrid_override_pattern", kinds)
    drafting = _nemotron_kinds(config, "mtp_layers_block_type", "mtp_hybrid_override_pattern") or kinds[-1:]
    parts = {kind: _nemotron_part(config, kind) for kind in {*kinds, *drafting}}
    return stacked([[parts[kind]] for kind in kinds], draft=[parts[kind] for kind in drafting])


def _gemma4_attentions(config: JsonObject) -> list[Fields]:
    layers = layers_of(config)
    kinds = kinds_of(config, "layer_types", ("full_attention", "sliding_attention"))
    local = attention_of(config, qk_norm="weighted", norms_after=1)
    full = local | {"head_dim": config.whole("global_head_dim", 512)}
    global_heads = config.whole("num_global_key_value_heads", local["kv_heads"])
    if config.flag("attention_k_eq_v"):
        full |= {"kv_heads": global_heads, "keys_and_values": "one_projection"}
    local["window"] = config.optional_size("sliding_window")
    is_full = [i == layers[-1] or (kinds[i] == "full_attention" if kinds else i % 6 == 5) for i in layers]
    attentions, by_layer = [full if each else local for each in is_full], config.section("per_layer_config")
    for key in by_layer.values:
        own = by_layer.section(key)
        if not key.isdecimal() or own.values.keys() - {"head_dim", "num_key_value_heads"}:
            raise by_layer.fault(key, "must be a layer's number, with its head_dim or num_key_value_heads")
        if (layer := int(key)) in layers:
            sizes = {"head_dim": own.whole("head_dim", local["head_dim"])}
            sizes["kv_heads"] = own.whole("num_key_value_heads", local["kv_heads"])
            attentions[layer] = attentions[layer] | sizes
    return attentions


def gemma4(config: JsonObject) -> Fields:
    """Its dense MLP beside the experts is a shared expert, and a layer's own input is a third part."""
    config.pass_over("use_bidirectional_attention", "hidden_activation", "num_experts", "top_k_experts")
    config.pass_over("moe_intermediate_size")
    first_sharing = len(layers_of(config)) - config.whole("num_kv_shared_layers", 0, least=0)
    input_width, widens = (
        config.whole("hidden_size_per_layer_input", 256, least=0),
        config.flag("use_double_wide_mlp"),
    )
    own_input = [{"mlp": {"width": input_width, "gated": False}}] if input_width else []
    layers = []
    for layer, attention in enumerate(_gemma4_attentions(config)):
        shares = layer >= first_sharing > 0
        width = config.whole("intermediate_size") * (2 if shares and widens else 1)
        mlp: Fields = {"mlp": {"width": width, "norms_after": 1}}
        if config.flag("enable_moe_block"):
            mlp = {
                "moe": mixture_of(config, "moe_intermediate_size", shared_width=width, norms_after=4)["moe"]
            }
        sharing = {"keys_and_values": "shared"} if shares else {}
        layers.append([{"attention": attention | sharing}, mlp, *own_input])
    inputs = {"vocab": config.whole("vocab_size_per_layer_input", 262144, least=0), "width": input_width}
    return stacked(layers) | {"layer_inputs": inputs if input_width else None}


def _has_indexer(config: JsonObject) -> list[bool]:
    interval, offset = config.whole("index_topk_freq", 1), config.whole("index_skip_topk_offset", 2, least=0)
    pattern = one_for_each_layer(
        config, "index_topk_pattern", list("".join(config.words("index_topk_pattern")))
    )
    if kinds := kinds_of(config, "indexer_types", ("full", "shared")):
        return [kind == "full" for kind in kinds]
    if set(pattern) - {"F", "S"}:
        raise config.fault("index_topk_pattern", "must have an F or an S for each layer")
    if pattern:
        return [letter == "F" for letter in pattern]
    return [max(layer - offset + 1, 0) % interval == 0 for layer in layers_of(config)]


def glm_moe_dsa(config: JsonObject) -> Fields:
    """DeepSeek-V3.2's layers, of which some may take an earlier one's choice of tokens."""
    config.pass_over("indexer_rope_interleave", "layer_types")
    fields = deepseek(config)
    own = fields["latent_attention"]
    sharing = own | {"indexer": own["indexer"] | {"shared": True}} if "indexer" in own else own
    layers = [
        [{"latent_attention": own if has_indexer else sharing}, mlp]
        for has_indexer, mlp in zip(_has_indexer(config), mlps_of(config, fields), strict=True)
    ]
    return stacked(layers, draft=[{"latent_attention": own}, layers[-1][1]])


def _v4_ratios(config: JsonObject) -> tuple[list[int], int]:
    """Each layer's, and the one that goes with an indexer."""
    rates = {
        kind: config.section("compress_rates").whole(kind, rate, least=0) for kind, rate in _V4_KINDS.items()
    }
    stated = one_for_each_layer(config, "compress_ratios", config.wholes("compress_ratios"))
    ratios = [rates[kind] for kind in kinds_of(config, "layer_types", _V4_KINDS)] or stated
    if not ratios:
        raise config.fault("compress_ratios", "is missing; add it")
    return ratios, rates[_V4_INDEXED]


def deepseek_v4(config: JsonObject) -> Fields:
    config.pass_over("num_key_value_heads", "num_hash_layers", "hc_sinkhorn_iters", "compress_rope_theta")
    config.pass_over("mlp_layer_types", "intermediate_size")
    plain = {
        "heads": config.whole("num_attention_heads"),
        "head_dim": config.whole("head_dim", 512),
        "rope_head_dim": config.whole("qk_rope_head_dim", 64),
        "q_lora_rank": config.whole("q_lora_rank", 1024),
        "o_groups": config.whole("o_groups", 8),
        "o_lora_rank": config.whole("o_lora_rank", 1024),
        "window": config.whole("sliding_window", 128),
    }
    indexer = {"heads": config.whole("index_n_heads", 64), "head_dim": config.whole("index_head_dim", 128)}
    indexer["top_k"] = config.whole("index_topk", 512)
    moe = mixture_of(config, "moe_intermediate_size")["moe"]
    moe["shared_width"] = config.whole("n_shared_experts", 1, least=0) * moe["width"]
    ratios, indexed = _v4_ratios(config)

    def layer(ratio: int) -> list[Fields]:
        own = {"ratio": ratio or None, "indexer": indexer if ratio == indexed else None}
        return [{"compressed_attention": plain | own}, {"moe": moe}]

    formats = {"experts": "w4a8_mxfp4"} if config.word("expert_dtype") == "fp4" else {}
    streams = config.whole("hc_mult", 4)
    return stacked(list(map(layer, ratios)), draft=layer(0)) | {"streams": streams, "formats": formats}
