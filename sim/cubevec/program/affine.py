"""Addresses and loop bounds: whole numbers that are affine in a stream's registers."""

from collections.abc import Sequence
from dataclasses import dataclass

from cubevec.arithmetic import Sizes, either, gcd, of_variant, varies
from cubevec.errors import ProgramError
from cubevec.program.format import REGISTERS


@dataclass(slots=True, eq=False)
class Affine:
    """(constant + the sum of factor x register) // divisor. Combine it with `+`, `-`, `*` and `//`."""

    constant: Sizes
    terms: tuple[tuple[int, int], ...] = ()
    """Pairs of register and factor. See `looked_up` for a register that numbers the entries of a table."""
    alignment: Sizes = 1
    """Every value is a multiple of this; 0 if it is always 0."""
    divisor: int = 1

    __array_ufunc__ = None  # so that an array plus an Affine is an Affine

    @staticmethod
    def of(value: "Index") -> "Affine":
        """A plain number as an Affine."""
        if isinstance(value, Affine):
            return value
        constant = value if varies(value) else int(value)
        return Affine(constant, alignment=abs(constant))

    @staticmethod
    def register(register: int, alignment: Sizes = 1) -> "Affine":
        """The content of one register."""
        return Affine(0, ((register, 1),), alignment)

    @staticmethod
    def looked_up(first_entry: int, register: int, alignment: Sizes = 1) -> "Affine":
        """The entry of the launch's lookups that lies as far after `first_entry` as the register says."""
        return Affine.register(register + REGISTERS * (first_entry + 1), alignment)

    def flat_terms(self) -> list[tuple[int, int, int]]:
        """As the engines have them: register, factor, and the first entry of a table or else NOTHING."""
        return [(code % REGISTERS, factor, code // REGISTERS - 1) for code, factor in self.terms]

    def evaluate(self, registers: Sequence[int]) -> int:
        """Its value. Arrays of registers give an array."""
        total: int = self.constant + sum(factor * registers[at] for at, factor in self.terms)
        return total // self.divisor

    def of_variant(self, variant: int) -> "Affine":
        """As it is in one variant of its body."""
        constant = of_variant(self.constant, variant)
        alignment = of_variant(self.alignment, variant)
        return Affine(constant, self.terms, alignment, self.divisor)

    def __add__(self, other: "Index") -> "Affine":
        if type(other) is int and not other:
            return self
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
        alignment = either(self.alignment % divisor, 1, self.alignment // divisor)
        return Affine(self.constant, self.terms, alignment, self.divisor * divisor)


Index = Affine | int
