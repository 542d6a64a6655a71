"""The part of a model that one chip holds, itself as a Model."""

from dataclasses import replace
from typing import TypeVar

from cubevec.arithmetic import ceil_div
from cubevec.errors import InputError
from cubevec.graph.model.description import Layer, Model
from cubevec.graph.model.parts import (
    CompressedAttention,
    DenseMlp,
    GroupedQueryAttention,
    LatentAttention,
    Linear,
    Mixer,
    Mlp,
    MoeMlp,
    Recurrence,
)
from cubevec.graph.model.step import ModelStep
from cubevec.reading.limits import MAX_RANKS

_AnMlp = TypeVar("_AnMlp", DenseMlp, MoeMlp)


def shard(model: Model, step: ModelStep) -> Model:
    """The largest part. Norms, routers, down-projections and a latent cache are whole on every chip."""
    valid = tensor_parallel_sizes(model)
    if step.tp not in valid:
        raise InputError(
            f"tp: {step.tp} does not split the attention heads of {model.name} evenly; "
            f"choose from {', '.join(map(str, valid))}"
        )
    if step.ep > max(1, model.experts):
        has = f"{model.experts} experts" if model.experts > 1 else "no experts"
        raise InputError(f"ep: {model.name} has {has} to spread over {step.ep} chips; lower ep, or use dp")
    if step.draft_tokens and not model.draft:
        raise InputError(f"draft_tokens: {model.name} has no multi-token-prediction layer; remove that key")
    layers = {layer: _layer(layer, step) for layer in dict.fromkeys(model.layers)}
    inputs, draft = model.layer_inputs, model.draft
    return replace(
        model,
        vocab=ceil_div(model.vocab, step.tp),
        layers=tuple(layers[layer] for layer in model.layers),
        lm_head=_by_outputs(model.lm_head, step.tp),
        layer_inputs=inputs and replace(inputs, vocab=ceil_div(inputs.vocab, step.tp)),
        draft=draft and replace(draft, layer=_layer(draft.layer, step)),
        drafts_held=min(draft.copies, step.draft_tokens or 0) if draft else 0,
    )


def tensor_parallel_sizes(model: Model) -> list[int]:
    """Those that give each chip whole heads. With more chips than KV heads, these are copied."""
    counts = {_head_counts(part) for part in model.parts if isinstance(part, Mixer)}
    sizes = range(1, min([MAX_RANKS, *(heads for heads, _ in counts)]) + 1)
    return [
        tp
        for tp in sizes
        if all(heads % tp == 0 and max(tp, shared) % min(tp, shared) == 0 for heads, shared in counts)
    ]


def _head_counts(part: Mixer) -> tuple[int, int]:
    """What must be shared out evenly, and what may be copied instead."""
    match part:
        case GroupedQueryAttention():
            return part.heads, part.kv_heads
        case Recurrence():
            return part.heads, part.key_heads
        case CompressedAttention():
            return part.o_a.count, 1
    return part.heads, 1


def _by_outputs(linear: Linear, parts: int) -> Linear:
    return replace(linear, n=ceil_div(linear.n, parts))


def _by_inputs(linear: Linear, parts: int) -> Linear:
    return replace(linear, k=ceil_div(linear.k, parts))


def _layer(whole: Layer, step: ModelStep) -> Layer:
    parts = (_mixer(part, step.tp) if isinstance(part, Mixer) else _mlp(part, step) for part in whole.parts)
    return replace(whole, parts=tuple(parts))


def _mixer(whole: Mixer, tp: int) -> Mixer:
    part = replace(whole, heads=whole.heads // tp, o=_by_inputs(whole.o, tp))
    match part:
        case LatentAttention():
            return replace(part, q_b=_by_outputs(part.q_b, tp), kv_b=_by_outputs(part.kv_b, tp))
        case CompressedAttention():
            return replace(
                part, q_b=_by_outputs(part.q_b, tp), o_a=replace(part.o_a, count=part.o_a.count // tp)
            )
        case Recurrence():
            key_heads = max(1, part.key_heads // tp)
            by_head = (part.inputs.n - 2 * part.key_heads * part.head_dim) // tp
            inputs = replace(part.inputs, n=by_head + 2 * key_heads * part.head_dim)
            decays = part.decays and _by_outputs(part.decays, tp)
            return replace(part, key_heads=key_heads, inputs=inputs, decays=decays)
    kv_heads = max(1, part.kv_heads // tp)
    projected = part.heads * (1 + part.gated) + part.kv_projections * kv_heads
    return replace(part, kv_heads=kv_heads, qkv=replace(part.qkv, n=projected * part.head_dim))


def _narrowed(whole: _AnMlp, parts: int) -> _AnMlp:
    down = _by_inputs(whole.down, parts)
    gate_up = replace(whole.gate_up, n=whole.gate_up.n // whole.width * down.k)
    return replace(whole, width=down.k, gate_up=gate_up, down=down)


def _mlp(whole: Mlp, step: ModelStep) -> Mlp:
    if isinstance(whole, DenseMlp):
        return _narrowed(whole, step.tp)
    part: MoeMlp = _narrowed(whole, step.expert_tp)
    held = ceil_div(whole.experts, step.ep)
    return replace(
        part,
        gate_up=replace(part.gate_up, count=held),
        down=replace(part.down, count=held),
        shared=whole.shared and _narrowed(whole.shared, step.tp),
    )
