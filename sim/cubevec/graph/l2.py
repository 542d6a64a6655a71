"""Which of a Graph's tensors are in L2, as its ops run in turn."""

from collections import OrderedDict

from cubevec.graph.graph import GraphTensor, Node
from cubevec.ops.case import Case

L2Contents = tuple[GraphTensor | int, ...]
"""The tensors in L2, the oldest first. A number is the bytes of one that no op will read again."""


class TensorLru:
    """Keeps the whole tensors that were touched last."""

    def __init__(self, size_bytes: float, contents: L2Contents = ()) -> None:
        self._size_bytes = size_bytes
        held = (
            GraphTensor("", entry, resident=True) if isinstance(entry, int) else entry for entry in contents
        )
        self._held = OrderedDict.fromkeys(held)
        self._held_bytes = sum(tensor.size_bytes for tensor in self._held)

    def run(self, node: Node) -> Case:
        """The node's case, with the inputs that it finds here. Its own tensors are then the latest."""
        found = tuple(name for name, tensor in node.reads.items() if tensor in self._held)
        # Weights and caches stream through once, so they are older than the inputs, and those than the results.
        reads = sorted(node.reads.items(), key=lambda read: not read[1].resident)
        for name, tensor in (*reads, *node.writes.items()):
            if name not in (node.case.schedule.l2_bypass or ()):
                self._touch(tensor)
        return node.case.model_copy(update={"in_l2": found}) if found else node.case

    def contents(self) -> L2Contents:
        """What a block leaves. Its weights keep their room, but its next repeat reads others."""
        return tuple(tensor.size_bytes if tensor.resident else tensor for tensor in self._held)

    def _touch(self, tensor: GraphTensor) -> None:
        if tensor not in self._held:
            self._held[tensor] = None
            self._held_bytes += tensor.size_bytes
        self._held.move_to_end(tensor)
        while self._held_bytes > self._size_bytes:
            self._held_bytes -= self._held.popitem(last=False)[0].size_bytes
