"""What every case has. Each op's own keys are in its folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from cubevec.hardware.schedule import Schedule, Words
from cubevec.number_formats.catalog import NumberFormat
from cubevec.reading.schema import FormatVersion, NonNegative, Spec, Word
from cubevec.registry import Registry


class Case(Spec):
    """One operation to simulate."""

    format_version: FormatVersion = 1
    name: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
    description: str = ""
    op: Annotated[str, Word]
    """What is computed."""
    l2: Annotated[Literal["cold", "warm"], Word] = "cold"
    """Empty, or as an identical call just before left it."""
    in_l2: Words | None = None
    """The inputs that an earlier kernel left in L2, by their names: `a`, for a matmul's activations."""
    l2_dirty_share: Annotated[NonNegative, Field(le=1)] | None = None
    """Earlier kernels left the rest of L2 full, and this share of it must be written to HBM to make room."""
    power: Annotated[Literal["burst", "sustained"], Word] = "burst"
    """`sustained`: the kernel runs in a loop, and the clock falls until the chip meets its power limit."""
    schedule: Schedule = Field(default_factory=Schedule)
    """How it is computed. Its keys may also stand beside the case's."""

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return self.op

    def own_kernel(self) -> "Callable[[Any], Schedule] | None":
        """For a case that brings its kernel with it: what writes that into a ProgramBuilder."""
        return None


CaseT = TypeVar("CaseT", bound=Case)
CASE_TYPES: Registry[type[Case]] = Registry("op", "case")

DataFile = Path
"""A case's key of this type must end in `_file`; a case file's own folder is then where it starts."""


def case_for(*ops: str) -> Callable[[type[CaseT]], type[CaseT]]:
    """Register the decorated class as the schema of these ops."""

    def register(case_type: type[CaseT]) -> type[CaseT]:
        for op in ops:
            CASE_TYPES.add(op, case_type)
        return case_type

    return register


def check_plain_type(key: str, dtype: NumberFormat) -> None:
    """For a case's validator: the format has no scales."""
    if dtype.scale:
        raise ValueError(f"{key} must be a plain type such as bf16, not {dtype.name}")


def check_plain_float(key: str, dtype: NumberFormat, hint: str = "") -> None:
    """The same, and it is no integer either."""
    if dtype.scale or dtype.element.startswith("int"):
        raise ValueError(f"{key} must be a plain float such as bf16, not {dtype.name}{hint}")
