"""The token-wise ops. One formula serves a piece and the whole, so what is checked is the tiling and rounding."""

import numpy as np

from cubevec.number_formats.elements import Floats
from cubevec.ops.operations import OPERATIONS
from cubevec.ops.references import REFERENCES, Arrays, Reference
from cubevec.ops.vector.case import TokenwiseCase

_EPSILON = 1e-6


def _rmsnorm(a: Floats, w: Floats, residual: Floats | float = 0) -> Floats:
    total = a + residual
    normed: Floats = total / np.sqrt(np.square(total).mean(axis=1, keepdims=True) + _EPSILON) * w
    return normed


def _rope(a: Floats, cos_sin: Floats) -> Floats:
    cos, sin = np.split(cos_sin[:, None], 2, axis=2)
    first, second = np.split(a.reshape(len(a), -1, cos_sin.shape[1]), 2, axis=2)
    rotated: Floats = np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=2)
    return rotated.reshape(a.shape)


def _swiglu(gate: Floats, up: Floats) -> Floats:
    gated: Floats = gate / (1 + np.exp(-gate)) * up
    return gated


def _combine(rows: Floats, weights: Floats) -> Floats:
    combined: Floats = np.einsum("kmn,mk->mn", rows.reshape(weights.shape[1], len(weights), -1), weights)
    return combined


OPERATIONS.add("rmsnorm", lambda call: _rmsnorm(*call.inputs))
OPERATIONS.add("first_plus_last", lambda call: call.inputs[0] + call.inputs[-1])
OPERATIONS.add("rope", lambda call: _rope(*call.inputs))
OPERATIONS.add("swiglu", lambda call: _swiglu(*call.inputs))
OPERATIONS.add("moe_combine", lambda call: _combine(*call.inputs))


class _Tokenwise(Reference):
    def outputs(self, case: TokenwiseCase, inputs: Arrays) -> Arrays:
        a, given = inputs["a"], {name: values[0] for name, values in inputs.items()}
        match case.op:
            case "add":
                return {"out": a + inputs["residual"]}
            case "rmsnorm":
                total = {"sum": a + inputs["residual"]} if "residual" in inputs else {}
                return {"out": _rmsnorm(**given)[None], **total}
            case "rope":
                return {"out": _rope(**given)[None]}
            case "swiglu":
                return {"out": _swiglu(a[..., : case.n], a[..., case.n :])}
            case "moe_combine":
                return {"out": _combine(a, given["weights"])[None]}
        return {"out": a.repeat(getattr(case, "top_k", 1), axis=0)}


for _op in ("add", "rmsnorm", "rope", "swiglu", "quantize", "kv_write", "moe_dispatch", "moe_combine"):
    REFERENCES.add(_op, _Tokenwise())
