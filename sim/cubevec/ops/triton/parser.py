"""Reading TTIR's text, which has one op on each line."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from cubevec.errors import InputError
from cubevec.ops.triton.ir import IrBranch, IrLoop, IrOp, IrScope, IrValue, Shape

_NAME = r"%[\w.$-]+(?:#\d+)?"
_OP = re.compile(rf'(?:((?:{_NAME}(?::\d+)?(?:, )?)+) = )?"?([\w.]+)"?(.*)')
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(!tt\.tensordesc<tensor<[^>]*>>|!tt\.ptr<[^>]*>|\w+)>?")
_TARGET = re.compile(r"(\^\w+)(\([^)]*\))?")
_ATTRIBUTES = re.compile(r'"(?:[^"\\]|\\.)*"|\{[^{}]*\}')
_EXIT = "^exit"

Names = ChainMap[str, IrValue]


class Parsed(NamedTuple):
    """A kernel's body, and which op or scope each line of its IR belongs to."""

    body: IrScope
    by_line: dict[int, IrOp | IrScope]


class _Edge(NamedTuple):
    taken: IrValue | None
    """None is always."""
    values: list[IrValue]


@lru_cache(maxsize=64)
def parse(text: str) -> Parsed:
    """The kernel. Its arguments are the ops named `argument`, in order."""
    reader = _Reader(text)
    line, header = next(each for each in reader.lines.items() if each[1].startswith("tt.func public"))
    body = IrScope(line)
    typed = re.findall(rf"{_NAME}: (\S+)", header)
    arguments = [
        _made(body, "argument", line, [], f"number = {number}").give(*_types(each)[0])
        for number, each in enumerate(typed)
    ]
    reader.function(line, body, arguments)
    return Parsed(body, reader.by_line)


def _types(text: str) -> list[tuple[Shape, str]]:
    return [(tuple(map(int, sizes.split("x")[:-1])), element) for sizes, element in _TYPE.findall(text)]


def _made(scope: IrScope, name: str, line: int, operands: Sequence[IrValue], text: str = "") -> IrOp:
    scope.body.append(op := IrOp(name, line, scope, list(operands), text))
    return op


def _derived(scope: IrScope, name: str, like: IrValue, *operands: IrValue) -> IrValue:
    return _made(scope, name, operands[0].op.line, operands).give(like.shape, like.element)


def _result_types(op: IrOp, text: str, count: int) -> list[tuple[Shape, str]]:
    if op.name == "arith.constant" and op.text.strip() in ("true", "false"):
        return [((), "i1")]
    if op.name in ("arith.cmpi", "arith.cmpf"):
        return [(op.operands[0].shape, "i1")]
    if op.name == "tt.load":
        return [(op.operands[0].shape, op.operands[0].pointee)]
    if op.name == "tt.make_tensor_descriptor":  # which prints its types without their dialect
        return _types("!tt.tensordesc" + text[text.rindex("<tensor<") :])[:1]
    stated = _types(re.split(r" -> | to | : ", _ATTRIBUTES.sub("", text))[-1])
    if op.name in ("tt.addptr", "tt.advance"):
        return stated[:1]
    return stated[-count:] if len(stated) >= count else stated * count


