"""The sizes of a model in our own words: what a description file states, and what a config is turned into."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.reading.limits import MAX_EXPERTS, MAX_LAYERS
from cubevec.reading.schema import Count, FormatVersion, Size, Spec, number

LayerCount = Annotated[int, Field(gt=0, le=MAX_LAYERS), BeforeValidator(number)]
ExpertCount = Annotated[int, Field(gt=0, le=MAX_EXPERTS), BeforeValidator(number)]


class _PartShape(Spec):
    norms_after: Annotated[Count, Field(le=8)] = 0
    """Norms between its result and the add."""


class AttentionShape(_PartShape):
    """Grouped-query attention."""

    heads: Size
    kv_heads: Size
    head_dim: Size
    qkv_bias: bool = False
    """The three input projections have biases."""
    o_bias: bool = False
    """So has the output projection."""
    qk_norm: Literal["none", "weighted", "weightless", "across_heads"] = "none"
    """How queries and keys are normalised."""
    gated: bool = False
    """A projection as wide as the queries gates the heads' results."""
    keys_and_values: Literal["separate", "one_projection", "shared"] = "separate"
    """`shared` reads an earlier layer's cache."""
    sinks: bool = False
    """Each head has a learned logit that joins the softmax."""
    window: Size | None = None
    chunk: Size | None = None
    """A query sees only the tokens of its own chunk of this length."""
    full_layers: tuple[Count, ...] = ()
    """Layers, counted from 0, that see every token in spite of `window` or `chunk`."""
    no_rope_layers: tuple[Count, ...] = ()
    """Layers, counted from 0, without rotary embedding."""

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
    shared: bool = False
    """The layer takes an earlier layer's choice, and has no indexer of its own."""


class LatentAttentionShape(_PartShape):
    """Multi-head latent attention."""

    heads: Size
    q_lora_rank: Size | None = None
    kv_lora_rank: Size
    """The width of the cached latent."""
    qk_nope_head_dim: Size
    """The part of a head that is not rotated."""
    qk_rope_head_dim: Size
    """The part that is."""
    v_head_dim: Size
    bias: bool = False
    """On q_a, kv_a and o."""
    indexer: IndexerShape | None = None


class CompressedAttentionShape(_PartShape):
    """Attention over a window of tokens, and over one vector for every `ratio` tokens before."""

    heads: Size
    head_dim: Size
    rope_head_dim: Size
    """The part of a head that is rotated."""
    q_lora_rank: Size
    o_groups: Size
    """The groups of heads that are first projected on their own."""
    o_lora_rank: Size
    """The width to which each group is projected."""
    window: Size
    ratio: Size | None = None
    """Without it, the layer has only the window."""
    indexer: IndexerShape | None = None
    """With one, each vector also covers the tokens of the one before."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.heads % self.o_groups:
            raise ValueError(f"{self.heads} heads do not make {self.o_groups} equal groups")
        if self.indexer and (self.indexer.shared or not self.ratio):
            raise ValueError("an indexer here needs a ratio, and cannot be shared")
        return self


class RecurrenceShape(_PartShape):
    """A gated delta net, or Mamba-2, whose state size is `head_dim` and whose groups are `key_heads`."""

    kind: Literal["gated_delta", "mamba2"]
    """Which of the two it is."""
    heads: Size
    key_heads: Size
    """How many heads have queries and keys of their own."""
    head_dim: Size
    v_head_dim: Size
    taps: Annotated[Size, Field(le=64)] = 4
    """Of the short convolution."""
    bias: bool = False
    state_dtype: Dtype = FORMATS["fp32"]

    @model_validator(mode="after")
    def _heads_share_evenly(self) -> Self:
        if self.heads % self.key_heads:
            raise ValueError(f"{self.heads} heads cannot share {self.key_heads} key heads evenly")
        return self


class MlpShape(_PartShape):
    """A dense MLP."""

    width: Size
    gated: bool = True
    bias: bool = False


class MoeShape(_PartShape):
    """A mixture of experts."""

    experts: ExpertCount
    top_k: Size
    width: Size
    shared_width: Count = 0
    """The summed width of the shared experts."""
    shared_gate: bool = False
    """A learned gate scales the shared experts' result."""
    gated: bool = True
    latent_width: Size | None = None
    """That of the routed experts' inputs and results, where it is not the hidden width."""
    bias: bool = False
    """On the router and the routed experts."""
    dense_layers: tuple[Count, ...] = ()
    """Layers, counted from 0, that have a dense MLP instead."""

    @model_validator(mode="after")
    def _enough_experts(self) -> Self:
        if self.top_k > self.experts:
            raise ValueError(f"a token cannot go to {self.top_k} of only {self.experts} experts")
        return self


