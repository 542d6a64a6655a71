"""Triton kernels as engineers write them. `triton_kernels.csv` has their times on an H100 and an H200.

Each public function makes its inputs on the default device and returns the call to time.
That call returns its output; its `reference` computes the same with PyTorch.
"""

import random

import torch
import triton
import triton.language as tl
from triton import cdiv

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn


def _with_reference(call, reference):
    call.reference = reference
    return call


def _normal(*shape, dtype=BF16):
    return torch.randn(*shape, dtype=BF16).to(dtype)


@triton.jit
def _tile(M, N, BM: tl.constexpr, BN: tl.constexpr, BAND: tl.constexpr):
    pid = tl.program_id(0)
    width = BAND * tl.cdiv(N, BN)
    top = pid // width * BAND
    height = min(tl.cdiv(M, BM) - top, BAND)
    return top + pid % width % height, pid % width // height


@triton.jit
def _matmul(
    a,
    w,
    out,
    M,
    N,
    K,
    w_stride_n,
    w_stride_k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    BAND: tl.constexpr,
):
    i, j = _tile(M, N, BM, BN, BAND)
    rows, cols, ks = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN), tl.arange(0, BK)
    a_at = a + (rows % M)[:, None] * K + ks[None, :]
    w_at = w + ks[:, None] * w_stride_k + (cols % N)[None, :] * w_stride_n
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = K - step * BK
        total = tl.dot(tl.load(a_at, ks[None, :] < left, 0.0), tl.load(w_at, ks[:, None] < left, 0.0), total)
        a_at += BK
        w_at += BK * w_stride_k
    tl.store(
        out + rows[:, None] * N + cols[None, :],
        total.to(tl.bfloat16),
        (rows[:, None] < M) & (cols[None, :] < N),
    )


def matmul(m, n, k, bm=128, bn=128, bk=64, band=8, stages=3, warps=4, layout="nk"):
    a = _normal(m, k)
    w = _normal(n, k) if layout == "nk" else _normal(k, n).T

    def call():
        out = torch.empty(m, n, dtype=BF16, device=a.device)
        _matmul[(cdiv(m, bm) * cdiv(n, bn),)](
            a, w, out, m, n, k, *w.stride(), bm, bn, bk, band, num_stages=stages, num_warps=warps
        )
        return out

    return _with_reference(call, lambda: a.float() @ w.float().T)


