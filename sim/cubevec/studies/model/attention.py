"""The attention half of a layer, from its first projection to the sum of its last."""

from dataclasses import replace
from typing import Any

from cubevec.graph.model.description import GroupedQueryAttention, Indexer, LatentAttention, Linear
from cubevec.studies.model.ops import Op, OpWriter


def first_linear(attention: GroupedQueryAttention | LatentAttention) -> Linear:
    """The one that reads the normalised hidden state. MLA's two down-projections are one matmul."""
    if isinstance(attention, GroupedQueryAttention):
        return attention.qkv
    first = attention.q_a or attention.q_b
    if first.w_dtype != attention.kv_a.w_dtype:
        return first
    return replace(first, name=f"{first.name}+kv_a", n=first.n + attention.kv_a.n)


def attention_ops(writer: OpWriter, attention: GroupedQueryAttention | LatentAttention) -> list[Op]:
    """Every op after the norm."""
    ops = [writer.matmul(first_linear(attention), writer.tokens)]
    if isinstance(attention, GroupedQueryAttention):
        ops += _grouped_query(writer, attention)
    else:
        ops += _latent(writer, attention)
    return ops + writer.quantise(attention.o, writer.tokens) + writer.summed_matmul(attention.o)


def _grouped_query(writer: OpWriter, attention: GroupedQueryAttention) -> list[Op]:
    tokens, width, rotated = writer.tokens, attention.head_dim, attention.heads + attention.kv_heads
    ops = [writer.vector("qk_norm", "rmsnorm", tokens * rotated, width)] * attention.qk_norm
    ops += [writer.vector("rope", "rope", tokens, rotated * width, head_dim=width)] * attention.rope
    ops.append(_cache_write(writer, attention.cache_values_per_token))
    step, window = writer.step, attention.window
    heads = {"op": "attention", "heads": attention.heads, "kv_heads": attention.kv_heads, "head_dim": width}
    shared = _against_cache(writer) | heads | {"causal": True}
    if window and window < step.kv_len:
        seen = min(step.kv_len, window + step.q_len - 1)
        return [*ops, Op("window_attention", shared | {"kv_len": seen, "window": window})]
    for copies, q_len, kv_len in _within_chunks(step.q_len, step.kv_len, attention.chunk or step.kv_len):
        ops.append(
            Op("attention", shared | {"batch": step.sequences * copies, "q_len": q_len, "kv_len": kv_len})
        )
    return ops


def _within_chunks(q_len: int, kv_len: int, chunk: int) -> list[tuple[int, int, int]]:
    """(copies, q_len, kv_len) for the chunks that the new tokens lie in: the first, whole ones, the last."""
    cached = (kv_len - q_len) % chunk
    first = min(q_len, chunk - cached) if cached else 0
    whole, last = divmod(q_len - first, chunk)
    parts = [(1, first, cached + first), (whole, chunk, chunk), (1, last, last)]
    return [part for part in parts if part[0] and part[1]]


def _latent(writer: OpWriter, attention: LatentAttention) -> list[Op]:
    tokens, rank, rotary = writer.tokens, attention.kv_lora_rank, attention.qk_rope_head_dim
    ops = []
    if first_linear(attention) in attention.linears:
        ops += [*writer.quantise(attention.kv_a, tokens), writer.matmul(attention.kv_a, tokens)]
    if attention.q_a:
        ops += [
            *writer.produce("q_norm", "rmsnorm", tokens, attention.q_b),
            writer.matmul(attention.q_b, tokens),
        ]
    ops += [
        writer.vector("kv_norm", "rmsnorm", tokens, rank),
        writer.vector("rope", "rope", tokens, (attention.heads + 1) * rotary, head_dim=rotary),
        _cache_write(writer, attention.cache_values_per_token),
    ]
    sparse = writer.step.kv_len > (attention.sparse_top_k or writer.step.kv_len)
    if attention.indexer:
        ops += _index(writer, attention.indexer, sparse)
    if sparse or _absorbing_is_less_work(attention, writer.step.q_len, writer.step.kv_len):
        return ops + _absorbed(writer, attention, attention.sparse_top_k if sparse else None)
    return ops + _expanded(writer, attention)


def _absorbing_is_less_work(attention: LatentAttention, q_len: int, kv_len: int) -> bool:
    """Absorbing projects only the new tokens, but every score is as wide as the latent."""
    rank, head = attention.kv_lora_rank, attention.qk_nope_head_dim + attention.v_head_dim
    return q_len == 1 or q_len * kv_len * (2 * rank - head) < (kv_len - q_len) * rank * head


def _absorbed(writer: OpWriter, attention: LatentAttention, top_k: int | None) -> list[Op]:
    """Engines keep the halves of `kv_b` unquantised for this, one small weight for each head."""
    rank, per_head = attention.kv_lora_rank, (writer.tokens,) * attention.heads
    plain = replace(attention.kv_b, w_dtype=writer.dtype, a_dtype=writer.dtype)
    widths = {"heads": attention.heads, "head_dim": rank + attention.qk_rope_head_dim, "v_head_dim": rank}
    return [
        writer.matmul(replace(plain, name="absorb_q", n=rank, k=attention.qk_nope_head_dim), per_head),
        Op("attention", _against_cache(writer) | widths | {"op": "mla_decode", "top_k": top_k}),
        writer.matmul(replace(plain, name="absorb_v", n=attention.v_head_dim, k=rank), per_head),
    ]


def _expanded(writer: OpWriter, attention: LatentAttention) -> list[Op]:
    cached = writer.step.sequences * writer.step.kv_len
    widths = {
        "heads": attention.heads,
        "head_dim": attention.qk_nope_head_dim + attention.qk_rope_head_dim,
        "v_head_dim": attention.v_head_dim,
    }
    kernel = {"op": "attention", "causal": True, "kv_dtype": writer.dtype}
    return [
        *writer.quantise(attention.kv_b, cached),
        writer.matmul(attention.kv_b, cached),
        Op("attention", _against_cache(writer) | widths | kernel),
    ]


def _index(writer: OpWriter, indexer: Indexer, selects: bool) -> list[Op]:
    """While every token is among the best, only the keys are needed, for later steps."""
    if not selects:
        return [writer.matmul(indexer.k, writer.tokens)]
    sizes = {
        "op": "sparse_index",
        "heads": indexer.heads,
        "head_dim": indexer.head_dim,
        "top_k": indexer.top_k,
    }
    projections = [writer.matmul(linear, writer.tokens) for linear in indexer.linears]
    return [*projections, Op("sparse_index", _against_cache(writer) | sizes)]


def _cache_write(writer: OpWriter, values: int) -> Op:
    return writer.vector("kv_write", "kv_write", writer.tokens, values, out_dtype=writer.model.kv_dtype)


def _against_cache(writer: OpWriter) -> dict[str, Any]:
    step = writer.step
    lengths = {"batch": step.sequences, "q_len": step.q_len, "kv_len": step.kv_len}
    return lengths | {"a_dtype": writer.dtype, "kv_dtype": writer.model.kv_dtype}
