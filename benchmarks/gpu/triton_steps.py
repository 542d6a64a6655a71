"""Cycles for one K step of a Triton matmul on Hopper, for small and large tiles, with its operands in L2.

    python triton_steps.py > steps.csv

Eight blocks run, each alone on an SM, so a step takes only what its own instructions and waits take.
"""

import itertools
import multiprocessing

import torch
from triton.runtime.errors import OutOfResources
from triton_loop import time_loop

SIDES, DEPTHS, STAGES, WARPS = (16, 32, 64, 128, 256), (32, 64, 128, 256), (2, 3, 5), (4, 8)
GRID, K = (2, 4), 8192


def probe(config):
    """Cycles a step, cycles of the epilogue, registers, spills and shared memory; None if it does not fit."""
    tile_m, tile_n, tile_k, stages, warps = config
    shape, steps = (GRID[0] * tile_m, GRID[1] * tile_n, K), K // tile_k
    try:
        kernel, loop, epilogue, _ = time_loop(shape, (tile_m, tile_n, warps), tile_k, stages, torch.bfloat16)
    except OutOfResources:
        return None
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
