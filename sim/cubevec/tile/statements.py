"""A traced kernel: tiles, the statements that make and use them, and the loops around those."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cubevec.arithmetic import Sizes
from cubevec.hardware.chains import Chain
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program.affine import Affine, Index
from cubevec.program.operands import Tensor
from cubevec.tile.spans import At, Axes, Place, Places, Span


@dataclass(eq=False)
class Statement:
    """Anything that a kernel's body holds."""

    @property
    def inputs(self) -> "Sequence[TileStatement]":
        """The tiles that it uses."""
        return ()


@dataclass(eq=False)
class TileStatement(Statement):
    """A statement that makes a tile."""

    axes: Axes
    dtype: NumberFormat
    name: str = field(default="", kw_only=True)
    """What reports call the buffers that it passes through."""


@dataclass(eq=False)
class Variable:
    """A tile that keeps its values from one step of a loop to the next."""

    axes: Axes
    dtype: NumberFormat
    in_cube: bool = False
    """Only products are added to it, and the cube does that where it keeps its results."""


class Access(NamedTuple):
    """The part of a tensor that is loaded or stored."""

    tensor: Tensor
    matrix: At
    row: At
    col: At

    @property
    def axes(self) -> Axes:
        """Of the tile."""
        return tuple(at.axis for at in (self.matrix, self.row, self.col) if at.axis)


@dataclass(eq=False)
class Load(TileStatement):
    """Elements with their scales applied or, if `raw`, as they are stored."""

    access: Access
    raw: bool = False


@dataclass(eq=False)
class Map(TileStatement):
    """Vector work: `operations` in FP32, then the chip's `chain`, each over every index of `over`."""

    operands: tuple[TileStatement | float, ...]
    function: Callable[..., Any] | None
    """Gets an array for each operand, along `over` if it can be. Without it, `check` compares no numbers."""
    over: Axes
    operations: tuple[str, ...] = ()
    chain: Chain = ()
    is_mask: bool = False
    """Its function also gets the indices along `over`, and it only runs in masked steps."""

    @property
    def inputs(self) -> Sequence[TileStatement]:
        """The tiles that it uses."""
        return [operand for operand in self.operands if isinstance(operand, TileStatement)]

    def reduces(self, axis: Span) -> bool:
        """Whether it runs along an axis of which its result keeps nothing."""
        return axis in self.over and not any(axis in (each, each.base) for each in self.axes)


@dataclass(eq=False)
class Read(TileStatement):
    """What a variable holds at this point."""

    variable: Variable


@dataclass(eq=False)
class Update(Statement):
    """A variable takes new values."""

    variable: Variable
    value: TileStatement | float

    @property
    def inputs(self) -> Sequence[TileStatement]:
        """The tiles that it uses."""
        return [self.value] if isinstance(self.value, TileStatement) else ()


class Factor(NamedTuple):
    """An operand of the cube: the corner of a tile that has these axes."""

    node: TileStatement
    axes: Axes


@dataclass(eq=False)
class Dot(TileStatement):
    """left x right over `depth`. With `into`, that is multiplied by any `rescale`, and gets the product added."""

    left: Factor
    right: Factor
    depth: Span
    into: Variable | None = None
    rescale: TileStatement | None = None

    @property
    def inputs(self) -> Sequence[TileStatement]:
        """The tiles that it uses."""
        return [node for node in (self.left.node, self.right.node, self.rescale) if node]


@dataclass(eq=False)
class Store(Statement):
    """A tile goes to a tensor, in that tensor's type."""

    access: Access
    value: TileStatement
    add: bool = False
    scales: Tensor | None = None
    """Where the scales go that are chosen for it."""
    extremes: tuple[TileStatement, ...] = ()
    """What they are chosen from, where a scale's block is wider than the tile."""

    @property
    def inputs(self) -> Sequence[TileStatement]:
        """The tiles that it uses."""
        return self.value, *self.extremes


@dataclass(eq=False)
class Scope(Statement):
    """Statements that run together. A subclass says how often."""

    body: list[Statement] = field(default_factory=list, kw_only=True)

    def rounds(self, at: Places) -> Iterator[Places]:
        """Open the launch's loops, and yield once for each copy of the body that they need."""
        yield at

    def walk(self) -> Iterator[tuple[Statement, "Scope"]]:
        """Every statement within it, in order, with the scope that holds it."""
        for statement in self.body:
            yield statement, self
            if isinstance(statement, Scope):
                yield from statement.walk()


@dataclass(eq=False)
class Branch(Scope):
    """Only in the blocks for which the condition holds."""

    condition: Sizes

    def rounds(self, at: Places) -> Iterator[Places]:
        """Once or never."""
        return (at for _ in at.launch.where(self.condition))


@dataclass(eq=False)
class Loop(Scope):
    """`step` takes each part of `whole` in turn."""

    step: Span
    whole: Span

    def rounds(self, at: Places, size: int | None = None, first: Index = 0) -> Iterator[Places]:
        """A backend may take longer steps, or start at another."""
        start, total, _ = at[self.whole]
        for offset, taken in at.launch.steps(total, size or self.step.room, first):
            yield at.put(self.step, Place(start + offset, taken))


class Leg(NamedTuple):
    """Steps that are all masked, or none."""

    steps: Affine
    masked_useful_share: float | None
    """Of masked steps: the mean share of their products that counts."""


@dataclass(eq=False)
class Walk(Scope):
    """Whole steps from step `first` on, in legs whose lengths are fields of the block."""

    step: Span
    first: Affine
    legs: Sequence[Leg]

    def rounds(self, at: Places) -> Iterator[Places]:
        """A loop for each leg."""
        first, size = self.first, self.step.room
        for steps, share in self.legs:
            with at.launch.loop(steps) as index:
                here = replace(at, masked=share is not None, useful_share=1 if share is None else share)
                yield here.put(self.step, Place((first + index) * size, size))
            first += steps
