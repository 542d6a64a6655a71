"""Tiles as a kernel holds them. Arithmetic on them is recorded, so one expression gives both price and result."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from cubevec.errors import ProgramError
from cubevec.number_formats.catalog import FP32, NumberFormat
from cubevec.tile.spans import Axes, Span
from cubevec.tile.statements import Factor, Load, Read, TileStatement, Update, Variable
from cubevec.tile.trace import Trace

LOWEST = -1e30
"""Where a running maximum starts. It is finite, so that subtracting it from itself gives zero."""

_GELU_LINEAR, _GELU_CUBIC = 1.5957691, 0.07135482
_NEUTRAL: dict[np.ufunc, float] = {np.add: 0, np.multiply: 1, np.maximum: LOWEST, np.minimum: -LOWEST}


class Value:
    """A tile of numbers. Arithmetic is in FP32, and a tile is spread along the axes that it lacks."""

    def __init__(self, trace: Trace, node: TileStatement | float) -> None:
        self.trace, self._node = trace, node

    @property
    def operand(self) -> TileStatement | float:
        """Its statement, or the number that all of it is."""
        return self._node

    @property
    def node(self) -> TileStatement:
        """Its statement."""
        if not isinstance(node := self.operand, TileStatement):
            raise ProgramError(f"this needs a tile, and is given the plain number {node}")
        return node

    def __bool__(self) -> bool:
        raise ProgramError("a tile has no value while the kernel is written, so Python's `if` cannot test it")

    def __add__(self, other: "Operand") -> "Value":
        return self._with(other, np.add, "add")

    def __mul__(self, other: "Operand") -> "Value":
        return self._with(other, np.multiply, "mul")

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Operand") -> "Value":
        return self._with(other, np.subtract, "add")

    def __rsub__(self, other: float) -> "Value":
        return Value(self.trace, other) - self

    def __truediv__(self, other: "Operand") -> "Value":
        return self._with(other, np.divide, "div") if isinstance(other, Value) else self * (1 / other)

    def __rtruediv__(self, other: float) -> "Value":
        return Value(self.trace, other) / self

    def __neg__(self) -> "Value":
        return self * -1

    def __abs__(self) -> "Value":
        return self._alone(np.abs)  # a modifier of the instruction that reads it

    def maximum(self, other: "Operand") -> "Value":
        """The greater of the two, element by element."""
        return self._with(other, np.maximum, "max")

    def minimum(self, other: "Operand") -> "Value":
        """The lesser of the two, element by element."""
        return self._with(other, np.minimum, "max")

    def exp(self) -> "Value":
        """e to the power of each element."""
        return self._alone(np.exp, "exp")

    def log(self) -> "Value":
        """The natural logarithm of each element."""
        return self._alone(np.log, "log")

    def rsqrt(self) -> "Value":
        """One over the square root of each element."""
        return self._alone(_rsqrt, "rsqrt")

    def silu(self) -> "Value":
        """Each element times its sigmoid."""
        return self / (1 + (-self).exp())

    def gelu(self) -> "Value":
        """GELU in its tanh form, written as a sigmoid."""
        return self / (1 + (self * (self * self * -_GELU_CUBIC - _GELU_LINEAR)).exp())

    def sum(self, axis: Span) -> "Value":
        """Without that axis: the sum along it."""
        return self._reduced(axis, np.sum, "add")

    def max(self, axis: Span) -> "Value":
        """Without that axis: the greatest element along it."""
        return self._reduced(axis, np.max, "max")

    def min(self, axis: Span) -> "Value":
        """Without that axis: the least element along it."""
        return self._reduced(axis, np.min, "max")

    def named(self, name: str) -> "Value":
        """The same tile. Reports call the buffers that it passes through by this name."""
        self.node.name = name
        return self

    def corner(self, *axes: Span) -> Factor:
        """Its first rows and columns, along other axes, as an operand of `dot`."""
        return Factor(self.node, axes)

    def _alone(self, function: Callable[..., Any], *operations: str) -> "Value":
        operand = self.operand
        if isinstance(operand, TileStatement):
            return Value(self.trace, self.trace.mapped(function, [operand], operations))
        return Value(self.trace, float(function(operand)))

    def _with(self, other: "Operand", function: np.ufunc, operation: str) -> "Value":
        pair = self.operand, other.operand if isinstance(other, Value) else other
        for number, tile in (pair, pair[::-1]):
            if not isinstance(number, TileStatement):
                if not isinstance(tile, TileStatement):
                    return Value(self.trace, float(function(*pair)))
                if number == _NEUTRAL.get(function):
                    return Value(self.trace, tile)
                if number == 0 and function is np.multiply:
                    return Value(self.trace, 0)
        return Value(self.trace, self.trace.mapped(function, pair, [operation]))

    def _reduced(self, axis: Span, function: Callable[..., Any], operation: str) -> "Value":
        node = self.node
        if axis not in node.axes:
            raise ProgramError("a tile is reduced along a span that is none of its axes")
        kept = tuple(other for other in node.axes if other is not axis)
        along = _along(function, node.axes.index(axis))
        return Value(self.trace, self.trace.mapped(along, [node], [operation], kept))


Operand = Value | float


class Total(Value):
    """A tile that a loop updates, with `set`, `+=` or `dot`. Until a loop touches it, it takes no buffer."""

    def __init__(self, trace: Trace, axes: Axes, start: float, name: str) -> None:
        super().__init__(trace, start)
        self.axes, self.name, self._scope = axes, name, trace.open[-1]
        self.variable: Variable | None = None

    @property
    def operand(self) -> TileStatement | float:
        """What it holds now."""
        if self.variable is None and self._scope is self.trace.open[-1]:
            return self._node
        variable = self.keep()
        return self.trace.once((variable,), Read(self.axes, variable.dtype, variable))

    def set(self, value: Operand) -> None:
        """Give it new values."""
        operand = value.operand if isinstance(value, Value) else value
        if self.variable is None and self._scope is self.trace.open[-1]:
            self._node = operand
            return
        if self.keep().in_cube:
            raise ProgramError("the cube keeps this total; change it with the `rescale` of `dot`")
        self.trace.add(Update(self.keep(), self._widened(operand)))
        self.trace.forget(self.variable)

    def __iadd__(self, other: Operand) -> "Total":
        self.set(self + other)
        return self

    def keep(self, in_cube_as: NumberFormat | None = None) -> Variable:
        """Its buffer, which is the cube's if it has a type for that and still holds zeros."""
        if self.variable is None:
            dtype = in_cube_as if self._node == 0 else None
            self.variable = Variable(self.axes, dtype or FP32, in_cube=dtype is not None)
            self.trace.add_before_loops(Update(self.variable, self._widened(self._node)), self._scope)
        return self.variable

    def _widened(self, operand: TileStatement | float) -> TileStatement | float:
        # Only a load needs it: anything else is rounded to FP32 as the variable takes it.
        return self.trace.in_fp32(operand) if isinstance(operand, Load) else operand


def _rsqrt(values: Any) -> Any:
    return values**-0.5


@cache
def _along(function: Callable[..., Any], axis: int) -> Callable[..., Any]:
    return partial(function, axis=axis)
