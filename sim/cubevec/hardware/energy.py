"""The `energy` section of a chip file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cubevec.reading.schema import NonNegative, Positive, Spec

LEAST_CLOCK_SHARE = 0.1
"""A power limit slows the clock no further than this."""


class Energy(Spec):
    """What events cost, and what the board draws without them."""

    idle_w: NonNegative = 0
    """The whole board, with no kernel running."""
    active_w: NonNegative = 0
    """More while a kernel runs, whatever it does: clocks, instruction issue, memory interfaces."""
    cube_pj_per_mac: NonNegative = 0
    """At the cube's 16-bit rate, with the reading of operands. A type at twice the rate costs half."""
    vector_pj_per_cycle: NonNegative = 0
    """Of one core's vector unit at work."""
    move_pj_per_cycle: NonNegative = 0
    """Of one pipe that copies between a core's buffers."""
    l2_pj_per_byte: NonNegative = 0
    """Between L2 and a core's buffer."""
    hbm_pj_per_byte: NonNegative = 0
    """Read or written."""
    reference_clock_mhz: Positive | None = None
    """The clock at which these figures hold; by default the chip's."""
    voltage_exponent: Annotated[NonNegative, Field(le=2)] = 0
    """The cores' voltage goes with the clock to this power, and their events' energy with its square."""
    limit_w: Positive | None = None
    """What the board may draw for long."""

    def switching_share(self, clock_share: float) -> float:
        """How the energy of an event in the cores changes with their clock."""
        return float(clock_share ** (2 * self.voltage_exponent))

    def active_at_w(self, clock_share: float) -> float:
        """`active_w`, at that share of the reference clock."""
        return self.active_w * clock_share * self.switching_share(clock_share)

    def share_of_reference(self, clock_mhz: float) -> float:
        """A chip's own clock over the one at which these figures hold."""
        return clock_mhz / (self.reference_clock_mhz or clock_mhz)

    @model_validator(mode="after")
    def _limit_allows_work(self) -> Self:
        if self.limit_w is not None and self.limit_w <= self.idle_w:
            raise ValueError(
                f"limit_w = {self.limit_w:g} leaves nothing above idle_w = {self.idle_w:g}; raise it"
            )
        return self
