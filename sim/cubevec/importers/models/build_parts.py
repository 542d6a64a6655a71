"""From the shape of one part of a layer to the part, with its linears."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from cubevec.graph.model import parts
from cubevec.graph.model.parts import Linear
from cubevec.importers.models import shape as shapes

_KV_PROJECTIONS = {"separate": 2, "one_projection": 1, "shared": 0}


@dataclass(frozen=True)
class PartBuilder:
    """Those of one layer."""

    linear: Callable[..., Linear]
    """It takes a group, a name, n, k, and perhaps a bias and a count, and chooses the formats."""
    hidden: int
    layer: int
    shared_bias: bool

    def part(self, shape: shapes.Shape) -> parts.Mixer | parts.Mlp:
        """The part of that shape."""
        return replace(self._plain(shape), norms_after=shape.norms_after)

    def _plain(self, shape: shapes.Shape) -> parts.Mixer | parts.Mlp:
        match shape:
            case shapes.AttentionShape():
                return self._grouped_query(shape)
            case shapes.LatentAttentionShape():
                return self._latent(shape)
            case shapes.CompressedAttentionShape():
                return self._compressed(shape)
            case shapes.RecurrenceShape():
                return self._recurrence(shape)
            case shapes.MoeShape():
                return self._moe(shape)
        return self._mlp("mlp", shape, self.hidden)

    def _grouped_query(self, shape: shapes.AttentionShape) -> parts.GroupedQueryAttention:
        is_full, rope = self.layer in shape.full_layers, self.layer not in shape.no_rope_layers
        kv_projections = _KV_PROJECTIONS[shape.keys_and_values]
        projected = shape.heads * (1 + shape.gated) + kv_projections * shape.kv_heads
        norm_weights = {"weighted": 1 + bool(kv_projections), "across_heads": shape.heads + shape.kv_heads}
        return parts.GroupedQueryAttention(
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            head_dim=shape.head_dim,
            qkv=self.linear("attention", "qkv", projected * shape.head_dim, self.hidden, shape.qkv_bias),
            o=self.linear("attention", "o", self.hidden, shape.heads * shape.head_dim, shape.o_bias),
            window=None if is_full else shape.window,
            chunk=None if is_full else shape.chunk,
            rope=rope,
            qk_norm=shape.qk_norm in norm_weights or (shape.qk_norm == "weightless" and rope),
            gated=shape.gated,
            kv_projections=kv_projections,
            vector_params=norm_weights.get(shape.qk_norm, 0) * shape.head_dim + shape.heads * shape.sinks,
        )

    def _latent(self, shape: shapes.LatentAttentionShape) -> parts.LatentAttention:
        linear = partial(self.linear, "attention")
        q_rank, kv_rank, index = shape.q_lora_rank, shape.kv_lora_rank, shape.indexer
        q_width = shape.heads * (shape.qk_nope_head_dim + shape.qk_rope_head_dim)
        indexer = None
        if index and not index.shared:
            keys = self.linear("indexer", "index_k", index.head_dim, self.hidden)
            indexer = self._indexer(index, q_rank or self.hidden, keys)
        indexer_norm = 2 * indexer.head_dim if indexer else 0  # a LayerNorm's weight and bias
        return parts.LatentAttention(
            heads=shape.heads,
            q_lora_rank=q_rank,
            kv_lora_rank=kv_rank,
            qk_nope_head_dim=shape.qk_nope_head_dim,
            qk_rope_head_dim=shape.qk_rope_head_dim,
            v_head_dim=shape.v_head_dim,
            q_a=linear("q_a", q_rank, self.hidden, shape.bias) if q_rank else None,
            q_b=linear("q_b", q_width, q_rank) if q_rank else linear("q", q_width, self.hidden),
            kv_a=linear("kv_a", kv_rank + shape.qk_rope_head_dim, self.hidden, shape.bias),
            kv_b=linear("kv_b", shape.heads * (shape.qk_nope_head_dim + shape.v_head_dim), kv_rank),
            o=linear("o", self.hidden, shape.heads * shape.v_head_dim, shape.bias),
            sparse_top_k=index.top_k if index else None,
            indexer=indexer,
            vector_params=(q_rank or 0) + kv_rank + indexer_norm,
        )

    def _indexer(self, shape: shapes.IndexerShape, q_inputs: int, keys: Linear) -> parts.Indexer:
        q = self.linear("indexer", "index_q", shape.heads * shape.head_dim, q_inputs)
        head_weights = self.linear("router", "index_weights", shape.heads, self.hidden)
        return parts.Indexer(shape.heads, shape.head_dim, q, keys, head_weights)

    def _compressed(self, shape: shapes.CompressedAttentionShape) -> parts.CompressedAttention:
        linear, index, width = partial(self.linear, "attention"), shape.indexer, shape.head_dim
        overlap, heads_width = 2 if index else 1, shape.heads * width
        pooled_width = width + (index.head_dim if index else 0) if shape.ratio else 0
        compressor = indexer = None
        if shape.ratio:
            compressor = self.linear("router", "compressor", 2 * overlap * width, self.hidden)
        if index:
            keys = self.linear("router", "index_compressor", 2 * overlap * index.head_dim, self.hidden)
            indexer = self._indexer(index, shape.q_lora_rank, keys)
        place_biases_and_norms = (overlap * (shape.ratio or 0) + 1) * pooled_width
        return parts.CompressedAttention(
            heads=shape.heads,
            head_dim=width,
            rope_head_dim=shape.rope_head_dim,
            window=shape.window,
            ratio=shape.ratio,
            sparse_top_k=index.top_k if index else None,
            q_a=linear("q_a", shape.q_lora_rank, self.hidden),
            q_b=linear("q_b", heads_width, shape.q_lora_rank),
            kv=linear("kv_a", width, self.hidden),
            compressor=compressor,
            indexer=indexer,
            o_a=linear("o_a", shape.o_lora_rank, heads_width // shape.o_groups, False, shape.o_groups),
            o=linear("o", self.hidden, shape.o_groups * shape.o_lora_rank),
            vector_params=shape.q_lora_rank + width + shape.heads + place_biases_and_norms,
        )

    def _recurrence(self, shape: shapes.RecurrenceShape) -> parts.Recurrence:
        linear, delta_rule = partial(self.linear, "recurrence"), shape.kind == "gated_delta"
        values = shape.heads * shape.v_head_dim
        channels = 2 * shape.key_heads * shape.head_dim + values
        others = 2 * shape.heads + shape.v_head_dim if delta_rule else channels + 3 * shape.heads + values
        return parts.Recurrence(
            heads=shape.heads,
            key_heads=shape.key_heads,
            head_dim=shape.head_dim,
            v_head_dim=shape.v_head_dim,
            taps=shape.taps,
            delta_rule=delta_rule,
            state_dtype=shape.state_dtype,
            inputs=linear(
                "inputs", channels + values + shape.heads * (not delta_rule), self.hidden, shape.bias
            ),
            decays=self.linear("router", "decays", 2 * shape.heads, self.hidden) if delta_rule else None,
            o=linear("o", self.hidden, values, shape.bias),
            vector_params=channels * shape.taps + others,
        )

    def _mlp(self, group: str, shape: shapes.MlpShape, outer: int, count: int = 1) -> parts.DenseMlp:
        name, n = ("gate_up", 2 * shape.width) if shape.gated else ("up", shape.width)
        return parts.DenseMlp(
            width=shape.width,
            gate_up=self.linear(group, name, n, outer, shape.bias, count),
            down=self.linear(group, "down", outer, shape.width, shape.bias, count),
        )

    def _moe(self, shape: shapes.MoeShape) -> parts.MoeMlp:
        expert = shapes.MlpShape(width=shape.width, gated=shape.gated, bias=shape.bias)
        routed = self._mlp("experts", expert, shape.latent_width or self.hidden, shape.experts)
        shared = latent = None
        if shape.shared_width:
            own = expert.model_copy(update={"width": shape.shared_width, "bias": self.shared_bias})
            shared = self._mlp("shared_experts", own, self.hidden)
        if narrow := shape.latent_width:
            linear = partial(self.linear, "mlp")
            latent = linear("to_latent", narrow, self.hidden), linear("from_latent", self.hidden, narrow)
        return parts.MoeMlp(
            experts=shape.experts,
            top_k=shape.top_k,
            width=shape.width,
            router=self.linear("router", "router", shape.experts, self.hidden, shape.bias),
            gate_up=routed.gate_up,
            down=routed.down,
            shared=shared,
            shared_gate=self.linear("router", "shared_gate", 1, self.hidden) if shape.shared_gate else None,
            latent=latent,
        )
