"""Catching a program's Triton launches: each is compiled and recorded, and none is run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
import torch
import triton
from torch.utils._python_dispatch import _disable_current_modes
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction
from triton.runtime.errors import OutOfResources, PTXASError

from cubevec.errors import InputError
from cubevec.hardware.chip import Chip
from cubevec.importers.python.hollow import HollowMemory, KnownStorage
from cubevec.importers.python.triton_compiler import cache_for, compiling_for, kernel_of
from cubevec.importers.pytorch.calls import TritonCall
from cubevec.ops.triton.case import Allocation, Argument, Descriptor, KernelVariant, Pointer, TritonLaunch
from cubevec.ops.triton.ir import ATOMICS, LOADS, STORES
from cubevec.ops.triton.knowledge import buffers_of
from cubevec.ops.triton.memory import buffer_starts
from cubevec.ops.triton.parser import parse

if TYPE_CHECKING:
    from cubevec.importers.python.tracer import Tracer

_VERSION = "3.6."
_FIRST_WITH_DESCRIPTORS = 90
_MOST_POINTERS = 2**16


@contextmanager
def recording_launches(tracer: "Tracer", chip: Chip) -> Iterator[None]:
    """Inside, launches go to the tracer."""
    catcher, compile_only = _Catcher(tracer), JITFunction.run

    def run(function: Any, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        if not triton.__version__.startswith(_VERSION):
            raise InputError(
                f"Triton {triton.__version__} is installed, and cubevec reads the output of {_VERSION}x"
            )
        with cache_for(function):
            compiled = compile_only(function, *arguments, grid=grid, warmup=True, **keywords)
        if not warmup:
            bound = function.signature.bind(
                *arguments, **{k: v for k, v in keywords.items() if k in function.arg_names}
            )
            bound.apply_defaults()
            catcher.launch(compiled, grid(bound.arguments) if callable(grid) else grid, *bound.args)
        return compiled

    def load(compiled: Any) -> None:
        compiled.n_regs, compiled.n_spills = getattr(compiled.metadata, "usage", (32, 0))

    with (
        compiling_for(chip),
        mock.patch.object(JITFunction, "run", run),
        mock.patch.object(Autotuner, "run", lambda *given, **keywords: catcher.autotune(*given, **keywords)),
        mock.patch.object(CompiledKernel, "_init_handles", load),
        mock.patch.object(
            CompiledKernel, "__getitem__", lambda own, grid: partial(catcher.launch, own, grid)
        ),
    ):
        yield


class _Catcher:
    def __init__(self, tracer: "Tracer") -> None:
        self._tracer = tracer
        self._kernels: dict[Any, KernelVariant] = {}  # a program launches few kernels, many times each
        self._tried: list[tuple[TritonLaunch, list[KnownStorage]]] | None = None

    def launch(self, compiled: Any, grid: Sequence[int], *values: Any) -> None:
        if compiled.metadata.num_ctas > 1:
            raise InputError(f"{compiled.src.name}: num_ctas above 1 cannot be modelled")
        x, y, z = (*map(int, grid), 1, 1)[:3]
        if prod((x, y, z)) > 0:
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                given = _Arguments(self._tracer.memory, compiled, values)
                if compiled not in self._kernels:
                    self._kernels[compiled] = kernel_of(compiled, given.constants)
                launch = TritonLaunch(self._kernels[compiled], (x, y, z), tuple(given.flat), given.buffers())
            if self._tried is None:
                self._record([(launch, given.held)])
            else:
                self._tried.append((launch, given.held))

    def autotune(self, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Every config that compiles is recorded, and the simulation picks the fastest."""
        tuner.nargs, self._tried = dict(zip(tuner.arg_names, arguments, strict=False)), []
        compiled, configs = None, tuner.prune_configs(keywords)
        for config in configs:
            if config.pre_hook:
                config.pre_hook(tuner.nargs | keywords | config.all_kwargs())
            with suppress(
                *((OutOfResources, CompileTimeAssertionFailure, PTXASError) if len(configs) > 1 else ())
            ):
                compiled, tuner.best_config = (
                    tuner.fn.run(*arguments, **keywords, **config.all_kwargs()),
                    config,
                )
        if compiled is None:
            raise InputError(f"{tuner.base_fn.__name__}: none of its autotuner's configs compiles")
        tried, tuner.nargs, self._tried = self._tried, None, None
        if tried:
            self._record(tried)
        return compiled

    def _record(self, tried: list[tuple[TritonLaunch, list[KnownStorage]]]) -> None:
        """What a kernel writes is not computed, and so is no longer known."""
        launch, held = tried[0]
        body = parse(launch.kernel.ir).body
        reads, writes = (
            sorted({at for op in body.ops(*names) for at in buffers_of(op, launch)})
            for names in ((*LOADS, *ATOMICS), (*STORES, *ATOMICS))
        )
        for at in writes:
            held[at].known = False
        read, written = (
            {launch.buffers[at].name: held[at].storage for at in side} for side in (reads, writes)
        )
        self._tracer.record(
            TritonCall(tuple(each for each, _ in tried), read, written, self._tracer.origins.now())
        )


