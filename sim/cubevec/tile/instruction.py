"""A segment as one vector instruction: the work that it is priced by, and the formula that `check` executes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cubevec.hardware.chains import Chain, arithmetic_chain, narrowing_chain, quantize_chain
from cubevec.hardware.core import VectorUnit
from cubevec.hardware.prices import Work
from cubevec.program.operands import Meaning, View
from cubevec.tile.flow import Flow, Segment
from cubevec.tile.spans import Axes, Places
from cubevec.tile.statements import Map, Statement, Store, TileStatement, Variable
from cubevec.tile.transfers import Arrangement

Item = TileStatement | Variable | Store
"""What a view of an instruction stands for."""


class Formula(NamedTuple):
    """A segment's statements, and what each input and output of its instruction is."""

    statements: Sequence[Statement]
    inputs: Sequence[tuple[Item, Arrangement]]
    outputs: Sequence[tuple[Item, Arrangement]]


class Instruction:
    """The chains of a segment's statements. A multiplication that only feeds an addition is fused with it."""

    def __init__(self, name: str, segment: Segment, flow: Flow, unit: VectorUnit) -> None:
        self.name = name
        self._chains: dict[tuple[Axes, bool], Chain] = defaultdict(tuple)
        maps = [each for each in segment.statements if isinstance(each, Map)]
        fused = _fused_products(maps, flow)
        for node in maps:
            if node not in fused.values():
                operations = ("fma",) if node in fused else node.operations
                chain = sum((arithmetic_chain(unit, operation) for operation in operations), ())
                self._chains[node.over, node.is_mask] += chain + node.chain
        for store in segment.statements:
            if isinstance(store, Store):
                self.add(_storing_chain(unit, store), store.value.axes)

    def add(self, chain: Chain, over: Axes) -> None:
        """More work, which the backend does here."""
        self._chains[over, False] += chain

    def work(self, at: Places) -> list[Work]:
        """What it runs at one point of the body."""
        chains = self._chains.items()
        return [
            (chain, at.elements(over))
            for (over, is_mask), chain in chains
            if chain and (at.masked or not is_mask)
        ]

    def meaning(
        self, formula: Formula, inputs: Sequence[View], outputs: Sequence[View], at: Places
    ) -> Meaning:
        """Its attributes say where each axis lies."""
        attributes: dict[object, object] = {"masked": at.masked}
        for axis in dict.fromkeys(
            axis for _, layout in (*formula.inputs, *formula.outputs) for axis in layout if axis
        ):
            attributes[axis, "start"], attributes[axis, "size"], _ = at[axis]
        return Meaning(self.name, outputs[0], tuple(inputs), attributes, formula, tuple(outputs[1:]))


def _fused_products(maps: list[Map], flow: Flow) -> dict[Map, Map]:
    """For each addition that takes one in: its multiplication."""
    products = {each for each in maps if each.operations == ("mul",) and len(flow.uses[each]) == 1}
    fused = {}
    for node in maps:
        if node.operations == ("add",) and not node.is_mask:
            for operand in node.inputs:
                if isinstance(operand, Map) and operand in products and set(operand.over) == set(node.over):
                    fused[node] = operand
    return fused


def _storing_chain(unit: VectorUnit, store: Store) -> Chain:
    source, target = store.value.dtype, (store.scales or store.access.tensor).dtype
    if store.extremes:
        return quantize_chain(unit, target)
    return () if source == target and not store.scales else narrowing_chain(unit, source, target)
