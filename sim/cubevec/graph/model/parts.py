"""The parts that layers are made of. Each is frozen and hashable, so equal layers compare equal."""

from dataclasses import dataclass
from typing import NamedTuple

from cubevec.number_formats.catalog import FP32, NumberFormat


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


class CacheTypes(NamedTuple):
    """How a model stores what it remembers of a sequence."""

    keys: NumberFormat
    values: NumberFormat | None
    """Where that is not `keys`."""
    activations: NumberFormat


@dataclass(frozen=True, kw_only=True)
class Part:
    """What lies between a norm and the add to the hidden state."""

    vector_params: int = 0
    """Those that are in no linear, such as its inner norms' weights."""
    norms_after: int = 0
    """How many norms of the hidden width its result goes through before the add."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        raise NotImplementedError

    def cache_bytes(self, kv_len: int, types: CacheTypes) -> int:
        """What it keeps of one sequence."""
        return 0


@dataclass(frozen=True, kw_only=True)
class GroupedQueryAttention(Part):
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
    gated: bool = False
    """`qkv` also gives a gate for each value of the heads' results."""
    kv_projections: int = 2
    """With 1, one projection gives keys and values. With 0, it reads an earlier layer's cache."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.qkv, self.o

    @property
    def cache_values_per_token(self) -> int:
        return 2 * self.kv_heads * self.head_dim

    def cached_tokens(self, kv_len: int) -> int:
        """The most tokens of a sequence that the cache must keep."""
        return min(kv_len, self.window or self.chunk or kv_len)

    def cache_bytes(self, kv_len: int, types: CacheTypes) -> int:
        halves = (types.keys, types.values) if types.values else (types.keys,)
        token_bytes = sum(each.stored_bytes(1, self.cache_values_per_token // len(halves)) for each in halves)
        return self.cached_tokens(kv_len) * token_bytes if self.kv_projections else 0


@dataclass(frozen=True)
class Indexer:
    """The small attention that scores every cached token, so that the main one reads only the best."""

    heads: int
    head_dim: int
    q: Linear
    k: Linear
    head_weights: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.q, self.k, self.head_weights


@dataclass(frozen=True, kw_only=True)
class LatentAttention(Part):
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
    sparse_top_k: int | None
    """How many cached tokens each query reads, where it does not read them all."""
    indexer: Indexer | None
    """Sparse attention without one takes an earlier layer's choice."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        own = _present(self.q_a, self.q_b, self.kv_a, self.kv_b, self.o)
        return own + (self.indexer.linears if self.indexer else ())

    @property
    def cache_values_per_token(self) -> int:
        return self.kv_lora_rank + self.qk_rope_head_dim + (self.indexer.head_dim if self.indexer else 0)

    def cached_tokens(self, kv_len: int) -> int:
        return kv_len

    def cache_bytes(self, kv_len: int, types: CacheTypes) -> int:
        return kv_len * types.keys.stored_bytes(1, self.cache_values_per_token)


@dataclass(frozen=True, kw_only=True)
class CompressedAttention(Part):
    """All heads read one vector for each token of a window, and one for every `ratio` tokens before."""

    heads: int
    head_dim: int
    rope_head_dim: int
    window: int
    ratio: int | None
    sparse_top_k: int | None
    """How many compressed vectors each query reads, where it does not read them all."""
    q_a: Linear
    q_b: Linear
    kv: Linear
    compressor: Linear | None
    """It gives a value and a gate for each vector that a token is part of."""
    indexer: Indexer | None
    """Its `k` is its own compressor."""
    o_a: Linear
    """One for each group of heads."""
    o: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        own = _present(self.q_a, self.q_b, self.kv, self.compressor, self.o_a, self.o)
        return own + (self.indexer.linears if self.indexer else ())

    def entries(self, kv_len: int) -> int:
        """The compressed vectors of a sequence."""
        return kv_len // self.ratio if self.ratio else 0

    def cache_bytes(self, kv_len: int, types: CacheTypes) -> int:
        """Tokens that are not yet compressed wait in FP32."""
        kept = (min(kv_len, self.window) + self.entries(kv_len)) * types.keys.stored_bytes(1, self.head_dim)
        if self.indexer:
            kept += self.entries(kv_len) * types.keys.stored_bytes(1, self.indexer.head_dim)
        waiting = sum(each.n for each in _present(self.compressor, self.indexer.k if self.indexer else None))
        overlap = self.compressor.n // (2 * self.head_dim) if self.compressor else 0
        return kept + overlap * (self.ratio or 0) * waiting * FP32.bits // 8


@dataclass(frozen=True, kw_only=True)
class Recurrence(Part):
    """Linear attention or a state-space layer: a short convolution, a state for each head, and a gated norm."""

    heads: int
    key_heads: int
    head_dim: int
    v_head_dim: int
    taps: int
    delta_rule: bool
    state_dtype: NumberFormat
    inputs: Linear
    """It gives queries, keys, values and the output's gate; and the decays, unless `decays` does."""
    decays: Linear | None
    o: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        return _present(self.inputs, self.decays, self.o)

    @property
    def channels(self) -> int:
        """Those of the convolution."""
        return 2 * self.key_heads * self.head_dim + self.heads * self.v_head_dim

    @property
    def state_bytes(self) -> int:
        return self.heads * self.state_dtype.stored_bytes(self.head_dim, self.v_head_dim)

    def cache_bytes(self, kv_len: int, types: CacheTypes) -> int:
        return self.state_bytes + (self.taps - 1) * types.activations.stored_bytes(1, self.channels)


@dataclass(frozen=True, kw_only=True)
class DenseMlp(Part):
    """gate_up, an activation, down."""

    width: int
    gate_up: Linear
    """Twice `width` wide, unless the activation takes no gate."""
    down: Linear

    @property
    def linears(self) -> tuple[Linear, ...]:
        return self.gate_up, self.down


@dataclass(frozen=True, kw_only=True)
class MoeMlp(Part):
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
    latent: tuple[Linear, Linear] | None = None
    """Into and out of a narrower state, where the routed experts work on one."""

    @property
    def linears(self) -> tuple[Linear, ...]:
        shared = self.shared.linears if self.shared else ()
        return _present(self.router, self.gate_up, self.down, *shared, self.shared_gate, *(self.latent or ()))

    @property
    def idle_params(self) -> int:
        """Parameters of the experts that one token does not visit."""
        return (self.gate_up.params + self.down.params) // self.experts * (self.experts - self.top_k)


Mixer = GroupedQueryAttention | LatentAttention | CompressedAttention | Recurrence
"""The parts through which tokens see each other."""
Mlp = DenseMlp | MoeMlp
