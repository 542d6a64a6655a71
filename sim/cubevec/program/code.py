"""One stream's part of a body as instruction records: a copy for each variant, without what that leaves out."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cubevec.arithmetic import Sizes, of_variant, varies
from cubevec.program import format as fmt
from cubevec.program.affine import Affine
from cubevec.program.nodes import CountedLoop, Hop, Node, Op, PipeRef
from cubevec.program.operands import Meaning, Tensor

_COLUMNS = {name: at for at, name in enumerate(fmt.INSTRUCTION.names or ())}
_BLANK = [fmt.NOTHING if name == "ring" else 0 for name in _COLUMNS]


class Meanings(Mapping[int, Meaning]):
    """By address. A run needs none, so each variant's are only worked out when they are asked for."""

    def __init__(self) -> None:
        self.parts: list[tuple[list[Meaning | None], fmt.Integers]] = []
        """The meanings of some instructions, and [variant, instruction] -> address or NOTHING."""

    @cached_property
    def _by_address(self) -> dict[int, Meaning]:
        return {
            address: meaning.of_variant(variant)
            for meanings, addresses in self.parts
            for variant, own in enumerate(addresses.tolist())
            for meaning, address in zip(meanings, own, strict=True)
            if meaning and address != fmt.NOTHING
        }

    def __getitem__(self, address: int) -> Meaning:
        return self._by_address[address]

    def __iter__(self) -> Iterator[int]:
        return iter(self._by_address)

    def __len__(self) -> int:
        return len(self._by_address)


class Code:
    """A launch's instructions, and the tables that they refer to."""

    def __init__(self, tensors: Sequence[Tensor], grids: fmt.Records, shared: set[PipeRef]) -> None:
        self.instructions: list[fmt.Records] = []
        self.meanings = Meanings()
        self.hops: list[tuple[int, ...]] = []
        self.expressions: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int, int]] = []
        self._shared = shared
        self._tensors = {tensor: number for number, tensor in enumerate(tensors)}
        self._batch_strides: list[int] = grids["batch_stride"].tolist()
        self._length = 0

    def write(self, nodes: Sequence[Node], stream: int, variants: int) -> list[int]:
        """Append the stream's instructions among `nodes`. Returns where each variant starts."""
        self._variants = variants
        self._written: list[tuple[dict[str, Sizes], Sizes, Meaning | None]] = []
        self._add_all(nodes, stream)
        table, kept = self._table()
        addresses = self._length + kept.cumsum().reshape(kept.shape) - kept
        for at, (fields, _, _) in enumerate(self._written):
            if fields["opcode"] in (fmt.LOOP, fmt.REPEAT):
                table[:, at, _COLUMNS["target"]] = addresses[:, fields["target"]]
        self.instructions.append(table[kept].view(fmt.INSTRUCTION).ravel())
        self._length += len(self.instructions[-1])
        meanings = [meaning for _, _, meaning in self._written]
        self.meanings.parts.append((meanings, np.where(kept, addresses, fmt.NOTHING)))
        return list(addresses[:, 0].tolist())

    def _table(self) -> tuple[fmt.Integers, fmt.Records]:
        """[variant, instruction, field], and whether each variant has each instruction."""
        rows, arrays = [], []
        kept = np.ones((self._variants, len(self._written)), bool)
        for at, (fields, where, _) in enumerate(self._written):
            rows.append(row := _BLANK.copy())
            for name, value in fields.items():
                if type(value) is np.ndarray:
                    arrays.append((at, _COLUMNS[name], value))
                else:
                    row[_COLUMNS[name]] = value
            if where is not True:
                kept[:, at] = where
        table = np.array([rows], np.int64).repeat(self._variants, axis=0)
        for at, column, values in arrays:
            table[:, at, column] = values
        return table, kept

    def _add_all(self, nodes: Sequence[Node], stream: int) -> None:
        for node in nodes:
            if isinstance(node, CountedLoop):
                self._add_loop(node, stream)
            elif node.stream == stream:
                self._written.append((self._fields(node), node.where, node.meaning))

    def _add_loop(self, loop: CountedLoop, stream: int) -> None:
        head, fields = len(self._written), {"opcode": fmt.LOOP, "register": loop.register}
        self._written.append((fields, loop.where, None))
        self._add_all(loop.nodes, stream)
        if len(self._written) == head + 1:
            self._written.pop()
            return
        self._written.append((fields | {"opcode": fmt.REPEAT, "target": head + 1}, loop.where, None))
        fields.update(
            counts_on=int(loop.mean_count is not None),
            target=len(self._written),
            row=self._expression(loop.count),
            col=self._expression(loop.first),
        )

    def _fields(self, op: Op) -> dict[str, Sizes]:
        fields: dict[str, Any] = op.fields | {"opcode": op.opcode}
        if op.pipe is not None:
            fields["pipe"], fields["pipe_stride"] = op.pipe
            fields["ordered"] = op.pipe in self._shared or any(hop.pipe in self._shared for hop in op.hops)
        if op.hops:
            fields["first_hop"] = self._add_hops(op.hops)
            fields["end_hop"] = fields["first_hop"] + len(op.hops)
            fields["latency_ps"] = fields["latency_ps"] + sum(hop.latency_ps for hop in op.hops)
        if op.region is not None:
            tensor = self._tensors[op.region.tensor]
            fields["target"], fields["ordered"] = tensor, 1
            fields["row"] = fields["row"] + op.region.batch * self._batch_strides[tensor]
            fields["col"] = self._expression(fields["col"])
        if "row" in fields:
            fields["row"] = self._expression(fields["row"])
        return fields

    def _add_hops(self, hops: Sequence[Hop]) -> Sizes:
        first, varying = len(self.hops), any(varies(hop.hold_ps) for hop in hops)
        for variant in range(self._variants if varying else 1):
            for hop in hops:
                blame = (
                    (fmt.WAIT_ON_CHIP, fmt.BY_ON_CHIP) if hop.pipe.stride else (fmt.WAIT_LINK, fmt.BY_LINK)
                )
                self.hops.append((*hop.pipe, of_variant(hop.hold_ps, variant), *blame))
        return first + np.arange(self._variants) * len(hops) if varying else first

    def _expression(self, value: Affine) -> Sizes:
        first, first_term = len(self.expressions), len(self.terms)
        self.terms += value.flat_terms()
        constants = value.constant.tolist() if varies(value.constant) else [value.constant]
        self.expressions += [(constant, first_term, len(self.terms), value.divisor) for constant in constants]
        return first + np.arange(self._variants) if varies(value.constant) else first
