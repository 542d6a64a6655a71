"""The part of a model that one chip holds, itself as a Model."""

from dataclasses import replace

from cubevec.errors import InputError
from cubevec.graph.model.description import (
    DenseMlp,
    GroupedQueryAttention,
    LatentAttention,
    Layer,
    Linear,
    Model,
    MoeMlp,
)
from cubevec.graph.model.step import ModelStep


def shard(model: Model, step: ModelStep) -> Model:
    """The largest part. Norms, routers, MLA's down-projections and its cache are whole on every chip."""
    valid = tensor_parallel_sizes(model)
    if step.tp not in valid:
        raise InputError(
            f"tp: {step.tp} does not split the attention heads of {model.name} evenly; "
            f"choose from {', '.join(map(str, valid))}"
        )
    experts = min((layer.mlp.experts for layer in model.layers if isinstance(layer.mlp, MoeMlp)), default=1)
    if step.ep > experts:
        has = f"{experts} experts" if experts > 1 else "no experts"
        raise InputError(f"ep: {model.name} has {has} to spread over {step.ep} chips; lower ep, or use dp")
    parts = {
        layer: Layer(_attention(layer.attention, step.tp), _mlp(layer.mlp, step))
        for layer in dict.fromkeys(model.layers)
    }
    lm_head = _by_outputs(model.lm_head, step.tp)
    layers = tuple(parts[layer] for layer in model.layers)
    return replace(model, vocab=-(-model.vocab // step.tp), layers=layers, lm_head=lm_head)


def tensor_parallel_sizes(model: Model) -> list[int]:
    """Those that give each chip whole heads. With more chips than KV heads, these are copied."""
    attention = model.layers[0].attention
    kv_heads = attention.kv_heads if isinstance(attention, GroupedQueryAttention) else 1
    sizes = range(1, min(attention.heads, 1024) + 1)
    return [tp for tp in sizes if attention.heads % tp == 0 and max(tp, kv_heads) % min(tp, kv_heads) == 0]


def _by_outputs(linear: Linear, parts: int) -> Linear:
    return replace(linear, n=-(-linear.n // parts))


def _by_inputs(linear: Linear, parts: int) -> Linear:
    return replace(linear, k=-(-linear.k // parts))


def _attention(
    whole: GroupedQueryAttention | LatentAttention, tp: int
) -> GroupedQueryAttention | LatentAttention:
    heads, o = whole.heads // tp, _by_inputs(whole.o, tp)
    if isinstance(whole, LatentAttention):
        return replace(
            whole, heads=heads, q_b=_by_outputs(whole.q_b, tp), kv_b=_by_outputs(whole.kv_b, tp), o=o
        )
    kv_heads = max(1, whole.kv_heads // tp)
    qkv = replace(whole.qkv, n=(heads + 2 * kv_heads) * whole.head_dim)
    return replace(whole, heads=heads, kv_heads=kv_heads, qkv=qkv, o=o)


def _dense(whole: DenseMlp, parts: int) -> DenseMlp:
    down = _by_inputs(whole.down, parts)
    return DenseMlp(down.k, replace(whole.gate_up, n=2 * down.k), down)


def _mlp(whole: DenseMlp | MoeMlp, step: ModelStep) -> DenseMlp | MoeMlp:
    if isinstance(whole, DenseMlp):
        return _dense(whole, step.tp)
    expert = _dense(DenseMlp(whole.width, whole.gate_up, whole.down), step.expert_tp)
    held = -(-whole.experts // step.ep)
    return replace(
        whole,
        width=expert.width,
        gate_up=replace(expert.gate_up, count=held),
        down=replace(expert.down, count=held),
        shared=whole.shared and _dense(whole.shared, step.tp),
    )
