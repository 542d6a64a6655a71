"""Sizes, a checkpoint's quantisation and a user's overrides, put together as a Model."""

from collections.abc import Sequence
from functools import partial

from cubevec.graph.model.description import (
    DenseMlp,
    GroupedQueryAttention,
    Indexer,
    LatentAttention,
    Layer,
    Linear,
    Model,
    MoeMlp,
)
from cubevec.importers.models.modules import Place, module_names
from cubevec.importers.models.overrides import Overrides
from cubevec.importers.models.precision import UNQUANTISED, Precision, Quantisation
from cubevec.importers.models.shape import AttentionShape, LatentAttentionShape, ModelShape, MoeShape
from cubevec.number_formats.catalog import FORMATS


def build_model(shape: ModelShape, quantisation: Quantisation, overrides: Sequence[Overrides]) -> Model:
    """Later `overrides` outrank earlier ones, and all outrank the checkpoint."""
    return _Builder(shape, quantisation, overrides).model()


class _Builder:
    def __init__(self, shape: ModelShape, quantisation: Quantisation, overrides: Sequence[Overrides]) -> None:
        self.shape = shape
        self.hidden = shape.hidden
        self.quantisation = quantisation
        self.overrides = overrides
        self.places: list[Place] = []
        self.notes: list[str] = []
        chosen = {key: value for each in overrides for key, value in each.whole_model.items()}
        self.dtype = chosen.get("dtype", shape.dtype)
        self.kv_dtype = (chosen.get("kv_dtype") or quantisation.kv_dtype or self.dtype).for_activations()
        self.value_dtype = (
            None if "kv_dtype" in chosen or shape.latent_attention else quantisation.value_dtype
        )
        if self.value_dtype:
            self.notes.append(
                f"the cache holds {self.kv_dtype.name} keys and {self.value_dtype.name} values; "
                f"its size counts that, but attention is timed as if both were {self.kv_dtype.name}"
            )
        self.head_rows = shape.draft_vocab or shape.vocab
        self.tied_embeddings = shape.tied_embeddings and self.head_rows == shape.vocab
        if shape.draft_vocab:
            self.notes.append(
                f"this is a draft model, whose lm_head has {shape.draft_vocab:,} rows; the weights with "
                "which it reads the target model's hidden states (EAGLE's fc and wider qkv) are left out"
            )
        if self.dtype == FORMATS["fp32"] and "dtype" not in chosen:
            self.notes.append("the checkpoint's dtype is fp32; engines usually serve it with dtype=bf16")

    def model(self) -> Model:
        shape = self.shape
        layers = tuple(Layer(self._attention(index), self._mlp(index)) for index in range(shape.layers))
        lm_head = self._linear(None, "lm_head", "lm_head", self.head_rows, self.hidden)
        idle = [target for each in self.overrides for target in each.idle_targets(self.places)]
        self.notes += [f"this model has no '{target}', so that override changes nothing" for target in idle]
        return Model(
            name=shape.name,
            architecture=shape.architecture,
            hidden=self.hidden,
            vocab=shape.vocab,
            layers=layers,
            lm_head=lm_head,
            tied_embeddings=self.tied_embeddings,
            dtype=self.dtype,
            kv_dtype=self.kv_dtype,
            max_positions=shape.max_positions,
            value_dtype=self.value_dtype,
            notes=tuple(dict.fromkeys(self.notes)),
            warnings=self.quantisation.warnings,
        )

    def _stored_precision(self, place: Place) -> Precision:
        is_embedding = place.group == "lm_head" and self.tied_embeddings
        if is_embedding or place.group in self.quantisation.spared_groups:
            return UNQUANTISED
        parts = [
            self.quantisation.precision_of(names) for names in module_names(place, self.shape.architecture)
        ]
        if len(set(parts)) > 1:
            self.notes.append(
                f"the parts of {place.group}.{place.name} differ in format; all take the widest"
            )
        return max(parts, key=lambda part: (part.w_dtype or self.dtype).bits)

    def _linear(
        self, layer: int | None, group: str, name: str, n: int, k: int, bias: bool = False, count: int = 1
    ) -> Linear:
        place = Place(layer, group, name)
        self.places.append(place)
        precision = self._stored_precision(place)
        for overrides in self.overrides:
            precision = overrides.apply(place, precision)
        w_dtype, a_dtype = precision.w_dtype or self.dtype, precision.a_dtype or self.dtype
        return Linear(group, name, n, k, w_dtype, a_dtype, bias, count)

    def _attention(self, layer: int) -> GroupedQueryAttention | LatentAttention:
        if self.shape.latent_attention:
            return self._latent_attention(layer, self.shape.latent_attention)
        assert self.shape.attention
        return self._grouped_query_attention(layer, self.shape.attention)

    def _grouped_query_attention(self, layer: int, shape: AttentionShape) -> GroupedQueryAttention:
        linear = partial(self._linear, layer, "attention")
        is_full, rope = layer in shape.full_layers, layer not in shape.no_rope_layers
        weighted_norm = shape.qk_norm == "weighted"
        return GroupedQueryAttention(
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            head_dim=shape.head_dim,
            qkv=linear(
                "qkv", (shape.heads + 2 * shape.kv_heads) * shape.head_dim, self.hidden, shape.qkv_bias
            ),
            o=linear("o", self.hidden, shape.heads * shape.head_dim, shape.o_bias),
            window=None if is_full else shape.window,
            chunk=None if is_full else shape.chunk,
            rope=rope,
            qk_norm=weighted_norm or (shape.qk_norm == "weightless" and rope),
            vector_params=2 * shape.head_dim * weighted_norm + shape.heads * shape.sinks,
        )

    def _latent_attention(self, layer: int, shape: LatentAttentionShape) -> LatentAttention:
        linear = partial(self._linear, layer, "attention")
        q_rank, kv_rank = shape.q_lora_rank, shape.kv_lora_rank
        q_width = shape.heads * (shape.qk_nope_head_dim + shape.qk_rope_head_dim)
        indexer_norm = 2 * shape.indexer.head_dim if shape.indexer else 0  # a LayerNorm's weight and bias
        return LatentAttention(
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
            indexer=self._indexer(layer, shape),
            vector_params=(q_rank or 0) + kv_rank + indexer_norm,
        )

    def _indexer(self, layer: int, attention: LatentAttentionShape) -> Indexer | None:
        shape = attention.indexer
        if shape is None:
            return None
        q_inputs = attention.q_lora_rank or self.hidden
        return Indexer(
            heads=shape.heads,
            head_dim=shape.head_dim,
            top_k=shape.top_k,
            q=self._linear(layer, "indexer", "index_q", shape.heads * shape.head_dim, q_inputs),
            k=self._linear(layer, "indexer", "index_k", shape.head_dim, self.hidden),
            head_weights=self._linear(layer, "router", "index_weights", shape.heads, self.hidden),
        )

    def _mlp(self, layer: int) -> DenseMlp | MoeMlp:
        if self.shape.moe and layer not in self.shape.moe.dense_layers:
            return self._moe(layer, self.shape.moe)
        assert self.shape.mlp_width
        return self._swiglu(layer, "mlp", self.shape.mlp_width, self.shape.mlp_bias)

    def _swiglu(self, layer: int, group: str, width: int, bias: bool, count: int = 1) -> DenseMlp:
        return DenseMlp(
            width=width,
            gate_up=self._linear(layer, group, "gate_up", 2 * width, self.hidden, bias, count),
            down=self._linear(layer, group, "down", self.hidden, width, bias, count),
        )

    def _moe(self, layer: int, shape: MoeShape) -> MoeMlp:
        routed = self._swiglu(layer, "experts", shape.width, shape.bias, shape.experts)
        shared = None
        if shape.shared_width:
            shared = self._swiglu(layer, "shared_experts", shape.shared_width, self.shape.mlp_bias)
        gate = partial(self._linear, layer, "router")
        return MoeMlp(
            experts=shape.experts,
            top_k=shape.top_k,
            width=shape.width,
            router=gate("router", shape.experts, self.hidden, shape.bias),
            gate_up=routed.gate_up,
            down=routed.down,
            shared=shared,
            shared_gate=gate("shared_gate", 1, self.hidden) if shape.shared_gate else None,
        )
