"""What a Hugging Face config means in each family of models. Defaults are those of transformers 5."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.models.json_file import Section
from cubevec.importers.models.shape import ModelShape
from cubevec.reading.limits import MAX_EXPERTS, MAX_LAYERS
from cubevec.reading.schema import parse

Fields = dict[str, Any]


def _layers(config: Section) -> range:
    return range(config.whole("num_hidden_layers", most=MAX_LAYERS))


def _one_for_each_layer(config: Section, key: str, values: list[Any]) -> list[Any]:
    """A longer list is what is left when a user cuts `num_hidden_layers` down."""
    layers = len(_layers(config))
    if values and len(values) < layers:
        raise config.fault(key, f"lists {len(values)} layers, but num_hidden_layers is {layers}")
    return values[:layers]


def _full_layers(config: Section, is_full_by_default: Callable[[int], bool]) -> list[int]:
    kinds = _one_for_each_layer(config, "layer_types", config.words("layer_types"))
    if unknown := set(kinds) - {"full_attention", "sliding_attention", "chunked_attention"}:
        raise config.fault("layer_types", f"'{min(unknown)}' is not a kind of layer that cubevec knows")
    return [i for i in _layers(config) if (kinds[i] == "full_attention" if kinds else is_full_by_default(i))]


def _attention(config: Section, **fields: Any) -> Fields:
    heads = config.whole("num_attention_heads")
    bias = config.flag("attention_bias")
    return {
        "heads": heads,
        "kv_heads": config.whole("num_key_value_heads", heads),
        "head_dim": config.whole("head_dim", config.whole("hidden_size") // heads),
        "qkv_bias": bias,
        "o_bias": bias,
    } | fields


def _windowed(config: Section, is_full: Callable[[int], bool] = lambda _: False) -> Fields:
    return {"window": config.optional_size("sliding_window"), "full_layers": _full_layers(config, is_full)}


def _dense(config: Section, attention: Fields) -> Fields:
    return {"attention": attention, "mlp_width": config.whole("intermediate_size")}


def _mixture(config: Section, width_key: str, dense_width_key: str = "", **fields: Any) -> Fields:
    count_key = next(filter(config.has, ("n_routed_experts", "num_local_experts")), "num_experts")
    top_k_key = next(filter(config.has, ("num_experts_per_tok", "experts_per_token")), "num_experts_per_tok")
    moe = {
        "experts": config.whole(count_key, most=MAX_EXPERTS),
        "top_k": config.whole(top_k_key),
        "width": config.whole(width_key),
    }
    config.pass_over(dense_width_key)  # which a model without dense layers still states
    for key, value in (("num_experts", moe["experts"]), ("experts_per_token", moe["top_k"])):
        if config.values.get(key) == value:  # stated twice
            config.pass_over(key)
    dense_width = config.whole(dense_width_key) if fields.get("dense_layers") else None
    return {"moe": moe | fields, "mlp_width": dense_width}


def _llama(config: Section) -> Fields:
    return _dense(config, _attention(config)) | {"mlp_bias": config.flag("mlp_bias")}


def _mistral_attention(config: Section) -> Fields:
    return _attention(config, qkv_bias=False, o_bias=False, **_windowed(config))


def _mistral(config: Section) -> Fields:
    return _dense(config, _mistral_attention(config))


def _mixtral(config: Section) -> Fields:
    return {"attention": _mistral_attention(config)} | _mixture(config, "intermediate_size")


def _qwen_window(config: Section, is_full: Callable[[int, int], bool]) -> Fields:
    """`is_full` takes a layer's index and `max_window_layers`."""
    if not config.flag("use_sliding_window"):
        config.pass_over("sliding_window", "max_window_layers", "layer_types")
        return {}
    max_window_layers = config.whole("max_window_layers", 28, least=0)
    windowed = config.with_defaults({"sliding_window": 4096})
    return _windowed(windowed, lambda layer: is_full(layer, max_window_layers))


def _qwen2(config: Section) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer < limit)
    return _dense(config, _attention(config, qkv_bias=True, o_bias=False, **window))


def _qwen3(config: Section) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer < limit)
    return _dense(config, _attention(config, qk_norm="weighted", **window))


