"""The plain formulas of attention and its gradients."""

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.references import REFERENCES, Arrays, Reference
from cubevec.program.operands import Tensor


def _mask(case: AttentionCase) -> Floats:
    """1 where a query sees a key."""
    shape, own_key = (case.q_len, case.keys), case.keys - case.q_len
    if not case.masked:
        return np.ones(shape, np.float32)
    return np.tri(*shape, own_key, np.float32) - np.tri(
        *shape, own_key - (case.window or case.keys), np.float32
    )


class _Forward(Reference):
    def outputs(self, case: AttentionCase, inputs: Arrays) -> Arrays:
        k, group = inputs["k"], case.heads // case.key_heads
        v = inputs.get("v", k[..., : case.value_width])
        scores = inputs["q"].reshape(len(k), -1, case.head_dim) @ k.swapaxes(1, 2) * case.head_dim**-0.5
        scores = np.where(_mask(case).repeat(group, axis=0), scores, -np.inf)
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        return {"out": (weights @ v / weights.sum(axis=2, keepdims=True)).reshape(1, -1, case.value_width)}


class _Backward(Reference):
    """`out` and `log_sums` are inputs like any other; they are not drawn to match a forward pass."""

    def draw(self, case: AttentionCase, tensor: Tensor, generator: np.random.Generator) -> Floats:
        values = super().draw(case, tensor, generator)
        return values / 4 + np.float32(np.log(case.keys)) if tensor.name == "log_sums" else values

    def outputs(self, case: AttentionCase, inputs: Arrays) -> Arrays:
        matrices, scale = case.batch * case.key_heads, case.head_dim**-0.5
        q, k, v, out, d_out, log_sums = (
            inputs[name].reshape(matrices, -1, inputs[name].shape[2])
            for name in ("q", "k", "v", "out", "d_out", "log_sums")
        )
        mask = np.tile(_mask(case), (case.heads // case.key_heads, 1))
        weights = np.exp(q @ k.swapaxes(1, 2) * scale - log_sums) * mask
        d_scores = weights * (d_out @ v.swapaxes(1, 2) - (out * d_out).sum(axis=2, keepdims=True)) * scale
        gradients = {
            "dq": d_scores @ k,
            "dk": d_scores.swapaxes(1, 2) @ q,
            "dv": weights.swapaxes(1, 2) @ d_out,
        }
        return {name: values.reshape(1, -1, values.shape[2]) for name, values in gradients.items()}


REFERENCES.add("attention", _Forward())
REFERENCES.add("mla_decode", _Forward())
REFERENCES.add("attention_backward", _Backward())