class _Reader:
    def __init__(self, text: str) -> None:
        numbered = enumerate(map(str.strip, text.split("\n")), 1)
        self.lines = {number: line for number, line in numbered if line}
        self.by_line: dict[int, IrOp | IrScope] = {}
        self._unread: Iterator[tuple[int, str]] = iter(())

    def function(self, first_line: int, scope: IrScope, arguments: Sequence[IrValue]) -> list[IrValue]:
        """Add its body to the scope, and return its results."""
        outer, self._unread = self._unread, (each for each in self.lines.items() if each[0] > first_line)
        names = ChainMap(dict(zip(re.findall(_NAME, self.lines[first_line]), arguments, strict=True)))
        edges: dict[str, list[_Edge]] = defaultdict(list)
        block, reached = scope, None
        while True:
            last, line, end = self._block(block, names)
            for label, edge in self._edges(last, names, scope, reached):
                edges[label].append(edge)
            if end.startswith("}"):
                break
            label = re.split(r"[(:]", end)[0]
            reached, values = self._joined(edges[label], scope)
            names.update(zip(re.findall(_NAME, end), values, strict=True))
            block = self._opened(IrBranch(line, scope, condition=reached)) if reached else scope
        self._unread = outer
        return self._joined(edges[_EXIT], scope)[1]

    def _edges(
        self, jump: str, names: Names, scope: IrScope, reached: IrValue | None
    ) -> Iterator[tuple[str, _Edge]]:
        taken: list[IrValue | None] = [reached]
        if jump.startswith("cf.cond_br"):
            condition = _named(jump, names)[0]
            sides = condition, _derived(scope, "not", condition, condition)
            taken = [
                _derived(scope, "arith.andi", side, side, reached) if reached else side for side in sides
            ]
        for (label, values), when in zip(_TARGET.findall(jump) or [(_EXIT, jump)], taken, strict=True):
            yield label, _Edge(when, _named(values, names))

    def _joined(self, edges: Sequence[_Edge], scope: IrScope) -> _Edge:
        def join(first: _Edge, second: _Edge) -> _Edge:
            if first.taken is None or second.taken is None:
                return second if first.taken else first
            pairs = zip(first.values, second.values, strict=True)
            values = [_derived(scope, "arith.select", one, first.taken, one, other) for one, other in pairs]
            return _Edge(_derived(scope, "arith.ori", first.taken, first.taken, second.taken), values)

        return reduce(join, edges)

    def _block(self, scope: IrScope, names: Names) -> tuple[str, int, str]:
        """Read ops up to a label or a closing brace. Returns the block's terminator, and that line."""
        last = ""
        for line, text in self._unread:
            if text[0] in "^}":
                return last, line, text
            results, name, rest = _OP.findall(text)[0]
            if name.endswith(("yield", "return", "condition")) or name.startswith("cf."):
                last, self.by_line[line] = text, scope
                continue
            declared = re.findall(rf"({_NAME})(?::(\d+))?", results)
            labels = [
                f"{label}#{at}" if count else label
                for label, count in declared
                for at in range(int(count or 1))
            ]
            names.update(zip(labels, self._op(name, line, rest, scope, names, len(labels)), strict=True))
        raise InputError("the kernel's IR ends too early")

    def _op(self, name: str, line: int, text: str, scope: IrScope, names: Names, count: int) -> list[IrValue]:
        if name in ("scf.for", "scf.while"):
            return self._loop(name, line, text, scope, names)
        operands = _named(text, names)
        if name == "scf.if":
            return self._branches(line, operands[0], scope, names)
        if name == "tt.call":
            callee = text[text.index("@") : text.index("(") + 1]
            first = next(
                at for at, each in self.lines.items() if each.startswith("tt.func") and callee in each
            )
            return self.function(first, scope, operands)
        op = self.by_line[line] = _made(scope, name, line, operands, text)
        if text.endswith("({"):
            region, inner = IrScope(line, scope), names.new_child()
            for label, kind in re.findall(rf"({_NAME}): (\S+)", next(self._unread)[1]):
                inner[label] = IrOp("argument", line, region).give(*_types(kind)[0])
            _, last_line, text = self._block(region, inner)
            op.inner, op.line = region.ops(), last_line  # whose source is the op's
            self.by_line |= dict.fromkeys(range(line, last_line + 1), op)
        return [op.give(*each) for each in _result_types(op, text, count)] if count else []

    def _branches(self, line: int, condition: IrValue, scope: IrScope, names: Names) -> list[IrValue]:
        first, end = self._region(self._opened(IrBranch(line, scope, condition=condition)), names.new_child())
        if "else" not in end:
            return []
        otherwise = IrBranch(line, scope, condition=_derived(scope, "else", condition, condition))
        second, _ = self._region(self._opened(otherwise), names.new_child())
        pairs = zip(first, second, strict=True)
        return [_derived(scope, "arith.select", one, condition, one, other) for one, other in pairs]

    def _loop(self, name: str, line: int, text: str, scope: IrScope, names: Names) -> list[IrValue]:
        loop, inner = IrLoop(line, scope), names.new_child()
        self.by_line[line] = self._opened(loop)
        starts = re.findall(rf"({_NAME}) = ({_NAME})", text)
        if name == "scf.for":
            (index, _), *starts = starts
            loop.bounds = [names[each] for each in re.findall(_NAME, text)[1:4]]
            inner[index] = _made(loop, "index", line, loop.bounds).give((), loop.bounds[0].element)
        for label, start in starts:
            inner[label] = _derived(loop, "carried", names[start], names[start])
            loop.carried.append(inner[label])
        leaving = loop.carried
        if name == "scf.while":
            (loop.condition, *leaving), _ = self._region(loop, inner)
            if leaving:
                inner.update(zip(re.findall(_NAME, next(self._unread)[1]), leaving, strict=True))
        following, end = self._region(loop, inner)
        loop.flattened = "tt.flatten" in end
        for value, then in zip(loop.carried, following, strict=True):
            value.op.operands.append(then)
        return [_derived(scope, "after", value, value, *self._controls(loop)) for value in leaving]

    def _controls(self, loop: IrLoop) -> list[IrValue]:
        """Ends with a value of the loop itself, which says whose result the first operand is."""
        counter = _made(loop, "step", loop.line, [loop.condition] if loop.condition else loop.bounds)
        return [counter.give((), "i64")]

    def _region(self, scope: IrScope, names: Names) -> tuple[list[IrValue], str]:
        last, line, end = self._block(scope, names)
        self.by_line[line] = scope
        return _named(last, names), end

    def _opened(self, scope: IrScope) -> IrScope:
        assert scope.parent
        scope.parent.body.append(scope)
        return scope


def _named(text: str, names: Names) -> list[IrValue]:
    return [names[name] for name in re.findall(_NAME, _ATTRIBUTES.sub("", text))]
