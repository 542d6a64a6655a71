"""A `torch.profiler` trace as calls. It is read as a stream, and its durations are only kept for comparison."""

import gzip
import io
import json
import re
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import ijson

from cubevec.errors import InputError, LimitError
from cubevec.importers.pytorch.calls import Operand, Recording, TorchCall, dense
from cubevec.importers.pytorch.rules import has_rule_for_traces, launches_nothing
from cubevec.reading.limits import MAX_PROGRAM_CALLS, MAX_TRACE_BYTES

_RECORD_IT = (
    "with torch.profiler.profile(record_shapes=True) as p: step()  # then p.export_chrome_trace(FILE)"
)
_GZIP, _HEAD_BYTES = b"\x1f\x8b", 2**16
_ON_THE_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")
_DTYPES = {"float": "fp32", "double": "fp64", "c10::Half": "fp16", "c10::BFloat16": "bf16", "bool": "bool"}
_DTYPES |= {"long int": "int64", "long": "int64", "long long": "int64", "__int64": "int64", "int": "int32"}
_DTYPES |= {
    "short int": "int16",
    "signed char": "int8",
    "unsigned char": "int8",
    "c10::complex<float>": "fp64",
}
_DTYPES |= {"c10::Float8_e4m3fn": "fp8_e4m3", "c10::Float8_e5m2": "fp8_e5m2"}
_ELEMENT_BYTES = re.compile(r"OpaqueType<(\d+)")
_OF_WIDTH = {"1": "int8", "2": "bf16", "4": "fp32", "8": "int64"}
_PARAMETER = "torch::autograd::AccumulateGrad"


@dataclass(eq=False, slots=True)
class _Event:
    name: str
    start: float
    end: float
    details: dict[str, Any]
    children: "list[_Event]" = field(default_factory=list)
    kernels: list[tuple[str, float]] = field(default_factory=list)

    def all_kernels(self) -> list[tuple[str, float]]:
        return [*self.kernels, *(each for child in self.children for each in child.all_kernels())]