Shape = (
    AttentionShape | LatentAttentionShape | CompressedAttentionShape | RecurrenceShape | MlpShape | MoeShape
)


class PartShape(Spec):
    """One part of a layer, under the key of its kind."""

    attention: AttentionShape | None = None
    latent_attention: LatentAttentionShape | None = None
    compressed_attention: CompressedAttentionShape | None = None
    recurrence: RecurrenceShape | None = None
    mlp: MlpShape | None = None
    moe: MoeShape | None = None

    @property
    def shape(self) -> Shape:
        """The one that is stated."""
        shape: Shape = next(shape for _, shape in self if shape)
        return shape

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(shape is not None for _, shape in self) != 1:
            raise ValueError(f"state exactly one of {', '.join(type(self).model_fields)}")
        return self


class LayerInputsShape(Spec):
    """A second embedding, with `width` values for each layer."""

    vocab: Size
    width: Size
    """The values that each layer gets."""


PartNames = Annotated[tuple[str, ...], Field(min_length=1, max_length=8)]


class ModelShape(Spec):
    """A model description file."""

    format_version: FormatVersion = 1
    name: str
    source: str = ""
    """Where the figures come from."""
    architecture: str = "custom"
    """A label for its family."""
    layers: LayerCount
    """How many decoder layers it has."""
    hidden: Size
    """The width of a token's state."""
    vocab: Size
    draft_vocab: Size | None = None
    """The rows of a draft model's lm_head, which scores only the commonest tokens."""
    tied_embeddings: bool = False
    """The output layer shares the embedding's weights."""
    max_positions: Size | None = None
    """The longest sequence that it takes."""
    learned_positions: bool = False
    """A table has a row for each of them."""
    norm_bias: bool = False
    """Its norms have biases, as LayerNorm does."""
    dtype: Dtype = FORMATS["bf16"]
    """The number format of all that `formats` does not name."""
    attention: AttentionShape | None = None
    latent_attention: LatentAttentionShape | None = None
    mlp_width: Size | None = None
    """The width inside a dense MLP."""
    mlp_bias: bool = False
    """That MLP has biases."""
    moe: MoeShape | None = None
    parts: dict[str, PartShape] = Field(default_factory=dict)
    stack: Annotated[tuple[PartNames, ...], Field(max_length=MAX_LAYERS)] = ()
    """In place of the five keys above: the names of each layer's `parts`. A short list repeats."""
    streams: Annotated[Size, Field(le=16)] = 1
    """Copies of the hidden state, which hyper-connections mix around each part."""
    layer_inputs: LayerInputsShape | None = None
    draft_layers: Annotated[Count, Field(le=MAX_LAYERS)] = 0
    """Those of multi-token prediction."""
    draft_parts: PartNames | None = None
    """Default: those of the last layer."""
    formats: dict[str, Any] = Field(default_factory=dict)
    """Number formats of groups of modules, written as overrides are."""

    def parts_of(self, layer: int) -> tuple[Shape, ...]:
        """A layer past the last is the draft layer."""
        if layer >= self.layers and self.draft_parts:
            return tuple(self.parts[name].shape for name in self.draft_parts)
        layer = min(layer, self.layers - 1)
        if self.stack:
            return tuple(self.parts[name].shape for name in self.stack[layer % len(self.stack)])
        attention = self.attention or self.latent_attention
        assert attention
        if self.moe and layer not in self.moe.dense_layers:
            return attention, self.moe
        assert self.mlp_width
        return attention, MlpShape(width=self.mlp_width, bias=self.mlp_bias)

    @model_validator(mode="after")
    def _every_layer_is_whole(self) -> Self:
        named = {name for names in (*self.stack, self.draft_parts or ()) for name in names}
        if unknown := named - self.parts.keys():
            raise ValueError(f"'{min(unknown)}' is not one of the parts ({', '.join(self.parts)})")
        if self.stack:
            if self.attention or self.latent_attention or self.mlp_width or self.moe:
                raise ValueError("with a 'stack', describe attention and MLPs under 'parts'")
            if any(part.moe and part.moe.dense_layers for part in self.parts.values()):
                raise ValueError("with a 'stack', give dense layers a part of their own, not 'dense_layers'")
            if len(self.stack) > self.layers:
                raise ValueError(f"'stack' lists {len(self.stack)} layers, but 'layers' is {self.layers}")
            return self
        if (self.attention is None) == (self.latent_attention is None):
            raise ValueError("state exactly one of 'attention' and 'latent_attention'")
        if self.mlp_width is None and (self.moe is None or self.moe.dense_layers):
            raise ValueError("'mlp_width' is missing, and some layers have a dense MLP; add it")
        return self
