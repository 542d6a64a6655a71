"""What a Hugging Face config means in each family of models. Defaults are those of transformers 5."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cubevec.errors import InputError
from cubevec.importers.models import hybrid_families as hybrid
from cubevec.importers.models import uniform_families as uniform
from cubevec.importers.models.config_parts import Fields, layers_of
from cubevec.importers.models.json_file import JsonObject
from cubevec.importers.models.shape import ModelShape
from cubevec.reading.schema import parse


@dataclass(frozen=True)
class _Family:
    read: Callable[[JsonObject], Fields]
    defaults: Mapping[str, Any] = field(default_factory=dict)


def _heads(kv_heads: int, head_dim: int | None = None, **others: Any) -> Fields:
    return {"num_key_value_heads": kv_heads, "head_dim": head_dim, **others}


_DEEPSEEK_V3 = {"first_k_dense_replace": 3, "n_shared_experts": 1}
_FAMILIES = {
    "gpt2": _Family(uniform.gpt2),
    "llama": _Family(uniform.llama),
    "llama4": _Family(uniform.llama4, _heads(8, 128, attention_chunk_size=8192, intermediate_size_mlp=16384)),
    "mistral": _Family(uniform.mistral, _heads(8, sliding_window=4096)),
    "ministral": _Family(uniform.mistral, _heads(8, sliding_window=4096)),
    "mistral3": _Family(uniform.mistral, _heads(8, 128)),
    "ministral3": _Family(uniform.mistral, _heads(8, 128)),
    "mixtral": _Family(uniform.mixtral, _heads(8, num_experts_per_tok=2)),
    "qwen2": _Family(uniform.qwen2, _heads(32)),
    "qwen2_vl": _Family(uniform.qwen2, _heads(8, max_window_layers=80)),
    "qwen2_5_vl": _Family(uniform.qwen2, _heads(8, max_window_layers=80)),
    "qwen2_moe": _Family(uniform.qwen2_moe, _heads(16)),
    "qwen3": _Family(uniform.qwen3, _heads(32, 128)),
    "qwen3_vl": _Family(uniform.qwen3, _heads(32, 128)),
    "qwen3_moe": _Family(uniform.qwen3_moe, _heads(4)),
    "qwen3_vl_moe": _Family(uniform.qwen3_moe, _heads(16)),
    "gpt_oss": _Family(uniform.gpt_oss, _heads(8, 64, sliding_window=128, attention_bias=True)),
    "deepseek_v2": _Family(uniform.deepseek_v2, {"first_k_dense_replace": 0, "n_shared_experts": 2}),
    "deepseek_v3": _Family(uniform.deepseek, _DEEPSEEK_V3),
    "deepseek_v32": _Family(uniform.deepseek, _DEEPSEEK_V3 | {"index_topk": 2048}),
    "kimi_k2": _Family(uniform.deepseek, _DEEPSEEK_V3),
    "kimi_k25": _Family(uniform.deepseek, _DEEPSEEK_V3),
    "kimi_vl": _Family(uniform.deepseek, _DEEPSEEK_V3),
    "minimax_m2": _Family(uniform.minimax_m2, _heads(8, 128)),
    "glm4_moe": _Family(uniform.glm4_moe, _heads(8, first_k_dense_replace=1, n_shared_experts=1)),
    "glm_moe_dsa": _Family(hybrid.glm_moe_dsa, _DEEPSEEK_V3 | {"index_topk": 2048, "index_n_heads": 32}),
    "qwen3_5": _Family(hybrid.qwen3_5, _heads(4, 256)),
    "qwen3_5_moe": _Family(hybrid.qwen3_5_moe, _heads(2, 256)),
    "qwen3_next": _Family(hybrid.qwen3_5_moe, _heads(2, 256)),
    "nemotron_h": _Family(hybrid.nemotron_h, _heads(8, 128)),
    "gemma4": _Family(hybrid.gemma4, _heads(4, 256, sliding_window=512)),
    "deepseek_v4": _Family(hybrid.deepseek_v4),
}


def _stem(name: str) -> str:
    """One spelling for a `model_type` (qwen3_moe) and its class (Qwen3MoeForCausalLM)."""
    stem = name.lower().replace("_", "")
    for ending in ("forcausallm", "forconditionalgeneration", "lmheadmodel", "text"):
        stem = stem.removesuffix(ending)
    return stem


_DRAFT_KEYS = ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules")
_FAMILY_NAMES = {_stem(name): name for name in _FAMILIES}
_TIED_BY_DEFAULT = tuple(map(_stem, ("gpt2", "mistral3", "kimi_k25", "gemma4")))
_TIED_BY_TEXT_CONFIG = (_stem("qwen2_vl"), _stem("qwen2_5_vl"))


def _family_name(config: JsonObject, text: JsonObject) -> str:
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


def _dtype(config: JsonObject, text: JsonObject) -> str:
    stated = [part.word(key) for part in (text, config) for key in ("dtype", "torch_dtype")]
    return next((name for name in stated if name not in ("", "auto")), "bf16")


def _ties_embeddings(config: JsonObject, text: JsonObject) -> bool:
    """The outer config decides where it speaks, since the model that it describes holds lm_head."""
    outer = _stem(config.word("model_type") or next(iter(config.words("architectures")), ""))
    inner = text.flag("tie_word_embeddings", outer in _TIED_BY_DEFAULT)
    return config.flag("tie_word_embeddings", inner) or (inner and outer in _TIED_BY_TEXT_CONFIG)


def shape_of(config: JsonObject, text: JsonObject, name: str) -> ModelShape:
    """The sizes of the model that `config` describes. `text` is its part for the text decoder."""
    family_name = _family_name(config, text)
    family = _FAMILIES[family_name]
    text = uniform.with_usual_names(text) if family_name == "gpt2" else hybrid.with_layer_count(text)
    if text.values.get("layer_types") == ["full_attention"] * len(layers_of(text)):
        text.pass_over("layer_types")
    fields = {
        "name": name,
        "architecture": family_name,
        "layers": len(layers_of(text)),
        "hidden": text.whole("hidden_size"),
        "vocab": text.whole("vocab_size"),
        "draft_vocab": text.optional_size("draft_vocab_size"),
        "tied_embeddings": _ties_embeddings(config, text),
        "max_positions": text.optional_size("max_position_embeddings"),
        "dtype": _dtype(config, text),
        "draft_layers": max(text.whole(key, 0, least=0) for key in _DRAFT_KEYS),
    }
    return parse(ModelShape, fields | family.read(text.with_defaults(family.defaults)), config.where)
