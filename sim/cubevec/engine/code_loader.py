"""Loading the engine's object code with llvmlite, and calling it through ctypes.

Importing llvmlite's bindings is most of what a load costs, so it waits until there is code to load.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from cubevec.program.format import Records

ENTRY_NAME = "cubevec_run_streams"
"""In C: `int64_t cubevec_run_streams(intptr_t *table, int64_t turns)`."""
_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(ctypes.c_size_t), ctypes.c_int64)


class HostTarget(NamedTuple):
    """A machine, as LLVM names it."""

    triple: str
    cpu: str
    cpu_features: str


@cache
def host_target() -> HostTarget:
    """This machine."""
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask every system, and then goes by the CPU's name
        features = ""
    return HostTarget(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def target_machine() -> Any:
    """LLVM's generator of code for this machine, of the kind that is loaded straight into memory."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = host_target()
    target = llvm.Target.from_triple(host.triple)
    return target.create_target_machine(cpu=host.cpu, features=host.cpu_features, opt=2, jit=True)


class LoadedCode:
    """Object code in executable memory, where it stays for as long as this lives."""

    def __init__(self, object_code: bytes) -> None:
        """LLVM aborts the process if the code is damaged, so check it first."""
        import llvmlite.binding as llvm

        self._linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._linker.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._linker.finalize_object()
        self.run_streams = _ENTRY_TYPE(self._linker.get_function_address(ENTRY_NAME))
        """`scheduler.run_streams`, which here takes a `pointer_table` and the turns."""


def pointer_table(arrays: Sequence[Records]) -> ctypes.Array[ctypes.c_size_t]:
    """Each array's address and length, in turn. It does not keep the arrays alive."""
    words: list[int] = []
    spans = []
    for array in arrays:
        if array.ndim != 1 or not array.flags.c_contiguous:
            raise ValueError(f"the engine needs flat, contiguous arrays, not strides of {array.strides}")
        address = array.ctypes.data
        words += (address, len(array))
        if len(array):
            spans.append((address, address + array.nbytes))
    if any(start < end for (_, end), (start, _) in pairwise(sorted(spans))):
        raise ValueError("the engine needs arrays that share no memory")
    return (ctypes.c_size_t * len(words))(*words)
