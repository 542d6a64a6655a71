"""From a Graph's nodes to its calls: which ops run side by side, and which inputs each finds in L2."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pydantic import SerializeAsAny

from cubevec.graph.graph import Block, FastestOf, Graph, GraphTensor, Node, SlowestOf
from cubevec.graph.l2 import L2Contents, TensorLru
from cubevec.hardware.chip import Chip
from cubevec.ops.case import Case
from cubevec.ops.catalog import Lowered, lower, lower_side_by_side


class SideBySide(Case):
    """Ops that share one Program: those of a stream run in turn, and the streams at once."""

    op: str = "side_by_side"
    streams: tuple[tuple[SerializeAsAny[Case], ...], ...]

    def title(self) -> str:
        """Each stream's ops, in a few words."""
        return " beside ".join(", then ".join(case.title() for case in stream) for stream in self.streams)


@dataclass(frozen=True, eq=False)
class GraphCall:
    """What one simulation stands for: a node, or all nodes between two joins."""

    nodes: tuple[Node, ...]
    case: Case

    @property
    def name(self) -> str:
        """That of its nodes."""
        return " | ".join(node.name for node in self.nodes)

    @cached_property
    def key(self) -> str:
        """Equal for calls that one simulation serves."""
        return self.case.model_dump_json()


Ranks = tuple["Calls", ...]
Calls = tuple[GraphCall | Ranks, ...]
"""Those of one block. Where ranks differ, it has those of each."""


class Choices(tuple[Calls, ...]):
    """In place of ranks: ways to do the same work."""


def lower_call(case: Case, chip: Chip, suggest_fit: bool = True) -> Lowered:
    """`lower`, for the case of any call."""
    if isinstance(case, SideBySide):
        return Lowered(lower_side_by_side(case.streams, chip), case.schedule)
    return lower(case, chip, suggest_fit)


def graph_calls(graph: Graph, l2_bytes: float) -> list[Calls]:
    """For each block. L2 starts empty."""

    @cache
    def walk(block: Block, contents: L2Contents) -> tuple[Calls, L2Contents]:
        calls: list[GraphCall | Ranks] = []
        l2 = TensorLru(l2_bytes, contents)
        for group in _groups(block):
            if isinstance(group, SlowestOf):
                ranks = [walk(rank, l2.contents()) for rank in group.ranks]
                calls.append((Choices if isinstance(group, FastestOf) else tuple)(own for own, _ in ranks))
                l2 = TensorLru(l2_bytes, ranks[0][1])  # the slowest is not known before they are simulated
            else:
                calls.append(_call(group, l2))
        return tuple(calls), l2.contents()

    blocks, contents = [], L2Contents()
    for block in graph.blocks:
        calls, contents = walk(block, contents)
        blocks.append(calls)
    return blocks


def every_call(calls: Calls) -> Iterator[GraphCall]:
    """Those of all ranks."""
    for part in calls:
        if isinstance(part, GraphCall):
            yield part
        else:
            yield from (call for rank in part for call in every_call(rank))


def slowest_calls(calls: Calls, time_us: Callable[[GraphCall], float]) -> tuple[GraphCall, ...]:
    """Where ranks differ, those of the slowest; and of choices, those of the fastest."""
    chosen: list[GraphCall] = []
    for part in calls:
        if isinstance(part, GraphCall):
            chosen.append(part)
        else:
            ranks = [slowest_calls(rank, time_us) for rank in part]
            chosen += (min if isinstance(part, Choices) else max)(
                ranks, key=lambda rank: sum(map(time_us, rank))
            )
    return tuple(chosen)


def _call(nodes: tuple[Node, ...], l2: TensorLru) -> GraphCall:
    streams: dict[int, list[Case]] = defaultdict(list)
    for node in nodes:
        streams[node.stream].append(l2.run(node))
    cases = tuple(map(tuple, streams.values()))
    first = cases[0][0]
    return GraphCall(nodes, SideBySide(streams=cases, power=first.power) if len(nodes) > 1 else first)


def _groups(block: Block) -> Iterator[tuple[Node, ...] | SlowestOf]:
    """The nodes of each Program, in order."""
    stretch: list[Node] = []
    writers: dict[GraphTensor, int] = {}
    for part in block.parts:
        if not isinstance(part, Node) or _waits(part, writers):
            yield from _between_joins(stretch)
            stretch, writers = [], {}
        if isinstance(part, Node):
            stretch.append(part)
            writers |= dict.fromkeys(part.writes.values(), part.stream)
        elif isinstance(part, SlowestOf):
            yield part
    yield from _between_joins(stretch)


def _waits(node: Node, writers: dict[GraphTensor, int]) -> bool:
    return any(writers.get(tensor, node.stream) != node.stream for tensor in node.reads.values())


def _between_joins(nodes: Sequence[Node]) -> list[tuple[Node, ...]]:
    overlaps = len({node.stream for node in nodes}) > 1
    return [tuple(nodes)] if overlaps else [(node,) for node in nodes]
