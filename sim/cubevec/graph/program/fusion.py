"""What fusing element-wise neighbours would save."""

from collections.abc import Callable, Iterator, Sequence

from cubevec.graph.calls import GraphCall
from cubevec.graph.graph import GraphTensor


def fusion_saves_us(calls: Sequence[GraphCall], time_us: Callable[[GraphCall], float]) -> float:
    """A fused chain keeps the share of its time that the tensors entering and leaving it have of all its bytes."""
    last_reads = {tensor: at for at, call in enumerate(calls) for tensor in call.nodes[0].reads.values()}
    saved_us = 0.0
    for chain in _chains(calls):
        nodes = [calls[at].nodes[0] for at in chain]
        made: set[GraphTensor] = set()
        entering: set[GraphTensor] = set()
        for node in nodes:
            entering |= set(node.reads.values()) - made
            made |= set(node.writes.values())
        leaving = {each for each in made if last_reads.get(each, len(calls)) > chain[-1]} | {
            *nodes[-1].writes.values()
        }
        moved = sum(
            each.size_bytes for node in nodes for each in (*node.reads.values(), *node.writes.values())
        )
        kept_share = sum(each.size_bytes for each in (*entering, *leaving)) / max(1, moved)
        times_us = [time_us(calls[at]) for at in chain]
        saved_us += sum(times_us) - max(sum(times_us) * min(1, kept_share), min(times_us))
    return round(saved_us, 6)


def _chains(calls: Sequence[GraphCall]) -> Iterator[list[int]]:
    """Runs of element-wise ops in which each reads what an earlier one wrote."""
    chain: list[int] = []
    made: set[GraphTensor] = set()
    for at, call in enumerate(calls):
        node = call.nodes[0]
        if call.case.op != "pointwise" or made.isdisjoint(node.reads.values()):
            yield from [chain] if len(chain) > 1 else []
            chain, made = [], set()
        if call.case.op == "pointwise":
            chain.append(at)
            made |= set(node.writes.values())
    yield from [chain] if len(chain) > 1 else []
