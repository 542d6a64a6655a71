"""Triton kernels of the kinds that serving libraries have. `triton_inference.csv` has their times on an H100."""

import torch
import triton
import triton.language as tl
from triton import cdiv, next_power_of_2
from triton.tools.tensor_descriptor import TensorDescriptor

BF16 = torch.bfloat16


def _normal(*shape, dtype=BF16):
    return torch.randn(*shape, dtype=BF16, device="cuda").to(dtype)


@triton.jit
def _add(x, y, out, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < size) + tl.load(y + at, at < size), at < size)


def add(size, block=1024, warps=4):
    x, y, out = _normal(size), _normal(size), _normal(size)
    return lambda: _add[lambda meta: (cdiv(size, meta["BLOCK"]),)](x, y, out, size, block, num_warps=warps)


@triton.heuristics({"BLOCK": lambda arguments: next_power_of_2(arguments["N"])})
@triton.jit
def _softmax(x, out, M, N, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), M, tl.num_programs(0)):
        values = tl.load(x + row * N + cols, cols < N, float("-inf")).to(tl.float32)
        powers = tl.exp(values - tl.max(values))
        tl.store(out + row * N + cols, powers / tl.sum(powers), cols < N)


def softmax(m, n, warps=4, per_sm=0):
    """With `per_sm`, so many blocks on each SM share out the rows."""
    x, out = _normal(m, n), _normal(m, n)
    blocks = per_sm * torch.cuda.get_device_properties(0).multi_processor_count or m
    return lambda: _softmax[(blocks,)](x, out, m, n, num_warps=warps)


