"""Inside a Triton matmul on Hopper: cycles a K step, cycles of the epilogue, and the SM clock.

    python triton_loop.py

Each block reads the SM's cycle counter and the wall clock. `waits` says whether ptxas made the loop wait
for every matrix instruction, which it does for some tiles (its warning C7515).
"""

import itertools
import re

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILES = [(64, 64, 4), (64, 128, 4), (128, 128, 4), (128, 128, 8), (128, 256, 8), (256, 128, 8)]
SHAPES = {"few SMs": (256, 1024, 4096), "all SMs": (4096, 4096, 4096)}


@triton.jit
def read_register(instruction: tl.constexpr):
    """A 64-bit special register."""
    return tl.inline_asm_elementwise(instruction, "=l", [], dtype=tl.int64, is_pure=False, pack=1)


@triton.jit
def timed_matmul(
    a, w, out, log, m, n, steps, tile_m: tl.constexpr, tile_n: tl.constexpr, tile_k: tl.constexpr
):
    """One output tile a block, in column order."""
    start_ns = read_register("mov.u64 $0, %globaltimer;")
    start = read_register("mov.u64 $0, %clock64;")
    top, left = tl.program_id(0) * tile_m, tl.program_id(1) * tile_n
    total = tl.zeros((tile_m, tile_n), tl.float32)
    for step in range(steps):
        total = tl.dot(a.load([top, step * tile_k]), w.load([left, step * tile_k]).T, total)
    looped = read_register("mov.u64 $0, %clock64;")
    rows, cols = top + tl.arange(0, tile_m)[:, None], left + tl.arange(0, tile_n)[None, :]
    tl.store(out + rows.to(tl.int64) * n + cols, total.to(out.dtype.element_ty), (rows < m) & (cols < n))
    entry = log + 3 * (tl.program_id(0) + tl.program_id(1) * tl.num_programs(0))
    tl.store(entry, looped - start)
    tl.store(entry + 1, read_register("mov.u64 $0, %clock64;") - looped)
    tl.store(entry + 2, read_register("mov.u64 $0, %globaltimer;") - start_ns)


def time_loop(shape, tile, tile_k, stages, out_dtype):
    """The compiled kernel, and the median block's cycles in its loop, cycles of its epilogue, and nanoseconds."""
    (m, n, k), (tile_m, tile_n, warps) = shape, tile
    a, w = (
        TensorDescriptor.from_tensor(
            torch.randn(rows, k, device="cuda", dtype=torch.bfloat16), [height, tile_k]
        )
        for rows, height in ((m, tile_m), (n, tile_n))
    )
    out = torch.empty(m, n, device="cuda", dtype=out_dtype)
    grid, steps = (m // tile_m, n // tile_n), k // tile_k
    log = torch.zeros(grid[0] * grid[1], 3, device="cuda", dtype=torch.int64)
    for _ in range(3):
        kernel = timed_matmul[grid](
            a, w, out, log, m, n, steps, tile_m, tile_n, tile_k, num_warps=warps, num_stages=stages
        )
    return kernel, *log.double().median(dim=0).values.tolist()


def probe(shape, tile, tile_k, out_dtype):
    """One line of figures."""
    kernel, loop, epilogue, ns = time_loop(shape, tile, tile_k, 256 // tile_k, out_dtype)
    steps = shape[2] // tile_k
    waits = not re.search(r"WARPGROUP\.DEPBAR\.LE gsb0, 0x1", kernel.asm["sass"])
    clock_ghz = (loop + epilogue) / ns
    return f"{loop / steps:5.0f} a step, epilogue {epilogue:5.0f}, {clock_ghz:.2f} GHz, waits {waits}"


def main():
    """Print every combination."""
    for tile, tile_k, out_dtype, load in itertools.product(
        TILES, (64, 128), (torch.bfloat16, torch.float32), SHAPES
    ):
        figures = probe(SHAPES[load], tile, tile_k, out_dtype)
        print(f"{tile[0]}x{tile[1]}x{tile_k}, {tile[2]} warps, {out_dtype}, {load}: {figures}")


if __name__ == "__main__":
    main()
