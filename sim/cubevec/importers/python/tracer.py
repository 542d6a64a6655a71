"""Running a user's function, and recording the ops of the call that it returns."""

import gc
import random
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cubevec.errors import LimitError
from cubevec.hardware.chip import Chip
from cubevec.importers.python.function import Function, call_to_time, users_code
from cubevec.importers.python.hollow import HollowMemory, changed_by, in_schema_order, tensors_in
from cubevec.importers.python.no_gpu import AS_ON_A_GPU, pretended_gpu
from cubevec.importers.python.origins import Origins
from cubevec.importers.pytorch.calls import Operand, Recording, TorchCall, TritonCall
from cubevec.importers.pytorch.images import workspace_bytes
from cubevec.reading.limits import MAX_PROGRAM_CALLS

_MOST_LISTED_VALUES = 4096
_WHOLE_ON_A_GPU = ("_fused_rms_norm",)
_ALSO_VIEWS = (
    "_unsafe_view",
    "unsafe_split",
    "unsafe_split_with_sizes",
    "lift_fresh",
    "set_",
    "resize_",
    "is_pinned",
)
_DTYPES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "float64": "fp64", "complex64": "fp64"}
_DTYPES |= {
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "bool": "bool",
    "complex128": "complex128",
}


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    """Sees every op after autograd, as a device would."""

    def __init__(self) -> None:
        super().__init__()
        self.memory, self.origins = HollowMemory(), Origins()
        self.calls: list[TorchCall | TritonCall] | None = None
        """None while the function makes its inputs."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, keywords = op.overloadpacket.__name__, keywords or {}
        if _is_made_of_others(op):
            with self:  # under inference_mode, nothing has taken it apart yet
                if name == "linear" and arguments[1].requires_grad and arguments[1].dim() == 2:
                    return _linear(*arguments)
                return AS_ON_A_GPU.get(name, op.decompose)(*arguments, **keywords)
        with torch._C.DisableTorchFunction():
            if (
                op.is_view
                or name in _ALSO_VIEWS
                or torch.Tag.inplace_view in op.tags
                or op.namespace == "profiler"
            ):
                return op(*arguments, **keywords)
            results = self.memory.run(op, arguments, keywords)
            if self.calls is not None:
                written = dict.fromkeys((*tensors_in(results), *changed_by(op, arguments, keywords)))
                given = self._described(in_schema_order(op, arguments, keywords))
                label = name if op.namespace == "aten" else f"{op.namespace}::{name}"
                allows_tf32 = torch.backends.cuda.matmul.allow_tf32
                call = TorchCall(
                    label, given, self._described(list(written)), self.origins.now(), None, allows_tf32
                )
                self.record(call)
                self.memory.borrow(workspace_bytes(call))
        return results

    def record(self, call: TorchCall | TritonCall) -> None:
        """Add a call, if the call to time is running."""
        if self.calls is not None:
            self.calls.append(call)
            if len(self.calls) > MAX_PROGRAM_CALLS:
                raise LimitError(
                    f"the call makes over {MAX_PROGRAM_CALLS:,} ops, which is the limit; time one step"
                )

    def _described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(self._described, value))
        if not isinstance(value, torch.Tensor):
            return value if isinstance(value, int | float | str | None) else str(value)
        held = self.memory.held(value)
        dtype = _DTYPES.get(str(value.dtype).removeprefix("torch."), f"int{8 * value.dtype.itemsize}")
        is_listed = (
            held.known
            and dtype in ("int32", "int64")
            and value.dim() == 1
            and len(value) <= _MOST_LISTED_VALUES
        )
        return Operand(
            tuple(value.shape),
            value.stride(),
            dtype,
            held.storage,
            tuple(value.tolist()) if is_listed else None,
        )


def _is_made_of_others(op: Any) -> bool:
    """An op that has both a formula and a kernel runs the kernel."""
    has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    return bool(has("CompositeImplicitAutograd") and not has("CPU")) and (
        op.overloadpacket.__name__ not in _WHOLE_ON_A_GPU
    )


def _linear(values: Any, weight: Any, bias: Any = None) -> Any:
    """A parameter makes PyTorch fold a batch into rows. Its own rule would not see one here, below autograd."""
    rows = values.reshape(-1, values.shape[-1])
    if bias is not None and (values.dim() == 2 or values.is_contiguous()):
        return torch.addmm(bias, rows, weight.t()).view(*values.shape[:-1], -1)
    product = rows.mm(weight.t()).view(*values.shape[:-1], -1)
    return product if bias is None else product.add_(bias)


def record(function: Function, keys: Mapping[str, Any], chip: Chip) -> Recording:
    """A call that keeps memory, as an optimiser's first step does, is recorded when it runs again."""
    tracer = Tracer()
    memory = tracer.memory
    with users_code(function), _tracing(tracer, chip):
        call = call_to_time(function, keys)
        for _ in range(2):
            gc.collect()
            tracer.calls, memory.peak_bytes, before_bytes = [], memory.live_bytes, memory.live_bytes
            call()
            if memory.live_bytes <= before_bytes:
                break
    assert tracer.calls is not None
    return Recording(tuple(tracer.calls), memory.peak_bytes, tuple(memory.assumptions))


@contextmanager
def _tracing(tracer: Tracer, chip: Chip) -> Iterator[None]:
    """Random inputs are the same each time."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            seed(0)
        if find_spec("triton"):
            from cubevec.importers.python.triton_launches import recording_launches

            stack.enter_context(recording_launches(tracer, chip))
        for context in (pretended_gpu(chip, tracer.memory.assumptions), tracer.origins.watching(), tracer):
            stack.enter_context(context)
        yield
