"""A body as the builder records it: instructions and loops, in the order they were written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cubevec.arithmetic import Sizes
from cubevec.program.affine import Affine
from cubevec.program.operands import Meaning, Region


class PipeRef(NamedTuple):
    """A pipe of group 0, and the distance to the same pipe of the next group; a link's is 0."""

    pipe: int
    stride: int


class Hop(NamedTuple):
    """Another pipe that an instruction holds while it runs: a link, or a buffer's own port."""

    pipe: PipeRef
    hold_ps: Sizes
    latency_ps: Sizes = 0


@dataclass(slots=True)
class Op:
    """One instruction of one stream."""

    stream: int
    opcode: int
    fields: dict[str, Sizes]
    meaning: Meaning | None = None
    pipe: PipeRef | None = None
    hops: tuple[Hop, ...] = ()
    region: Region | None = None
    flops: Sizes = 0
    where: Sizes = True
    """The variants of its body that have it."""


@dataclass(slots=True)
class CountedLoop:
    """Its index takes each of `count` values, from `first` on and wrapping round to 0."""

    register: int
    count: Affine
    first: Affine
    nodes: list["Op | CountedLoop"] = field(default_factory=list)
    where: Sizes = True
    mean_count: float | None = None
    """Of a loop whose count is looked up. Its index does not wrap round."""


Node = Op | CountedLoop


def ops_in(nodes: list[Node], counts: tuple[Affine, ...] = ()) -> Iterator[tuple[Op, tuple[Affine, ...]]]:
    """Every instruction, with the counts of the loops around it."""
    for node in nodes:
        if isinstance(node, Op):
            yield node, counts
        else:
            count = node.count if node.mean_count is None else Affine(node.mean_count)
            yield from ops_in(node.nodes, (*counts, count))
