"""One forward step of a model: its tokens, and how it is spread over chips."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cubevec.arithmetic import ceil_div
from cubevec.hardware.links import ExpertMode, Ranks
from cubevec.hardware.schedule import Slots
from cubevec.ops.attention.case import Length
from cubevec.ops.matmul.routing import Routing
from cubevec.program.operands import Layout
from cubevec.reading.limits import MAX_RANKS, MAX_STEP_TOKENS
from cubevec.reading.schema import Count, FormatVersion, NonNegative, Size, Spec, Word

_DECODE_KV_LEN = 1024

Exchange = Literal["all_to_all", ExpertMode]
_MOST_DRAFTED = 8
Drafted = Annotated[Size, Field(lt=_MOST_DRAFTED)]


class ModelStep(Spec):
    """A prefill or decode step on tp x dp chips."""

    format_version: FormatVersion = 1
    batch: Size = 1
    """Sequences over all chips."""
    q_len: Length = 1
    """New tokens of each sequence: 1 is a decode step, more a prefill."""
    kv_len: Length
    """Tokens of each sequence, the new ones included. Default: `q_len`, or 1,024 for a decode step."""
    output_len: Length | None = None
    """After a prefill, the tokens that each sequence generates. Their middle step stands for all."""
    draft_tokens: Drafted | None = None
    """A decode step checks this many drafted tokens, and the model's own draft layer then guesses as many."""
    tp: Ranks = 1
    """Chips that split every weight, and the attention heads."""
    dp: Ranks
    """Groups of `tp` chips that split the batch. Default: as few as `ep` needs."""
    ep: Ranks = 1
    """Chips that split the experts."""
    fuse: bool = False
    """Join residual adds to norms, SwiGLU to its matmul, and quantisation to the op before it."""
    chunks: Slots = 1
    """Bands of a tensor-parallel matmul. Each is all-reduced while the next is multiplied."""
    routing: Annotated[Routing, Word] = "uniform"
    """How tokens draw their experts. One draw serves every layer."""
    skew: Annotated[NonNegative, Field(le=10)] = 1.0
    """Of a `zipf` routing."""
    seed: Count = 0
    expert_exchange: Annotated[Exchange, Word] = "all_to_all"
    """How tokens reach experts on other chips: by a collective, or in a mode of a DeepEP-style library."""
    w_layout: Annotated[Layout, Word] = "nk"
    """For every matmul."""
    power: Annotated[Literal["burst", "sustained"], Word] = "burst"
    """`sustained`: every op runs at the clock that the chip could hold for it."""

    @property
    def chips(self) -> int:
        """How many run the step."""
        return self.tp * self.dp

    @property
    def sequences(self) -> int:
        """Those of the busiest data-parallel rank."""
        return ceil_div(self.batch, self.dp)

    @property
    def tokens(self) -> int:
        """The new tokens of the busiest data-parallel rank."""
        return self.sequences * self.q_len

    @property
    def expert_tp(self) -> int:
        """The chips that split one expert."""
        return max(1, self.tp // self.ep)

    @property
    def exchanges_tokens(self) -> bool:
        """Whether tokens travel to their experts. While `ep` is within `tp`, each chip has them all."""
        return self.ep > self.tp

    @property
    def phase(self) -> str:
        """`decode`, also for a few drafted tokens after a cache; or else `prefill`."""
        checks_a_draft = self.q_len <= _MOST_DRAFTED and self.kv_len > self.q_len and not self.output_len
        return "decode" if self.q_len == 1 or checks_a_draft else "prefill"

    @property
    def final_kv_len(self) -> int:
        """The tokens of each sequence once it has generated its last."""
        return self.kv_len + (self.output_len or 0)

    def middle_decode(self) -> "ModelStep":
        """The decode step halfway through the output."""
        kv_len = (self.kv_len + self.final_kv_len + 1) // 2
        return self.model_copy(update={"q_len": 1, "kv_len": kv_len, "output_len": None, "chunks": 1})

    @model_validator(mode="wrap")
    @classmethod
    def _with_defaults(cls, data: Any, check: Any) -> Any:
        if not isinstance(data, Mapping):
            return check(data)
        given = _Given.model_validate({key: data[key] for key in _Given.model_fields if key in data})
        kv_len = given.q_len if given.q_len > 1 else _DECODE_KV_LEN
        checked = {"q_len": 1 + given.draft_tokens, "kv_len": _DECODE_KV_LEN} if given.draft_tokens else {}
        return check({"kv_len": kv_len, "dp": max(1, given.ep // given.tp), **checked, **data})

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.kv_len < self.q_len:
            raise ValueError(
                f"kv_len ({self.kv_len}) counts the new tokens too, so it must be at least q_len ({self.q_len})"
            )
        if self.draft_tokens and (self.q_len != 1 + self.draft_tokens or self.phase != "decode"):
            raise ValueError(
                "draft_tokens belongs to a decode step after a cache; remove q_len and output_len"
            )
        if self.output_len and self.phase == "decode":
            raise ValueError("output_len follows a prefill; give the prompt's length as q_len, or remove it")
        if self.tokens > MAX_STEP_TOKENS:
            raise ValueError(
                f"batch x q_len must be at most {MAX_STEP_TOKENS:,} for each group of tp chips, not "
                f"{self.tokens:,}; lower them, or raise dp"
            )
        if self.chips > MAX_RANKS:
            raise ValueError(f"tp x dp must be at most {MAX_RANKS:,}, not {self.chips:,}")
        if self.chips % self.ep or max(self.ep, self.tp) % min(self.ep, self.tp):
            raise ValueError(
                f"ep ({self.ep}) must divide tp ({self.tp}), or be a multiple of tp that divides "
                f"tp x dp ({self.chips}); change ep or dp"
            )
        return self


class _Given(Spec):
    """What the defaults of other keys follow from."""

    q_len: Length = 1
    draft_tokens: Drafted | None = None
    tp: Ranks = 1
    ep: Ranks = 1
