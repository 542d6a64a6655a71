"""A kernel's integers and pointers, for many blocks and steps at once.

A value is only computed at the points of its tile that are asked for. Every array has the visits as its last axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np

from cubevec.errors import LimitError
from cubevec.ops.triton import arithmetic
from cubevec.ops.triton.arithmetic import Array, short_name
from cubevec.ops.triton.case import Pointer, TritonLaunch
from cubevec.ops.triton.ir import IrBranch, IrLoop, IrOp, IrScope, IrValue, bytes_of
from cubevec.ops.triton.knowledge import Knowledge, controls_of, is_ticket
from cubevec.ops.triton.memory import Memory
from cubevec.reading.limits import MAX_STEPPED_ITERATIONS

Points = tuple[Array, ...]
"""An index along each axis of a tile."""

ZERO = np.zeros(1, np.int64)
ONE = ZERO + 1


class Carried(NamedTuple):
    """A carried value: some whole tiles side by side, and which of them each visit has."""

    tiles: Array
    which: Array


@dataclass(eq=False)
class Visits:
    """Some runs of a loop's body, or of the kernel's. `steps` are their iterations, or the blocks' numbers."""

    scope: IrScope
    steps: Array
    outer: "Visits | None" = None
    """For each, the visit that it lies in."""
    held: dict[IrValue, Carried] = field(default_factory=dict)
    source: "tuple[Visits, Array] | None" = None
    """The visits that these were picked from, and which."""
    known: dict[object, tuple[Array, Points]] = field(default_factory=dict)
    runs: "dict[IrLoop, LoopRun]" = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.steps)

    def pick(self, chosen: Array) -> "Visits":
        """Those with these numbers."""
        held = {value: Carried(tiles, which[chosen]) for value, (tiles, which) in self.held.items()}
        source = (self.source[0], self.source[1][chosen]) if self.source else (self, chosen)
        outer = None if self.outer is None else self.outer.pick(chosen)
        return Visits(self.scope, self.steps[chosen], outer, held, source)

    def within(self, scope: IrScope) -> "Visits":
        """The visits of that loop which these lie in."""
        return self if self.scope is scope or self.outer is None else self.outer.within(scope)


class LoopRun(NamedTuple):
    """A loop, run once for each of some visits."""

    counts: Array
    history: dict[IrValue, tuple[Array, Array]]
    """For each value that had to be stepped: its tiles, and by step where those of all the visits start."""


def whole(shape: Sequence[int], further_axes: int = 0) -> Points:
    """Every point of a tile."""
    ones = [1] * (len(shape) + further_axes + 1)
    return tuple(
        np.arange(size).reshape([*ones[:at], size, *ones[at + 1 :]]) for at, size in enumerate(shape)
    )