def _qwen_mixture(config: Section, **fields: Any) -> Fields:
    step, only_mlp = config.whole("decoder_sparse_step", 1), set(config.wholes("mlp_only_layers"))
    dense_layers = [i for i in _layers(config) if i in only_mlp or (i + 1) % step]
    return _mixture(config, "moe_intermediate_size", "intermediate_size", dense_layers=dense_layers, **fields)


def _qwen2_moe(config: Section) -> Fields:
    window = _qwen_window(config, lambda layer, limit: layer % 2 == 1 or layer >= limit)
    attention = _attention(config, qkv_bias=config.flag("qkv_bias", True), o_bias=False, **window)
    shared_width = config.whole("shared_expert_intermediate_size", 5632, least=0)
    return {"attention": attention} | _qwen_mixture(config, shared_width=shared_width, shared_gate=True)


def _qwen3_moe(config: Section) -> Fields:
    window = _qwen_window(config, lambda layer, limit: False)
    config.pass_over("use_qk_norm")
    return {"attention": _attention(config, qk_norm="weighted", **window)} | _qwen_mixture(config)


def _gpt_oss(config: Section) -> Fields:
    attention = _attention(config, sinks=True, **_windowed(config, lambda layer: layer % 2 == 1))
    return {"attention": attention} | _mixture(config, "intermediate_size", bias=True)


def _llama4(config: Section) -> Fields:
    layers = _layers(config)
    # In spite of its name, `no_rope_layers` holds a 1 for each layer that has RoPE.
    has_rope = _one_for_each_layer(config, "no_rope_layers", config.wholes("no_rope_layers"))
    interval = config.whole("no_rope_layer_interval", 4)
    no_rope_layers = [i for i in layers if not (has_rope[i] if has_rope else (i + 1) % interval)]
    attention = _attention(
        config,
        qk_norm="weightless" if config.flag("use_qk_norm", True) else "none",
        chunk=config.optional_size("attention_chunk_size"),
        full_layers=_full_layers(config, no_rope_layers.__contains__),
        no_rope_layers=no_rope_layers,
    )
    step = config.whole("interleave_moe_layer_step", 1)
    moe_layers = set(config.wholes("moe_layers") if config.has("moe_layers") else layers[step - 1 :: step])
    return {"attention": attention} | _mixture(
        config,
        "intermediate_size",
        "intermediate_size_mlp",
        shared_width=config.whole("intermediate_size"),
        dense_layers=[i for i in layers if i not in moe_layers],
    )


def _deepseek_dense_layers(config: Section) -> list[int]:
    if kinds := _one_for_each_layer(config, "mlp_layer_types", config.words("mlp_layer_types")):
        config.pass_over("first_k_dense_replace", "moe_layer_freq")
        return [i for i, kind in enumerate(kinds) if kind != "sparse"]
    first_moe, step = config.whole("first_k_dense_replace", least=0), config.whole("moe_layer_freq", 1)
    return [i for i in _layers(config) if i < first_moe or i % step]


def _deepseek(config: Section) -> Fields:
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
    return {"latent_attention": attention} | _mixture(
        config,
        "moe_intermediate_size",
        "intermediate_size",
        shared_width=config.whole("n_shared_experts", 0, least=0) * config.whole("moe_intermediate_size"),
        dense_layers=_deepseek_dense_layers(config),
    )


def _deepseek_v2(config: Section) -> Fields:
    return _deepseek(config) | {"mlp_bias": config.flag("mlp_bias")}


@dataclass(frozen=True)
class _Family:
    read: Callable[[Section], Fields]
    defaults: Mapping[str, Any] = field(default_factory=dict)


def _heads(kv_heads: int, head_dim: int | None = None, **others: Any) -> Fields:
    return {"num_key_value_heads": kv_heads, "head_dim": head_dim, **others}


