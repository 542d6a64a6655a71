"""A step of a model as the Graph of its busiest rank."""

from cubevec.graph.graph import Block, Graph, GraphTensor
from cubevec.graph.model.attention import first_linear, write_attention
from cubevec.graph.model.description import DenseMlp, Layer
from cubevec.graph.model.memory import cache_bytes
from cubevec.graph.model.mlp import write_dense, write_moe
from cubevec.graph.model.writer import BlockWriter


def step_graph(writer: BlockWriter) -> Graph:
    """A block for the embedding, one for each layer, and one for the logits of each sequence's last token."""
    model, step = writer.model, writer.step
    hidden = writer.activations("hidden", step.tokens, model.hidden)
    # When fused, a block leaves its result for the next norm to add to the hidden state.
    handed_on = writer.activations("update", step.tokens, model.hidden) if step.fuse else hidden
    first = _embedding(writer.another(), handed_on)
    layers = {
        layer: _layer(writer.another(), layer, hidden, handed_on) for layer in dict.fromkeys(model.layers)
    }
    blocks = (first, *(layers[layer] for layer in model.layers), _logits(writer.another(), handed_on))
    return Graph(blocks, model.weight_bytes + cache_bytes(model, step))


def _embedding(writer: BlockWriter, handed_on: GraphTensor) -> Block:
    writer.origin = "embedding"
    rows = GraphTensor("embedding.w", handed_on.size_bytes, resident=True)
    tokens, width = writer.step.tokens, writer.model.hidden
    settings = {"op": "embedding", "m": tokens, "n": width, "vocab": writer.model.vocab}
    found = writer.op("embedding", settings, {"w": rows}, out=writer.activations("embedding", tokens, width))
    writer.all_reduce("embedding.all_reduce", found)
    return writer.block(handed_on)


def _layer(writer: BlockWriter, layer: Layer, hidden: GraphTensor, handed_on: GraphTensor) -> Block:
    tokens, width, mlp = writer.step.tokens, writer.model.hidden, layer.mlp
    norm, residual = ("add+norm", hidden) if writer.step.fuse else ("norm", None)

    def added(update: GraphTensor) -> GraphTensor:
        """What the next norm reads."""
        return (
            update
            if writer.step.fuse
            else writer.vector("add", "add", update, tokens, width, residual=hidden)
        )

    writer.origin = "attention"
    normed = writer.produce(
        norm, "rmsnorm", handed_on, tokens, first_linear(layer.attention), residual=residual
    )
    attended = added(write_attention(writer, layer.attention, normed))
    writer.origin = "mlp"
    if isinstance(mlp, DenseMlp):
        normed = writer.produce(norm, "rmsnorm", attended, tokens, mlp.gate_up, residual=residual)
        added(write_dense(writer, mlp, normed))
    else:
        normed = writer.vector(norm, "rmsnorm", attended, tokens, width, residual=residual)
        added(write_moe(writer, mlp, normed))
    return writer.block(handed_on)


def _logits(writer: BlockWriter, handed_on: GraphTensor) -> Block:
    writer.origin = "logits"
    step, head = writer.step, writer.model.lm_head
    normed = writer.produce("final_norm", "rmsnorm", handed_on, step.sequences, head)
    logits = writer.matmul(head, normed, step.sequences)
    writer.collective("lm_head.all_gather", "all_gather", logits, step.tp, logits.size_bytes * step.tp)
    return writer.block()
