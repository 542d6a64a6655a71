"""A step of a model as the ops of its busiest rank, in order."""

from typing import NamedTuple

from cubevec.graph.model.description import DenseMlp, Layer
from cubevec.importers.models.job import ModelJob
from cubevec.studies.model.attention import attention_ops, first_linear
from cubevec.studies.model.mlp import dense_ops, moe_ops
from cubevec.studies.model.ops import Op, OpWriter, Work


class Graph(NamedTuple):
    """Equal layers share one list."""

    before: Work
    layers: dict[Layer, Work]
    after: Work
    notes: tuple[str, ...]

    def every_op(self) -> list[Op]:
        """Those of every rank that is simulated."""
        parts = [part for work in (self.before, *self.layers.values(), self.after) for part in work]
        ranks = [rank for part in parts for rank in ([[part]] if isinstance(part, Op) else part.ranks)]
        return [op for rank in ranks for op in rank]


def step_graph(job: ModelJob) -> Graph:
    """The embedding, each distinct layer, and the logits of each sequence's last token."""
    writer, model, step = OpWriter(job), job.shard, job.step
    before: Work = [
        writer.vector("embedding", "moe_dispatch", writer.tokens, model.hidden, top_k=1, l2="cold"),
        *writer.all_reduce("embedding.all_reduce"),
    ]
    layers = {layer: _layer(writer, layer) for layer in dict.fromkeys(model.layers)}
    logit_bytes = model.dtype.stored_bytes(step.sequences, model.lm_head.n * step.tp)
    after: Work = [
        *writer.produce("final_norm", "rmsnorm", step.sequences, model.lm_head),
        writer.matmul(model.lm_head, step.sequences),
        *writer.collective("lm_head.all_gather", "all_gather", step.tp, logit_bytes),
    ]
    return Graph(before, layers, after, tuple(dict.fromkeys(writer.notes)))


def _layer(writer: OpWriter, layer: Layer) -> Work:
    """When fused, each norm also does the residual add that comes before it."""
    tokens, fused, mlp = writer.tokens, writer.step.fuse, layer.mlp
    norm = "add+norm" if fused else "norm"
    add = [writer.vector("add", "add", tokens, writer.hidden)] * (not fused)
    work: Work = [
        *writer.produce(norm, "rmsnorm", tokens, first_linear(layer.attention), residual=fused),
        *attention_ops(writer, layer.attention),
        *add,
    ]
    if isinstance(mlp, DenseMlp):
        work += [
            *writer.produce(norm, "rmsnorm", tokens, mlp.gate_up, residual=fused),
            *dense_ops(writer, mlp),
        ]
    else:
        work += [writer.vector(norm, "rmsnorm", tokens, writer.hidden, residual=fused), *moe_ops(writer, mlp)]
    return [*work, *add]
