"""`attention`, `attention_backward`, `mla_decode` and `sparse_index`: queries against a cache of keys."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype, NumberFormat
from cubevec.ops.case import Case, case_for, check_plain_float
from cubevec.reading.limits import MAX_CONTEXT
from cubevec.reading.schema import Size

Length = Annotated[Size, Field(le=MAX_CONTEXT)]
"""A number of tokens of one sequence."""

_LATENT_WIDTH, _ROPE_WIDTH = 512, 64  # of DeepSeek-V2 and all its descendants


@case_for("attention", "attention_backward")
class AttentionCase(Case):
    """softmax(Q K^T / sqrt(head_dim)) V. The queries are the last `q_len` of the `kv_len` tokens."""

    batch: Size = 1
    """Sequences, which all have one length."""
    heads: Size
    """Of the queries."""
    kv_heads: Size | None = None
    """Consecutive query heads share one. Default: `heads`."""
    q_len: Length
    kv_len: Length | None = None
    """Default: `q_len`."""
    head_dim: Size
    """The width of a query and of a key."""
    v_head_dim: Size | None = None
    """Default: `head_dim`. MLA's prefill has 192 and 128."""
    causal: bool = False
    """A query sees no later token."""
    window: Size | None = None
    """A query sees only this many tokens, ending with its own."""
    bias: bool | None = None
    """A bias is added to the scores. `check` leaves it out."""
    dropout: bool | None = None
    """It only adds its arithmetic on the scores, and `check` leaves it out."""
    a_dtype: Dtype = FORMATS["bf16"]
    """What the cube multiplies."""
    kv_dtype: Dtype | None = None
    """The cache's format, with scales for each token. Default: `a_dtype`."""
    out_dtype: Dtype | None = None
    """Default: `a_dtype`, or bf16 if that is narrower than 16 bits."""

    @property
    def key_heads(self) -> int:
        """`kv_heads`, stated or not."""
        return self.kv_heads or self.heads

    @property
    def keys(self) -> int:
        """`kv_len`, stated or not."""
        return self.kv_len or self.q_len

    @property
    def value_width(self) -> int:
        """`v_head_dim`, stated or not."""
        return self.v_head_dim or self.head_dim

    @property
    def masked(self) -> bool:
        """Whether queries are hidden from later tokens."""
        return self.causal or self.window is not None

    @property
    def score_operations(self) -> tuple[str, ...]:
        """What a bias and dropout add for each score. Ten rounds of Philox give a byte for each of sixteen."""
        return (*(("add", "fma") if self.bias else ()), *(("mul", "add", "max") * 2 if self.dropout else ()))

    @property
    def cache_dtype(self) -> NumberFormat:
        """`kv_dtype`, stated or not. Tokens never share a scale."""
        return (self.kv_dtype or self.a_dtype).for_activations()

    @property
    def result_dtype(self) -> NumberFormat:
        """`out_dtype`, stated or not."""
        return self.out_dtype or (self.a_dtype if self.a_dtype.bits >= 16 else FORMATS["bf16"])

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        width = self.head_dim if self.value_width == self.head_dim else f"{self.head_dim}/{self.value_width}"
        causal = ", causal" if self.causal and self.q_len > 1 else ""
        mask = f", window {self.window}" if self.window else causal
        cache = "" if self.cache_dtype == self.a_dtype else f", {self.cache_dtype.name} cache"
        return (
            f"{self.op} batch {self.batch}, {self.heads}:{self.key_heads} heads of {width}, "
            f"{self.q_len}x{self.keys}{mask}, {self.a_dtype.name}{cache}"
        )

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.heads % self.key_heads:
            raise ValueError(f"heads ({self.heads}) must be a multiple of kv_heads ({self.key_heads})")
        if self.masked and self.q_len > self.keys:
            raise ValueError(
                f"kv_len ({self.keys}) counts the queries' own tokens, so under a mask it must be "
                f"at least q_len ({self.q_len})"
            )
        for key, dtype in (("a_dtype", self.a_dtype), ("out_dtype", self.result_dtype)):
            check_plain_float(key, dtype, "; a quantised cache is kv_dtype")
        return self


@case_for("mla_decode")
class MlaDecodeCase(AttentionCase):
    """Absorbed MLA: all heads share one cached latent, which is the key and, in its first columns, the value."""

    kv_heads: Size | None = 1
    q_len: Length = 1
    kv_len: Length
    head_dim: Size = _LATENT_WIDTH + _ROPE_WIDTH
    """The latent and its rotary part."""
    v_head_dim: Size | None = None
    """The latent alone. Default: 512, or `head_dim` if that is less."""
    causal: bool = True
    top_k: Size | None = None
    """The tokens that each query reads. Default: all."""

    @property
    def value_width(self) -> int:
        """`v_head_dim`, stated or not."""
        return self.v_head_dim or min(_LATENT_WIDTH, self.head_dim)

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{super().title()}, top {self.top_k}" if self.top_k else super().title()

    @model_validator(mode="after")
    def _value_within_key(self) -> Self:
        if self.value_width > self.head_dim:
            raise ValueError(
                f"v_head_dim ({self.value_width}) is the first part of the cached latent, so it must be "
                f"at most head_dim ({self.head_dim})"
            )
        if self.top_k and self.window:
            raise ValueError("top_k and window both choose the tokens; keep one of them")
        return self


@case_for("sparse_index")
class SparseIndexCase(Case):
    """Sparse attention's indexer: score every token by the sum over heads of ReLU(q . k), and keep the best."""

    batch: Size = 1
    heads: Size = 64
    q_len: Length = 1
    kv_len: Length
    head_dim: Size = 128
    top_k: Size = 2048
    a_dtype: Dtype = FORMATS["bf16"]
    kv_dtype: Dtype | None = None
    """How the indexer's keys are stored. Default: `a_dtype`."""

    def as_attention(self) -> AttentionCase:
        """The attention whose scores these are."""
        keys = ("op", "batch", "heads", "q_len", "kv_len", "head_dim", "a_dtype", "kv_dtype")
        return AttentionCase.model_construct(
            kv_heads=1, causal=True, **{key: getattr(self, key) for key in keys}
        )

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{self.as_attention().title()}, top {self.top_k}"

    @model_validator(mode="after")
    def _queries_are_cached(self) -> Self:
        if self.q_len > self.kv_len:
            raise ValueError(f"kv_len ({self.kv_len}) must be at least q_len ({self.q_len})")
        check_plain_float("a_dtype", self.a_dtype)
        return self
