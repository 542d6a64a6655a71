"""A kernel's IR as statements of the tile language, for a chip that has no machine code of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.errors import errors_from
from cubevec.hardware.chains import conversion_chain
from cubevec.number_formats.catalog import FORMATS, FP32, NumberFormat
from cubevec.ops.triton import ir
from cubevec.ops.triton.analysed import REARRANGING, Analysed
from cubevec.ops.triton.arithmetic import constant, short_name
from cubevec.ops.triton.axes import Axes, dot_operands, sides_of
from cubevec.ops.triton.footprints import Footprint
from cubevec.ops.triton.knowledge import slice_of
from cubevec.ops.triton.placing import Route, extent_of, place
from cubevec.program.blocks import Blocks
from cubevec.program.format import Integers
from cubevec.tile import statements as tile
from cubevec.tile.language import accumulator_type
from cubevec.tile.spans import At, Places, Span
from cubevec.tile.stated import StatedKernel
from cubevec.tile.trace import Trace

_FORMATS = {"f16": "fp16", "i16": "fp16", "bf16": "bf16", "f8E4M3FN": "fp8_e4m3", "f8E5M2": "fp8_e5m2"}
_FORMATS |= {"i1": "int8", "i8": "int8", "i32": "int32", "i64": "int32"}
_CONVERSIONS = ("extf", "truncf", "fp_to_fp", "sitofp", "uitofp", "fptosi", "fptoui")
_OPERATIONS = {"mul": "mul", "div": "div", "rem": "div", "max": "max", "min": "max", "sqrt": "rsqrt"}
_OPERATIONS |= dict.fromkeys(("exp", "log", "sin", "cos", "erf", "extern"), "exp")


@dataclass(eq=False)
class _Routed(tile.Scope):
    route: Route
    scope: ir.IrScope

    def rounds(self, at: Places) -> Iterator[Places]:
        return (at for _ in self.route.rounds(at.launch, self.scope))


class OpenKernel(StatedKernel):
    """One whose statements are written directly."""

    @property
    def trace(self) -> Trace:
        """The body of the open launch."""
        return self._trace

    @property
    def lookups(self) -> list[Integers]:
        """Its tables."""
        return self._lookups


class Translation:
    """Addresses and masks are left to the scalar unit. Every other op becomes a statement."""

    def __init__(self, t: OpenKernel, analysed: Analysed) -> None:
        self._t, self._analysed, body = t, analysed, analysed.body
        self.assumptions: list[str] = []
        stored = [ir.stored_value(op) for op in analysed.footprints if op.name not in ir.LOADS]
        needed = slice_of(stored, lambda op: op.name not in ir.ACCESSES and op.name != "step")
        self._data = {
            each for each in needed if each.op.name != "step" and any(map(_is_data, slice_of([each])))
        }
        self._data |= {*stored}
        self._axes = Axes([op for op in body.ops() if self._data.intersection(op.results)], self._data)
        self._nodes: dict[ir.IrValue, tile.TileStatement] = {}
        self._variables: dict[ir.IrValue, tile.Variable] = {}
        self._tensor = cache(lambda name, *shape: t.builder.tensor(name, *shape, wraps=True))

    def write(self) -> None:
        """The launch, with a block for each of the grid's."""
        for _ in self._t.listed_blocks(Blocks({}, {"block": np.arange(self._analysed.tour.blocks)})):
            self._route = Route(self._analysed.tour, self._t.lookups)
            self._scope(self._analysed.body)
            self._axes.settle()

    def _scope(self, scope: ir.IrScope) -> None:
        for part in scope.body:
            if isinstance(part, ir.IrOp):
                with errors_from(self._analysed.place(part)):
                    self._op(part)
            elif isinstance(part, ir.IrLoop):
                self._loop(part)
            elif self._route.runs(part) and self._hands_on(part):
                self._scope(part)  # a tile cannot leave a branch, so every block runs this one
            elif self._route.runs(part):
                self._inside(part, [])

    def _hands_on(self, branch: ir.IrScope) -> bool:
        own = set(branch.ops())
        used = (value for op in self._analysed.body.ops() if op not in own for value in op.operands)
        return any(value.op in own and value in self._data for value in used)

    def _loop(self, loop: ir.IrLoop) -> None:
        carried = [each for each in loop.carried if each in self._data]
        only_sums = {each.op.operands[1].op for each in carried if self._is_sum(each)}
        for value in carried:
            adding = value.op.operands[1].op
            in_cube = adding in only_sums and only_sums == set(self._analysed.body.ops(*ir.DOTS))
            dtype = _format(value.element) if in_cube else FP32
            self._variables[value] = variable = tile.Variable(self._axes.of(value), dtype, in_cube)
            self._t.trace.add(tile.Update(variable, self._nodes.get(value.op.operands[0], 0.0)))
        if self._route.runs(loop):
            self._inside(loop, [each for each in carried if not self._variables[each].in_cube])

    def _is_sum(self, carried: ir.IrValue) -> bool:
        """Whether it starts at zero, and only a product is added to it."""
        first, following = carried.op.operands
        users = [op for op in carried.op.scope.ops() if carried in op.operands or following in op.operands]
        is_zero = first.op.name == "arith.constant" and not constant(first.op)[0]
        return is_zero and following.op.name in ir.DOTS and set(users) == {carried.op, following.op}

    def _inside(self, scope: ir.IrScope, updated: Sequence[ir.IrValue]) -> None:
        self._route.enter(scope)
        with self._t.trace.inside(_Routed(self._route, scope)):
            self._scope(scope)
            for value in updated:
                self._t.trace.add(
                    tile.Update(self._variables[value], self._nodes.get(value.op.operands[1], 0.0))
                )

    def _op(self, op: ir.IrOp) -> None:
        if op.name in (*ir.STORES, *ir.ATOMICS):
            if footprint := self._analysed.footprints.get(op):
                self._store(op, footprint)
            return
        for result in (each for each in op.results if each in self._data):
            if (node := self._node(op, result)) is not None:
                self._nodes[result] = node

    def _node(self, op: ir.IrOp, result: ir.IrValue) -> tile.TileStatement | None:
        inputs = [self._nodes[each] for each in op.operands if each in self._nodes]
        if op.name in ir.LOADS:
            if footprint := self._analysed.footprints.get(op):
                access = self._access(footprint, result)
                return self._added(tile.Load(access.axes, access.tensor.dtype, access))
            return None
        if op.name in ("carried", "after"):
            variable = self._variables.get(result if op.name == "carried" else op.operands[0])
            if variable is None or (variable.in_cube and op.name == "carried"):
                return None
            return self._added(tile.Read(variable.axes, variable.dtype, variable))
        if op.name in ir.DOTS:
            return self._dot(op)
        if op.name in (*REARRANGING, "tt.bitcast") and len(inputs) == 1:
            return inputs[0]
        return self._mapped(op, result, inputs)

    def _mapped(
        self, op: ir.IrOp, result: ir.IrValue, inputs: Sequence[tile.TileStatement]
    ) -> tile.TileStatement:
        axes, dtype = self._axes.of(result), _format(result.element)
        over = self._axes.of(op.operands[0]) if op.name == "tt.reduce" else axes
        if len(over) == 1 and not axes:  # every core works it out for itself
            over = (Span(over[0].room, 0, over[0].room),)
        if short_name(op) in _CONVERSIONS:
            source = _format(op.operands[0].element)
            chain = conversion_chain(self._t.chip.vector_unit, source.element, dtype.element)
            return self._added(tile.Map(axes, dtype, tuple(inputs), None, over, chain=chain))
        names = [short_name(each) for each in op.inner or [op] if each.name not in REARRANGING]
        operations = (
            next((kind for part, kind in _OPERATIONS.items() if part in name), "add") for name in names
        )
        return self._added(tile.Map(axes, dtype, tuple(inputs), None, over, tuple(operations)))

    def _dot(self, op: ir.IrOp) -> tile.TileStatement | None:
        left, right, total = dot_operands(op)
        rows, cols, depth = (self._axes.span(op, side, size) for side, size in enumerate(ir.product_of(op)))
        dtype, cube = _format(left.element), self._t.chip.cube_unit
        if op.name == "tt.dot_scaled" or not cube.multiplies(dtype, dtype):
            halves = (dtype, FORMATS["fp16"], FORMATS["bf16"])
            dtype = next((each for each in halves if each.bits == 16 and cube.reads(each)), halves[-1])
            self.assumptions.append(
                f"{self._analysed.place(op)}: the operands are first converted to {dtype.name}"
            )
        scales = op.operands[1 : op.operands.index(right)], op.operands[op.operands.index(right, 1) + 1 : -1]
        factors = (
            self._factor(left, scales[0], (rows, depth), dtype),
            self._factor(right, scales[1], (depth, cols), dtype),
        )
        dot = tile.Dot((rows, cols), accumulator_type(dtype, dtype), *factors, depth)
        if (variable := self._variables.get(total)) and variable.in_cube:
            dot.into, variable.axes = variable, dot.axes
            self._added(dot)
            return None
        self._added(dot)
        if total not in self._nodes:
            return dot
        return self._added(tile.Map(dot.axes, dot.dtype, (dot, self._nodes[total]), None, dot.axes, ("add",)))

    def _factor(
        self, value: ir.IrValue, scales: Sequence[ir.IrValue], axes: tuple[Span, Span], dtype: NumberFormat
    ) -> tile.Factor:
        node = self._nodes.get(value)
        if isinstance(node, tile.Load | tile.Map) and node.dtype == dtype and not scales:
            if set(node.axes) == set(axes):
                return tile.Factor(node, node.axes)
            if isinstance(node, tile.Load) and [axis.room for axis in node.axes] == [
                axis.room for axis in axes
            ]:
                return tile.Factor(node, axes)
        inputs = tuple(self._nodes[each] for each in (value, *scales) if each in self._nodes)
        chain = conversion_chain(
            self._t.chip.vector_unit, node.dtype.element if node else "fp32", dtype.element
        )
        return tile.Factor(
            self._added(tile.Map(axes, dtype, inputs, None, axes, ("mul",) * len(scales), chain)), axes
        )

    def _store(self, op: ir.IrOp, footprint: Footprint) -> None:
        """A store converts what it is given, so the cube's result can leave without the vector unit."""
        value = ir.stored_value(op)
        access = self._access(footprint, value)
        node = self._nodes.get(value.op.operands[0] if short_name(value.op) == "truncf" else value)
        node = node or self._added(
            tile.Map(access.axes, access.tensor.dtype, (), None, access.axes, ("add",))
        )
        self._t.trace.add(tile.Store(access, node, add=op.name in ir.ATOMICS))

    def _access(self, footprint: Footprint, value: ir.IrValue) -> tile.Access:
        """The tile's rows are its runs. Along an axis whose addresses repeat, only the distinct ones are moved."""
        runs, dtype = footprint.runs, _format(ir.tile_of(footprint.op)[1])
        width = ir.bytes_of(ir.tile_of(footprint.op)[1])
        sides, run_size = sides_of(value), max(1, runs.size_bytes // width)
        fast = min(1, footprint.fast_axis or 0) if run_size > 1 else None
        slow = next((side for side in sides if side != fast), None)
        kept = (*footprint.extents[:1], prod(footprint.extents[1:]))
        cols = min(run_size, sides.get(fast, 1)) if fast is not None else 1
        rows = ceil_div(runs.number * run_size, cols) if slow is not None else 1
        spans: list[Span | None] = []
        for side, distinct in ((slow, rows), (fast, cols)):
            if side is None or side not in sides:
                spans.append(None)
                continue
            spans.append(span := self._axes.span(value, side, sides[side] // max(1, kept[side] // distinct)))
            self._axes.use(span, kept[side] / sides[side])
        extent = extent_of(footprint, self._analysed.tour)
        pitch = max(cols, runs.pitch_bytes // width or (cols if rows > 1 else extent.size_bytes // width))
        tensor = self._tensor(
            extent.name, max(rows, ceil_div(extent.size_bytes // width, pitch)), pitch, dtype
        )
        origin = self._route.origin(place(footprint, tensor, extent, (rows, cols), runs.scattered, width))
        return tile.Access(tensor, At(None), At(spans[0], 0, moved=True), At(spans[1], origin, moved=True))

    def _added(self, node: tile.TileStatement) -> tile.TileStatement:
        self._t.trace.add(node)
        return node


def _format(element: str) -> NumberFormat:
    return FORMATS[_FORMATS.get(element, "fp32")]


def _is_data(value: ir.IrValue) -> bool:
    """Whether it takes a buffer: it is loaded, or it is a tile that something is computed for."""
    is_free = value.op.name in (*REARRANGING, "arith.constant", "tt.make_range", "carried", "after")
    return value.op.name in ir.LOADS or (value.size > 1 and not is_free)
