"""The `links` section of a chip file."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from cubevec.reading.limits import MAX_RANKS
from cubevec.reading.schema import NonNegative, Positive, Share, Size, Spec, Word

Algorithm = Literal[
    "ring", "tree", "recursive_doubling", "halving_doubling", "direct", "in_switch", "hierarchical"
]
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)
Algorithms = tuple[Annotated[Algorithm, Word], ...]
ExpertMode = Literal["normal", "low_latency"]
Ranks = Annotated[Size, Field(le=MAX_RANKS)]


class Protocol(Spec):
    """How a step of a collective tells its peer that the data has arrived."""

    efficiency: Share = 1
    """The share of a link's rate that is left for the data."""
    network_efficiency: Share | None = None
    """The same between nodes, if that differs."""
    setup_ns: NonNegative = 0
    """Before the first step."""
    step_ns: NonNegative = 0
    """For each step, on top of the link's latency."""
    peer_ns: NonNegative = 0
    """And for each further peer that the step signals."""
    algorithms: Algorithms = ALGORITHMS
    """Those that the chip's library pairs it with."""
    reducing_efficiency: Share = 1
    """The share of that again, for a step whose bytes are added to others as they land."""
    for_all_to_all: bool = True
    """Whether the library uses it for that op at all."""
    max_bytes: Size | None = None
    """The library uses it for the other ops only up to this size."""
    max_peer_bytes: Size | None = None
    """The library uses it for an all-to-all only while each peer is sent at most so much."""


class Network(Spec):
    """The slower tier, between nodes."""

    bandwidth_gb_s: Positive
    """For each chip, one way."""
    latency_ns: NonNegative
    """Of one message."""


class Links(Spec):
    """How chips reach each other."""

    topology: Annotated[Literal["switch", "mesh"], Word]
    """Through a switch, one peer can have the whole bandwidth; in a mesh, only its own link's share."""
    ranks_per_node: Ranks
    """The chips of a node."""
    bandwidth_gb_s: Positive
    """All of one chip's links within its node, one way."""
    peer_bandwidth_gb_s: Positive | None = None
    """What a switch carries from one chip to one other, if that is less."""
    latency_ns: NonNegative
    """Of one hop."""
    switch_reduction_efficiency: Share | None = None
    """Only where the switch can sum and multicast: the share of the bandwidth that this reaches."""
    cores: Size
    """How many vector cores drive the links."""
    protocols: Annotated[dict[str, Protocol], Field(min_length=1)] = Field(
        default_factory=lambda: {"plain": Protocol()}
    )
    """The library's ways to signal data, by name."""
    algorithms: Algorithms = ALGORITHMS
    """Those that the chip's library chooses from. An all-to-all can always be `direct`."""
    between_nodes: Network | None = None
    experts: dict[ExpertMode, Protocol] = Field(default_factory=dict)
    """Those of the library that sends tokens to their experts. Default: the most efficient of `protocols`."""

    @property
    def ports(self) -> int:
        """The queues that the bandwidth is divided among."""
        return max(1, self.ranks_per_node - 1) if self.topology == "mesh" else 1
