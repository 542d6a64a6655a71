"""What a point's weight format does to real or made-up weights: `quantization.KEY` and `fp8_route.KEY`."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cubevec.number_formats.accuracy import measure_accuracy, without_non_finite
from cubevec.number_formats.pieces import LazyTensor, quantized_pieces
from cubevec.number_formats.synthetic import synthetic_tensor
from cubevec.number_formats.upcast import upcast_loss
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.weights import case_weights, loss_figures
from cubevec.reading.schema import Count, Positive, Spec, parse

_SHAPE = (256, 4096)


class _MadeUp(Spec):
    """The weights of a case that names no `weights_file`."""

    synthetic: str = "gaussian"
    std: Annotated[Positive, Field(le=1e6)] = 0.02
    """What the distribution's values are multiplied by."""
    seed: Count = 0

    def tensor(self) -> LazyTensor:
        drawn = synthetic_tensor(self.synthetic, _SHAPE, self.seed)
        return replace(drawn, read=lambda rows, cols: drawn.read(rows, cols) * np.float32(self.std))


def quantization(case: ProductCase, options: Mapping[str, Any]) -> dict[str, Any]:
    """The bits and the error of `w_dtype`, as `formats` reports them."""
    made_up = parse(_MadeUp, options, "measures.quantization")
    weights = without_non_finite(case_weights(case))[0] if case.weights_file else made_up.tensor()
    accuracy = measure_accuracy(weights, case.w_dtype)
    sqnr_db = None if math.isinf(accuracy.sqnr_db) else accuracy.sqnr_db
    return asdict(accuracy) | {"sqnr_db": sqnr_db, "bits_per_weight": case.w_dtype.bits_per_weight}


def fp8_route(case: ProductCase, options: Mapping[str, Any]) -> dict[str, Any]:
    """What widening MX weights to FP8 changes, as a result's `fp8_upcast` has it."""
    made_up = parse(_MadeUp, options, "measures.fp8_route")
    weights = case_weights(case) if case.weights_file else made_up.tensor()
    return loss_figures(upcast_loss(quantized_pieces(weights, case.w_dtype)))
