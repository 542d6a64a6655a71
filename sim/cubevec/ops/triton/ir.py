"""Triton's TTIR as a tree of scopes. Calls are inlined, and jumps between blocks become branches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

Shape = tuple[int, ...]

LOADS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather")
STORES = ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter")
ATOMICS = ("tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_reduce")
ACCESSES = (*LOADS, *STORES, *ATOMICS)
DOTS = ("tt.dot", "tt.dot_scaled")


@dataclass(eq=False)
class IrValue:
    """A scalar or a tile."""

    op: "IrOp"
    shape: Shape
    element: str
    """Such as `i32`, `bf16` or `!tt.ptr<f32>`."""
    index: int = 0
    """Among its op's results."""

    @property
    def size(self) -> int:
        """How many elements it has."""
        return prod(self.shape)

    @property
    def pointee(self) -> str:
        """The element type that a pointer or a descriptor leads to."""
        return str(re.findall(r"(?:ptr<|\dx)([a-z]\w*)[>,]", self.element)[-1])


def bytes_of(element: str) -> int:
    """In memory."""
    found = re.match(r"[a-z]+(\d+)", element)
    return max(1, int(found[1]) // 8) if found else 8


@dataclass(eq=False)
class IrOp:
    """One line of the IR. The parser adds `argument`, `index`, `carried`, `after`, `not` and `else`."""

    name: str
    line: int
    scope: "IrScope"
    operands: list[IrValue] = field(default_factory=list)
    text: str = ""
    results: list[IrValue] = field(default_factory=list)
    inner: "list[IrOp]" = field(default_factory=list)
    """What a reduction or a scan combines its elements with."""

    def number(self, attribute: str) -> int:
        """The value of an integer attribute."""
        return int(re.findall(rf"\b{attribute} = (-?\d+)", self.text)[0])

    def give(self, shape: Shape, element: str) -> IrValue:
        """Add a result."""
        self.results.append(IrValue(self, shape, element, len(self.results)))
        return self.results[-1]


@dataclass(eq=False)
class IrScope:
    """The kernel's body, a loop or a branch."""

    line: int
    parent: "IrScope | None" = None
    body: "list[IrOp | IrScope]" = field(default_factory=list)

    @property
    def loop(self) -> "IrScope":
        """The innermost loop that it is or lies in, or else the kernel's body."""
        return self

    def outwards(self) -> "Iterator[IrScope]":
        """Itself, then each scope around it."""
        yield self
        if self.parent:
            yield from self.parent.outwards()

    def walk(self) -> "Iterator[IrOp | IrScope]":
        """All that lies within it, in order."""
        for part in self.body:
            yield part
            if isinstance(part, IrScope):
                yield from part.walk()

    def ops(self, *names: str) -> list[IrOp]:
        """Those within it, or only those with these names."""
        return [part for part in self.walk() if isinstance(part, IrOp) and (not names or part.name in names)]


@dataclass(eq=False, kw_only=True)
class IrBranch(IrScope):
    """Runs where its condition holds."""

    condition: IrValue

    @property
    def loop(self) -> IrScope:
        """The innermost loop around it, or else the kernel's body."""
        assert self.parent
        return self.parent.loop


@dataclass(eq=False, kw_only=True)
class IrLoop(IrScope):
    """A `for` has `bounds`, and a `while` a `condition`. A carried value's op holds its first and its next value."""

    bounds: list[IrValue] = field(default_factory=list)
    """From, up to, and the step."""
    condition: IrValue | None = None
    carried: list[IrValue] = field(default_factory=list)
    flattened: bool = False
    """The compiler fuses it with the loop inside it, so that loads run ahead from one step into the next."""

    @property
    def outer(self) -> IrScope:
        """The next loop outwards, or else the kernel's body."""
        assert self.parent
        return self.parent.loop


def tile_of(access: IrOp) -> tuple[Shape, str]:
    """The shape and the element type of what an access moves."""
    pointer = access.operands[0]
    if "descriptor" not in access.name:
        return pointer.shape, pointer.pointee
    return (access.results[0] if access.name in LOADS else stored_value(access)).shape, pointer.pointee


def stored_value(access: IrOp) -> IrValue:
    """What a store or an atomic writes."""
    return access.operands[-1 if "descriptor" in access.name else 1]


def product_of(dot: IrOp) -> tuple[int, int, int]:
    """The m, n and k of a dot. A batch counts as more rows."""
    *batch, m, n = dot.results[0].shape
    packed = re.search(r"lhs = e2m1", dot.text)
    return prod(batch) * m, n, dot.operands[0].size // (prod(batch) * m) * (2 if packed else 1)
