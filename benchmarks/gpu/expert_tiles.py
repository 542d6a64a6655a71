"""Time a block-FP8 grouped matmul in Triton with tall and with short tiles, on a GPU.

    python expert_tiles.py

Each is timed as serving engines write it, with look-ups of its rows and its expert, and with those worked out from
the block's number, as `grouped_matmul` has them. A time is the median of CUPTI's, with L2 flushed.

On an H100 with Triton 3.6, the two shapes together take 175 us with 64 rows and 145 us with 16, or 186 and 152 us
with look-ups. The tall tile needs 226 registers a thread, so a core holds only two blocks to hide a short K's latency.
"""

from itertools import product
from statistics import median

import torch
import triton
import triton.language as tl
from torch.profiler import ProfilerActivity, profile

EXPERTS, ROWS_EACH, BLOCK, CALLS = 512, 5, 128, 9
SHAPES = ((256, 2048), (2048, 128))
TILES = ((64, 3), (16, 2))


@triton.jit
def experts_product(
    a,
    w,
    a_scales,
    w_scales,
    out,
    slots,
    owners,
    used,
    N,
    K,
    ROWS,
    BM: tl.constexpr,
    LOOKS_UP: tl.constexpr,
):
    across = N // 128
    tile, strip = tl.program_id(0) // across, tl.program_id(0) % across
    if LOOKS_UP:
        if tile * BM >= tl.load(used):
            return
        rows = tl.load(slots + tile * BM + tl.arange(0, BM))
        expert = tl.load(owners + tile).to(tl.int64)
        if expert < 0:
            return
    else:
        rows = tl.where(tl.arange(0, BM) < ROWS, tile * ROWS + tl.arange(0, BM), -1)
        expert = tile.to(tl.int64)
    real, cols, ks = rows >= 0, strip * 128 + tl.arange(0, 128), tl.arange(0, 128)
    a_at = a + rows[:, None] * K + ks[None, :]
    w_at = w + expert * N * K + cols[None, :] * K + ks[:, None]
    steps = K // 128
    total = tl.zeros((BM, 128), tl.float32)
    for step in range(steps):
        a_scale = tl.load(a_scales + rows * steps + step, real, 0.0)
        w_scale = tl.load(w_scales + (expert * across + cols // 128) * steps + step)
        total += (
            tl.dot(tl.load(a_at, real[:, None], 0.0), tl.load(w_at)) * a_scale[:, None] * w_scale[None, :]
        )
        a_at += 128
        w_at += 128
    tl.store(out + rows[:, None] * N + cols[None, :], total.to(tl.bfloat16), real[:, None])


def experts(n, k, tile_m, stages, looks_up):
    """The call to time."""
    rows = EXPERTS * ROWS_EACH
    a, w = (
        torch.randn(*shape, dtype=torch.bfloat16).to(torch.float8_e4m3fn)
        for shape in ((rows, k), (EXPERTS, n, k))
    )
    scales = torch.rand(rows, k // BLOCK), torch.rand(EXPERTS, n // BLOCK, k // BLOCK)
    slots = torch.full((EXPERTS, tile_m), -1, dtype=torch.int32)
    slots[:, :ROWS_EACH] = torch.arange(rows).reshape(EXPERTS, ROWS_EACH)
    tables = (
        slots,
        torch.arange(EXPERTS, dtype=torch.int32),
        torch.tensor([EXPERTS * tile_m], dtype=torch.int32),
    )
    out = torch.empty(rows, n, dtype=torch.bfloat16)
    launch = experts_product[(EXPERTS * n // BLOCK,)]
    return lambda: launch(a, w, *scales, out, *tables, n, k, ROWS_EACH, tile_m, looks_up, num_stages=stages)


def main():
    torch.set_default_device("cuda")
    flush = torch.ones(2**26)
    print("n,k,tile_m,stages,looks_up,registers,shared_bytes,time_us")
    for (n, k), (tile_m, stages), looks_up in product(SHAPES, TILES, (False, True)):
        call = experts(n, k, tile_m, stages, looks_up)
        kernel = call()
        with profile(activities=[ProfilerActivity.CUDA]) as recorded:
            for _ in range(CALLS):
                flush.sum()
                call()
            torch.cuda.synchronize()
        time_us = median(each.device_time for each in recorded.events() if "experts_product" in each.name)
        print(
            n, k, tile_m, stages, looks_up, kernel.n_regs, kernel.metadata.shared, round(time_us, 1), sep=","
        )


if __name__ == "__main__":
    main()