class Evaluator:
    """Of one launch. An unknown index is taken to be its own position, and an unknown comparison to hold."""

    def __init__(self, body: IrScope, launch: TritonLaunch) -> None:
        self.body, self.launch = body, launch
        self.memory, self.knowledge = Memory(launch), Knowledge(body, launch)
        self._tickets = [op for op in body.ops() if is_ticket(op)]

    def at(self, value: IrValue, visits: Visits, points: Points = ()) -> Array:
        """The value at these points."""
        visits = visits.within(value.op.scope.loop)
        points = tuple(ZERO if size == 1 else point for size, point in zip(value.shape, points, strict=False))
        key = (value, *map(id, points))
        if key not in visits.known:
            with np.errstate(all="ignore"):
                visits.known[key] = self._computed(value, visits, points), points
        return visits.known[key][0]

    def taken(self, scope: IrScope, visits: Visits) -> Array:
        """Whether each visit passes all the branches between its own scope and this one."""
        passed = np.ones(len(visits), bool)
        while isinstance(scope, IrBranch) and scope.parent:
            passed, scope = passed & (self.at(scope.condition, visits) != 0), scope.parent
        return passed

    def run(self, loop: IrLoop, outer: Visits) -> LoopRun:
        """How often it runs in each visit, and what it carries."""
        if outer.source:
            run = self.run(loop, outer.source[0])
            return run._replace(counts=run.counts[outer.source[1]])
        if loop not in outer.runs:
            outer.runs[loop] = self._stepped(loop, outer)
        return outer.runs[loop]

    def inside(self, loop: IrLoop, outer: Visits, parents: Array, steps: Array) -> Visits:
        """These steps of the loop, each in that one of the outer visits."""
        columns = outer.source[1][parents] if outer.source else parents
        history = self.run(loop, outer).history
        held = {value: Carried(tiles, starts[steps] + columns) for value, (tiles, starts) in history.items()}
        return Visits(loop, steps, outer.pick(parents), held)

    def _counts(self, loop: IrLoop, outer: Visits) -> Array | None:
        """None where only stepping tells."""
        assert loop.parent
        taken = self.taken(loop.parent, outer)
        if any(map(self.knowledge.is_unknown, controls_of(loop))):
            return taken.astype(np.int64)
        if loop.condition:
            return None
        first, end, step = (self.at(bound, outer) for bound in loop.bounds)
        return np.maximum(0, -((first - end) // np.where(step == 0, 1, step))) * taken

    def _stepped(self, loop: IrLoop, outer: Visits) -> LoopRun:
        """A tile is kept again only in the steps that change it."""
        assert loop.parent
        known, stepped, width = self._counts(loop, outer), self.knowledge.stepped(loop), len(outer)
        if known is not None and not stepped:
            return LoopRun(known, {})
        tiles = {value: [self._whole(value.op.operands[0], outer)] for value in stepped}
        starts = {value: [0] for value in stepped}
        counts, going = np.zeros(width, np.int64), self.taken(loop.parent, outer)
        for step in count():
            held = {value: Carried(tiles[value][-1], np.arange(width)) for value in stepped}
            visits = Visits(loop, np.full(width, step), outer, held)
            going &= self.at(controls_of(loop)[0], visits) != 0 if known is None else step < known
            if not going.any():
                break
            if step == MAX_STEPPED_ITERATIONS:
                raise LimitError(
                    f"a loop whose addresses follow no rule runs over {step:,} times, which is the limit"
                )
            counts += going
            for value in stepped:
                tile = np.where(going, self._whole(value.op.operands[1], visits), tiles[value][-1])
                if not np.array_equal(tile, tiles[value][-1]):
                    tiles[value].append(tile)
                starts[value].append((len(tiles[value]) - 1) * width)
        return LoopRun(
            counts, {each: (np.concatenate(tiles[each], -1), np.array(starts[each])) for each in tiles}
        )

    def _whole(self, value: IrValue, visits: Visits) -> Array:
        return np.broadcast_to(self.at(value, visits, whole(value.shape)), (*value.shape, len(visits)))

    def _computed(self, value: IrValue, visits: Visits, points: Points) -> Array:
        op, name = value.op, short_name(value.op)
        if not self.knowledge.is_computed(op):
            return self._assumed(value, visits, points)
        if name in ("cmpi", "cmpf", "not", "else") and self.knowledge.is_unknown(value):
            return ZERO if name == "else" else ONE
        if name in _MOVED_POINTS:
            return self.at(op.operands[0], visits, _MOVED_POINTS[name](value, points))
        if special := getattr(self, f"_of_{name}", None):
            return special(value, visits, points)
        return arithmetic.computed(op, [self.at(each, visits, points) for each in op.operands])

    def _assumed(self, value: IrValue, visits: Visits, points: Points) -> Array:
        if value.element == "i1":
            return ONE
        if value.op.name == "tt.load":
            pointers = self.at(value.op.operands[0], visits, points)
            return self.memory.offsets(pointers) // bytes_of(value.element)
        return visits.within(self.body).steps * value.size + _flat(value, points)

    def _of_argument(self, value: IrValue, *_: object) -> Array:
        given = self.launch.arguments[value.op.number("number")]
        return np.array([self.memory.address(given) if isinstance(given, Pointer) else given])

    def _of_constant(self, value: IrValue, *_: object) -> Array:
        return arithmetic.constant(value.op)

    def _of_get_program_id(self, value: IrValue, visits: Visits, _: Points) -> Array:
        axis, grid = _grid_axis(value.op), self.launch.grid
        return visits.within(self.body).steps // prod(grid[:axis]) % grid[axis]

    def _of_get_num_programs(self, value: IrValue, *_: object) -> Array:
        return np.array([self.launch.grid[_grid_axis(value.op)]])

    def _of_make_range(self, value: IrValue, _: Visits, points: Points) -> Array:
        return points[0] + value.op.number("start")

    def _of_index(self, value: IrValue, visits: Visits, _: Points) -> Array:
        first, _end, step = value.op.operands
        return self.at(first, visits) + visits.steps * self.at(step, visits)

    def _of_carried(self, value: IrValue, visits: Visits, points: Points) -> Array:
        if value in visits.held:
            tiles, which = visits.held[value]
            return tiles[(*_inside(value, points), which)]
        each_step = ZERO
        for total, added in self.knowledge.increments.get(value) or ():
            each_step = arithmetic.computed(total.op, [each_step, self.at(added, visits, points)])
        return self.at(value.op.operands[0], visits, points) + visits.steps * each_step

    def _of_after(self, value: IrValue, visits: Visits, points: Points) -> Array:
        inner, step = value.op.operands
        loop = step.op.scope
        assert isinstance(loop, IrLoop)
        return self.at(
            inner, self.inside(loop, visits, np.arange(len(visits)), self.run(loop, visits).counts), points
        )

    def _of_load(self, value: IrValue, visits: Visits, points: Points) -> Array:
        pointers, *rest = (self.at(each, visits, points) for each in value.op.operands)
        read = self.memory.read(pointers, value.element)
        return np.where(rest[0], read, rest[1] if rest[1:] else 0) if rest else read

    def _of_atomic_rmw(self, value: IrValue, visits: Visits, _: Points) -> Array:
        """The blocks draw in turn."""
        counter, added = (self.at(each, visits) for each in value.op.operands[:2])
        earlier = self._tickets[: self._tickets.index(value.op)]
        rounds = sum(op.operands[0] is value.op.operands[0] for op in earlier)
        rounds += 0 if visits.scope is self.body else visits.steps
        draws = rounds * prod(self.launch.grid) + visits.within(self.body).steps
        return self.memory.read(counter, value.element) + draws * added

    def _of_join(self, value: IrValue, visits: Visits, points: Points) -> Array:
        first, second = (self.at(each, visits, points[:-1]) for each in value.op.operands)
        return np.where(points[-1], second, first)

    def _of_gather(self, value: IrValue, visits: Visits, points: Points) -> Array:
        axis, (source, indices) = value.op.number("axis"), value.op.operands
        return self.at(
            source, visits, (*points[:axis], self.at(indices, visits, points), *points[axis + 1 :])
        )

    def _of_reduce(self, value: IrValue, visits: Visits, points: Points) -> Array:
        axis, function = value.op.number("axis"), arithmetic.combiner(value.op)
        assert function
        return function.reduce(self._along(value.op, visits, points[:axis], points[axis:]), 0)

    def _of_scan(self, value: IrValue, visits: Visits, points: Points) -> Array:
        axis, function = value.op.number("axis"), arithmetic.combiner(value.op)
        assert function
        running = function.accumulate(
            self._along(value.op, visits, points[:axis], points[axis + 1 :], points[axis])
        )
        return np.where(whole(running.shape[:1], running.ndim - 2)[0] == points[axis], running, 0).sum(0)

    def _along(self, op: IrOp, visits: Visits, before: Points, after: Points, also: Array = ZERO) -> Array:
        """The operand, with all of one axis laid out as a new first one."""
        size = op.operands[0].shape[len(before)]
        (line,) = whole([size], max(np.ndim(each) for each in (also, *before, *after)) - 1)
        values = self.at(op.operands[0], visits, (*before, line, *after))
        return np.broadcast_to(values, np.broadcast_shapes(values.shape, line.shape))


def _grid_axis(op: IrOp) -> int:
    return "xyz".index(op.text.split()[0])


def _inside(value: IrValue, points: Points) -> Points:
    return tuple(point % size for point, size in zip(points, value.shape, strict=True))


def _flat(value: IrValue, points: Points) -> Array:
    return sum((point * prod(value.shape[at + 1 :]) for at, point in enumerate(points)), start=ZERO)


def _reshaped(value: IrValue, points: Points) -> Points:
    flat, shape = _flat(value, points), value.op.operands[0].shape
    return tuple(flat // prod(shape[at + 1 :]) % size for at, size in enumerate(shape))


def order_of(op: IrOp) -> list[int]:
    """For each axis of a transposed tile, the axis that it was."""
    return [int(word) for word in op.text.partition("array<i32:")[2].partition(">")[0].split(",")]


_MOVED_POINTS: dict[str, Callable[[IrValue, Points], Points]] = {
    "splat": lambda _, __: (),
    "unsplat": lambda value, _: (ZERO,) * len(value.op.operands[0].shape),
    "broadcast": lambda _, points: points,
    "expand_dims": lambda value, points: tuple(
        point for at, point in enumerate(points) if at != value.op.number("axis")
    ),
    "trans": lambda value, points: tuple(points[at] for at in np.argsort(order_of(value.op))),
    "reshape": _reshaped,
    "split": lambda value, points: (*points, ONE if value.index else ZERO),
}
"""For an op that only rearranges a tile: the points of its operand that some points of its result come from."""
