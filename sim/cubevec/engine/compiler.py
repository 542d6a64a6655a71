"""Compiles the engine's plain functions with Numba, into object code that runs without it."""

import inspect
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler import Compiler
from numba.extending import intrinsic, overload, register_jitable
from numba.np.arrayobj import populate_array

from cubevec.engine import accounting, scheduler
from cubevec.engine.code_key import Layout, modules_behind
from cubevec.engine.code_loader import ENTRY_NAME, target_machine
from cubevec.engine.state import Machine
from cubevec.program import format as fmt

_PATH_LENGTH = len(fmt.RESOURCES)
# Nothing here allocates, so reference counts are off; they would cost more than the work.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


class _WithoutAliasing(Compiler):  # type: ignore[misc]
    """Tells LLVM that no two arrays overlap, which `pointer_table` checks. That gains about 5%."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def compile_object_code(layout: Layout) -> bytes:
    """`scheduler.run_streams` for this machine, as the C function that `code_loader` calls."""
    arrays_in = _table_reader(layout)
    inlined = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    run_streams = numba.njit(pipeline_class=_WithoutAliasing, **inlined, **_OPTIONS)(scheduler.run_streams)

    def entry(table: Any, turns: int) -> Any:
        arrays = arrays_in(table)
        machine, heap, stack = Machine(*arrays[:-2]), arrays[-2], arrays[-1]
        return run_streams(machine, heap, stack, turns)

    signature = numba.int64(numba.types.CPointer(numba.intp), numba.int64)
    compiled = numba.cfunc(signature, **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = ENTRY_NAME
    for variable in module.global_variables:
        if not variable.is_declaration:
            variable.linkage = "private"  # their names would be nine tenths of the file
    trap_calls_into_numba(module)
    object_code: bytes = target_machine().emit_object(module)
    return object_code


def trap_calls_into_numba(module: Any) -> None:
    """Define the helpers that Numba raises exceptions with, which a process without it lacks.

    The engine raises nothing, but the optimiser cannot always prove that, and then leaves the calls in.
    """
    traps = ir.Module()
    traps.triple, traps.data_layout = module.triple, module.data_layout
    takes_nothing = ir.FunctionType(ir.VoidType(), [])
    trap = ir.Function(traps, takes_nothing, "llvm.trap")
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba_", "NRT_")):
            body = ir.IRBuilder(ir.Function(traps, takes_nothing, function.name).append_basic_block())
            body.call(trap, [])
            body.unreachable()
    module.link_in(llvm.parse_assembly(str(traps)))


def _table_reader(layout: Layout) -> Any:
    """A compiled function from a `pointer_table` to its arrays. `numba.carray` needs reference counts."""
    array_types = [numba.from_dtype(dtype)[::1] for dtype in layout]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = []
        for at, (dtype, array_type) in enumerate(zip(layout, array_types, strict=True)):
            address = builder.load(cgutils.gep(builder, arguments[0], 2 * at))
            length = builder.load(cgutils.gep(builder, arguments[0], 2 * at + 1))
            item_bytes = context.get_constant(numba.intp, dtype.itemsize)
            array = context.make_array(array_type)(context, builder)
            data = builder.inttoptr(address, array.data.type)
            populate_array(array, data, [length], strides=[item_bytes], itemsize=item_bytes, meminfo=None)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    def arrays_in(typing_context: Any, table: Any) -> Any:
        return numba.types.Tuple(array_types)(table), generate

    return intrinsic(arrays_in)


@overload(accounting.copy_path, jit_options=_OPTIONS | {"forceinline": True})  # type: ignore[untyped-decorator]
def _copy_path(target: Any, source: Any) -> Any:
    def unrolled(target: Any, source: Any) -> Any:
        for at in range(_PATH_LENGTH):
            target[at] = source[at]

    return unrolled


def _let_numba_call_the_engine() -> None:
    for module in modules_behind(scheduler):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and function is not accounting.copy_path:
                register_jitable(forceinline=True, **_OPTIONS)(function)


_let_numba_call_the_engine()
