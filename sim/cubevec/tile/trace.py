"""Recording what a kernel does. What it asks for twice is made once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cubevec.errors import ProgramError
from cubevec.hardware.chains import Chain, conversion_chain, dequant_chain
from cubevec.hardware.chip import Chip
from cubevec.number_formats.catalog import FP32, NumberFormat
from cubevec.tile.spans import Axes
from cubevec.tile.statements import Load, Map, Scope, Statement, TileStatement

Key = tuple[Hashable, ...]


def unchanged(values: Any) -> Any:
    """What a conversion computes, before its result is rounded."""
    return values


class Trace:
    """The body of one launch, as it is being written."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.open = [Scope()]
        """The body, and each loop or branch around the next statement."""
        self._scopes: dict[Statement, Scope] = {}
        self._known: dict[tuple[Scope | None, Key], TileStatement] = {}

    def add(self, statement: Statement, scope: Scope | None = None, position: int | None = None) -> None:
        """By default, at the end of the innermost scope."""
        for node in statement.inputs:
            if self._scopes.get(node) not in self.open:
                raise ProgramError(
                    "a tile is used outside the loop or launch that made it; keep it in a total"
                )
        scope = self._scopes[statement] = scope or self.open[-1]
        scope.body.insert(len(scope.body) if position is None else position, statement)

    def add_before_loops(self, statement: Statement, scope: Scope) -> None:
        """In an open scope, before whatever is open within it."""
        self.add(statement, scope, None if scope is self.open[-1] else len(scope.body) - 1)

    def once(self, key: Key, node: TileStatement) -> TileStatement:
        """Add the node, unless this scope has made the same since `forget`."""
        known = self._known.setdefault((self.open[-1], key), node)
        if known is node:
            self.add(node)
        return known

    def forget(self, changed: object) -> None:
        """A tensor or a variable has changed, so what was made under a key that starts with it is stale."""
        self._known = {known: node for known, node in self._known.items() if known[1][0] is not changed}

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        """Add a loop or a branch, and write its body."""
        self.add(scope)
        self.open.append(scope)
        yield
        self.open.pop()

    def converted(
        self, node: TileStatement, dtype: NumberFormat, chain: Chain | None = None
    ) -> TileStatement:
        """By default with the chip's best chain. A load is converted where it was made, and so only once."""
        if chain is None:
            unit, source = self.chip.vector_unit, node.dtype
            if source.scale or (source.is_quantized and dtype != FP32):
                chain = dequant_chain(unit, source, dtype.element)
            else:
                chain = conversion_chain(unit, source.element, dtype.element)
        key = (node, dtype, chain)
        result = Map(node.axes, dtype, (node,), unchanged, node.axes, chain=chain)
        scope = self._scopes.get(node)
        if not isinstance(node, Load) or scope is None or scope not in self.open:
            return self.once(key, result)
        if self._known.setdefault((scope, key), result) is result:
            self.add(result, scope, scope.body.index(node) + 1)
        return self._known[scope, key]

    def in_fp32(self, node: TileStatement) -> TileStatement:
        """As the vector unit computes with it."""
        return self.converted(node, FP32) if isinstance(node, Load) or node.dtype != FP32 else node

    def mapped(
        self,
        function: Callable[..., Any] | None,
        operands: Sequence[TileStatement | float],
        operations: Sequence[str],
        axes: Axes | None = None,
        over: Axes | None = None,
        is_mask: bool = False,
    ) -> TileStatement:
        """Vector work. By default it runs over all its operands' axes, and its result has them too."""
        widened = tuple(self.in_fp32(each) if isinstance(each, TileStatement) else each for each in operands)
        tiles = sorted(
            (each for each in widened if isinstance(each, TileStatement)), key=lambda tile: -len(tile.axes)
        )
        over = over or tuple(dict.fromkeys(axis for tile in tiles for axis in tile.axes))
        node = Map(
            over if axes is None else axes, FP32, widened, function, over, tuple(operations), is_mask=is_mask
        )
        return self.once((function, widened, node.operations, node.axes), node)
