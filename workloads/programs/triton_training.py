"""Triton kernels of the kinds that training libraries have. `triton_training.csv` has their times on an H100."""

import torch
import triton
import triton.language as tl
from triton import cdiv, next_power_of_2

BF16 = torch.bfloat16


def _normal(*shape, dtype=BF16):
    return torch.randn(*shape, dtype=dtype, device="cuda")


@triton.jit
def _layer_norm(x, gain, bias, out, N, BLOCK: tl.constexpr):
    x, out = x + tl.program_id(0) * N, out + tl.program_id(0) * N
    sums, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(0, N, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        values = tl.load(x + cols, cols < N, 0.0).to(tl.float32)
        sums, squares = sums + values, squares + values * values
    mean = tl.sum(sums) / N
    scale = 1 / tl.sqrt(tl.sum(squares) / N - mean * mean + 1e-5)
    for first in range(0, N, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        values = (tl.load(x + cols, cols < N).to(tl.float32) - mean) * scale
        tl.store(
            out + cols, values * tl.load(gain + cols, cols < N) + tl.load(bias + cols, cols < N), cols < N
        )


def layer_norm(m, n, block=1024, warps=4):
    x, gain, bias, out = _normal(m, n), _normal(n), _normal(n), _normal(m, n)
    return lambda: _layer_norm[(m,)](x, gain, bias, out, n, block, num_warps=warps)


@triton.jit
def _rms_norm_backward(x, dy, gain, scales, dx, partial, M, N, each, BLOCK: tl.constexpr):
    cols, first = tl.arange(0, BLOCK), tl.program_id(0) * each
    gains, total = tl.load(gain + cols, cols < N, 0.0).to(tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in range(first, min(first + each, M)):
        scale = tl.load(scales + row)
        normed = tl.load(x + row * N + cols, cols < N, 0.0).to(tl.float32) * scale
        change = tl.load(dy + row * N + cols, cols < N, 0.0).to(tl.float32)
        total += change * normed
        change *= gains
        tl.store(dx + row * N + cols, (change - normed * tl.sum(change * normed) / N) * scale, cols < N)
    tl.store(partial + tl.program_id(0) * N + cols, total, cols < N)


def rms_norm_backward(m, n, blocks=132, warps=8):
    x, dy, dx, gain = _normal(m, n), _normal(m, n), _normal(m, n), _normal(n)
    scales, partial = _normal(m, dtype=torch.float32), _normal(blocks, n, dtype=torch.float32)
    sizes = m, n, cdiv(m, blocks), next_power_of_2(n)
    return lambda: _rms_norm_backward[(blocks,)](x, dy, gain, scales, dx, partial, *sizes, num_warps=warps)


@triton.jit
def _cross_entropy(logits, labels, losses, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    logits, label = logits + row * N, tl.load(labels + row)
    if label < 0:
        return
    top, total = -1e30, 0.0
    for first in range(0, N, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        values = tl.load(logits + cols, cols < N, -1e30).to(tl.float32)
        new_top = tl.maximum(top, tl.max(values))
        total, top = total * tl.exp(top - new_top) + tl.sum(tl.exp(values - new_top)), new_top
    tl.store(losses + row, top + tl.log(total) - tl.load(logits + label))
    for first in range(0, N, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        shares = tl.exp(tl.load(logits + cols, cols < N).to(tl.float32) - top) / total
        tl.store(logits + cols, shares - (cols == label).to(tl.float32), cols < N)


def cross_entropy(m, n, block=4096, warps=8):
    """Every eighth row is padding, and is skipped."""
    logits, losses = _normal(m, n), _normal(m, dtype=torch.float32)
    labels = torch.randint(n, (m,), device="cuda")
    labels[::8] = -100
    return lambda: _cross_entropy[(m,)](logits, labels, losses, n, block, num_warps=warps)


@triton.jit
def _swiglu_backward(gate, up, dy, N, BLOCK: tl.constexpr):
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * N + cols, cols < N
    g, u, d = tl.load(gate + at, inside).to(tl.float32), tl.load(up + at, inside), tl.load(dy + at, inside)
    opened = tl.sigmoid(g)
    tl.store(gate + at, d * u * opened * (1 + g * (1 - opened)), inside)
    tl.store(up + at, d * g * opened, inside)


def swiglu_backward(m, n, block=1024, warps=4):
    gate, up, dy = _normal(m, n), _normal(m, n), _normal(m, n)
    return lambda: _swiglu_backward[(m, cdiv(n, block))](gate, up, dy, n, block, num_warps=warps)


@triton.jit
def _dropout(x, out, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.where(tl.rand(seed, at) > 0.1, tl.load(x + at) / 0.9, 0.0))


def dropout(size, block=1024, warps=4):
    x, out = _normal(size), _normal(size)
    return lambda: _dropout[(size // block,)](x, out, 7, block, num_warps=warps)


@triton.jit
def _adam(weights, changes, means, squares, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    change = tl.load(changes + at).to(tl.float32)
    mean = 0.9 * tl.load(means + at) + 0.1 * change
    square = 0.99 * tl.load(squares + at) + 0.01 * change * change
    tl.store(means + at, mean)
    tl.store(squares + at, square)
    tl.store(weights + at, tl.load(weights + at) - 1e-4 * mean / (tl.sqrt(square) + 1e-8))


def adam(size, block=1024, warps=4):
    states = [torch.rand(size, device="cuda") for _ in range(2)]
    weights, changes = _normal(size), _normal(size)
    return lambda: _adam[(size // block,)](weights, changes, *states, block, num_warps=warps)


@triton.jit
def _embedding_backward(table, ids, dy, N, BN: tl.constexpr):
    token, cols = tl.program_id(0), tl.program_id(1) * BN + tl.arange(0, BN)
    change = tl.load(dy + token * N + cols).to(tl.float32)
    tl.atomic_add(table + tl.load(ids + token) * N + cols, change, sem="relaxed")


def embedding_backward(tokens, n, rows=32_000, bn=512, warps=4):
    table, dy = _normal(rows, n, dtype=torch.float32), _normal(tokens, n)
    ids = torch.randint(rows, (tokens,), device="cuda")
    return lambda: _embedding_backward[(tokens, n // bn)](table, ids, dy, n, bn, num_warps=warps)


@triton.jit
def _key_gradients(q, k, v, do, lse, delta, dk, dv, S, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head, first = tl.program_id(1) * S, tl.program_id(0) * BN
    cols, ds = first + tl.arange(0, BN), tl.arange(0, D)
    own = (head + cols)[:, None] * D + ds[None, :]
    keys, values = tl.load(k + own), tl.load(v + own)
    key_total, value_total = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for start in range(first, S, BM):
        rows = start + tl.arange(0, BM)
        at = (head + rows)[:, None] * D + ds[None, :]
        queries, changes = tl.load(q + at), tl.load(do + at)
        shares = tl.exp2(tl.dot(keys, queries.T) * 0.1 - tl.load(lse + head + rows)[None, :])
        shares = tl.where(rows[None, :] >= cols[:, None], shares, 0.0)
        value_total += tl.dot(shares.to(tl.bfloat16), changes)
        slopes = shares * (tl.dot(values, changes.T) - tl.load(delta + head + rows)[None, :])
        key_total += tl.dot(slopes.to(tl.bfloat16), queries)
    tl.store(dk + own, key_total)
    tl.store(dv + own, value_total)


def key_gradients(heads, length, dim=128, bm=32, bn=128, stages=3, warps=8):
    q, k, v, do, dk, dv = (_normal(heads, length, dim) for _ in range(6))
    lse, delta = (_normal(heads, length, dtype=torch.float32) for _ in range(2))
    launch = _key_gradients[(length // bn, heads)]
    return lambda: launch(
        q, k, v, do, lse, delta, dk, dv, length, dim, bm, bn, num_stages=stages, num_warps=warps
    )


@triton.jit
def _linear_attention(q, k, v, gates, out, S, D: tl.constexpr, BT: tl.constexpr, BV: tl.constexpr):
    head, ts, ds = tl.program_id(1) * S, tl.arange(0, BT), tl.arange(0, D)
    cols, state = tl.program_id(0) * BV + tl.arange(0, BV), tl.zeros((D, BV), tl.float32)
    for first in range(0, S, BT):
        rows = (head + first + ts)[:, None] * D
        queries, keys = tl.load(q + rows + ds[None, :]), tl.load(k + rows + ds[None, :])
        values, decay = tl.load(v + rows + cols[None, :]), tl.cumsum(tl.load(gates + head + first + ts))
        scores = tl.where(ts[:, None] >= ts[None, :], tl.dot(queries, keys.T), 0.0)
        result = tl.dot(queries, state.to(tl.bfloat16)) * tl.exp(decay)[:, None]
        tl.store(out + rows + cols[None, :], tl.dot(scores.to(tl.bfloat16), values, result))
        state = tl.dot(keys.T, values, state * tl.exp(tl.min(decay)))


def linear_attention(heads, length, dim=128, bt=64, bv=64, stages=2, warps=4):
    q, k, v, out = (_normal(heads, length, dim) for _ in range(4))
    gates, launch = -torch.rand(heads, length, device="cuda"), _linear_attention[(dim // bv, heads)]
    return lambda: launch(q, k, v, gates, out, length, dim, bt, bv, num_stages=stages, num_warps=warps)


@triton.jit
def _recurrence(x, b, c, out, S, N, STATES: tl.constexpr, BN: tl.constexpr):
    cols, states = tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, STATES)
    state = tl.zeros((BN, STATES), tl.float32)
    for token in range(tl.program_id(1) * S, (tl.program_id(1) + 1) * S):
        values = tl.load(x + token * N + cols).to(tl.float32)[:, None]
        state = state * tl.exp(-tl.abs(values)) + values * tl.load(b + token * STATES + states)[None, :]
        tl.store(out + token * N + cols, tl.sum(state * tl.load(c + token * STATES + states)[None, :], 1))


def recurrence(batch, length, n, states=16, bn=64, warps=2):
    x, out = _normal(batch, length, n), _normal(batch, length, n)
    b, c = _normal(batch, length, states), _normal(batch, length, states)
    return lambda: _recurrence[(n // bn, batch)](x, b, c, out, length, n, states, bn, num_warps=warps)


@triton.jit
def _gated_matmul(a, gate, up, out, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    gates, ups = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        ks = first + tl.arange(0, BK)
        x, at = tl.load(a + rows[:, None] * K + ks[None, :]), ks[:, None] * N + cols[None, :]
        gates, ups = tl.dot(x, tl.load(gate + at), gates), tl.dot(x, tl.load(up + at), ups)
    tl.store(out + rows[:, None] * N + cols[None, :], gates * tl.sigmoid(gates) * ups)


def gated_matmul(m, n, k, bm=128, bn=64, bk=64, stages=3, warps=4):
    a, gate, up, out = _normal(m, k), _normal(k, n), _normal(k, n), _normal(m, n)
    launch = _gated_matmul[(m // bm, n // bn)]
    return lambda: launch(a, gate, up, out, n, k, bm, bn, bk, num_stages=stages, num_warps=warps)


@triton.jit
def _grouped_matmul(a, w, out, ends, groups, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    tile, tiles_before, first, across = tl.program_id(0), 0, 0, N // BN
    for group in range(groups):
        end = tl.load(ends + group)
        tiles = tl.cdiv(end - first, BM) * across
        while tile < tiles_before + tiles:
            rows = first + (tile - tiles_before) // across * BM + tl.arange(0, BM)
            cols = (tile - tiles_before) % across * BN + tl.arange(0, BN)
            total = tl.zeros((BM, BN), tl.float32)
            for start in range(0, K, BK):
                ks = start + tl.arange(0, BK)
                x = tl.load(a + rows[:, None] * K + ks[None, :], rows[:, None] < end, 0.0)
                total = tl.dot(x, tl.load(w + (group * N + cols)[None, :] * K + ks[:, None]), total)
            tl.store(out + rows[:, None] * N + cols[None, :], total, rows[:, None] < end)
            tile += tl.num_programs(0)
        tiles_before, first = tiles_before + tiles, end


def grouped_matmul(rows, groups, n, k, bm=128, bn=128, bk=64, stages=3, warps=4):
    """The groups grow evenly, from next to nothing to twice the mean."""
    a, w, out = _normal(rows, k), _normal(groups, n, k), _normal(rows, n)
    ends = (torch.arange(1, groups + 1, device="cuda") ** 2 * rows // groups**2).int()
    launch = _grouped_matmul[(torch.cuda.get_device_properties(0).multi_processor_count,)]
    return lambda: launch(a, w, out, ends, groups, n, k, bm, bn, bk, num_stages=stages, num_warps=warps)


@triton.jit
def _weight_gradient(dy, x, out, M, N, K, BN: tl.constexpr, BK: tl.constexpr, BM: tl.constexpr):
    rows, cols = tl.program_id(0) * BN + tl.arange(0, BN), tl.program_id(1) * BK + tl.arange(0, BK)
    total = tl.zeros((BN, BK), tl.float32)
    for first in range(tl.program_id(2) * BM, M, tl.num_programs(2) * BM):
        tokens = first + tl.arange(0, BM)
        changes = tl.load(dy + tokens[None, :] * N + rows[:, None])
        total = tl.dot(changes, tl.load(x + tokens[:, None] * K + cols[None, :]), total)
    tl.atomic_add(out + rows[:, None] * K + cols[None, :], total)


def weight_gradient(m, n, k, wide=0, bn=64, bk=64, bm=64, split=4, stages=3, warps=4):
    """With `wide`, the inputs are FP32, which the cube reads as TF32."""
    dy, x = (_normal(m, cols, dtype=torch.float32 if wide else BF16) for cols in (n, k))

    def call():
        out, launch = torch.zeros(n, k, device="cuda"), _weight_gradient[(n // bn, k // bk, split)]
        launch(dy, x, out, m, n, k, bn, bk, bm, num_stages=stages, num_warps=warps)

    return call
