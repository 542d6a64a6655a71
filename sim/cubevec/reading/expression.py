"""Arithmetic over named values, for metrics, conditions and quotes. It is interpreted, never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from cubevec.errors import InputError, suggestion
from cubevec.reading.schema import canonical
from cubevec.reading.thousands import check_commas, one_or_two

_AGGREGATES = {
    **dict.fromkeys(("at", "min", "max", "mean", "geomean", "sum", "count", "first", "last"), 1),
    "argmin": 2,
    "argmax": 2,
    "crossing": 3,
}
"""Functions of many points, and how many arguments come before the conditions that pick those."""

_MAX_LENGTH, _MAX_DEPTH, _LARGEST = 2000, 60, 1e100
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "log10": math.log10,
    "round": lambda value, digits=None: round(float(value), digits),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_ORDERINGS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True, eq=False)
class Aggregate:
    """A call of a function of many points."""

    function: str
    arguments: tuple["Expression", ...]
    conditions: tuple["Expression", ...]
    over: frozenset[str]
    """The names in its conditions and in `over=`."""


class NameScope(Protocol):
    """What names and aggregates mean."""

    def value(self, name: str) -> Any: ...

    def aggregate(self, call: Aggregate) -> Any: ...


@dataclass(frozen=True, eq=False)
class Expression:
    """A checked expression. An empty value is None, and so is arithmetic on one."""

    text: str
    evaluate: Callable[[NameScope], Any]
    names: tuple[str, ...]
    aggregates: bool
    """Whether it looks at other points."""
    subject: str = ""
    """If it picks or averages the values of another expression, that one's text."""


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    """Raises InputError, which quotes the text, for anything but arithmetic."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"'{text:.40}...' is longer than the limit of {_MAX_LENGTH:,} characters")
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "_", text)
    check_commas(unquoted)
    try:
        tree = ast.parse(" ".join(text.split("\n")).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = "put text in quotes, and write numbers without units"
        hint = f"compare with ==, {hint}" if "=" in text else hint
        raise InputError(f"'{text}' is not an expression; {hint}") from None
    if isinstance(tree, ast.Tuple) and (split := re.search(r"(?<![\w.])\d{1,3},\d{3}(?!\d)", unquoted)):
        raise one_or_two(split[0])  # Python reads `m > 50,257` as a pair, which is always true
    try:
        return _compiled(tree, 0, text)
    except InputError as error:
        raise InputError(f"'{text}': {error}") from None


def is_number(value: Any) -> bool:
    """True and False are not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(left: Any, right: Any) -> bool:
    """Equality, with text in any spelling, and `40` the same as `'40'`."""
    if isinstance(left, str) or isinstance(right, str):
        return left is not None and right is not None and canonical(left) == canonical(right)
    return bool(left == right)


def _compiled(node: ast.expr, depth: int, text: str | None = None) -> Expression:
    if depth > _MAX_DEPTH:
        raise InputError(f"nested deeper than the limit of {_MAX_DEPTH} levels")
    if (name := _dotted(node)) is not None:
        if name in _WORDS:
            return Expression(name, lambda _: _WORDS[name], (), False)
        return Expression(name, lambda scope: scope.value(name), (name,), False)
    if isinstance(node, ast.Call) and _dotted(node.func) in _AGGREGATES:
        return _aggregate(node, depth)
    parts = [_compiled(child, depth + 1) for child in _operands(node)]
    combine, shown = _combiner(node), text or ast.unparse(node)

    def evaluate(scope: NameScope) -> Any:
        values = [part.evaluate(scope) for part in parts]
        try:
            return combine(*values)
        except TypeError:
            raise InputError(f"'{shown}' cannot be worked out from {', '.join(map(repr, values))}") from None

    return Expression(shown, evaluate, _names(parts), any(part.aggregates for part in parts))


def _names(parts: list[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in parts for name in part.names))


def _dotted(node: ast.expr) -> str | None:
    words = []
    while isinstance(node, ast.Attribute):
        words.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(words)]).lower() if isinstance(node, ast.Name) else None


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.Call):
        return iter(node.args)
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def _combiner(node: ast.expr) -> Callable[..., Any]:
    """The node's value from those of its operands."""
    match node:
        case ast.Constant(value=int() | float() as number) if abs(number) > _LARGEST:
            raise InputError(f"numbers must be below {_LARGEST:g}")
        case ast.Constant(value=int() | float() | str() | None as constant):
            return lambda: constant
        case ast.Tuple() | ast.List():
            return lambda *items: list(items)
        case ast.UnaryOp(op=ast.Not()):
            return operator.not_
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in _OPERATORS:
            return _numeric(_OPERATORS[type(op)])
        case ast.BoolOp(op=op):
            ends_on = isinstance(op, ast.Or)
            return lambda *values: next((value for value in values if bool(value) == ends_on), values[-1])
        case ast.IfExp():
            return lambda test, then, otherwise: then if test else otherwise
        case ast.Compare(ops=ops):
            return lambda *values: all(map(_compare, ops, values, values[1:]))
        case ast.Call(keywords=[]) if (name := _dotted(node.func)) in _FUNCTIONS:
            return _numeric(_FUNCTIONS[name])
        case ast.Call():
            known = [*_FUNCTIONS, *_AGGREGATES]
            raise InputError(f"cannot call that; {suggestion(_dotted(node.func), known)}")
    raise InputError("only names, numbers, quoted text, arithmetic and comparisons are allowed")


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        if None in values:
            return None
        if not all(isinstance(value, int | float) for value in values):
            raise TypeError
        try:
            result = function(*values)
            return result if math.isfinite(result) else None
        except (ArithmeticError, ValueError):
            return None

    return apply


def _compare(op: ast.cmpop, left: Any, right: Any) -> bool:
    if type(op) in _ORDERINGS:
        return left is not None and right is not None and bool(_ORDERINGS[type(op)](left, right))
    if isinstance(op, ast.In | ast.NotIn):
        if isinstance(left, str) and isinstance(right, str):
            return (left in right) == isinstance(op, ast.In)
        items = right if isinstance(right, list) else [right]
        return any(same(left, item) for item in items) == isinstance(op, ast.In)
    return same(left, right) == isinstance(op, ast.Eq | ast.Is)


def _aggregate(node: ast.Call, depth: int) -> Expression:
    function = str(_dotted(node.func))
    count = _AGGREGATES[function]
    if len(node.args) < count or any(keyword.arg is None for keyword in node.keywords):
        raise InputError(f"{function} takes {count} value{'s' if count > 1 else ''}, then any conditions")
    equalities = [
        ast.Compare(ast.Name(str(keyword.arg)), [ast.Eq()], [keyword.value])
        for keyword in node.keywords
        if keyword.arg != "over"
    ]
    parts = [_compiled(part, depth + 1) for part in (*node.args, *equalities)]
    over = [_compiled(keyword.value, depth + 1) for keyword in node.keywords if keyword.arg == "over"]
    conditions = parts[count:]
    call = Aggregate(function, tuple(parts[:count]), tuple(conditions), frozenset(_names(conditions + over)))
    subject = "" if function == "count" else parts[0].subject or parts[0].text
    return Expression(
        ast.unparse(node), lambda scope: scope.aggregate(call), _names(parts + over), True, subject
    )