@triton.jit
def _rope(x, cos, sin, positions, HEADS: tl.constexpr, D: tl.constexpr, PAIRED: tl.constexpr):
    token, half = tl.program_id(0), tl.arange(0, D // 2)
    angles = tl.load(positions + token) * (D // 2) + half
    c, s = tl.load(cos + angles)[None, :], tl.load(sin + angles)[None, :]
    first = x + (token * HEADS + tl.arange(0, HEADS))[:, None] * D + half[None, :] * (2 if PAIRED else 1)
    second = first + (1 if PAIRED else D // 2)
    a, b = tl.load(first).to(tl.float32), tl.load(second).to(tl.float32)
    tl.store(first, a * c - b * s)
    tl.store(second, b * c + a * s)


def rope(tokens, heads=32, dim=128, paired=0, warps=4):
    x, positions = _normal(tokens, heads, dim), torch.arange(tokens, device="cuda") % 4096
    cos, sin = (_normal(4096, dim // 2, dtype=torch.float32) for _ in range(2))
    return lambda: _rope[(tokens,)](x, cos, sin, positions, heads, dim, bool(paired), num_warps=warps)


@triton.jit
def _embedding(table, ids, out, tokens, N, BM: tl.constexpr, BN: tl.constexpr):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    inside = rows < tokens
    values = tl.load(table + tl.load(ids + rows, inside, 0)[:, None] * N + cols[None, :], inside[:, None])
    tl.store(out + rows[:, None] * N + cols[None, :], values, inside[:, None])


def embedding(tokens, n, bm=16, bn=128, warps=4):
    table, out = _normal(100_000, n), _normal(tokens, n)
    ids = torch.randint(100_000, (tokens,), device="cuda")
    return lambda: _embedding[(cdiv(tokens, bm), n // bn)](
        table, ids, out, tokens, n, bm, bn, num_warps=warps
    )


@triton.jit
def _paged_decode(q, k, v, pages, lengths, out, most_pages, GROUP: tl.constexpr, BN: tl.constexpr):
    sequence, head, heads = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    rows, ds, length = tl.arange(0, 16), tl.arange(0, 128), tl.load(lengths + sequence)
    if length == 0:
        return
    at = ((sequence * heads + head) * GROUP + rows)[:, None] * 128 + ds[None, :]
    queries = tl.load(q + at, rows[:, None] < GROUP, 0.0)
    top, weight = tl.full((16,), -1e30, tl.float32), tl.zeros((16,), tl.float32)
    total = tl.zeros((16, 128), tl.float32)
    for start in range(0, length, BN):
        tokens = start + tl.arange(0, BN)
        slots = tl.load(pages + sequence * most_pages + tokens // 16, tokens < length, 0) * 16 + tokens % 16
        cached = (slots.to(tl.int64) * heads + head)[:, None] * 128 + ds[None, :]
        scores = tl.dot(queries, tl.load(k + cached, tokens[:, None] < length, 0.0).T) * 0.088
        scores = tl.where(tokens[None, :] < length, scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        weight, top = weight * shrink + tl.sum(shares, 1), new_top
        values = tl.load(v + cached, tokens[:, None] < length, 0.0)
        total = total * shrink[:, None] + tl.dot(shares.to(tl.bfloat16), values)
    tl.store(out + at, total / weight[:, None], rows[:, None] < GROUP)


def paged_decode(batch, length, heads=8, bn=64, stages=2, warps=4):
    """The sequences hold from half of `length` to all of it."""
    each = length // 16
    q, out = _normal(batch, heads * 4, 128), _normal(batch, heads * 4, 128)
    k, v = (_normal(batch * length, heads, 128) for _ in range(2))
    pages = torch.randperm(batch * each, device="cuda").int()
    lengths = torch.linspace(length // 2, length, batch, device="cuda").int()
    launch = _paged_decode[(batch, heads)]
    return lambda: launch(q, k, v, pages, lengths, out, each, 4, bn, num_stages=stages, num_warps=warps)


@triton.jit
def _attend(
    total, top, weight, queries, keys, values, rows, first, end, BN: tl.constexpr, MASKED: tl.constexpr
):
    keys, values = tl.advance(keys, (0, first)), tl.advance(values, (first, 0))
    for start in range(first, end, BN):
        scores = tl.dot(queries, tl.load(keys)) * 0.127
        if MASKED:
            scores += tl.where(rows[:, None] >= start + tl.arange(0, BN)[None, :], 0, -1e6)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        weight, top = weight * shrink + tl.sum(shares, 1), new_top
        total = tl.dot(shares.to(tl.bfloat16), tl.load(values), total * shrink[:, None])
        keys, values = tl.advance(keys, (0, BN)), tl.advance(values, (BN, 0))
    return total, top, weight


@triton.jit
def _prefill(q, k, v, out, S, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    first, own, shared = tl.program_id(0) * BM, tl.program_id(1) * S * D, tl.program_id(1) // 4 * S * D
    queries = tl.load(tl.make_block_ptr(q + own, (S, D), (D, 1), (first, 0), (BM, D), (1, 0)))
    keys = tl.make_block_ptr(k + shared, (D, S), (1, D), (0, 0), (D, BN), (0, 1))
    values = tl.make_block_ptr(v + shared, (S, D), (D, 1), (0, 0), (BN, D), (1, 0))
    rows, total = first + tl.arange(0, BM), tl.zeros((BM, D), tl.float32)
    top, weight = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    total, top, weight = _attend(total, top, weight, queries, keys, values, rows, 0, first, BN, False)
    total, top, weight = _attend(total, top, weight, queries, keys, values, rows, first, first + BM, BN, True)
    target = tl.make_block_ptr(out + own, (S, D), (D, 1), (first, 0), (BM, D), (1, 0))
    tl.store(target, (total / weight[:, None]).to(tl.bfloat16), boundary_check=(0,))


def prefill(heads, length, dim=128, bm=128, bn=64, stages=3, warps=8):
    q, out = _normal(heads, length, dim), _normal(heads, length, dim)
    k, v = _normal(heads // 4, length, dim), _normal(heads // 4, length, dim)
    launch = _prefill[(length // bm, heads)]
    return lambda: launch(q, k, v, out, length, dim, bm, bn, num_stages=stages, num_warps=warps)


@triton.jit
def _persistent_matmul(
    a, w, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FLAT: tl.constexpr
):
    down = tl.cdiv(M, BM)
    for tile in tl.range(tl.program_id(0), down * tl.cdiv(N, BN), tl.num_programs(0), flatten=FLAT):
        row, col = tile % down * BM, tile // down * BN
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            total = tl.dot(a.load([row, step * BK]), w.load([col, step * BK]).T, total)
        out.store([row, col], total.to(tl.bfloat16))


def persistent_matmul(m, n, k, bm=128, bn=128, bk=64, flat=0, stages=4, warps=4):
    tiles = ((m, k, bm, bk), (n, k, bn, bk), (m, n, bm, bn))
    a, w, out = (TensorDescriptor.from_tensor(_normal(rows, cols), tile) for rows, cols, *tile in tiles)
    launch = _persistent_matmul[(torch.cuda.get_device_properties("cuda").multi_processor_count,)]
    return lambda: launch(a, w, out, m, n, k, bm, bn, bk, bool(flat), num_stages=stages, num_warps=warps)


@triton.jit
def _int8_matmul(a, w, a_scale, w_scale, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.int32)
    for first in range(0, K, BK):
        ks = first + tl.arange(0, BK)
        x = tl.load(a + rows[:, None] * K + ks[None, :], rows[:, None] < M, 0)
        total += tl.dot(x, tl.load(w + cols[None, :] * K + ks[:, None]))
    scaled = (
        total.to(tl.float32) * tl.load(a_scale + rows, rows < M)[:, None] * tl.load(w_scale + cols)[None, :]
    )
    tl.store(
        out + rows[:, None] * N + cols[None, :], scaled * (1 + tl.erf(scaled * 0.707)), rows[:, None] < M
    )


def _int8_inputs(m, n, k):
    a, w = (torch.randint(-128, 128, (rows, k), dtype=torch.int8, device="cuda") for rows in (m, n))
    return a, w, torch.rand(m, device="cuda"), torch.rand(n, device="cuda"), _normal(m, n), m, n, k


def int8_matmul(m, n, k, bm=128, bn=128, bk=128, stages=3, warps=4):
    inputs = _int8_inputs(m, n, k)
    return lambda: _int8_matmul[(cdiv(m, bm), n // bn)](
        *inputs, bm, bn, bk, num_stages=stages, num_warps=warps
    )


_TILES = ((16, 64, 256), (64, 64, 128), (64, 128, 128), (128, 128, 128), (256, 256, 256))
_tuned_int8_matmul = triton.autotune(
    [triton.Config({"BM": bm, "BN": bn, "BK": bk}, num_stages=3) for bm, bn, bk in _TILES],
    key=["M", "N", "K"],
)(_int8_matmul)


def tuned_int8_matmul(m, n, k):
    inputs = _int8_inputs(m, n, k)
    return lambda: _tuned_int8_matmul[lambda meta: (cdiv(m, meta["BM"]), n // meta["BN"])](*inputs)


@triton.jit
def _scaled_matmul(a, w, scale, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        x = tl.load(a + rows[:, None] * K + first + tl.arange(0, BK)[None, :], rows[:, None] < M, 0.0)
        pairs = tl.load(w + cols[None, :] * (K // 2) + first // 2 + tl.arange(0, BK // 2)[:, None])
        powers = tl.load(scale + cols[:, None] * (K // 32) + first // 32 + tl.arange(0, BK // 32)[None, :])
        total = tl.dot_scaled(x, None, "bf16", pairs, powers, "e2m1", total)
    tl.store(out + rows[:, None] * N + cols[None, :], total, rows[:, None] < M)


def scaled_matmul(m, n, k, bm=64, bn=128, bk=128, stages=3, warps=4):
    a, out = _normal(m, k), _normal(m, n)
    w = torch.randint(256, (n, k // 2), dtype=torch.uint8, device="cuda")
    scale = torch.randint(123, 129, (n, k // 32), dtype=torch.uint8, device="cuda")
    launch = _scaled_matmul[(cdiv(m, bm), n // bn)]
    return lambda: launch(a, w, scale, out, m, n, k, bm, bn, bk, num_stages=stages, num_warps=warps)


@triton.jit
def _gemv(x, w, out, K, BN: tl.constexpr, BK: tl.constexpr):
    rows, total = tl.program_id(0) * BN + tl.arange(0, BN), tl.zeros((BN, BK), tl.float32)
    for first in range(0, K, BK):
        ks = first + tl.arange(0, BK)
        total += tl.load(w + rows[:, None] * K + ks[None, :]).to(tl.float32) * tl.load(x + ks)[None, :]
    tl.store(out + rows, tl.sum(total, 1))


def gemv(n, k, bn=8, bk=512, warps=4):
    x, w, out = _normal(k), _normal(n, k), _normal(n)
    return lambda: _gemv[(n // bn,)](x, w, out, k, bn, bk, num_warps=warps)


@triton.jit
def _route(logits, weights, chosen, E: tl.constexpr, TOP: tl.constexpr, BM: tl.constexpr):
    rows, experts = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, E)
    scores = tl.sigmoid(tl.load(logits + rows[:, None] * E + experts[None, :]).to(tl.float32))
    for rank in range(TOP):
        best, expert = tl.max(scores, 1, return_indices=True)
        tl.store(weights + rows * TOP + rank, best)
        tl.store(chosen + rows * TOP + rank, expert)
        scores = tl.where(experts[None, :] == expert[:, None], -1.0, scores)


def route(tokens, experts=256, top=8, bm=4, warps=4):
    logits, weights = _normal(tokens, experts), _normal(tokens, top)
    chosen = torch.empty(tokens, top, dtype=torch.int32, device="cuda")
    return lambda: _route[(tokens // bm,)](logits, weights, chosen, experts, top, bm, num_warps=warps)


@triton.jit
def _short_conv(x, w, out, N, BT: tl.constexpr, BN: tl.constexpr):
    times, cols = tl.program_id(0) * BT + tl.arange(0, BT), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BT, BN), tl.float32)
    for back in tl.static_range(4):
        earlier = (times - back)[:, None]
        total += (
            tl.load(x + earlier * N + cols[None, :], earlier >= 0, 0.0)
            * tl.load(w + back * N + cols)[None, :]
        )
    tl.store(out + times[:, None] * N + cols[None, :], total * tl.sigmoid(total))


def short_conv(length, n, bt=32, bn=128, warps=4):
    x, w, out = _normal(length, n), _normal(4, n), _normal(length, n)
    return lambda: _short_conv[(length // bt, n // bn)](x, w, out, n, bt, bn, num_warps=warps)
