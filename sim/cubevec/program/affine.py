"""Addresses and loop bounds: whole numbers that are affine in a stream's registers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from cubevec.errors import ProgramError


@dataclass(frozen=True, slots=True)
class Affine:
    """(constant + the sum of factor x register) // divisor. Combine it with `+`, `-`, `*` and `//`."""

    constant: int
    terms: tuple[tuple[int, int], ...] = ()
    """Pairs of register and factor."""
    alignment: int = 1
    """Every value is a multiple of this; 0 if it is always 0."""
    divisor: int = 1

    @staticmethod
    def of(value: "Index") -> "Affine":
        """A plain number as an Affine."""
        return value if isinstance(value, Affine) else Affine(int(value), alignment=abs(int(value)))

    @staticmethod
    def register(register: int, alignment: int = 1) -> "Affine":
        """The content of one register."""
        return Affine(0, ((register, 1),), alignment)

    def evaluate(self, registers: Sequence[int]) -> int:
        """Its value. Arrays of registers give an array."""
        return (self.constant + sum(factor * registers[at] for at, factor in self.terms)) // self.divisor

    def __add__(self, other: "Index") -> "Affine":
        divided, whole = self, Affine.of(other)
        if whole.divisor > 1:
            divided, whole = whole, divided
        scaled = whole * divided.divisor
        if scaled.divisor > 1:
            raise ProgramError("an address can hold only one division; make the other a field of the block")
        alignment = gcd(divided.alignment, whole.alignment)
        return Affine(
            divided.constant + scaled.constant, divided.terms + scaled.terms, alignment, divided.divisor
        )

    __radd__ = __add__

    def __sub__(self, other: "Index") -> "Affine":
        return self + other * -1

    def __mul__(self, factor: int) -> "Affine":
        if factor == 1:
            return self
        if self.divisor > 1:
            raise ProgramError("an address cannot be multiplied after a division")
        terms = tuple((register, old * factor) for register, old in self.terms)
        return Affine(self.constant * factor, terms, self.alignment * abs(factor))

    __rmul__ = __mul__

    def __floordiv__(self, divisor: int) -> "Affine":
        if not self.terms:
            return Affine.of(self.constant // divisor)
        alignment = 1 if self.alignment % divisor else self.alignment // divisor
        return Affine(self.constant, self.terms, alignment, self.divisor * divisor)


Index = Affine | int
