"""A model as a simulator walks it. Every part is frozen and hashable, so equal layers compare equal."""

from dataclasses import dataclass

from cubevec.number_formats.catalog import NumberFormat


@dataclass(frozen=True)
class Linear:
    """One weight of n outputs by k inputs. Q, K and V are fused, as are gate and up."""

    group: str
    name: str
    n: int
    k: int
    w_dtype: NumberFormat
    a_dtype: NumberFormat
    """The type its input is multiplied in. Where that is not the model's dtype, it is quantised first."""
    bias: bool = False
    count: int = 1
    """Copies of this weight: one for each routed expert."""

    @property
    def params(self) -> int:
        return self.count * self.n * (self.k + self.bias)

    @property
    def weight_bytes(self) -> int:
        """Bytes of all copies with their scales, without the bias."""
        return self.count * self.w_dtype.stored_bytes(self.n, self.k)


def _present(*linears: Linear | None) -> tuple[Linear, ...]:
    return tuple(linear for linear in linears if linear is not None)


@dataclass(frozen=True)
class GroupedQueryAttention:
    """Attention whose query heads share `kv_heads` keys and values (MHA, GQA and MQA)."""

    heads: int
    kv_heads: int
    head_dim: int
    qkv: Linear
    o: Linear
    window: int | None
    """A token sees only this many of the latest tokens."""
    chunk: int | None
    """A token sees only the earlier tokens of its own chunk of this length."""
    rope: bool
    qk_norm: bool
    """Each head of Q and K goes through an RMSNorm."""
    vector_params: int
    """Norm weights and attention sinks."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.qkv, self.o

    @property
    def cache_values_per_token(self) -> int:
        return 2 * self.kv_heads * self.head_dim

    def cached_tokens(self, kv_len: int) -> int:
        """The most tokens of a sequence that the cache must keep."""
        return min(kv_len, self.window or self.chunk or kv_len)


@dataclass(frozen=True)
class Indexer:
    """The small attention that scores every cached token, so that the main one reads only the best."""

    heads: int
    head_dim: int
    top_k: int
    q: Linear
    k: Linear
    head_weights: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.q, self.k, self.head_weights


@dataclass(frozen=True)
class LatentAttention:
    """MLA: the cache holds one latent vector and one RoPE key for each token, shared by all heads."""

    heads: int
    q_lora_rank: int | None
    kv_lora_rank: int
    qk_nope_head_dim: int
    qk_rope_head_dim: int
    v_head_dim: int
    q_a: Linear | None
    """Absent without `q_lora_rank`; `q_b` then reads the hidden state."""
    q_b: Linear
    kv_a: Linear
    kv_b: Linear
    o: Linear
    indexer: Indexer | None
    vector_params: int
    """Norm weights."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        own = _present(self.q_a, self.q_b, self.kv_a, self.kv_b, self.o)
        return own + (self.indexer.linears if self.indexer else ())

    @property
    def sparse_top_k(self) -> int | None:
        """How many cached tokens each query reads, where it does not read them all."""
        return self.indexer.top_k if self.indexer else None

    @property
    def cache_values_per_token(self) -> int:
        return self.kv_lora_rank + self.qk_rope_head_dim + (self.indexer.head_dim if self.indexer else 0)

    def cached_tokens(self, kv_len: int) -> int:
        return kv_len


@dataclass(frozen=True)
class DenseMlp:
    """gate_up, SwiGLU, down."""

    width: int
    gate_up: Linear
    down: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.gate_up, self.down


@dataclass(frozen=True)
class MoeMlp:
    """A router that sends each token to `top_k` of `experts` MLPs. `gate_up` and `down` are one expert's."""

    experts: int
    top_k: int
    width: int
    router: Linear
    gate_up: Linear
    down: Linear
    shared: DenseMlp | None
    """The shared experts, which every token goes through, as one MLP of their summed width."""
    shared_gate: Linear | None

    @property
    def linears(self) -> tuple[Linear, ...]:
        shared = self.shared.linears if self.shared else ()
        return _present(self.router, self.gate_up, self.down, *shared, self.shared_gate)

    @property
    def idle_params(self) -> int:
        """Parameters of the experts that one token does not visit."""
        return (self.gate_up.params + self.down.params) // self.experts * (self.experts - self.top_k)


@dataclass(frozen=True)
class Layer:
    """RMSNorm, attention, residual add, RMSNorm, MLP, residual add."""

    attention: GroupedQueryAttention | LatentAttention
    mlp: DenseMlp | MoeMlp

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.attention.linears + self.mlp.linears


@dataclass(frozen=True)
class Model:
    """The text decoder of a checkpoint, without any vision tower or multi-token-prediction layer."""

    name: str
    architecture: str
    hidden: int
    vocab: int
    layers: tuple[Layer, ...]
    lm_head: Linear
    tied_embeddings: bool
    """The embedding table is `lm_head`'s weight, and is counted once."""
    dtype: NumberFormat
    """The type of activations between ops, and of whatever is not quantised."""
    kv_dtype: NumberFormat
    max_positions: int | None
    value_dtype: NumberFormat | None = None
    """That of the cached values, where only the keys are in `kv_dtype`."""
    notes: tuple[str, ...] = ()
    """What the reader assumed or simplified, to be shown to the user."""
    warnings: tuple[str, ...] = ()
    """What the reader left out, although it may change a size."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        return (*(linear for layer in self.layers for linear in layer.linears), self.lm_head)

    @property
    def embedding_params(self) -> int:
        return 0 if self.tied_embeddings else self.vocab * self.hidden

    @property
    def total_params(self) -> int:
        """Every weight, bias and norm; quantisation scales are not parameters."""
        norms = self.hidden + sum(2 * self.hidden + layer.attention.vector_params for layer in self.layers)
        return self.embedding_params + norms + sum(linear.params for linear in self.linears)

    @property
    def active_params(self) -> int:
        """The parameters but for the experts that a token does not visit."""
        idle = sum(layer.mlp.idle_params for layer in self.layers if isinstance(layer.mlp, MoeMlp))
        return self.total_params - idle

    @property
    def weight_bytes(self) -> int:
        """Bytes of every parameter as stored, with quantisation scales."""
        linears = self.linears
        other_params = self.total_params - sum(linear.count * linear.n * linear.k for linear in linears)
        return sum(linear.weight_bytes for linear in linears) + other_params * self.dtype.bits // 8

    def kv_cache_bytes(self, kv_len: int) -> int:
        """Bytes of one sequence's cache over all layers, on one device."""
        parts = (self.kv_dtype, self.value_dtype) if self.value_dtype else (self.kv_dtype,)
        return sum(
            layer.attention.cached_tokens(kv_len)
            * dtype.stored_bytes(1, layer.attention.cache_values_per_token // len(parts))
            for layer in self.layers
            for dtype in parts
        )
