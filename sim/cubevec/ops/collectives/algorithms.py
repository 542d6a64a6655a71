"""Each algorithm as the steps that one rank takes. All ranks take the same, so it stands for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt

from cubevec.hardware.links import Links

_TREE_CHUNK_BYTES = 2**18  # about what a link carries during one step's latency


@dataclass(frozen=True)
class Round:
    """Read, perhaps add, send, and wait for what the peers sent. Sizes are one rank's."""

    node_bytes: float = 0
    """Sent within the node."""
    network_bytes: float = 0
    """Sent to other nodes."""
    local_bytes: float = 0
    """Written to the rank's own result and sent nowhere."""
    peers: int = 1
    """How many in the node it sends to at once."""
    addends: int = 1
    """How many buffers it sums into each byte that it writes."""
    keeps: bool = False
    """What it sends is also part of its own result."""
    in_switch: bool = False
    crosses_nodes: bool = False
    """It waits for the network's latency."""
    repeats: int = 1

    @property
    def sent_bytes(self) -> float:
        """What leaves the rank."""
        return self.node_bytes + self.network_bytes


@dataclass(frozen=True)
class Group:
    """`nodes` x `local` ranks."""

    nodes: int
    local: int
    links: Links

    @property
    def ranks(self) -> int:
        """How many take part."""
        return self.nodes * self.local

    def to_partner(self, distance: int, size: float) -> Round:
        """A step that sends to the rank so far away."""
        return Round(network_bytes=size, crosses_nodes=True) if distance >= self.local else Round(size)


class UnsuitedError(Exception):
    """An algorithm cannot do this op on these ranks. Its text says what it needs."""


def ring(op: str, size: float, group: Group) -> list[Round]:
    """Shares go round from neighbour to neighbour. Across nodes, one ring leaves through each chip."""
    if op == "all_to_all":  # a ring of growing stride, which needs no forwarding
        near, far = group.to_partner(0, size / group.ranks), group.to_partner(group.local, size / group.ranks)
        steps = [replace(near, repeats=group.local - 1), replace(far, repeats=group.ranks - group.local)]
        return [*steps, Round(local_bytes=size / group.ranks)]
    share = size / group.ranks
    outward = share / group.local if group.nodes > 1 else 0
    hop = Round(share - outward, outward)
    lap = [
        replace(hop, repeats=group.ranks - group.nodes),
        replace(hop, repeats=group.nodes - 1, crosses_nodes=True),
    ]
    return _in_phases(op, lap, lap, share)


def tree(op: str, size: float, group: Group) -> list[Round]:
    """Two binary trees, each with half the data, which flows up and then down them in chunks."""
    if op != "all_reduce":
        raise UnsuitedError("is for all_reduce alone")
    near, far = (group.local - 1).bit_length(), (group.nodes - 1).bit_length()
    chunks = max(1, isqrt(int(size * (near + far - 1) / _TREE_CHUNK_BYTES)))
    outward = size / chunks / group.local * (1 - 1 / group.nodes)  # a tree has one edge fewer than nodes
    chunk = Round(size / chunks - outward, outward, peers=min(2, max(1, group.local - 1)))
    way = [replace(chunk, repeats=near + chunks - 1), replace(chunk, repeats=far, crosses_nodes=True)]
    return _in_phases(op, way, way, size / chunks)


def recursive_doubling(op: str, size: float, group: Group) -> list[Round]:
    """The partner's distance doubles at each step. An all-reduce swaps its whole buffer every time."""
    distances = _distances(group.ranks)
    if op == "all_reduce":
        if group.ranks & (group.ranks - 1):  # the ranks beyond a power of two hand in, and get back
            distances = [distances[-1], *distances]
        swaps = [replace(group.to_partner(distance, size), addends=2) for distance in distances]
        return [*swaps, Round(local_bytes=size, addends=2)]
    if op == "all_to_all":  # Bruck's: a share moves on if its offset has that bit
        moved = [sum(bool(offset & distance) for offset in range(group.ranks)) for distance in distances]
        sizes = [count * size / group.ranks for count in moved]
        return [*map(group.to_partner, distances, sizes), Round(local_bytes=size)]
    return _halves(op, size, group)


def halving_doubling(op: str, size: float, group: Group) -> list[Round]:
    """An all-reduce as a reduce-scatter by recursive halving, then an all-gather by recursive doubling."""
    if op != "all_reduce":
        raise UnsuitedError("is for all_reduce alone")
    return _halves(op, size, group)


def direct(op: str, size: float, group: Group) -> list[Round]:
    """Every rank sends to all the others at once, which uses every link of a mesh."""
    share = size / group.ranks
    near, far = share * (group.local - 1), share * (group.ranks - group.local)
    spread = Round(near, far, peers=max(1, group.local - 1), crosses_nodes=group.nodes > 1)
    summed = [spread, Round(local_bytes=share, addends=group.ranks)]
    landed = [spread, Round(local_bytes=size)]
    return {"reduce_scatter": summed, "all_reduce": summed + landed}.get(op, landed)


def in_switch(op: str, size: float, group: Group) -> list[Round]:
    """The switch sums what it pulls from every rank, and multicasts each rank's share of the sum."""
    if group.links.switch_reduction_efficiency is None or group.links.topology != "switch":
        raise UnsuitedError("needs a switch with links.switch_reduction_efficiency")
    if op == "all_to_all" or group.nodes > 1:
        raise UnsuitedError("is for reductions and gathers within one node")
    whole = Round(size, in_switch=True)
    share = Round(size / group.ranks, in_switch=True, repeats=int(op == "all_reduce"))
    return [whole, share, Round(local_bytes=size / group.ranks)]


FLAT: dict[str, Callable[[str, float, Group], list[Round]]] = {
    algorithm.__name__: algorithm
    for algorithm in (ring, tree, recursive_doubling, halving_doubling, direct, in_switch)
}


def tiers(op: str, size: float, group: Group) -> list[tuple[str, float, Group]]:
    """A hierarchical collective, as collectives within each node and across them."""
    if 1 in (group.nodes, group.local):
        raise UnsuitedError("needs several nodes of several ranks each")
    within, across = replace(group, nodes=1), replace(group, local=1)
    if op == "all_to_all":
        return [(op, size, within), (op, size, across)]
    before = [] if op == "all_gather" else [("reduce_scatter", size, within)]
    after = [] if op == "reduce_scatter" else [("all_gather", size, within)]
    return [*before, (op, size / group.local, across), *after]


def _distances(ranks: int) -> list[int]:
    return [1 << bit for bit in range((ranks - 1).bit_length())]


def _halves(op: str, size: float, group: Group) -> list[Round]:
    """The largest parts go to the nearest partners."""
    share, distances = size / group.ranks, _distances(group.ranks)
    sizes = sorted((min(distance, group.ranks - distance) * share for distance in distances), reverse=True)
    halving = list(map(group.to_partner, distances, sizes))
    return _in_phases(op, halving, halving[::-1], share if op == "reduce_scatter" else sizes[0])


def _in_phases(op: str, reducing: list[Round], spreading: list[Round], last_bytes: float) -> list[Round]:
    """The phases that the op has, then the copy of what arrived last."""
    steps = [replace(step, addends=2) for step in reducing if op != "all_gather"]
    steps += [replace(step, keeps=True) for step in spreading if op != "reduce_scatter"]
    return [*steps, Round(local_bytes=last_bytes, addends=1 + (op == "reduce_scatter"))]
