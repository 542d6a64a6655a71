"""Which unit runs each statement of a traced kernel.

The cube runs the products. Vector work between the same products forms a stage, and so does the conversion of
each operand. A stage's statements that follow each other form a segment, which is one instruction.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cubevec.errors import ProgramError
from cubevec.tile.statements import (
    Branch,
    Dot,
    Load,
    Map,
    Read,
    Scope,
    Statement,
    Store,
    TileStatement,
    Update,
    Variable,
)


@dataclass(eq=False)
class VectorWork:
    """Vector work with a stream of its own."""

    level: int
    """How many products its values have passed through."""
    operand: TileStatement | None = None
    """What it makes for the cube, if it only converts an operand."""
    segments: "list[Segment]" = field(default_factory=list)


@dataclass(eq=False)
class Segment(Statement):
    """Statements of one stage that run as one instruction."""

    stage: VectorWork
    statements: list[Statement] = field(default_factory=list)

    @property
    def inputs(self) -> Sequence[TileStatement]:
        """The tiles that it takes from elsewhere."""
        used = (node for statement in self.statements for node in statement.inputs)
        return [node for node in dict.fromkeys(used) if node not in self.statements]


class Flow:
    """Rewrites the body so that it holds segments in place of their statements."""

    def __init__(self, body: Scope) -> None:
        self.body = body
        self.uses: dict[TileStatement, list[Statement]] = defaultdict(list)
        self._drop_unused(body)
        self.scopes = dict(body.walk())
        self.dots = [each for each in self.scopes if isinstance(each, Dot)]
        self.levels = self._levels()
        self.stages: list[VectorWork] = []
        self.segments: dict[Statement, Segment] = {}
        self._group(body, self._stages_of_statements())
        self.stages.sort(key=lambda stage: stage.level)
        self._check_reads()

    def users(self, node: TileStatement) -> list[Statement]:
        """The segments, products and stores from the cube that use a tile from elsewhere."""
        users = dict.fromkeys(self.segments.get(user, user) for user in self.uses[node])
        return [user for user in users if user is not self.segments.get(node)]

    def stores(self, result: Dot) -> list[Store]:
        """Those that take a product straight from the cube."""
        return [user for user in self.users(result) if isinstance(user, Store)]

    def in_loop(self, statement: Statement) -> bool:
        """Whether a block runs it more than once."""
        scope = self.scopes[statement]
        return scope is not self.body and (not isinstance(scope, Branch) or self.in_loop(scope))

    def maker(self, result: TileStatement) -> Dot:
        """The product that makes a result of the cube, or the first that adds to it."""
        total = _variable_of(result)
        return next(dot for dot in self.dots if dot is result or (total and dot.into is total))

    def touching(self, total: Variable | None) -> list[Statement]:
        """What clears, reads or stores a total that the cube keeps."""
        own = [each for each in self.scopes if isinstance(each, Read | Update) and each.variable is total]
        users = [user for read in own if isinstance(read, Read) for user in self.users(read)]
        return [*own, *(user for user in users if isinstance(user, Store))]

    def source(self, operand: TileStatement) -> Load | None:
        """The load that an operand is, or is converted from and nothing else."""
        segment = self.segments.get(operand)
        inputs = segment.inputs if segment and segment.stage.operand else [operand]
        return inputs[0] if len(inputs) == 1 and isinstance(inputs[0], Load) else None

    def main_loop(self) -> Dot | None:
        """The product, if the kernel has only one and sums it over steps that each load both operands."""
        if len(self.dots) != 1 or self.dots[0].into is None:
            return None
        (dot,) = self.dots
        loads = [self.source(node) for node in dot.inputs]
        return dot if all(load and self.scopes[load] is self.scopes[dot] for load in loads) else None

    def _drop_unused(self, scope: Scope) -> None:
        for statement in scope.body[::-1]:
            if isinstance(statement, Scope):
                self._drop_unused(statement)
            elif (
                isinstance(statement, TileStatement)
                and not self.uses[statement]
                and not _adds_to_total(statement)
            ):
                scope.body.remove(statement)
            else:
                for node in statement.inputs:
                    self.uses[node].insert(0, statement)

    def _levels(self) -> dict[Statement | Variable, int]:
        levels: dict[Statement | Variable, int] = defaultdict(int)
        for statement in 2 * list(self.scopes):  # twice, since a loop reads a variable before it updates it
            level = max((levels[node] for node in statement.inputs), default=0) + isinstance(statement, Dot)
            if variable := _variable_of(statement):
                level = levels[variable] = max(level, levels[variable])
            levels[statement] = level
        return levels

    def _stages_of_statements(self) -> dict[Statement, VectorWork]:
        """Work that needs no product is done where its result is first needed."""
        by_level: dict[int, VectorWork] = {}
        stages: dict[Statement, VectorWork] = {}
        for statement in reversed(self.scopes):
            if isinstance(statement, Scope | Load) or self._on_cube(statement):
                continue
            variable = _variable_of(statement)
            level = self.levels[variable or statement]
            if level == 0 and isinstance(statement, Map):
                stages[statement] = stages.get(self.uses[statement][0]) or VectorWork(0, statement)
            else:
                stages[statement] = by_level.setdefault(level, VectorWork(level))
        return stages

    def _on_cube(self, statement: Statement) -> bool:
        """A product, what touches a total that the cube keeps, or a plain store of either."""
        if isinstance(statement, Store):
            value = statement.value
            access = statement.access
            plain = statement.scales is None and value.axes == access.axes and access.row.first_lookup is None
            return plain and self._on_cube(value) and len(self.uses[value]) == 1
        variable = _variable_of(statement)
        return isinstance(statement, Dot) or (variable is not None and variable.in_cube)

    def _group(self, scope: Scope, stages: dict[Statement, VectorWork]) -> None:
        """A segment stays open until something outside it needs its results."""
        body: list[Statement] = []
        growing: dict[VectorWork, Segment] = {}
        for statement in scope.body:
            stage = stages.get(statement)
            needed = {stages.get(node) for node in statement.inputs} - {stage}
            for other in [each for each in growing if each in needed or isinstance(statement, Scope)]:
                body.append(growing.pop(other))
            if isinstance(statement, Scope):
                self._group(statement, stages)
            if stage is None:
                body.append(statement)
                continue
            if stage not in growing:
                self._open_segment(growing, stage, scope)
            growing[stage].statements.append(statement)
            self.segments[statement] = growing[stage]
        scope.body = [*body, *growing.values()]

    def _open_segment(self, growing: dict[VectorWork, Segment], stage: VectorWork, scope: Scope) -> None:
        if not stage.segments:
            self.stages.append(stage)
        stage.segments.append(growing.setdefault(stage, Segment(stage)))
        self.scopes[growing[stage]] = scope

    def _check_reads(self) -> None:
        for dot in self.dots:
            earlier = list(self.scopes)[: list(self.scopes).index(dot)]
            looped = self.scopes[dot].walk() if self.in_loop(dot) else ()
            others = [*earlier, *(statement for statement, _ in looped)]
            if any(isinstance(each, Read) and each.variable is dot.into for each in others):
                raise ProgramError("a total that `dot` adds to can only be read once its loop has ended")


def _variable_of(statement: Statement) -> Variable | None:
    if isinstance(statement, Read | Update):
        return statement.variable
    return statement.into if isinstance(statement, Dot) else None


def _adds_to_total(node: TileStatement) -> bool:
    return isinstance(node, Dot) and node.into is not None
