"""What can be said of a kernel's values without computing them: where pointers lead, and what depends on data."""

from collections.abc import Callable, Iterable

from cubevec.ops.triton.arithmetic import is_computable
from cubevec.ops.triton.case import Descriptor, Pointer, TritonLaunch
from cubevec.ops.triton.ir import ACCESSES, LOADS, IrLoop, IrOp, IrScope, IrValue


def slice_of(values: Iterable[IrValue], follows: Callable[[IrOp], bool] = lambda _: True) -> set[IrValue]:
    """The values, and all that they are computed from through ops that it `follows`."""
    found, waiting = set(), list(values)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.op.operands if follows(value.op) else []
    return found


def placing_values(access: IrOp) -> list[IrValue]:
    """The operands that say where an access lies and which of its elements count."""
    if "descriptor" in access.name:
        return access.operands if access.name in LOADS else access.operands[:-1]
    mask_at = {"tt.load": 1, "tt.atomic_cas": 3}.get(access.name, 2)
    return [access.operands[0], *access.operands[mask_at : mask_at + 1]]


def buffers_of(access: IrOp, launch: TritonLaunch) -> set[int]:
    """Those that it may touch. None are named if its pointer was itself loaded."""
    pointers = slice_of(access.operands[:1], lambda op: op.results[0].element.startswith("!tt."))
    given = [launch.arguments[each.op.number("number")] for each in pointers if each.op.name == "argument"]
    kinds = [each.element for each in pointers if each.op.name == "argument"]
    return {
        (each.base if isinstance(each, Descriptor) else each).buffer
        for each, kind in zip(given, kinds, strict=True)
        if isinstance(each, Pointer | Descriptor) and kind.startswith("!tt.")
    }


def is_ticket(op: IrOp) -> bool:
    """Whether it adds to one counter, as blocks do to draw their next piece of work."""
    return op.name == "tt.atomic_rmw" and op.text.startswith(" add,") and not op.results[0].shape


def increments(carried: IrValue) -> list[tuple[IrValue, IrValue]] | None:
    """For a value that each step adds the same to: each sum on the way, with what it adds."""
    found, value, loop = [], carried.op.operands[1], carried.op.scope
    while value is not carried:
        if value.op.name not in ("arith.addi", "arith.subi", "tt.addptr"):
            return None
        first, second = value.op.operands
        if value.op.name == "arith.addi" and not _changes_in(first, loop):
            first, second = second, first
        if _changes_in(second, loop):
            return None
        found.append((value, second))
        value = first
    return found


def _changes_in(value: IrValue, loop: IrScope) -> bool:
    return any(
        each.op.scope.loop is loop and (each.op.name in ("index", "carried") or is_ticket(each.op))
        for each in slice_of([value])
    )


class Knowledge:
    """Of one launch."""

    def __init__(self, body: IrScope, launch: TritonLaunch) -> None:
        self._launch = launch
        roots = [value for access in body.ops(*ACCESSES) for value in placing_values(access)]
        for scope in (part for part in body.walk() if isinstance(part, IrScope)):
            roots += controls_of(scope)
        self.steering = slice_of(roots, self.is_computed)
        """The values that addresses, masks, branches and loop counts come from."""
        self.increments = {each: increments(each) for each in self.steering if each.op.name == "carried"}
        self._unknown: dict[IrValue, bool] = {}

    def is_computed(self, op: IrOp) -> bool:
        """Whether its results follow from its operands and from the buffers whose contents are known."""
        if op.name == "tt.load" or is_ticket(op):
            buffers = buffers_of(op, self._launch)
            return bool(buffers) and all(self._launch.buffers[at].contents is not None for at in buffers)
        return is_computable(op)

    def is_unknown(self, value: IrValue) -> bool:
        """Whether it depends on data that the simulator does not have."""
        if value not in self._unknown:
            self._unknown[value] = not all(self.is_computed(each.op) for each in slice_of([value]))
        return self._unknown[value]

    def stepped(self, loop: IrLoop) -> list[IrValue]:
        """Its carried values that steer, and follow no rule."""
        return [each for each in loop.carried if each in self.increments and self.increments[each] is None]


def controls_of(scope: IrScope) -> list[IrValue]:
    """The values that decide how often a loop or a branch runs."""
    condition = getattr(scope, "condition", None)
    return [condition] if condition else list(getattr(scope, "bounds", []))
