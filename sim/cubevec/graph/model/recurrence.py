"""A layer of linear attention or of a state space, from its first projection to the sum of its last."""

from cubevec.graph.graph import GraphTensor
from cubevec.graph.model.parts import Recurrence
from cubevec.graph.model.writer import GATING, BlockWriter

_NORMING = ("fma", "mul", "mul")


def write_recurrence(writer: BlockWriter, part: Recurrence, normed: GraphTensor) -> GraphTensor:
    """Every op after the norm."""
    step, tokens = writer.step, writer.step.tokens
    projected = writer.matmul(part.inputs, normed, tokens)
    if part.decays:
        writer.matmul(part.decays, normed, tokens)
    mixed = writer.pointwise("short_convolution", [projected], part.channels, ("fma",) * part.taps + GATING)
    keys = ("heads", "key_heads", "head_dim", "v_head_dim", "delta_rule", "state_dtype")
    settings = {"op": "linear_attention", "batch": step.sequences, "q_len": step.q_len}
    heads = writer.op(
        "linear_attention",
        settings | {key: getattr(part, key) for key in keys},
        dict.fromkeys("qkv", mixed),
        out=writer.activations("heads", tokens, part.o.k),
    )
    gated = writer.pointwise("gated_norm", [heads, projected], part.o.k, _NORMING + GATING)
    return writer.summed_matmul(part.o, writer.quantise(part.o, gated, tokens))
