"""What a point's weight format does to real or made-up weights: `quantization.KEY` and `fp8_route.KEY`."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cubevec.errors import InputError
from cubevec.number_formats.accuracy import measure_accuracy, without_non_finite
from cubevec.number_formats.pieces import Tensor, quantized_pieces
from cubevec.number_formats.synthetic import synthetic_tensor
from cubevec.number_formats.upcast import upcast_loss
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.weights import case_weights, loss_figures
from cubevec.ops.settings import Job
from cubevec.reading.schema import Count, Positive, Spec, parse
from cubevec.registry import Registry

MEASURES: Registry[Callable[[Job, Mapping[str, Any]], dict[str, Any]]] = Registry("measures")
"""Figures of a point that are no part of its run. A study asks for one by naming `MEASURE.KEY`."""

_SHAPE = (256, 4096)


class _MadeUp(Spec):
    """The weights of a case that names no `weights_file`."""

    synthetic: str = "gaussian"
    std: Annotated[Positive, Field(le=1e6)] = 0.02
    """What the distribution's values are multiplied by."""
    seed: Count = 0

    def tensor(self) -> Tensor:
        drawn = synthetic_tensor(self.synthetic, _SHAPE, self.seed)
        return replace(drawn, read=lambda rows, cols: drawn.read(rows, cols) * np.float32(self.std))


@MEASURES.register("quantization")
def quantization(job: Job, options: Mapping[str, Any]) -> dict[str, Any]:
    """The bits and the error of `w_dtype`, as `formats` reports them."""
    case, made_up = _product(job), parse(_MadeUp, options, "measures.quantization")
    weights = without_non_finite(case_weights(case))[0] if case.weights_file else made_up.tensor()
    accuracy = measure_accuracy(weights, case.w_dtype)
    sqnr_db = None if math.isinf(accuracy.sqnr_db) else accuracy.sqnr_db
    return asdict(accuracy) | {"sqnr_db": sqnr_db, "bits_per_weight": case.w_dtype.bits_per_weight}


@MEASURES.register("fp8_route")
def fp8_route(job: Job, options: Mapping[str, Any]) -> dict[str, Any]:
    """What widening MX weights to FP8 changes, as a result's `fp8_upcast` has it."""
    case, made_up = _product(job), parse(_MadeUp, options, "measures.fp8_route")
    weights = case_weights(case) if case.weights_file else made_up.tensor()
    return loss_figures(upcast_loss(quantized_pieces(weights, case.w_dtype)))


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