_DEEPSEEK_V3 = {"first_k_dense_replace": 3, "n_shared_experts": 1}
_FAMILIES = {
    "llama": _Family(_llama),
    "llama4": _Family(_llama4, _heads(8, 128, attention_chunk_size=8192, intermediate_size_mlp=16384)),
    "mistral": _Family(_mistral, _heads(8, sliding_window=4096)),
    "ministral": _Family(_mistral, _heads(8, sliding_window=4096)),
    "mistral3": _Family(_mistral, _heads(8, 128)),
    "ministral3": _Family(_mistral, _heads(8, 128)),
    "mixtral": _Family(_mixtral, _heads(8, num_experts_per_tok=2)),
    "qwen2": _Family(_qwen2, _heads(32)),
    "qwen2_vl": _Family(_qwen2, _heads(8, max_window_layers=80)),
    "qwen2_5_vl": _Family(_qwen2, _heads(8, max_window_layers=80)),
    "qwen2_moe": _Family(_qwen2_moe, _heads(16)),
    "qwen3": _Family(_qwen3, _heads(32, 128)),
    "qwen3_vl": _Family(_qwen3, _heads(32, 128)),
    "qwen3_moe": _Family(_qwen3_moe, _heads(4)),
    "qwen3_vl_moe": _Family(_qwen3_moe, _heads(16)),
    "gpt_oss": _Family(_gpt_oss, _heads(8, 64, sliding_window=128, attention_bias=True)),
    "deepseek_v2": _Family(_deepseek_v2, {"first_k_dense_replace": 0, "n_shared_experts": 2}),
    "deepseek_v3": _Family(_deepseek, _DEEPSEEK_V3),
    "deepseek_v32": _Family(_deepseek, _DEEPSEEK_V3 | {"index_topk": 2048}),
    "kimi_k2": _Family(_deepseek, _DEEPSEEK_V3),
    "kimi_k25": _Family(_deepseek, _DEEPSEEK_V3),
    "kimi_vl": _Family(_deepseek, _DEEPSEEK_V3),
}


def _stem(name: str) -> str:
    """One spelling for a `model_type` (qwen3_moe) and its class (Qwen3MoeForCausalLM)."""
    stem = name.lower().replace("_", "")
    for ending in ("forcausallm", "forconditionalgeneration", "text"):
        stem = stem.removesuffix(ending)
    return stem


_FAMILY_NAMES = {_stem(name): name for name in _FAMILIES}
_TIED_BY_DEFAULT = (_stem("mistral3"), _stem("kimi_k25"))
_TIED_BY_TEXT_CONFIG = (_stem("qwen2_vl"), _stem("qwen2_5_vl"))


def _family_name(config: Section, text: Section) -> str:
    """Every name that the config gives itself must be known. The innermost `model_type` decides."""
    names = [
        name
        for part in (text, config)
        for name in (part.word("model_type"), *part.words("architectures"))
        if name
    ]
    if not names:
        raise InputError(
            f"{config.where}: no 'model_type' or 'architectures'; is this a model's config.json?"
        )
    if unknown := [f"'{name}'" for name in dict.fromkeys(names) if _stem(name) not in _FAMILY_NAMES]:
        raise InputError(
            f"{config.where}: the architecture {' / '.join(unknown)} is not one that cubevec knows "
            f"({', '.join(_FAMILIES)}); describe the model in a YAML file instead (see docs/models.md)"
        )
    return _FAMILY_NAMES[_stem(names[0])]


def _dtype(config: Section, text: Section) -> str:
    stated = [part.word(key) for part in (text, config) for key in ("dtype", "torch_dtype")]
    return next((name for name in stated if name not in ("", "auto")), "bf16")


def _ties_embeddings(config: Section, text: Section) -> bool:
    """The outer config decides where it speaks, since the model that it describes holds lm_head."""
    outer = _stem(config.word("model_type") or next(iter(config.words("architectures")), ""))
    inner = text.flag("tie_word_embeddings", outer in _TIED_BY_DEFAULT)
    return config.flag("tie_word_embeddings", inner) or (inner and outer in _TIED_BY_TEXT_CONFIG)


def shape_of(config: Section, text: Section, name: str) -> ModelShape:
    """The sizes of the model that `config` describes. `text` is its part for the text decoder."""
    family_name = _family_name(config, text)
    family = _FAMILIES[family_name]
    if text.values.get("layer_types") == ["full_attention"] * len(_layers(text)):
        text.pass_over("layer_types")
    fields = {
        "name": name,
        "architecture": family_name,
        "layers": len(_layers(text)),
        "hidden": text.whole("hidden_size"),
        "vocab": text.whole("vocab_size"),
        "draft_vocab": text.optional_size("draft_vocab_size"),
        "tied_embeddings": _ties_embeddings(config, text),
        "max_positions": text.optional_size("max_position_embeddings"),
        "dtype": _dtype(config, text),
    }
    return parse(ModelShape, fields | family.read(text.with_defaults(family.defaults)), config.where)
