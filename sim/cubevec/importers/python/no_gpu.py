"""Letting code that was written for a GPU run here: its tensors live on the CPU, and say that they are on `cuda`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode, redispatch_function

from cubevec.hardware.chip import Chip
from cubevec.hardware.prices import THREADS_A_WARP

_GPU = torch.device("cuda", 0)
_ANSWERS = {"device": _GPU, "is_cuda": True, "is_cpu": False}
_RUN_PYTHON = ("backward", "grad", "multi_head_attention_forward")
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_FP32_UNDER_AUTOCAST = (
    "softmax",
    "log_softmax",
    "layer_norm",
    "group_norm",
    "sum",
    "exp",
    "log",
    "pow",
    "__pow__",
    "rsqrt",
)
_HALVES = (torch.float16, torch.bfloat16)
_WIDEST_HEAD = 256


class _OnTheCpu(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, assumptions: dict[str, None]) -> None:
        super().__init__()
        self._assumptions = assumptions

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, keywords = getattr(function, "__name__", ""), dict(keywords or {})
        if name == "__get__" and (asked := getattr(function.__self__, "__name__", "")) in _ANSWERS:
            return function(*arguments) if arguments[0].is_meta else _ANSWERS[asked]
        if name in ("cuda", "pin_memory", "get_device"):
            return 0 if name == "get_device" else arguments[0]
        if name in _RECURRENT:
            self._assumptions[f"{name} is timed step by step, and cuDNN's fused kernel would be faster"] = (
                None
            )
        if name in _RUN_PYTHON:  # which must find the same devices
            with self:
                return redispatch_function(function, types, arguments, keywords)
        if name in ("to", "_parse_to"):
            arguments = [_moved(each) if at < 2 else each for at, each in enumerate(arguments)]
        if "device" in keywords:
            keywords["device"] = _moved(keywords["device"])
        keywords.pop("pin_memory", None)
        if name in _FP32_UNDER_AUTOCAST and torch.is_autocast_enabled(
            "cpu"
        ):  # as on a GPU, and unlike the CPU
            arguments, keywords = (
                list(map(_widened, arguments)),
                {key: _widened(each) for key, each in keywords.items()},
            )
        return function(*arguments, **keywords)


def _moved(device: Any) -> Any:
    is_gpu = isinstance(device, str | torch.device) and str(device).startswith(("cuda", "npu"))
    return "cpu" if is_gpu or type(device) is int else device


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.dtype in _HALVES else value


class _Idle(nullcontext[None]):
    """A stream, an event or a device guard, of which every method does nothing."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __getattr__(self, name: str) -> Callable[..., None]:
        return _giving(None)


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _cuda_functions(chip: Chip) -> dict[str, Any]:
    core = chip.cube_core
    capability = divmod(core.warps.compute_capability if core.warps else 90, 10)
    shared_bytes = core.capacity_bytes("staging")
    properties = SimpleNamespace(
        name=chip.description or chip.name,
        major=capability[0],
        minor=capability[1],
        multi_processor_count=core.count,
        total_memory=chip.hbm.usable_bytes,
        L2_cache_size=int(chip.l2.size_mib * 2**20),
        shared_memory_per_multiprocessor=shared_bytes,
        shared_memory_per_block_optin=shared_bytes - 1024,
        max_threads_per_multi_processor=core.max_warps * THREADS_A_WARP,
        regs_per_multiprocessor=2**16,
        warp_size=THREADS_A_WARP,
    )
    answers = {"is_available": True, "is_bf16_supported": True, "is_current_stream_capturing": False}
    values: dict[str, Any] = answers | {"device_count": 1, "current_device": 0, "get_rng_state": None}
    values |= {"get_device_properties": properties, "get_device_capability": capability}
    values |= {"get_device_name": properties.name, "current_stream": _Idle(), "default_stream": _Idle()}
    values |= dict.fromkeys(
        ("synchronize", "set_device", "empty_cache", "set_rng_state", "reset_peak_memory_stats")
    )
    guards = dict.fromkeys(("device", "device_of", "stream", "Stream", "Event"), _Idle)
    return {name: _giving(value) for name, value in values.items()} | guards


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Chooses among the kernels as PyTorch 2.11 does on an H100."""
    aten, mask = torch.ops.aten, attn_mask
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(~mask, -torch.inf)
    learns = torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))
    is_regular = query.dim() == 4 and all(
        each.stride(-1) == 1 for each in (query, key, value, mask) if each is not None
    )
    options = mask, learns, dropout_p, is_causal
    if (
        is_regular
        and query.dtype in _HALVES
        and query.shape[-1] <= _WIDEST_HEAD
        and not (mask is not None and mask.requires_grad and learns)
    ):
        return aten._scaled_dot_product_cudnn_attention(query, key, value, *options, scale=scale)[0]
    if is_regular and query.shape[1] == key.shape[1]:
        mask = mask if mask is None else mask.expand(*query.shape[:3], key.shape[2])
        return aten._scaled_dot_product_efficient_attention(
            query, key, value, mask, *options[1:], scale=scale
        )[0]
    return aten._scaled_dot_product_attention_math(
        query, key, value, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )[0]


def _dropout(values: Any, p: float, train: bool) -> Any:
    return torch.native_dropout(values, p, train)[0] if train and p else values


def _rms_norm(values: Any, shape: Any, weight: Any = None, eps: float | None = None) -> Any:
    return torch.ops.aten._fused_rms_norm(values, shape, weight, eps)[0]


AS_ON_A_GPU: dict[str, Callable[..., Any]] = {
    "scaled_dot_product_attention": _attention,
    "dropout": _dropout,
    "rms_norm": _rms_norm,
}
"""Ops that the CPU takes apart, and a GPU runs as one kernel."""


@contextmanager
def pretended_gpu(chip: Chip, assumptions: dict[str, None]) -> Iterator[None]:
    """Inside, `cuda` is this chip."""

    def uncompiled(model: Any = None, **_: Any) -> Any:
        assumptions["torch.compile is ignored, so this is the time of eager mode"] = None
        return uncompiled if model is None else model

    def for_both(setter: Callable[..., None], *given: Any) -> None:
        setter("cuda", given[-1])
        setter("cpu", given[-1])

    setters = ("set_autocast_enabled", "set_autocast_dtype")
    patches: dict[str, Any] = {name: partial(for_both, getattr(torch, name)) for name in setters}
    patches |= {"compile": uncompiled, "set_default_device": _giving(None)}
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        warnings.filterwarnings("ignore", "PyTorch was compiled without cuDNN")
        stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        # Autograd's own hooks see the real device, so recomputed tensors would seem to have moved.
        checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
        stack.enter_context(mock.patch.dict(checks, default=checks["none"]))
        stack.enter_context(mock.patch.multiple(torch.cuda, **_cuda_functions(chip)))
        stack.enter_context(mock.patch.multiple(torch, **patches))
        library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
        for name, function in AS_ON_A_GPU.items():
            library.impl(name, function, "AutogradCPU")
        stack.enter_context(_OnTheCpu(assumptions))
        yield
