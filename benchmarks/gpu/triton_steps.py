"""Cycles for one K step of a Triton matmul on Hopper, for small and large tiles, with its operands in L2.

    python triton_steps.py > steps.csv

Eight blocks run, each alone on an SM, so a step takes only what its own instructions and waits take.
"""

import itertools
import multiprocessing

import torch
from triton.runtime.errors import OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_loop import timed_matmul

SIDES, DEPTHS, STAGES, WARPS = (16, 32, 64, 128, 256), (32, 64, 128, 256), (2, 3, 5), (4, 8)
GRID, K = (2, 4), 8192


def probe(config):
    """Cycles a step, cycles of the epilogue, registers, spills and shared memory; None if it does not fit."""
    tile_m, tile_n, tile_k, stages, warps = config
    m, n = GRID[0] * tile_m, GRID[1] * tile_n
    a, w = (
        TensorDescriptor.from_tensor(
            torch.randn(rows, K, device="cuda", dtype=torch.bfloat16), [side, tile_k]
        )
        for rows, side in ((m, tile_m), (n, tile_n))
    )
    out = torch.empty(m, n, device="cuda", dtype=torch.bfloat16)
    log, steps = torch.zeros(GRID[0] * GRID[1], 3, device="cuda", dtype=torch.int64), K // tile_k
    try:
        for _ in range(3):
            kernel = timed_matmul[GRID](
                a, w, out, log, m, n, steps, tile_m, tile_n, tile_k, num_warps=warps, num_stages=stages
            )
    except OutOfResources:
        return None
    loop, epilogue, _ = log.double().median(dim=0).values.tolist()
    return round(loop / steps), round(epilogue), kernel.n_regs, kernel.n_spills, kernel.metadata.shared


def main():
    """Compile on every core, then measure one at a time."""
    every = itertools.product(SIDES, SIDES[1:], DEPTHS, STAGES, WARPS)
    configs = [
        c for c in every if (c[0] + c[1]) * c[2] * 2 * (c[3] - 1) < 228 * 1024 and c[0] * c[1] <= 8192 * c[4]
    ]
    with multiprocessing.get_context("spawn").Pool(12) as pool:
        pool.map(probe, configs, chunksize=4)
    print("tile_m,tile_n,tile_k,stages,warps,step_cycles,epilogue_cycles,regs,spills,shared_bytes")
    for config in configs:
        if figures := probe(config):
            print(*config, *figures, sep=",")


if __name__ == "__main__":
    main()