class _Arguments:
    """A launch's Python arguments, as the IR's function takes them."""

    def __init__(self, memory: HollowMemory, compiled: Any, values: Sequence[Any]) -> None:
        self._memory, self._has_descriptors = memory, compiled.metadata.target.arch >= _FIRST_WITH_DESCRIPTORS
        self.flat: list[Argument] = []
        self.held: list[KnownStorage] = []
        self.constants: dict[str, Any] = {}
        self._names: list[str] = []
        self._contents: dict[int, Any] = {}
        for parameter, kind, value in zip(
            compiled.src.fn.params, compiled.src.signature.values(), values, strict=False
        ):
            if parameter.is_constexpr:
                self.constants[parameter.name] = (
                    value if isinstance(value, int | float | str | None) else str(value)
                )
            self._add(parameter.name, kind, value)

    def buffers(self) -> tuple[Allocation, ...]:
        """With those that its tables of pointers lead to. Such a table gets the simulator's addresses."""
        starts = np.array([each.address for each in self._memory.live.values()])
        live = list(self._memory.live.values())
        for at, contents in list(self._contents.items()):
            if (
                contents.dtype.itemsize == 8
                and 0 < len(contents) <= _MOST_POINTERS
                and contents.max() >= starts[starts > 0].min()
            ):
                for entry, address in enumerate(contents.tolist()):
                    if found := [
                        each for each in live if 0 <= address - each.address < each.storage.size_bytes
                    ]:
                        number = self._buffer(f"{self._names[at]}[{entry}]", found[0])
                        start = buffer_starts([each.storage.size_bytes for each in self.held])[number]
                        contents[entry] = start + address - found[0].address
        return tuple(
            Allocation(
                name,
                held.storage.size_bytes,
                self._contents[at].view(np.uint8) if at in self._contents else None,
            )
            for at, (name, held) in enumerate(zip(self._names, self.held, strict=True))
        )

    def _add(self, name: str, kind: Any, value: Any) -> None:
        if isinstance(kind, tuple):
            for at, (own_kind, own) in enumerate(zip(kind, value, strict=True)):
                self._add(f"{name}[{at}]", own_kind, own)
        elif kind.startswith("tensordesc"):
            base, sides = self._pointer(name, value.base), (*value.shape, *value.strides)
            described = Descriptor(base, tuple(value.shape), tuple(value.strides))
            self.flat += [described, *sides] if self._has_descriptors else [base, *sides, 0, *sides]
        elif kind != "constexpr":
            self.flat.append(self._pointer(name, value) if kind[0] == "*" else value)

    def _pointer(self, name: str, given: Any) -> Pointer:
        tensor = given if isinstance(given, torch.Tensor) else given.base
        number = self._buffer(name, held := self._memory.held(tensor))
        if held.known and not tensor.is_floating_point():
            whole = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
            self._contents[number] = whole.numpy().copy()
        return Pointer(number, tensor.storage_offset() * tensor.element_size())

    def _buffer(self, name: str, held: KnownStorage) -> int:
        if held not in self.held:
            self.held.append(held)
            self._names.append(name)
        return self.held.index(held)
