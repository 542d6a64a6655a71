"""Running PyTorch's ops without their work. Small tensors and indices have real values, and the rest only shapes."""

import mmap
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map

from cubevec.arithmetic import round_up
from cubevec.importers.pytorch.calls import Storage

_MOST_REAL_INDICES, _MOST_REAL_NUMBERS = 2**22, 2**14
_MOST_RANKED = 2**24
_INDEX_TYPES = (torch.int32, torch.int64, torch.bool)
_RANKING = ("topk", "sort", "argmax", "argmin", "multinomial")
_OVERWRITING = ("fill_", "zero_", "copy_", "random_")
_ALLOCATION_BYTES = 512  # what PyTorch's allocator rounds up to
_MAPPED_FROM_BYTES = 2**30
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # mmap has the name only from Python 3.13


@dataclass
class KnownStorage:
    """What is known of one storage."""

    storage: Storage
    address: int
    known: bool
    """It holds the values that it would on a device."""


class _Shape(NamedTuple):
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


class _Result:
    """A new tensor of this shape, or else the op's tensor argument with this number."""

    def __init__(self, shape: _Shape, argument: int | None) -> None:
        self.shape, self.argument = shape, argument


class HollowMemory:
    """Runs ops, and follows every storage from its birth to its death."""

    def __init__(self) -> None:
        self.live: dict[int, KnownStorage] = {}
        self.live_bytes = self.peak_bytes = 0
        self.assumptions: dict[str, None] = {}
        self._numbers = count()
        self._results: dict[Any, Any] = {}

    def held(self, tensor: torch.Tensor, known: bool = True) -> KnownStorage:
        """The record of a tensor's storage, which is made when that is first seen."""
        storage = tensor.untyped_storage()
        if id(storage) not in self.live:
            size_bytes = storage.nbytes()
            self.live[id(storage)] = KnownStorage(
                Storage(next(self._numbers), size_bytes), storage.data_ptr(), known
            )
            self.live_bytes += round_up(size_bytes, _ALLOCATION_BYTES)
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)
            weakref.finalize(storage, self._free, id(storage)).atexit = False
        return self.live[id(storage)]

    def borrow(self, size_bytes: int) -> None:
        """Count memory that is taken and given back within one op."""
        self.peak_bytes = max(self.peak_bytes, self.live_bytes + size_bytes)

    def run(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """The op's results."""
        name, tensors = op.overloadpacket.__name__, tensors_in((arguments, keywords))
        changed = list(changed_by(op, arguments, keywords))
        overwritten = name in _OVERWRITING and changed[0].nbytes == changed[0].untyped_storage().nbytes()
        read = [] if name.endswith("_like") or name.startswith("new_") else tensors[overwritten:]
        known = all(self.held(each).known for each in read)
        try:
            described = self._described(op, arguments, keywords)
        except (NotImplementedError, RuntimeError, IndexError):
            if not _depends_on_values(op, tensors):
                raise
            if not known:
                self.assumptions[f"{name} reads values that are not known, and takes them to be zeros"] = None
            return self._noted(op(*arguments, **keywords), changed, known)
        shapes = [each.shape for each in tree_leaves(described) if isinstance(each, _Result)]
        if all(map(_keeps_values, [*shapes, *map(_shape, changed)])):
            if (
                not known
                and name in _RANKING
                and tensors[0].is_floating_point()
                and tensors[0].numel() <= _MOST_RANKED
            ):
                self.assumptions[f"{name} ranks values that are not known, and takes them to be random"] = (
                    None
                )
                results = op(torch.rand(tensors[0].shape), *arguments[1:], **keywords)
                typed = tree_map(
                    lambda each: each.to(tensors[0].dtype) if each.is_floating_point() else each, results
                )
                return self._noted(typed, changed, True)
            if known and "empty" not in name:
                with suppress(NotImplementedError):  # the CPU lacks some of a GPU's ops and types
                    return self._noted(op(*arguments, **keywords), changed, True)
        results = tree_map(
            lambda each: _made(each, tensors) if isinstance(each, _Result) else each, described
        )
        return self._noted(results, changed, "empty" in name and all(map(_keeps_values, shapes)))

    def _noted(self, results: Any, changed: list[torch.Tensor], known: bool) -> Any:
        for tensor in (*tensors_in(results), *changed):
            self.held(tensor).known = known
        return results

    def _described(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """The results' shapes, from the op's kernel for the `meta` device."""
        key = op, _hashable(arguments), _hashable(tuple(keywords.items()))
        if key not in self._results:
            shadows = tree_map(_shadow, (arguments, keywords))
            given = tensors_in(shadows)
            placed = {"device": "meta"} if any(each.name == "device" for each in op._schema.arguments) else {}

            def result(tensor: Any) -> Any:
                if not isinstance(tensor, torch.Tensor):
                    return tensor
                return _Result(
                    _shape(tensor), next((at for at, each in enumerate(given) if each is tensor), None)
                )

            self._results[key] = tree_map(
                result, _as_on_a_gpu(op, shadows[0], op(*shadows[0], **shadows[1] | placed))
            )
        return self._results[key]

    def _free(self, key: int) -> None:
        self.live_bytes -= round_up(self.live.pop(key).storage.size_bytes, _ALLOCATION_BYTES)


def tensors_in(values: Any) -> list[torch.Tensor]:
    """Those among some arguments or results."""
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def in_schema_order(op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
    """Every argument of a call, with the defaults of those that it leaves out."""
    rest = op._schema.arguments[len(arguments) :]
    return [*arguments, *(keywords.get(each.name, each.default_value) for each in rest)]


def changed_by(op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Iterator[torch.Tensor]:
    """The arguments that an op writes to."""
    for declared, given in zip(op._schema.arguments, in_schema_order(op, arguments, keywords), strict=True):
        if declared.alias_info and declared.alias_info.is_write:
            yield from tensors_in(given)


def _depends_on_values(op: Any, tensors: list[torch.Tensor]) -> bool:
    tagged = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
    return bool(tagged) or all(_keeps_values(_shape(each)) for each in tensors)


def _as_on_a_gpu(op: Any, arguments: tuple[Any, ...], results: Any) -> Any:
    """cuDNN's results are channels-last if its input or its weights are."""
    name = op.overloadpacket.__name__
    if name not in ("convolution", "convolution_backward"):
        return results
    operands = arguments[:2] if name == "convolution" else arguments[1:3]
    if not any(
        each.dim() == 4
        and torch._prims_common.are_strides_like_channels_last_or_false(each.shape, each.stride())
        for each in operands
    ):
        return tree_map(lambda each: each if each is None else each.contiguous(), results)
    last = torch.channels_last
    return tree_map(
        lambda each: each if each is None or each.dim() < 4 else torch.empty_like(each, memory_format=last),
        results,
    )


def _shape(tensor: torch.Tensor) -> _Shape:
    return _Shape(tuple(tensor.shape), tensor.stride(), tensor.dtype)


def _shadow(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return None if isinstance(value, torch.Generator) else value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


def _hashable(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _shape(value)
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else (type(value), value)


def _extent(shape: _Shape) -> int:
    sides = zip(shape.sizes, shape.strides, strict=True)
    return all(shape.sizes) * (1 + sum((size - 1) * stride for size, stride in sides))


def _keeps_values(shape: _Shape) -> bool:
    return _extent(shape) <= (_MOST_REAL_INDICES if shape.dtype in _INDEX_TYPES else _MOST_REAL_NUMBERS)


def _made(result: _Result, tensors: list[torch.Tensor]) -> torch.Tensor:
    """A large tensor's pages are never touched, so they take no memory."""
    if result.argument is not None:
        return tensors[result.argument]
    sizes, strides, dtype = shape = result.shape
    if (size_bytes := _extent(shape) * dtype.itemsize) >= _MAPPED_FROM_BYTES and _NO_RESERVE:
        pages = mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
        return torch.empty(0, dtype=dtype).set_(
            torch.frombuffer(pages, dtype=dtype).untyped_storage(), 0, sizes, strides
        )
    tensor = torch.empty_strided(sizes, strides, dtype=dtype)
    if _keeps_values(shape):
        tensor.untyped_storage().fill_(0)
    return tensor
