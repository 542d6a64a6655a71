"""Which dimensions of a kernel's tiles line up, so that each can become a span of the tile language.

A tile has up to two axes: its first dimension, and all the others together.
"""

from collections.abc import Hashable, Iterable, Sequence
from math import prod

from cubevec.ops.triton.ir import DOTS, IrOp, IrValue, product_of
from cubevec.ops.triton.visits import order_of
from cubevec.tile.spans import Span

Side = tuple[Hashable, int]
"""A tile or a product, and one of its axes."""


def sides_of(value: IrValue) -> dict[int, int]:
    """The size of each axis that it has."""
    sizes = (*value.shape[:1], prod(value.shape[1:]))
    return {side: size for side, size in enumerate(sizes) if size > 1}


class Axes:
    """Axes that line up share a span, and a shorter one takes a fraction of it. No tile has one span twice."""

    def __init__(self, ops: Iterable[IrOp], data: set[IrValue]) -> None:
        self._groups: dict[Side, dict[Hashable, int]] = {}
        self._spans: dict[int, Span] = {}
        self._data = data
        for op in sorted(ops, key=lambda op: op.name not in DOTS):
            self._line_up(op)

    def span(self, owner: Hashable, side: int, size: int) -> Span:
        """The span of an axis that has so many indices."""
        group = self._group((owner, side))
        # A product's own size counts too, since both its operands may be packed two to a byte.
        sizes = (
            sides_of(each).get(at, 1) if isinstance(each, IrValue) else product_of(each)[at]
            for each, at in group.items()
            if isinstance(each, IrValue | IrOp)
        )
        room = max((size, *sizes))
        whole = self._spans.setdefault(id(group), Span(room))
        return whole // max(1, whole.room // size)

    def of(self, value: IrValue) -> tuple[Span, ...]:
        """Those of a tile."""
        return tuple(self.span(value, side, size) for side, size in sides_of(value).items())

    def use(self, span: Span, share: float) -> None:
        """An access takes this share of the span. The largest share is the span's size."""
        whole = span.base or span
        whole.size = max(whole.size, round(whole.room * share), 1)

    def settle(self) -> None:
        """A span that no access masks is used whole."""
        for span in self._spans.values():
            span.size = span.size or span.room

    def _line_up(self, op: IrOp) -> None:
        if op.name in DOTS:
            left, right, total = dot_operands(op)
            for value, sides in ((op.results[0], (0, 1)), (left, (0, 2)), (right, (2, 1)), (total, (0, 1))):
                for own, side in enumerate(sides):
                    self._join((op, side), (value, own))
            return
        operands = [each for each in op.operands if each in self._data]
        for result in op.results or operands[:1]:
            for operand in operands:
                for ours, theirs in _pairs(op, result, operand):
                    self._join((result, ours), (operand, theirs))

    def _join(self, first: Side, second: Side) -> None:
        kept, merged = self._group(first), self._group(second)
        if kept.keys().isdisjoint(merged):
            kept.update(merged)
            self._groups.update(dict.fromkeys(merged.items(), kept))

    def _group(self, side: Side) -> dict[Hashable, int]:
        return self._groups.setdefault(side, {side[0]: side[1]})


def dot_operands(op: IrOp) -> Sequence[IrValue]:
    """Its left and right operands, and what it adds to. A scaled product lists each scale after its operand."""
    right_at = 2 if " scale " in op.text.partition(",")[0] else 1
    return op.operands[0], op.operands[right_at], op.operands[-1]


def _pairs(op: IrOp, result: IrValue, operand: IrValue) -> list[tuple[int, int]]:
    ours, theirs = list(sides_of(result)), list(sides_of(operand))
    if op.name == "tt.trans" and order_of(op)[0]:
        theirs.reverse()
    elif op.name == "tt.reduce" and op.number("axis") == 0:
        theirs = theirs[-1:]
    elif op.name == "tt.broadcast":
        ours = theirs
    return list(zip(ours, theirs, strict=False))