@triton.jit
def _fp8_block_matmul(
    a, w, a_scale, w_scale, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BAND: tl.constexpr
):
    i, j = _tile(M, N, BM, BN, BAND)
    rows, cols, ks = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN), tl.arange(0, 128)
    steps = K // 128
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(steps):
        x = tl.load(a + rows[:, None] * K + step * 128 + ks[None, :], rows[:, None] < M, 0.0)
        y = tl.load(w + cols[None, :] * K + step * 128 + ks[:, None])
        sx = tl.load(a_scale + rows * steps + step, rows < M, 0.0)
        sy = tl.load(w_scale + cols // 128 * steps + step)
        total += tl.dot(x, y) * sx[:, None] * sy[None, :]
    tl.store(out + rows[:, None] * N + cols[None, :], total.to(tl.bfloat16), rows[:, None] < M)


def _spread(scales, rows, cols):
    return scales.float().repeat_interleave(rows, 0).repeat_interleave(cols, 1)


def fp8_block_matmul(m, n, k, bm=64, bn=128, band=8, stages=3, warps=4):
    a, w = _normal(m, k, dtype=FP8), _normal(n, k, dtype=FP8)
    a_scale, w_scale = torch.rand(m, k // 128) + 0.5, torch.rand(n // 128, k // 128) + 0.5

    def call():
        out = torch.empty(m, n, dtype=BF16, device=a.device)
        _fp8_block_matmul[(cdiv(m, bm) * (n // bn),)](
            a, w, a_scale, w_scale, out, m, n, k, bm, bn, band, num_stages=stages, num_warps=warps
        )
        return out

    return _with_reference(
        call, lambda: (a.float() * _spread(a_scale, 1, 128)) @ (w.float() * _spread(w_scale, 128, 128)).T
    )


@triton.jit
def _int4_matmul(
    a, packed, scale, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr
):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for k0 in range(tl.program_id(2) * BK, K, BK * SPLIT):
        ks = k0 + tl.arange(0, BK)
        words = tl.load(packed + (ks // 8)[:, None] * N + cols[None, :])
        codes = (words >> (ks % 8 * 4)[:, None]) & 15
        weights = (codes - 8).to(tl.float16) * tl.load(scale + k0 // 128 * N + cols)[None, :]
        total = tl.dot(tl.load(a + rows[:, None] * K + ks[None, :], rows[:, None] < M, 0.0), weights, total)
    at = out + rows[:, None] * N + cols[None, :]
    if SPLIT == 1:
        tl.store(at, total, rows[:, None] < M)
    else:
        tl.atomic_add(at, total, rows[:, None] < M, sem="relaxed")


def int4_matmul(m, n, k, bm=16, bn=64, bk=64, split=1, stages=3, warps=4):
    a, scale = _normal(m, k, dtype=torch.float16), (torch.rand(k // 128, n) + 0.5).half()
    packed = torch.randint(-(2**31), 2**31 - 1, (k // 8, n), dtype=torch.int32)

    def call():
        out = (torch.empty if split == 1 else torch.zeros)(m, n, device=a.device)
        _int4_matmul[(cdiv(m, bm), n // bn, split)](
            a, packed, scale, out, m, n, k, bm, bn, bk, split, num_stages=stages, num_warps=warps
        )
        return out

    def reference():
        codes = torch.stack([(packed >> shift) & 15 for shift in range(0, 32, 4)], 1).reshape(k, n)
        return a.float() @ ((codes - 8) * _spread(scale, 128, 1))

    return _with_reference(call, reference)


@triton.jit
def _mxfp4_as_fp8_matmul(
    a, packed, scale, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        pairs = tl.load(packed + cols[:, None] * (K // 2) + k0 // 2 + tl.arange(0, BK // 2)[None, :])
        codes = tl.interleave(pairs & 15, pairs >> 4).to(tl.int16)
        values = (((codes & 8) << 12) | ((codes & 7) << 9)).to(tl.int16).to(tl.float16, bitcast=True)
        powers = tl.load(scale + cols[:, None] * (K // 32) + k0 // 32 + tl.arange(0, BK // 32)[None, :])
        factors = ((powers.to(tl.int32) + 14) << 23).to(tl.float32, bitcast=True)
        weights = (values.to(tl.float32).reshape(BN, BK // 32, 32) * factors[:, :, None]).reshape(BN, BK)
        x = tl.load(a + rows[:, None] * K + k0 + tl.arange(0, BK)[None, :], rows[:, None] < M, 0.0)
        total = tl.dot(x, weights.to(tl.float8e4nv).T, total)
    tl.store(out + rows[:, None] * N + cols[None, :], total.to(tl.bfloat16), rows[:, None] < M)


def mxfp4_as_fp8_matmul(m, n, k, bm=64, bn=64, bk=128, stages=3, warps=4):
    a, packed = _normal(m, k, dtype=FP8), torch.randint(0, 256, (n, k // 2), dtype=torch.uint8)
    scale = torch.randint(123, 129, (n, k // 32), dtype=torch.uint8)

    def call():
        out = torch.empty(m, n, dtype=BF16, device=a.device)
        _mxfp4_as_fp8_matmul[(cdiv(m, bm), n // bn)](
            a, packed, scale, out, m, n, k, bm, bn, bk, num_stages=stages, num_warps=warps
        )
        return out

    def reference():
        sizes = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
        table = torch.tensor(sizes + [-size for size in sizes], device=a.device)
        values = table[torch.stack([packed & 15, packed >> 4], -1).reshape(n, k).long()]
        return a.float() @ (values * 2 ** (_spread(scale, 1, 32) - 127)).T

    return _with_reference(call, reference)


@triton.jit
def _moe(
    a,
    w,
    out,
    slots,
    experts,
    pairs,
    N,
    K,
    TOP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    across = tl.cdiv(N, BN)
    i, j = tl.program_id(0) // across, tl.program_id(0) % across
    pair = tl.load(slots + i * BM + tl.arange(0, BM))
    used, cols, ks = pair < pairs, j * BN + tl.arange(0, BN), tl.arange(0, BK)
    a_at = a + (pair // TOP)[:, None] * K + ks[None, :]
    w_at = w + tl.load(experts + i).to(tl.int64) * N * K + cols[None, :] * K + ks[:, None]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(K // BK):
        total = tl.dot(tl.load(a_at, used[:, None], 0.0), tl.load(w_at), total)
        a_at += BK
        w_at += BK
    tl.store(out + pair[:, None] * N + cols[None, :], total.to(tl.bfloat16), used[:, None])


def moe(tokens, experts, top, n, k, bm=16, bn=64, bk=128, stages=3, warps=4):
    a, w, draw = _normal(tokens, k), _normal(experts, n, k), random.Random(0)
    chosen = [expert for _ in range(tokens) for expert in draw.sample(range(experts), top)]
    slots, owners = [], []
    for expert in range(experts):
        mine = [pair for pair, owner in enumerate(chosen) if owner == expert]
        slots += mine + [len(chosen)] * (-len(mine) % bm)
        owners += [expert] * cdiv(len(mine), bm)
    slots, owners = torch.tensor(slots, dtype=torch.int32), torch.tensor(owners, dtype=torch.int32)

    def call():
        out = torch.empty(len(chosen), n, dtype=BF16, device=a.device)
        _moe[(len(owners) * (n // bn),)](
            a, w, out, slots, owners, len(chosen), n, k, top, bm, bn, bk, num_stages=stages, num_warps=warps
        )
        return out

    return _with_reference(
        call, lambda: torch.stack([w[e].float() @ a[p // top].float() for p, e in enumerate(chosen)])
    )


@triton.jit
def _attention(
    q, k, v, out, S, scale, D: tl.constexpr, CAUSAL: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    head = tl.program_id(1).to(tl.int64) * S * D
    rows, ds = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + ds[None, :])
    top, weight, total = (
        tl.full((BM,), -1e30, tl.float32),
        tl.zeros((BM,), tl.float32),
        tl.zeros((BM, D), tl.float32),
    )
    for start in range(0, (tl.program_id(0) + 1) * BM if CAUSAL else S, BN):
        cols = start + tl.arange(0, BN)
        scores = tl.dot(queries, tl.load(k + head + cols[None, :] * D + ds[:, None])) * scale
        if CAUSAL:
            scores = tl.where(rows[:, None] >= cols[None, :], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        weight, top = weight * shrink + tl.sum(shares, 1), new_top
        total = tl.dot(
            shares.to(tl.bfloat16),
            tl.load(v + head + cols[:, None] * D + ds[None, :]),
            total * shrink[:, None],
        )
    tl.store(out + head + rows[:, None] * D + ds[None, :], (total / weight[:, None]).to(tl.bfloat16))


def attention(heads, length, dim, causal=1, bm=128, bn=64, stages=3, warps=8):
    q, k, v = (_normal(heads, length, dim) for _ in range(3))

    def call():
        out = torch.empty_like(q)
        _attention[(length // bm, heads)](
            q,
            k,
            v,
            out,
            length,
            1.442695 / dim**0.5,
            dim,
            bool(causal),
            bm,
            bn,
            num_stages=stages,
            num_warps=warps,
        )
        return out

    return _with_reference(
        call,
        lambda: torch.nn.functional.scaled_dot_product_attention(
            q[None], k[None], v[None], is_causal=bool(causal)
        )[0],
    )


@triton.jit
def _rms_norm(x, gain, out, N, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * N + cols, cols < N, 0.0).to(tl.float32)
    values *= tl.rsqrt(tl.sum(values * values) / N + 1e-6) * tl.load(gain + cols, cols < N)
    tl.store(out + tl.program_id(0) * N + cols, values.to(tl.bfloat16), cols < N)


def rms_norm(m, n, warps=4):
    x, gain = _normal(m, n), _normal(n)

    def call():
        out = torch.empty_like(x)
        _rms_norm[(m,)](x, gain, out, n, triton.next_power_of_2(n), num_warps=warps)
        return out

    return _with_reference(call, lambda: torch.nn.functional.rms_norm(x.float(), (n,), gain.float(), 1e-6))


@triton.jit
def _quantise(x, out, scale, GROUPS: tl.constexpr):
    groups = tl.program_id(0) * GROUPS + tl.arange(0, GROUPS)
    at = groups[:, None] * 128 + tl.arange(0, 128)[None, :]
    values = tl.load(x + at).to(tl.float32)
    step = tl.max(tl.abs(values), 1) / 448
    tl.store(out + at, (values / step[:, None]).to(tl.float8e4nv))
    tl.store(scale + groups, step)


def quantise(m, n, groups=1, warps=4):
    x = _normal(m, n)

    def call():
        out, scale = torch.empty_like(x, dtype=FP8), torch.empty(m, n // 128, device=x.device)
        _quantise[(m * n // 128 // groups,)](x, out, scale, groups, num_warps=warps)
        return scale

    return _with_reference(call, lambda: x.float().view(m, -1, 128).abs().amax(2) / 448)


@triton.jit
def _transpose(x, out, M, N, BM: tl.constexpr, BN: tl.constexpr):
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(
        out + cols[None, :] * M + rows[:, None],
        tl.load(x + rows[:, None] * N + cols[None, :], inside),
        inside,
    )


def transpose(m, n, bm=64, bn=64, warps=4):
    x = _normal(m, n)

    def call():
        out = torch.empty(n, m, dtype=BF16, device=x.device)
        _transpose[(cdiv(m, bm), cdiv(n, bn))](x, out, m, n, bm, bn, num_warps=warps)
        return out

    return _with_reference(call, lambda: x.T)
