"""The tile language: a kernel states its data flow once, and a backend lays it out on any chip.

The body runs once, on symbols. So Python's `if` may test a case or a schedule, but not a tile or a span.
"""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cubevec.arithmetic import Sizes, largest
from cubevec.errors import InputError, ProgramError
from cubevec.hardware.chains import Chain
from cubevec.number_formats.catalog import FORMATS, FP32, NumberFormat
from cubevec.program.affine import Affine, Index
from cubevec.program.blocks import Blocks
from cubevec.program.builder import ProgramBuilder
from cubevec.program.format import Integers
from cubevec.program.operands import Tensor
from cubevec.tile.backend import Traced
from cubevec.tile.flow import Flow
from cubevec.tile.keys import Keys
from cubevec.tile.orders import tile_blocks
from cubevec.tile.spans import At, Axes, Span, Where
from cubevec.tile.statements import (
    Access,
    Branch,
    Dot,
    Factor,
    Leg,
    Load,
    Loop,
    Map,
    Store,
    TileStatement,
    Walk,
)
from cubevec.tile.trace import Trace
from cubevec.tile.values import Total, Value


def accumulator_type(left: NumberFormat, right: NumberFormat) -> NumberFormat:
    """The type that the cube keeps the sums of such products in."""
    whole_numbers = left.element.startswith("int") and not (left.block_cols or right.block_cols)
    return FORMATS["int32"] if whole_numbers else FP32