class _Bounded:
    """A text as UTF-8, which refuses to be read past the limit."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._read_bytes = file, 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size).encode()
        self._read_bytes += len(data)
        _check_size(self._read_bytes)
        return data


def read_trace(path: Path) -> Recording:
    """The outermost ops that have a rule, and whatever else launched a kernel."""
    try:
        roots, loose = _trees(_events(path))
        return _Calls(roots, loose).recording()
    except (ijson.JSONError, EOFError, OSError, gzip.zlib.error) as error:  # type: ignore[attr-defined]
        reason = str(error).splitlines()[0]
        raise InputError(f"the trace is damaged or cut short ({reason}); export it again") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"an event is not as torch.profiler writes it ({error!r:.100})") from None


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_TRACE_BYTES:
        raise LimitError(
            f"the trace holds over {MAX_TRACE_BYTES >> 20:,} MiB, which is the limit; record one step"
        )


def _events(path: Path) -> Iterator[dict[str, Any]]:
    _check_size(path.stat().st_size)
    with path.open("rb") as raw:
        is_packed = raw.read(2) == _GZIP
        raw.seek(0)
        file = gzip.GzipFile(fileobj=raw) if is_packed else raw
        head = file.read(_HEAD_BYTES)
        file.seek(0)
        encoding = json.detect_encoding(head)
        prefix = "item" if head.decode(encoding, "ignore").lstrip().startswith("[") else "traceEvents.item"
        text = io.TextIOWrapper(file, encoding, errors="replace")
        yield from ijson.items(_Bounded(text), prefix, use_float=True)


def _trees(events: Iterator[dict[str, Any]]) -> tuple[list[_Event], list[tuple[str, float]]]:
    """The outermost ops of all threads in order, and the kernels that no op launched."""
    threads: dict[Any, list[_Event]] = defaultdict(list)
    kernels: dict[Any, list[tuple[str, float]]] = defaultdict(list)
    for event in events:
        category, details = str(event.get("cat", "")).lower(), event.get("args") or {}
        is_module = category == "python_function" and event["name"].startswith("nn.Module: ")
        if category in _ON_THE_DEVICE:
            kernels[details.get("External id")].append((str(event["name"]), float(event["dur"])))
        elif category in ("cpu_op", "operator") or is_module:
            start = float(event["ts"])
            own = _Event(str(event["name"]), start, start + float(event["dur"]), details)
            threads[event.get("pid"), event.get("tid")].append(own)
    roots: list[_Event] = []
    for own_events in threads.values():
        open_events: list[_Event] = []
        for each in sorted(own_events, key=lambda one: (one.start, -one.end)):
            while open_events and open_events[-1].end <= each.start:
                open_events.pop()
            (open_events[-1].children if open_events else roots).append(each)
            open_events.append(each)
            each.kernels = kernels.pop(each.details.get("External id", ...), [])
    if not any("Input Dims" in each.details for own_events in threads.values() for each in own_events):
        what = "has no shapes" if roots else "holds none of PyTorch's ops"
        raise InputError(f"the trace {what}; record it like this: {_RECORD_IT}")
    return sorted(roots, key=lambda root: root.start), [each for own in kernels.values() for each in own]


class _Calls:
    def __init__(self, roots: list[_Event], loose: list[tuple[str, float]]) -> None:
        self._on_a_device = bool(loose) or any(root.all_kernels() for root in roots)
        self._calls: list[TorchCall] = []
        self._assumptions: dict[str, None] = {}
        self._parameters: list[Operand] = []
        self._dtypes: dict[int | None, str] = {None: "fp32"}
        self._stepped = False
        for root in roots:
            self._add(root, "")
        self._calls += [TorchCall(_short(name), (), measured_us=time_us) for name, time_us in loose]

    def recording(self) -> Recording:
        if len(self._calls) > MAX_PROGRAM_CALLS:
            raise LimitError(
                f"the trace has over {MAX_PROGRAM_CALLS:,} ops, which is the limit; record one step"
            )
        return Recording(tuple(self._calls), None, tuple(self._assumptions))

    def _add(self, event: _Event, origin: str) -> None:
        name = event.name.removeprefix("aten::")
        if name == _PARAMETER:
            self._parameters = [*([] if self._stepped else self._parameters), *_arguments(event.details)[:1]]
            self._stepped = False
        if has_rule_for_traces(name):
            if (kernels := event.all_kernels()) or not self._on_a_device:
                self._call(event, name, kernels, origin)
            return
        for child in event.children:
            is_inner = origin and not name.startswith("nn.Module: ")
            self._add(child, origin if is_inner else name.rpartition(": ")[2])
        is_leaf = event.name.startswith("aten::") and not event.children and not launches_nothing(name)
        if event.kernels or (is_leaf and not self._on_a_device):
            self._call(event, name, event.kernels, origin)

    def _call(self, event: _Event, name: str, kernels: list[tuple[str, float]], origin: str) -> None:
        widths = (found[1] for kernel, _ in kernels if (found := _ELEMENT_BYTES.search(kernel)))
        arguments = self._typed(_arguments(event.details), _OF_WIDTH.get(next(widths, "")))
        if name.startswith(("_fused_", "_foreach_")) and arguments[:1] == ((),):
            arguments, self._stepped = self._with_parameters(name, arguments), True
        if name == "copy_" and any("HtoD" in kernel or "DtoH" in kernel for kernel, _ in kernels):
            name = "copy between host and device"
        measured_us = sum(time_us for _, time_us in kernels) if self._on_a_device else None
        in_tf32 = any("tf32" in kernel for kernel, _ in kernels)
        self._calls.append(TorchCall(name, arguments, (), origin, measured_us, in_tf32))

    def _typed(self, arguments: tuple[Any, ...], named: str | None) -> tuple[Any, ...]:
        """A list's tensors get the type that their kernel names, or else that of an earlier tensor."""

        def typed(value: Any) -> Any:
            if isinstance(value, Operand) and not value.dtype:
                return value._replace(dtype=named or self._dtypes.get(value.size, self._dtypes[None]))
            if isinstance(value, Operand):
                self._dtypes |= dict.fromkeys((value.size, None) if value.size > 1 else (), value.dtype)
                return value
            return tuple(map(typed, value)) if isinstance(value, tuple) else value

        return tuple(map(typed, arguments))

    def _with_parameters(self, name: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """The profiler leaves out the shapes of a long list of tensors."""
        self._assumptions[
            "a long list of tensors has no shapes in a trace, and is taken to be all the parameters"
        ] = None
        counts_steps = name == "_foreach_add_" and arguments[1:2] == (1,)
        listed = tuple(dense((1,), "fp32") if counts_steps else each for each in self._parameters)
        if not listed:
            return (None,)
        return tuple(listed if each == () and at < 3 else each for at, each in enumerate(arguments))


def _short(kernel: str) -> str:
    return kernel.removeprefix("void ").partition("<")[0].partition("(")[0][:60] or kernel[:60]


def _arguments(details: dict[str, Any]) -> tuple[Any, ...]:
    kinds, shapes = details.get("Input type", []), details.get("Input Dims", [])
    strides = details.get("Input Strides") or [None] * len(kinds)
    texts = details.get("Concrete Inputs") or [""] * len(kinds)
    return tuple(map(_argument, kinds, shapes, strides, texts))


def _argument(kind: str, shape: list[Any], strides: list[Any] | None, text: str) -> Any:
    if kind in _DTYPES:
        return _operand(shape, strides, _DTYPES[kind])
    if kind == "TensorList":  # whose type a trace does not say
        return tuple(_operand(*each, "") for each in zip(shape, strides or [None] * len(shape), strict=True))
    with suppress(ValueError, SyntaxError):
        value = literal_eval(text)
        return tuple(value) if isinstance(value, list) else value
    return None


def _operand(shape: list[int], strides: list[int] | None, dtype: str) -> Operand:
    if not all(type(size) is int and size >= 0 for size in (*shape, *(strides or ()))):
        raise ValueError(f"shape {shape}")
    return (
        Operand(tuple(shape), tuple(strides), dtype)
        if strides and len(strides) == len(shape)
        else dense(shape, dtype)
    )
