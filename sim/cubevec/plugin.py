"""Everything that a user's own kernel or tile order needs; docs/kernels.md is the guide."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from cubevec.errors import InputError, ProgramError
from cubevec.hardware.schedule import Schedule, flattened
from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import CASE_TYPES, Case
from cubevec.ops.catalog import KERNELS, Kernel, style_of
from cubevec.ops.operations import OPERATIONS
from cubevec.ops.references import REFERENCES, Formula, FormulaReference
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tile
from cubevec.reading.schema import Size, canonical
from cubevec.registry import Registry
from cubevec.tile.language import TileKernel
from cubevec.tile.orders import ORDERS, TileOrder, tile_blocks
from cubevec.tile.stated import StatedKernel

__all__ = [
    "FORMATS",
    "Case",
    "Dtype",
    "InputError",
    "ProgramBuilder",
    "Schedule",
    "Size",
    "Tile",
    "kernel",
    "operation",
    "tile_blocks",
    "tile_kernel",
    "tile_order",
]

_TileFunction = Callable[[TileKernel, Any, Schedule], Schedule | None]
_Function = TypeVar("_Function", bound=Callable[..., NDArray[Any]])
_OWN_NAMES: set[tuple[Registry[Any], str]] = set()


def kernel(op: str, case_type: type[Case], reference: Formula | None = None) -> Callable[[Kernel], Kernel]:
    """Register `function(builder, case, schedule) -> schedule` as the op whose keys are `case_type`'s.

    `reference(case, inputs)` gives the outputs that `check` expects. Both map tensor names to arrays of
    batch x rows x cols.
    """

    def register(function: Kernel) -> Kernel:
        if not (isinstance(case_type, type) and issubclass(case_type, Case)):
            raise ProgramError(f"kernel '{op}': its second argument must be a subclass of Case")
        _add(CASE_TYPES, op, case_type)
        if reference:
            _add(REFERENCES, op, FormulaReference(reference))
        return _add(KERNELS, op, function)

    return register


def tile_kernel(
    op: str, case_type: type[Case], reference: Formula | None = None
) -> Callable[[_TileFunction], _TileFunction]:
    """The same for `function(t, case, schedule)` in the tile language. It returns the keys that it read."""

    def register(function: _TileFunction) -> _TileFunction:
        def write(builder: ProgramBuilder, case: Case, schedule: Schedule) -> Schedule:
            style = style_of(schedule)
            t = StatedKernel(builder, op, style, case.schedule)
            own = function(t, case, case.schedule) or Schedule()
            return own.with_defaults(**flattened(*t.used).stated() | {"style": style})

        kernel(op, case_type, reference)(write)
        return function

    return register


def tile_order(name: str) -> Callable[[TileOrder], TileOrder]:
    """Register `function(down, across, band) -> (rows, cols)` as a value of the schedule's `order`."""
    return lambda function: _add(ORDERS, name, function)


def operation(name: str) -> Callable[[_Function], _Function]:
    """Register `function(*inputs) -> output` as what `check` computes for `stream.vector(name, ...)`."""

    def register(function: _Function) -> _Function:
        _add(OPERATIONS, name, lambda call: function(*call.inputs))
        return function

    return register


_Entry = TypeVar("_Entry")


def _add(registry: Registry[_Entry], name: str, entry: _Entry) -> _Entry:
    """A plugin may replace its own entry, as a notebook's cell does when run again, but not cubevec's."""
    if name != canonical(name):
        raise ProgramError(f"'{name}': names are lower case with underscores; use '{canonical(name)}'")
    if (registry, name) not in _OWN_NAMES and name in registry.names():
        raise ProgramError(f"'{name}' is one of cubevec's own names; choose another")
    _OWN_NAMES.add((registry, name))
    return registry.add(name, entry)
