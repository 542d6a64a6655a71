"""Spans: the axes of tiles. A kernel uses them as symbols, and a backend says where each lies."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from math import prod
from typing import NamedTuple

from cubevec.arithmetic import Sizes, ceil_div
from cubevec.program.affine import Affine, Index
from cubevec.program.launch import LaunchBuilder


@dataclass(eq=False)
class Span:
    """A run of up to `room` indices. Tiles line up where they share a span, as named axes do."""

    room: int
    start: Index = 0
    size: Sizes = 0
    """With `start`, where it lies unless it is the step of a loop."""
    base: "Span | None" = None
    divisor: int = 1
    """It has an index for each so many of its base's."""
    _divided: "dict[int, Span]" = field(default_factory=dict)

    def __add__(self, shift: Index) -> "At":
        return At(self, shift)

    def starting_at(self, start: Index) -> "At":
        """The same extent, elsewhere in a tensor."""
        return At(self, start, moved=True)

    def __floordiv__(self, divisor: int) -> "Span":
        if divisor > 1 and divisor not in self._divided:
            self._divided[divisor] = Span(ceil_div(self.room, divisor), base=self, divisor=divisor)
        return self._divided.get(divisor, self)


@dataclass(frozen=True)
class At:
    """Where an access lies along one side of a tensor: at a span plus a shift, or at the shift alone."""

    span: Span | None
    shift: Index = 0
    single: bool = False
    """The span is a loop's index, and no axis of the tile."""
    moved: bool = False
    """The shift replaces the span's own start."""
    first_lookup: int | None = None
    """The span's indices number entries of the launch's lookups from here on, which name the rows."""
    steps: "tuple[Span, int] | None" = None
    """A loop's index, and how much farther each of its steps moves the access."""

    @staticmethod
    def of(where: "Where") -> "At":
        """A span or a plain index as an At."""
        if isinstance(where, At):
            return where
        return At(where) if isinstance(where, Span) else At(None, where)

    @property
    def axis(self) -> Span | None:
        """The tile's axis along this side, if it has one."""
        return None if self.single else self.span

    def stepping(self, index: "At", distance: int) -> "At":
        """The same, but so much farther in each step of a loop."""
        assert index.span
        return replace(self, steps=(index.span, distance))

    def __add__(self, shift: Index) -> "At":
        return replace(self, shift=self.shift + shift)


Where = Span | At | Index
Axes = tuple[Span, ...]
Rooms = dict[Span, int]
"""The spans that take another room than their own in some buffer."""


def room_of(span: Span | None, rooms: Rooms) -> int:
    """How many indices of the span a tile has room for."""
    if span is None:
        return 1
    return ceil_div(room_of(span.base, rooms), span.divisor) if span.base else rooms.get(span, span.room)


class Cut(IntEnum):
    """The ways in which a backend narrows a span."""

    BAND = 0  # one of several parts that take turns
    SHARE = 1  # one core's part
    PIECE = 2  # what a vector unit takes at a time


class Place(NamedTuple):
    """Where a span lies while an instruction is written."""

    start: Affine
    size: Sizes
    offsets: tuple[Index, ...] = (0, 0, 0)
    """How far each Cut has moved it."""


@dataclass(frozen=True, slots=True)
class Places:
    """Where every span lies at one point of a body."""

    launch: LaunchBuilder
    placed: dict[Span, Place] = field(default_factory=dict)
    masked: bool = True
    """Whether a mask may hide anything of this step."""
    useful_share: float = 1

    def __getitem__(self, span: Span) -> Place:
        if span.base:
            start, size, offsets = self[span.base]
            offsets = tuple(offset // span.divisor for offset in offsets)
            return Place(start // span.divisor, ceil_div(size, span.divisor), offsets)
        return self.placed.get(span) or Place(Affine.of(span.start), self.launch.settled(span.size))

    def put(self, span: Span, place: Place) -> "Places":
        """These places, with one more."""
        return Places(self.launch, self.placed | {span: place}, self.masked, self.useful_share)

    def narrowed(self, span: Span, cut: Cut, offset: Index, size: Sizes) -> "Places":
        """These places, with only a part of one span."""
        start, _, offsets = self[span]
        return self.put(span, Place(start + offset, size, (*offsets[:cut], offset, *offsets[cut + 1 :])))

    def parts(self, span: Span, cut: Cut, size: int) -> "Iterator[Places]":
        """A loop over the parts of a span."""
        return (self.narrowed(span, cut, *part) for part in self.launch.steps(self.size(span), size))

    def size(self, span: Span | None) -> Sizes:
        """How many indices it has here; a side without a span has one."""
        return 1 if span is None else self[span].size

    def elements(self, axes: Axes) -> Sizes:
        """Of a tile with these axes."""
        return prod(self[axis].size for axis in axes)

    def offset(self, span: Span | None, cuts: tuple[Cut, ...]) -> Index:
        """Where it starts within a tile that holds it as it was before these cuts."""
        return sum((self[span].offsets[cut] for cut in cuts), start=0) if span else 0

    def index(self, at: At) -> Index:
        """The first index of an access."""
        shift = at.shift + self[at.steps[0]].start * at.steps[1] if at.steps else at.shift
        if at.moved:
            return shift + self.offset(at.span, tuple(Cut))
        return shift if at.span is None else self[at.span].start + shift
