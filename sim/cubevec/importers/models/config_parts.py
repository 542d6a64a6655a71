"""What the configs of many families say in the same words."""

from collections.abc import Callable, Collection
from typing import Any

from cubevec.importers.models.json_file import JsonObject
from cubevec.reading.limits import MAX_EXPERTS, MAX_LAYERS

Fields = dict[str, Any]


def layers_of(config: JsonObject) -> range:
    return range(config.whole("num_hidden_layers", most=MAX_LAYERS))


def one_for_each_layer(config: JsonObject, key: str, values: list[Any]) -> list[Any]:
    """A longer list is what is left when a user cuts `num_hidden_layers` down."""
    layers = len(layers_of(config))
    if values and len(values) < layers:
        raise config.fault(key, f"lists {len(values)} layers, but num_hidden_layers is {layers}")
    return values[:layers]


def full_layers_of(config: JsonObject, is_full_by_default: Callable[[int], bool]) -> list[int]:
    kinds = kinds_of(config, "layer_types", ("full_attention", "sliding_attention", "chunked_attention"))
    return [
        i for i in layers_of(config) if (kinds[i] == "full_attention" if kinds else is_full_by_default(i))
    ]


def attention_of(config: JsonObject, **fields: Any) -> Fields:
    heads = config.whole("num_attention_heads")
    bias = config.flag("attention_bias")
    return {
        "heads": heads,
        "kv_heads": config.whole("num_key_value_heads", heads),
        "head_dim": config.whole("head_dim", config.whole("hidden_size") // heads),
        "qkv_bias": bias,
        "o_bias": bias,
    } | fields


def window_of(config: JsonObject, is_full: Callable[[int], bool] = lambda _: False) -> Fields:
    return {"window": config.optional_size("sliding_window"), "full_layers": full_layers_of(config, is_full)}


def dense_of(config: JsonObject, attention: Fields) -> Fields:
    return {"attention": attention, "mlp_width": config.whole("intermediate_size")}


def mixture_of(config: JsonObject, width_key: str, dense_width_key: str = "", **fields: Any) -> Fields:
    count_key = next(filter(config.has, ("n_routed_experts", "num_local_experts")), "num_experts")
    top_k_keys = ("num_experts_per_tok", "experts_per_token", "top_k_experts")
    top_k_key = next(filter(config.has, top_k_keys), top_k_keys[0])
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


def stacked(layers: list[list[Fields]], draft: list[Fields] | None = None) -> Fields:
    """The `parts` and `stack` of a model with these parts in each layer."""
    parts = {repr(part): part for layer in (*layers, draft or []) for part in layer}
    names = {text: f"part {number}" for number, text in enumerate(parts, 1)}
    return {
        "parts": {names[text]: part for text, part in parts.items()},
        "stack": [[names[repr(part)] for part in layer] for layer in layers],
        "draft_parts": draft and [names[repr(part)] for part in draft],
    }


def mlps_of(config: JsonObject, fields: Fields) -> list[Fields]:
    """Each layer's MLP as a part, from what `dense_of` or `mixture_of` gives."""
    moe = dict(fields.get("moe", {}))
    dense_layers = set(moe.pop("dense_layers", ()))
    dense = {"mlp": {"width": fields["mlp_width"]}}
    return [{"moe": moe} if moe and layer not in dense_layers else dense for layer in layers_of(config)]


def kinds_of(config: JsonObject, key: str, known: Collection[str]) -> list[str]:
    """A list with a known word for each layer, or an empty one."""
    return known_kinds(config, key, one_for_each_layer(config, key, config.words(key)), known)


def known_kinds(config: JsonObject, key: str, kinds: list[str], known: Collection[str]) -> list[str]:
    """The kinds of layer that a key lists, if all are known."""
    if unknown := set(kinds) - set(known):
        raise config.fault(key, f"'{min(unknown)}' is not a kind of layer that cubevec knows")
    return kinds
