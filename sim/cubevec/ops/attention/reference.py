"""Attention and its gradients: the steps of the fused kernels, and the plain formulas that they must equal."""

import numpy as np

from cubevec.number_formats.elements import Floats
from cubevec.ops.attention.case import AttentionCase
from cubevec.ops.operations import OPERATIONS, Call
from cubevec.ops.references import REFERENCES, Arrays, Reference
from cubevec.program.format import Integers
from cubevec.program.operands import Tensor


def _visible(case: AttentionCase, query: Integers, key: Integers) -> Floats:
    """1 where a query sees a key, and 0 where it does not or either is past the end."""
    behind = query + case.keys - case.q_len - key
    unmasked = (behind >= 0) & (behind < (case.window or case.keys)) if case.masked else True
    return np.asarray(unmasked & (query < case.q_len) & (key < case.keys), np.float32)


def _scaled_scores(call: Call) -> Floats:
    """Only a step that the kernel calls masked is masked, so that a wrong span shows."""
    case, scores = call.attributes["case"], call.inputs[0] * call.attributes["case"].head_dim ** -0.5
    rows, cols = np.indices(scores.shape)
    query = (call.attributes["row"] + rows) // (case.heads // case.key_heads) % case.q_len
    visible = _visible(case, query, call.attributes["key"] + cols) if call.attributes["masked"] else True
    return np.where(visible, scores, -np.inf)


def _shares(*statistics: Floats) -> tuple[Floats, list[Floats]]:
    """The maximum over several (maximum, sum) pairs, and what brings each to it. A sum of 0 has no maximum."""
    maxima = [np.where(each[:, 1:] > 0, each[:, :1], -np.inf) for each in statistics]
    largest = np.nan_to_num(np.max(maxima, axis=0), nan=np.nan, neginf=0)
    return largest, [np.exp(maximum - largest) for maximum in maxima]


def _added(call: Call, step: Floats, statistics: list[Floats]) -> Floats:
    old, new = _shares(*statistics)[1] if statistics else (1, 1)
    total: Floats = call.output * old + step * new
    return total


OPERATIONS.add("clear", lambda call: np.zeros_like(call.output))
OPERATIONS.add("turn", lambda call: call.inputs[0].T)
OPERATIONS.add("softmax", lambda call: np.exp(_scaled_scores(call) - call.inputs[1][:, :1]))
OPERATIONS.add("rescale_and_add", lambda call: _added(call, call.inputs[0], list(call.inputs[1:])))
OPERATIONS.add("normalize", lambda call: call.inputs[0] / np.maximum(call.inputs[1][:, 1:], 1e-30))
OPERATIONS.add("row_dots", lambda call: (call.inputs[0] * call.inputs[1]).sum(axis=1, keepdims=True))
OPERATIONS.add("sum_of_parts", lambda call: call.inputs[0].reshape(-1, *call.output.shape).sum(axis=0))


@OPERATIONS.register("product")
def _product(call: Call) -> Floats:
    (left, right, *statistics), (turn_left, turn_right) = call.inputs, call.attributes["transposed"]
    product: Floats = (left.T if turn_left else left) @ (right if turn_right else right.T)
    return _added(call, product, statistics) if call.attributes["adds"] else product


@OPERATIONS.register("softmax_statistics")
def _softmax_statistics(call: Call) -> Floats:
    scores = _scaled_scores(call)
    largest = np.nan_to_num(scores.max(axis=1, keepdims=True), nan=np.nan, neginf=0)
    return np.hstack([largest, np.exp(scores - largest).sum(axis=1, keepdims=True)])


@OPERATIONS.register("merge_statistics")
def _merge_statistics(call: Call) -> Floats:
    largest, shares = _shares(*call.inputs)
    return np.hstack(
        [largest, sum(each[:, 1:] * share for each, share in zip(call.inputs, shares, strict=True))]
    )


@OPERATIONS.register("merge")
def _merge(call: Call) -> Floats:
    parts, statistics = (each.reshape(-1, len(call.output), each.shape[1]) for each in call.inputs)
    weights = np.stack(_shares(*statistics)[1]) * statistics[..., 1:]
    merged: Floats = (parts * weights).sum(axis=0) / weights.sum(axis=0)
    return merged


@OPERATIONS.register("softmax_again")
def _softmax_again(call: Call) -> Floats:
    """Of transposed scores: keys down, queries across."""
    (scores, log_sums), case = call.inputs, call.attributes["case"]
    keys, queries = np.indices(scores.shape)
    key, query = (call.attributes["key"] + keys) % case.keys, call.attributes["query"] + queries
    visible = _visible(case, query, key) if call.attributes["masked"] else True
    return np.where(visible, np.exp(scores * case.head_dim**-0.5 - log_sums.T), 0)


@OPERATIONS.register("softmax_gradient")
def _softmax_gradient(call: Call) -> Floats:
    weights, d_weights, row_dots = call.inputs
    gradient: Floats = weights * (d_weights - row_dots.T) * call.attributes["case"].head_dim ** -0.5
    return gradient


def _mask(case: AttentionCase) -> Floats:
    return _visible(case, np.arange(case.q_len)[:, None], np.arange(case.keys))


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
