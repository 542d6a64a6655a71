"""Figures of a point that are no part of its run. A study asks for one by naming `MEASURE.KEY`."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from cubevec.errors import InputError
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.settings import Job
from cubevec.registry import Registry

MEASURES: Registry[Callable[[Job, Mapping[str, Any]], dict[str, Any]]] = Registry("measures")


def _weight_error(name: str, job: Job, options: Mapping[str, Any]) -> dict[str, Any]:
    """The numerics take a second to import, which most sweeps are spared."""
    figures: dict[str, Any] = getattr(import_module(f"{__package__}.weight_errors"), name)(
        _product(job), options
    )
    return figures


for _name in ("quantization", "fp8_route"):
    MEASURES.add(_name, partial(_weight_error, _name))


def _product(job: Job) -> ProductCase:
    if not isinstance(job.case, ProductCase):
        raise InputError(
            f"measures: op {job.case.op} has no weights to measure; use matmul or grouped_matmul"
        )
    return job.case


def weights_key(job: Job) -> Hashable:
    """Equal for jobs on which a measure gives the same, so that it is taken once."""
    case = _product(job)
    real = case.weights_file and (case.weights_file, case.weights_tensor, len(case.counts) * case.n, case.k)
    return case.w_dtype, real
