"""The MLP half of a layer: dense, or experts spread over ranks."""

from functools import lru_cache

import numpy as np

from cubevec.arithmetic import ceil_div
from cubevec.graph.model.description import DenseMlp, Linear, MoeMlp
from cubevec.ops.matmul.routing import route_tokens
from cubevec.reading.limits import MAX_ROUTING_DRAWS
from cubevec.studies.model.ops import Busiest, Op, OpWriter, Work, label

_routed = lru_cache(maxsize=16)(route_tokens)


def dense_ops(writer: OpWriter, mlp: DenseMlp) -> list[Op]:
    """Every op after the norm."""
    return _gated(writer, mlp.gate_up, mlp.down, writer.tokens) + writer.summed_matmul(mlp.down)


def moe_ops(writer: OpWriter, moe: MoeMlp) -> Work:
    """Every op after the norm.

    While `ep` is within `tp`, each rank has every token, and the all-reduce joins the experts' results.
    Beyond it, each rank routes its share of the tokens and sends them to their experts and back.
    """
    step, hidden = writer.step, writer.hidden
    exchanges = step.ep > step.tp
    tokens = ceil_div(writer.tokens, step.tp) if exchanges else writer.tokens
    ranks = _busiest_ranks(writer, moe)
    most_rows = max(map(sum, ranks))
    top_k = moe.top_k if exchanges else ceil_div(most_rows, tokens)
    sent_type, sent_rows = writer.input_type(moe.gate_up), max(most_rows, tokens * top_k)

    def exchange(name: str, size_bytes: int) -> list[Op]:
        return writer.collective(name, "all_to_all", step.ep if exchanges else 1, size_bytes)

    route = {
        "op": "moe_route",
        "m": tokens,
        "experts": moe.experts,
        "top_k": moe.top_k,
        "a_dtype": writer.dtype,
    }
    return [
        *writer.quantise(moe.router, tokens),
        writer.matmul(moe.router, tokens),
        Op("route", route | {"l2": "warm"}),
        writer.vector("dispatch", "moe_dispatch", tokens, hidden, top_k=top_k, out_dtype=sent_type),
        *exchange("dispatch.all_to_all", sent_type.for_activations().stored_bytes(sent_rows, hidden)),
        Busiest(
            [[*_gated(writer, moe.gate_up, moe.down, rows), writer.matmul(moe.down, rows)] for rows in ranks]
        ),
        *exchange("combine.all_to_all", writer.dtype.stored_bytes(sent_rows, hidden)),
        writer.vector("combine", "moe_combine", tokens, hidden, top_k=top_k),
        *_shared(writer, moe),
        *_joined(writer, only_gathers=exchanges and not moe.shared),
    ]


def _gated(writer: OpWriter, gate_up: Linear, down: Linear, rows: int | tuple[int, ...]) -> list[Op]:
    """From the MLP's input to the input of `down`."""
    total = sum(rows) if isinstance(rows, tuple) else rows
    if writer.step.fuse:
        product = writer.matmul(gate_up, rows, "swiglu")
        return [product._replace(name=f"{product.name}+swiglu"), *writer.quantise(down, total)]
    name = label(gate_up).replace("gate_up", "swiglu")
    return [writer.matmul(gate_up, rows), *writer.produce(name, "swiglu", total, down)]


def _shared(writer: OpWriter, moe: MoeMlp) -> list[Op]:
    if moe.shared is None:
        return []
    tokens, gate_up, down = writer.tokens, moe.shared.gate_up, moe.shared.down
    return [
        *writer.quantise(gate_up, tokens),
        *_gated(writer, gate_up, down, tokens),
        writer.matmul(down, tokens),
        *([writer.matmul(moe.shared_gate, tokens)] if moe.shared_gate else []),
        writer.vector("shared_experts.add", "add", tokens, writer.hidden),
    ]


def _joined(writer: OpWriter, only_gathers: bool) -> list[Op]:
    if not only_gathers:
        return writer.all_reduce("experts.all_reduce")
    size_bytes = writer.dtype.stored_bytes(writer.tokens, writer.hidden)
    return writer.collective("experts.all_gather", "all_gather", writer.step.tp, size_bytes)


def _busiest_ranks(writer: OpWriter, moe: MoeMlp) -> list[tuple[int, ...]]:
    """The rows of each expert, on every rank that no other exceeds in both active experts and rows."""
    step = writer.step
    tokens = min(step.batch, step.sequences * max(1, step.ep // step.tp)) * step.q_len
    routing = step.routing
    if routing != "balanced" and tokens * moe.experts > MAX_ROUTING_DRAWS:
        routing = "balanced"
        writer.notes.append("there are too many tokens to draw their experts, so routing is balanced")
    counts = _routed(tokens, moe.experts, moe.top_k, routing, step.skew, step.seed)
    ranks = [tuple(rank.tolist()) for rank in np.array_split(counts, step.ep)]
    busiest: list[tuple[int, ...]] = []
    for rank in sorted(ranks, key=lambda rank: (np.count_nonzero(rank), sum(rank)), reverse=True):
        if not busiest or sum(rank) > sum(busiest[-1]):
            busiest.append(rank)
    return busiest
