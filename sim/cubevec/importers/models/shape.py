"""The sizes of a model in our own words: what a description file states, and what a config is turned into."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.reading.limits import MAX_EXPERTS, MAX_LAYERS
from cubevec.reading.schema import Count, FormatVersion, Size, Spec, number

LayerCount = Annotated[int, Field(gt=0, le=MAX_LAYERS), BeforeValidator(number)]
ExpertCount = Annotated[int, Field(gt=0, le=MAX_EXPERTS), BeforeValidator(number)]


class AttentionShape(Spec):
    """Grouped-query attention."""

    heads: Size
    kv_heads: Size
    head_dim: Size
    qkv_bias: bool = False
    o_bias: bool = False
    qk_norm: Literal["none", "weighted", "weightless"] = "none"
    sinks: bool = False
    """Each head has a learned logit that joins the softmax."""
    window: Size | None = None
    chunk: Size | None = None
    full_layers: tuple[Count, ...] = ()
    """Layers, counted from 0, that see every token in spite of `window` or `chunk`."""
    no_rope_layers: tuple[Count, ...] = ()

    @model_validator(mode="after")
    def _heads_share_evenly(self) -> Self:
        if self.heads % self.kv_heads:
            raise ValueError(f"{self.heads} heads cannot share {self.kv_heads} key-value heads evenly")
        return self


class IndexerShape(Spec):
    """The selector of sparse attention."""

    heads: Size
    head_dim: Size
    top_k: Size


class LatentAttentionShape(Spec):
    """Multi-head latent attention."""

    heads: Size
    q_lora_rank: Size | None = None
    kv_lora_rank: Size
    qk_nope_head_dim: Size
    qk_rope_head_dim: Size
    v_head_dim: Size
    bias: bool = False
    """On q_a, kv_a and o."""
    indexer: IndexerShape | None = None


class MoeShape(Spec):
    """A mixture of experts."""

    experts: ExpertCount
    top_k: Size
    width: Size
    shared_width: Count = 0
    """The summed width of the shared experts."""
    shared_gate: bool = False
    bias: bool = False
    """On the router and the routed experts."""
    dense_layers: tuple[Count, ...] = ()
    """Layers, counted from 0, that have a dense MLP instead."""

    @model_validator(mode="after")
    def _enough_experts(self) -> Self:
        if self.top_k > self.experts:
            raise ValueError(f"a token cannot go to {self.top_k} of only {self.experts} experts")
        return self


class ModelShape(Spec):
    """A model description file."""

    format_version: FormatVersion = 1
    name: str
    source: str = ""
    """Where the figures come from."""
    architecture: str = "custom"
    layers: LayerCount
    hidden: Size
    vocab: Size
    draft_vocab: Size | None = None
    """The rows of a draft model's lm_head, which scores only the commonest tokens."""
    tied_embeddings: bool = False
    max_positions: Size | None = None
    dtype: Dtype = FORMATS["bf16"]
    attention: AttentionShape | None = None
    latent_attention: LatentAttentionShape | None = None
    mlp_width: Size | None = None
    mlp_bias: bool = False
    moe: MoeShape | None = None
    formats: dict[str, Any] = Field(default_factory=dict)
    """Number formats of groups of modules, written as overrides are."""

    @model_validator(mode="after")
    def _every_layer_is_whole(self) -> Self:
        if (self.attention is None) == (self.latent_attention is None):
            raise ValueError("state exactly one of 'attention' and 'latent_attention'")
        if self.mlp_width is None and (self.moe is None or self.moe.dense_layers):
            raise ValueError("'mlp_width' is missing, and some layers have a dense MLP; add it")
        return self
