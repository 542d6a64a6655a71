"""What `serve` is asked: the chips, how the model is spread over them, and the load."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from cubevec.graph.model.step import Drafted, Exchange
from cubevec.hardware.links import Ranks
from cubevec.hardware.software import Fraction
from cubevec.ops.attention.case import Length
from cubevec.reading.limits import MAX_REQUESTS
from cubevec.reading.schema import Count, Positive, Size, Spec, Word

_Requests = Annotated[Size, Field(le=MAX_REQUESTS)]


class Layout(NamedTuple):
    """`dp` groups, each a pipeline of `pp` stages of `tp` chips. With `ep` above `tp`, groups share their experts."""

    tp: int = 1
    dp: int = 1
    ep: int = 1
    pp: int = 1

    @property
    def chips(self) -> int:
        """All of them."""
        return self.tp * self.dp * self.pp

    @property
    def groups_in_step(self) -> int:
        """Those that exchange tokens in every layer, and so step together."""
        return max(1, self.ep // self.tp)


class Deployment(Spec):
    """The keys of `serve`."""

    server: str | Path = "vllm"
    """`vllm`, `sglang`, `trtllm` or a file of the keys below."""
    tp: Ranks = 1
    dp: Ranks | None = None
    """Default: as few as `ep` needs."""
    ep: Ranks = 1
    pp: Ranks = 1
    prefill_dp: Ranks | None = None
    """With this or one of the next two, prompts are read on a pool of their own, of so many groups."""
    prefill_tp: Ranks | None = None
    """Default: `tp`."""
    prefill_ep: Ranks | None = None
    """Default: `ep`, within the pool's chips."""
    expert_exchange: Annotated[Literal["by_phase", Exchange], Word] = "by_phase"
    """`by_phase` is `normal` in a step that reads a prompt, and otherwise `low_latency`."""
    draft_tokens: Drafted | None = None
    """The tokens that are drafted for each step to check."""
    acceptance: Fraction | None = None
    """The chance that a drafted token is accepted, if those before it were."""
    power: Annotated[Literal["burst", "sustained"], Word] = "sustained"

    input_len: Length = 1024
    output_len: Length = 1024
    prefix_hit_share: Fraction = 0
    """Of each prompt, the share that is already in the cache."""
    length_spread: Annotated[Fraction, Field(lt=1)] = 0.02
    """Outputs are drawn evenly from within this share of `output_len`."""
    concurrency: _Requests | None = None
    """Clients, each of which sends its next request once it has its answer. Default: 32."""
    requests_per_s: Positive | None = None
    """Or requests arrive at random, at this mean rate."""
    requests_file: Path | None = None
    """Or a table lists them."""
    requests: _Requests | None = None
    """How many are sent. Default: ten for each client, or 1,000 at a rate."""
    seed: Count = 0

    chips: Ranks | None = None
    """For a search: the most that a deployment may have. Default: a node."""
    max_time_to_first_token_ms: Positive | None = None
    """A limit on the mean, which a search keeps to."""
    max_time_per_output_token_ms: Positive | None = None
    """The same for each later token."""

    @property
    def layout(self) -> Layout:
        """That of the pool which decodes."""
        return Layout(self.tp, self.dp or max(1, self.ep // self.tp), self.ep, self.pp)

    @property
    def prefill_layout(self) -> Layout | None:
        """That of a separate pool for prompts."""
        if not (self.prefill_dp or self.prefill_tp or self.prefill_ep):
            return None
        tp = self.prefill_tp or self.tp
        dp = self.prefill_dp or max(1, (self.prefill_ep or 1) // tp)
        return Layout(tp, dp, self.prefill_ep or min(self.ep, tp * dp), self.pp)

    @property
    def tokens_a_step(self) -> float:
        """What a sequence gains from a step that decodes, on average."""
        return sum((self.acceptance or 0) ** drafted for drafted in range(1 + (self.draft_tokens or 0)))

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if (self.draft_tokens is None) != (self.acceptance is None):
            raise ValueError("draft_tokens and acceptance go together; state both")
        if self.requests_per_s and (self.concurrency or self.requests_file):
            raise ValueError("requests_per_s is a load of its own; remove concurrency and requests_file")
        if self.requests_file and (unused := self.model_fields_set & {"input_len", "output_len", "requests"}):
            raise ValueError(f"the table of requests replaces {' and '.join(sorted(unused))}; remove that")
        if self.concurrency and (self.requests or self.concurrency) < self.concurrency:
            raise ValueError(
                f"{self.requests} requests cannot keep {self.concurrency} clients busy; raise requests"
            )
        return self
