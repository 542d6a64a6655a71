"""TTIR's element-wise ops in NumPy. Integers and pointers are int64, and floats float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cubevec.ops.triton.ir import IrOp, IrValue, bytes_of

Array = Any


def _quotient(a: Array, b: Array) -> Array:
    """Rounded towards zero. A branch that is not taken may divide by zero."""
    b = np.where(b == 0, 1, b)
    return (a - np.fmod(a, b)) // b


def _same(a: Array) -> Array:
    return a


_GROUPS: dict[str, Callable[..., Array]] = {
    "addi addf": np.add,
    "subi subf": np.subtract,
    "muli mulf": np.multiply,
    "divsi divui": _quotient,
    "remsi remui": lambda a, b: np.fmod(a, np.where(b == 0, 1, b)),
    "divf precise_divf": np.divide,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi shrui": np.right_shift,
    "minsi minui minnumf minimumf": np.minimum,
    "maxsi maxui maxnumf maximumf": np.maximum,
    "absi absf": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "sqrt precise_sqrt": np.sqrt,
    "exp2": np.exp2,
    "log2": np.log2,
    "select": np.where,
    "not else": lambda a: 1 - a,
    "sitofp uitofp": lambda a: a.astype(float),
    "fptosi fptoui": lambda a: a.astype(np.int64),
    "extsi extui trunci extf truncf index_cast ptr_to_int int_to_ptr": _same,
}
FUNCTIONS = {name: function for names, function in _GROUPS.items() for name in names.split()}
_COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
_COMPARISONS |= {"gt": np.greater, "ge": np.greater_equal}
_UNSIGNED = ("divui", "remui", "shrui", "minui", "maxui", "extui", "uitofp")
_REARRANGING = "splat unsplat expand_dims broadcast trans reshape join split gather"
_OTHERS = "argument index step carried after constant get_program_id get_num_programs make_range addptr"
_COMPUTABLE = {*FUNCTIONS, *_REARRANGING.split(), *_OTHERS.split(), "make_tensor_descriptor"}


def short_name(op: IrOp) -> str:
    """Without its dialect."""
    return op.name.rpartition(".")[2]


def is_computable(op: IrOp) -> bool:
    """Whether its results can be worked out from its operands."""
    name = short_name(op)
    if name in ("reduce", "scan"):
        return combiner(op) is not None
    if name in ("cmpi", "cmpf"):
        return _predicate(op)[-2:] in _COMPARISONS
    if name == "bitcast":
        return op.results[0].element[0] == op.operands[0].element[0]
    return name in _COMPUTABLE


def combiner(op: IrOp) -> np.ufunc | None:
    """What a reduction or a scan does, if that is one plain operation."""
    function = FUNCTIONS.get(short_name(op.inner[0])) if len(op.inner) == len(op.operands) == 1 else None
    return function if isinstance(function, np.ufunc) and "reverse = true" not in op.text else None


def computed(op: IrOp, operands: list[Array]) -> Array:
    """The result of an element-wise op."""
    name = short_name(op)
    if name in _UNSIGNED or (name == "cmpi" and _predicate(op)[0] == "u"):
        operands = [_unsigned(each, value) for each, value in zip(operands, op.operands, strict=True)]
    if name in ("cmpi", "cmpf"):
        return _COMPARISONS[_predicate(op)[-2:]](*operands).astype(np.int64)
    if name == "addptr":
        return operands[0] + operands[1] * bytes_of(op.results[0].pointee)
    if name == "trunci":
        element = op.results[0].element
        return (
            operands[0] & 1
            if element == "i1"
            else operands[0].astype(f"i{bytes_of(element)}").astype(np.int64)
        )
    return FUNCTIONS.get(name, _same)(*operands)


def constant(op: IrOp) -> Array:
    """A constant's value, which all its elements share."""
    word = op.text.split()[0].removeprefix("dense<").removesuffix(">")
    if word in ("true", "false"):
        return np.array([int(word == "true")])
    if op.results[0].element[0] == "i":
        return np.array([int(word)])
    return np.array([np.inf if word.startswith("0x") else float(word)])


def _predicate(op: IrOp) -> str:
    return op.text.split(",")[0].strip()


def _unsigned(values: Array, value: IrValue) -> Array:
    width = bytes_of(value.element)
    return values if width == 8 else values & (256**width - 1)
