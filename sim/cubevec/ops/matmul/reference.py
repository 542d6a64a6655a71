"""The plain formula of a product and its epilogue."""

from typing import Any

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.number_formats.quantize import round_trip
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.weights import case_weights
from cubevec.ops.references import REFERENCES, Arrays, Reference, plain_gelu
from cubevec.program.operands import Tensor

_ROWS_AT_ONCE = 1024  # of a weight, to bound the float64 copy


class _Product(Reference):
    def draw(self, case: ProductCase, tensor: Tensor, generator: np.random.Generator) -> Floats:
        if tensor.name == "w" and case.weights_file:
            weights = case_weights(case)
            values = weights.read(*map(range, weights.matrix_shape))
            return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).reshape(-1, case.n, case.k)
        return super().draw(case, tensor, generator)

    def operands(self, case: ProductCase, inputs: Arrays) -> Arrays:
        return {**inputs, "a": round_trip(inputs["a"], case.a_format)} if case.quantize_a else inputs

    def outputs(self, case: ProductCase, inputs: Arrays) -> Arrays:
        experts = np.repeat(np.arange(len(case.counts)), case.counts)
        values = _product(inputs["a"][0], inputs["w"], case.counts)
        outputs: dict[str, Floats] = {}
        for step in case.epilogue:
            if step in ("row_sum", "row_sum_squares"):
                outputs[step] = (values if step == "row_sum" else values**2).sum(axis=1, keepdims=True)
            elif step == "save":
                outputs[step] = values
            else:
                values = _after(step, values, inputs, experts)
        if "discard" not in case.epilogue:
            outputs["out"] = values
        return {name: matrix[np.newaxis] for name, matrix in outputs.items()}


def _product(a: Floats, w: Floats, counts: tuple[int, ...]) -> Floats:
    result, first = np.empty((sum(counts), w.shape[1])), 0
    for weight, count in zip(w, counts, strict=True):
        rows = a[first : first + count].astype(np.float64)
        for col in range(0, len(weight) if count else 0, _ROWS_AT_ONCE):
            result[first : first + count, col : col + _ROWS_AT_ONCE] = (
                rows @ weight[col : col + _ROWS_AT_ONCE].T
            )
        first += count
    return result


def _after(step: str, x: Floats, inputs: Arrays, experts: Any) -> Any:
    match step:
        case "scale":
            return x * inputs["scale"][experts, 0]
        case "bias":
            return x + inputs["bias"][experts, 0]
        case "residual":
            return x + inputs["residual"][0, : len(x)]
        case "relu":
            return np.maximum(x, 0)
        case "gelu":
            return plain_gelu(x)
        case "silu":
            return x / 2 * (1 + np.tanh(x / 2))
        case "swiglu":
            return _after("silu", x[:, 0::2], inputs, experts) * x[:, 1::2]
    return x


REFERENCES.add("matmul", _Product())
REFERENCES.add("grouped_matmul", _Product())
