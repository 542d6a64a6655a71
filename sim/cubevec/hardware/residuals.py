"""How far measured times lay from a chip's predictions, by kind of kernel. No prediction depends on it."""

from pydantic import Field

from cubevec.reading.schema import FormatVersion, NonNegative, Positive, Size, Spec

Ratios = tuple[Positive, Positive]
"""Measured over predicted time lies between these nine times in ten."""


class MeasuredKind(Spec):
    """The rows of one table that ran one kind of kernel."""

    kind: str
    """The op, pipeline, formats and style."""
    rows: Size
    """How many were measured."""
    mean_error: NonNegative
    """Their mean absolute error, as a share."""
    times_us: tuple[Positive, Positive]
    """The shortest and the longest, as predicted."""
    least_sizes: dict[str, Size] = Field(default_factory=dict)
    """The smallest value of each size among them."""
    ratios: Ratios | None = None
    """None where the rows are too few to tell."""
    ratios_by_regime: dict[str, Ratios] = Field(default_factory=dict)
    """For those of its bounds, and decades of time within a bound, that have many rows."""


class Residuals(Spec):
    """What `calibrate` leaves in a chip file."""

    format_version: FormatVersion = 1
    hardware: str
    """A digest of the figures that they hold for."""
    kinds: tuple[MeasuredKind, ...]
