"""Kernels and programs as users write them, mistakes included."""

import torch
import triton
import triton.language as tl
from torch import nn
from torch.utils.checkpoint import checkpoint

BF16 = torch.bfloat16


@triton.jit
def _double(x, out, size, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at * STRIDE, at < size)
    tl.store(out + at, values * 2, at < size)


def double(size=2**24, stride=1, block=1024):
    x, out = torch.empty(size * stride, device="cuda"), torch.empty(size, device="cuda")
    return lambda: _double[lambda meta: (triton.cdiv(size, meta["BLOCK"]),)](x, out, size, stride, block)


_tuned = triton.autotune([triton.Config({"BLOCK": block}, num_warps=1) for block in (32, 512)], ["size"])(
    _double
)


def tuned(size=2**22):
    x = torch.empty(size, device="cuda")
    return lambda: _tuned[lambda meta: (triton.cdiv(size, meta["BLOCK"]),)](x, x, size, 1)


@triton.jit
def _ragged(x, lengths, out, ROW: tl.constexpr):
    row, total = tl.program_id(0), tl.zeros((1024,), tl.float32)
    length = tl.load(lengths + row)
    if length == 0:
        return
    for start in range(0, length, 1024):
        total += tl.load(x + row * ROW + start + tl.arange(0, 1024))
    tl.store(out + row, tl.sum(total))


def ragged(length=8192, known=1):
    x, out = torch.empty(1024, 65536, device="cuda"), torch.empty(1024, device="cuda")
    lengths = torch.tensor([length, 0] * 512, dtype=torch.int32) if known else x.sum(1).int()
    return lambda: _ragged[(1024,)](x, lengths, out, 65536)


@triton.jit
def _draw_tiles(counter, x, tiles):
    tile = tl.atomic_add(counter, 1)
    while tile < tiles:
        at = tile * 4096 + tl.arange(0, 4096)
        tl.store(x + at, tl.load(x + at) * 2)
        tile = tl.atomic_add(counter, 1)


def draw_tiles(tiles=4096):
    x, counter = torch.empty(tiles * 4096, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
    cores = torch.cuda.get_device_properties(0).multi_processor_count
    return lambda: _draw_tiles[(cores,)](counter, x, tiles)


@triton.jit
def _through_table(table):
    at = tl.load(table + tl.program_id(1)).to(tl.pointer_type(tl.float32)) + tl.program_id(0) * 1024
    tl.store(at + tl.arange(0, 1024), tl.load(at + tl.arange(0, 1024)) * 2)


def through_table(keep=1):
    tensors = [torch.empty(2**22, device="cuda") for _ in range(4)]
    table = torch.tensor([each.data_ptr() for each in tensors], device="cuda")
    return lambda kept=tensors * keep: _through_table[(2**12, 4)](table)


@triton.jit
def _prints(x):
    tl.device_print("x", tl.load(x))


def prints():
    x = torch.empty(1, device="cuda")
    return lambda: _prints[(1,)](x)


def raises():
    return {}["width"]


def returns_a_tensor():
    return torch.zeros(3)


def mlp(tokens=4096, width=1024, layers=1, train=0):
    parts = (part for _ in range(layers) for part in (nn.Linear(width, width, bias=False), nn.GELU()))
    model, x = nn.Sequential(*parts).cuda().to(BF16), torch.randn(tokens, width, device="cuda", dtype=BF16)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    def step():
        optimiser.zero_grad()
        model(x).sum().backward()
        optimiser.step()

    return step if train else torch.no_grad()(lambda: model(x))


def small_cnn(batch=8):
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=32),
        nn.MaxPool2d(2), nn.ConvTranspose2d(32, 16, 2, stride=2), nn.Upsample(scale_factor=2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(16),
    ).cuda().to(BF16)  # fmt: skip
    x, labels = torch.randn(batch, 3, 64, 64, dtype=BF16), torch.zeros(batch, dtype=torch.int64)
    return lambda: nn.functional.cross_entropy(model(x), labels).backward()


def with_a_kernel(unknown=0):
    a = torch.empty(2048, 2048, device="cuda")

    def call():
        b = a @ a
        _double[(4096,)](b, b, 2**22, 1, 1024)
        return torch.lgamma(b[:64]) if unknown else b

    return call


@triton.jit
def _described(a, out, SIZE: tl.constexpr):
    source = tl.make_tensor_descriptor(a, [SIZE, SIZE], [SIZE, 1], [64, 64])
    target = tl.make_tensor_descriptor(out, [SIZE, SIZE], [SIZE, 1], [64, 64])
    row, col = tl.program_id(0) * 64, tl.program_id(1) * 64
    target.store([col, row], source.load([row, col]).T)


def described(size=4096):
    a, out = (torch.empty(size, size, device="cuda", dtype=BF16) for _ in range(2))
    return lambda: _described[(size // 64, size // 64)](a, out, size)


def recomputed(reentrant=0):
    model = nn.Sequential(nn.Linear(512, 512, bias=False), nn.GELU()).cuda()
    x = torch.empty(1024, 512, device="cuda", requires_grad=True)
    return lambda: checkpoint(model, x, use_reentrant=bool(reentrant)).sum().backward()


def recurrent():
    model, x = nn.LSTM(256, 256).cuda(), torch.empty(10, 32, 256, device="cuda")
    return torch.no_grad()(lambda: model(x))


@triton.jit
def _packed_product(a, w, scales, out):
    rows, pairs = tl.arange(0, 128), tl.arange(0, 64)
    left, right = tl.load(a + rows[:, None] * 64 + pairs), tl.load(w + rows * 64 + pairs[:, None])
    scale = tl.load(scales + rows[:, None] * 4 + tl.arange(0, 4))
    tl.store(out + rows[:, None] * 128 + rows, tl.dot_scaled(left, scale, "e2m1", right, scale, "e2m1"))


def packed_product():
    a, w, scales = (torch.empty(128, 64, device="cuda", dtype=torch.uint8) for _ in range(3))
    out = torch.empty(128, 128, device="cuda")
    return lambda: _packed_product[(1,)](a, w, scales, out)


def wide_window(taps=128):
    model, x = nn.Conv1d(256, 256, taps).cuda(), torch.empty(8, 256, 2000, device="cuda")
    return torch.no_grad()(lambda: model(x))


def turned_linear(inference_mode=0):
    model, x = nn.Linear(512, 512).cuda(), torch.empty(8, 512, 300, device="cuda")
    mode = torch.inference_mode() if inference_mode else torch.no_grad()
    return mode(lambda: model(x.transpose(1, 2)))


def upsampled(mode="nearest"):
    x = torch.empty(8, 256, 128, 128, device="cuda", dtype=torch.bfloat16)
    return lambda: nn.functional.interpolate(x, scale_factor=2, mode=mode)


def activation_gradient(function_name="silu"):
    x = torch.empty(4096, 4096, device="cuda", requires_grad=True)
    return lambda: getattr(nn.functional, function_name)(x).backward(x)


def empty_batch():
    model, x = nn.Conv2d(8, 8, 3).cuda(), torch.empty(0, 8, 32, 32, device="cuda")
    other = torch.empty(1024, 1024, device="cuda")
    return lambda: (model(x), other + 1)
