"""How the `planes` pipeline writes activations as digits of the weights' integer type."""

from typing import NamedTuple

from cubevec.errors import InputError
from cubevec.number_formats.catalog import NumberFormat


class Digits(NamedTuple):
    """A value is `centre` plus a unit times the sum of its digits, each worth `radix` times the next."""

    planes: int
    radix: int
    unit: int = 0
    """0: each row has its own, with which its largest magnitude has the largest first digit."""
    centre: int = 0

    @property
    def largest(self) -> int:
        """The magnitude that a digit does not pass."""
        return self.radix // 2


_OF_FLOATS = {"int8": Digits(2, 254), "int4": Digits(3, 14)}  # 15 and 11 bits of the row's largest
_OF_INT8 = Digits(2, 16, unit=16, centre=8)  # exact: its two halves, the lower made signed


def digits_of(a: NumberFormat, w: NumberFormat) -> Digits:
    """For operands without the scales that wait for the result."""
    if a.scale is None and a.bits == 16 and w.element in _OF_FLOATS:
        return _OF_FLOATS[w.element]
    if a.scale is None and (a.element, w.element) == ("int8", "int4"):
        return _OF_INT8
    raise InputError(
        f"pipeline: planes is for 16-bit activations by int8 or int4 weights, and for int8 by int4, not {a.name} "
        f"by {w.name}; use serial or overlapped"
    )
