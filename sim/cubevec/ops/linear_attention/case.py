"""`linear_attention`: each head keeps a matrix of fixed size in place of a cache, as in DeltaNet and Mamba-2."""

from typing import Self

from pydantic import model_validator

from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.attention.case import Length
from cubevec.ops.case import Case, case_for, check_plain_float
from cubevec.reading.schema import Size


@case_for("linear_attention")
class LinearAttentionCase(Case):
    """For each token the state decays and gains key x value, and the result is query x state."""

    batch: Size = 1
    heads: Size
    key_heads: Size | None = None
    """How many heads have queries and keys of their own."""
    q_len: Length = 1
    """Up to eight tokens read and write the state once. More run in chunks of `tile_n`."""
    head_dim: Size
    """The width of a query and of a key."""
    v_head_dim: Size | None = None
    """Default: `head_dim`."""
    delta_rule: bool = False
    """A token first erases what the state holds under its key."""
    a_dtype: Dtype = FORMATS["bf16"]
    state_dtype: Dtype = FORMATS["fp32"]

    @property
    def value_width(self) -> int:
        """`v_head_dim`, stated or not."""
        return self.v_head_dim or self.head_dim

    @property
    def group(self) -> int:
        """The heads that share a key."""
        return self.heads // (self.key_heads or self.heads)

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return (
            f"{self.op} batch {self.batch}, {self.heads} heads of {self.head_dim}x{self.value_width}, "
            f"{self.q_len} tokens{', delta rule' if self.delta_rule else ''}, {self.a_dtype.name}"
        )

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.heads % (self.key_heads or self.heads):
            raise ValueError(f"heads ({self.heads}) must be a multiple of key_heads ({self.key_heads})")
        check_plain_float("a_dtype", self.a_dtype)
        check_plain_float("state_dtype", self.state_dtype)
        return self