class TileKernel:
    """Each loop over `blocks` is a launch. With `only_fit`, it is checked against the buffers and not written."""

    def __init__(self, builder: ProgramBuilder, name: str, keys: Keys, only_fit: bool = False) -> None:
        self.builder, self.chip, self.name, self.keys = builder, builder.chip, name, keys
        self.only_fit = only_fit
        self.planes = 1
        """How many of its products make up one of the op's, whose `flops` count once."""
        self._trace = Trace(self.chip)
        self._lookups: list[Integers] = []

    def tensor(
        self,
        name: str,
        rows: int,
        cols: int,
        dtype: NumberFormat,
        batch: int = 1,
        layout: str = "nk",
        temporary: bool = False,
    ) -> Tensor:
        """`batch` matrices in global memory. A `temporary` one is neither an input nor an output."""
        return self.builder.tensor(name, rows, cols, dtype, batch=batch, layout=layout, temporary=temporary)

    def span(self, size: int) -> Span:
        """An axis with the indices from 0 up to `size`."""
        return Span(size, 0, size)

    def blocks(
        self, shape: tuple[int, int], tile: tuple[int, int], order: str = "row", band: int = 1
    ) -> Iterator[tuple[Span, Span]]:
        """A block for each tile of a matrix; yields the running block's rows and columns."""
        for block in self.listed_blocks(Blocks(*tile_blocks(shape, tile, order, band))):
            yield Span(tile[0], block.row, block.rows), Span(tile[1], block.col, block.cols)

    def listed_blocks(self, blocks: Blocks) -> Iterator[SimpleNamespace]:
        """The same for any blocks; yields the running one's extents and fields."""
        self._trace, self._lookups = Trace(self.chip), []
        yield blocks.each()
        flow = Flow(self._trace.open[0])
        backend = self._keys_for(flow).backend(Traced(self.builder, self.name, flow, blocks))
        backend.launch.lookups, backend.launch.planes = self._lookups, self.planes
        if self.only_fit:
            backend.launch.check_buffers()
        else:
            backend.write()

    def steps(self, whole: Span, size: int) -> Iterator[Span]:
        """A loop over the parts of a span; yields the running part."""
        if whole.room <= size:
            yield whole
            return
        with self._trace.inside(loop := Loop(Span(size), whole)):
            yield loop.step

    def loop(self, count: Sizes) -> Iterator[At]:
        """A loop from 0 up to `count`; yields its index, which can choose a row, a column or a matrix."""
        for step in self.steps(Span(largest(count), 0, count), 1):
            yield At(step, single=True)

    def walk(self, first_step: Affine, legs: Sequence[Leg], size: int) -> Iterator[Span]:
        """A loop whose start and length differ from block to block, as under a causal mask."""
        with self._trace.inside(walk := Walk(Span(size), first_step, legs)):
            yield walk.step

    def only_if(self, condition: Sizes) -> Iterator[None]:
        """A body for the blocks where a condition on their extents holds."""
        if largest(condition):
            with self._trace.inside(Branch(condition)):
                yield

    def gather(self, indices: ArrayLike, entries: Span) -> At:
        """The rows that some entries of `indices` name, in place of a run of rows."""
        first = sum(map(len, self._lookups))
        self._lookups.append(np.asarray(indices, np.int64))
        return At(entries, first_lookup=first)

    def load(self, tensor: Tensor, rows: Where, cols: Where, matrix: Where = 0) -> Value:
        """A tile with an axis for each span given. Its scales come with it; of a tensor of scales, one a row."""
        access = _access(tensor, rows, cols, matrix)
        if tensor.dtype.scale and (access.matrix.axis or access.row.first_lookup is not None):
            raise ProgramError(f"'{tensor.name}' has scales, so a tile of it is a run of rows of one matrix")
        node = Load(access.axes, FP32 if tensor.scales_of else tensor.dtype, access)
        return Value(self._trace, self._trace.once(access, node))

    def store(
        self,
        tensor: Tensor,
        rows: Where,
        cols: Where,
        value: Value,
        matrix: Where = 0,
        add: bool = False,
        extremes: Sequence[Value] = (),
    ) -> None:
        """Write or `add` a tile in the tensor's type. Its scales are chosen from it, or from its rows' `extremes`."""
        access, node = _access(tensor, rows, cols, matrix), value.node
        if not set(node.axes) <= set(access.axes):
            raise ProgramError(f"a tile is stored to '{tensor.name}' along other spans than its own")
        chosen_from = tuple(extreme.node for extreme in extremes)
        self._trace.add(Store(access, node, add, self.builder.scales(tensor), chosen_from))
        self._trace.forget(tensor)

    def transpose(self, source: Tensor, target: Tensor, rows: Span, cols: Span, matrix: Index) -> None:
        """Copy stored elements, without their scales, to a tensor of the other layout."""
        self._trace.add(
            load := Load((rows, cols), source.dtype, _access(source, rows, cols, matrix), raw=True)
        )
        turned = self._trace.converted(load, source.dtype, (f"transpose_{max(8, source.bits)}",))
        self._trace.add(Store(_access(target, rows, cols, matrix), turned))

    def convert(self, value: Value, dtype: NumberFormat, chain: Chain | None = None) -> Value:
        """The tile in another type, with its scales applied. `chain` names the chip's instructions for that."""
        if value.node.dtype == dtype and chain is None:
            return value
        return Value(self._trace, self._trace.converted(value.node, dtype, chain))

    def map(
        self,
        function: Callable[..., Any] | None,
        *values: Value,
        operations: Sequence[str],
        axes: Axes | None = None,
    ) -> Value:
        """Vector work that arithmetic cannot state: `operations`, such as `add`, on each element of the first value.

        `function` gets the values as arrays, and gives one with `axes`, which by default are the first value's.
        """
        nodes = [each.node for each in values]
        return Value(self._trace, self._trace.mapped(function, nodes, operations, axes, over=nodes[0].axes))

    def work(self, axes: Axes, values: Sequence[Value], operations: Sequence[str]) -> Value:
        """A tile that takes these operations for each of its elements. `check` compares no numbers of it."""
        nodes = [each.node for each in values]
        chain = tuple(name for name in operations if name in self.chip.vector_unit.elements_per_cycle)
        node = self._trace.mapped(None, nodes, [name for name in operations if name not in chain], over=axes)
        assert isinstance(node, Map)
        node.chain = chain
        return Value(self._trace, node)

    def regrouped(self, value: Value, axes: Axes) -> Value:
        """The same tile along other axes, at no cost."""
        if value.node.axes == axes:
            return value
        self._trace.add(node := Map(axes, value.node.dtype, (value.node,), None, axes))
        return Value(self._trace, node)

    def masked(self, value: Value, visible: Callable[..., Any] | None) -> Value:
        """The tile, with minus infinity wherever `visible`, given the indices along its axes, is false."""
        hide = visible and (lambda values, *indices: np.where(visible(*indices), values, -np.inf))
        return Value(self._trace, self._trace.mapped(hide, [value.node], ["add"], is_mask=True))

    def total(self, *axes: Span, start: float = 0, name: str = "") -> Total:
        """A tile that keeps its values from step to step."""
        return Total(self._trace, axes, start, name)

    def dot(
        self,
        left: Value | Factor,
        right: Value | Factor,
        into: Total | None = None,
        rescale: Value | None = None,
    ) -> Value:
        """The product over the axis that the two share. It is added `into` a total, after that's `rescale`."""
        dot = self._product(self._factor(left), self._factor(right))
        if into is not None and into.axes != dot.axes:
            raise ProgramError(
                "a total's axes must be those that its product keeps, the left operand's first"
            )
        after_another = any(isinstance(each, Dot) for each, _ in self._trace.open[0].walk())
        if into is not None and self.keys.cube_keeps(rescale is not None, after_another):
            variable = into.keep(in_cube_as=dot.dtype)
            if variable.in_cube:
                dot.into, dot.rescale = variable, None if rescale is None else rescale.node
                self._trace.add(dot)
                self._trace.forget(variable)
                return into
        self._trace.add(dot)
        if into is None:
            return Value(self._trace, dot)
        dot.name = into.name and f"{into.name}_step"
        into.set((into if rescale is None else into * rescale) + Value(self._trace, dot))
        return into

    def _factor(self, operand: Value | Factor) -> Factor:
        node = operand.node
        staged: TileStatement = (
            node if isinstance(node, Load | Map) else self._trace.converted(node, node.dtype)
        )
        return Factor(staged, operand.axes if isinstance(operand, Factor) else node.axes)

    def _product(self, left: Factor, right: Factor) -> Dot:
        shared = set(left.axes) & set(right.axes)
        if len(shared) != 1 or len(left.axes) != 2 or len(right.axes) != 2:
            raise ProgramError("dot takes two tiles of two axes each, of which they share one")
        types, cube = (left.node.dtype, right.node.dtype), self.chip.cube_unit
        if not cube.multiplies(*types):
            raise InputError(
                f"the cube of {self.chip.name} takes {', '.join(cube.macs_per_cycle)}, and does not multiply "
                f"{types[0].name} by {types[1].name}; convert them first"
            )
        axes = tuple(axis for axis in left.axes + right.axes if axis not in shared)
        return Dot(axes, accumulator_type(*types), left, right, shared.pop())

    def _keys_for(self, flow: Flow) -> Keys:
        return self.keys


def _access(tensor: Tensor, rows: Where, cols: Where, matrix: Where) -> Access:
    access = Access(tensor, At.of(matrix), At.of(rows), At.of(cols))
    if access.matrix.first_lookup is not None or access.col.first_lookup is not None:
        raise ProgramError(f"only the rows of '{tensor.name}' can be gathered")
    return access
