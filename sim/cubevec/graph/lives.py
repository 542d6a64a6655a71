"""The memory that a Graph needs, from the lives of its tensors."""

from collections.abc import Callable, Sequence
from functools import cache

from cubevec.graph.calls import GraphCall
from cubevec.graph.graph import GraphTensor

_Tensors = frozenset[GraphTensor]


def most_live_bytes(
    blocks: Sequence[tuple[GraphCall, ...]], workspace_bytes: Callable[[GraphCall], int]
) -> int:
    """The most that is live during any call, with its workspace. Resident tensors are not counted."""

    @cache
    def walk_back(calls: tuple[GraphCall, ...], live_after: _Tensors) -> tuple[int, _Tensors]:
        live, most_bytes = set(live_after), 0
        live_bytes = _size_bytes(live)
        for call in reversed(calls):
            touched = {
                tensor for node in call.nodes for tensor in (*node.reads.values(), *node.writes.values())
            }
            live_bytes += _size_bytes(touched - live)
            most_bytes = max(most_bytes, live_bytes + workspace_bytes(call))
            for node in reversed(call.nodes):
                live.difference_update(node.writes.values())
                live.update(node.reads.values())
            live_bytes -= _size_bytes(touched - live)
        return most_bytes, frozenset(tensor for tensor in live if not tensor.resident)

    live, peaks_bytes = _Tensors(), []
    for calls in reversed(blocks):
        peak_bytes, live = walk_back(calls, live)
        peaks_bytes.append(peak_bytes)
    return max(peaks_bytes)


def _size_bytes(tensors: set[GraphTensor]) -> int:
    return sum(tensor.size_bytes for tensor in tensors if not tensor.resident)
