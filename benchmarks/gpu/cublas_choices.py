"""Which kernel cuBLAS picks for random shapes on an NVIDIA GPU, and how long it takes with a cold L2.

    python cublas_choices.py 500 > choices.csv

`cubevec validate` reads the table. A Hopper kernel's name holds its tile (n by m), its K step, its stages
and its cluster: nvjet_sm90_tst_192x8_64x8_4x1.
"""

import csv
import math
import random
import statistics
import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile

REPEATS = 3
FLUSH_BYTES = 256 * 2**20


def log_uniform(low, high):
    """An integer between the two, every factor of two as likely as any other."""
    return int(math.exp(random.uniform(math.log(low), math.log(high))))


def matmul_call(m, n, k, dtype):
    """A function that multiplies random operands of that shape."""
    a, w = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n))
    if dtype == "bf16":
        return lambda: torch.mm(a, w.T)
    a, w, one = a.to(torch.float8_e4m3fn), w.to(torch.float8_e4m3fn), torch.ones((), device="cuda")
    return lambda: torch._scaled_mm(a, w.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)


def cold_kernels(call, flush):
    """The (name, microseconds) of each kernel of one call."""
    flush.sum()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        call()
        torch.cuda.synchronize()
    return [(event.name, event.device_time) for event in profiler.events() if event.device_time]


def main(count):
    """Print the table."""
    random.seed(5)
    flush = torch.zeros(FLUSH_BYTES // 4, device="cuda")
    table = csv.writer(sys.stdout)
    table.writerow(["op", "m", "n", "k", "a_dtype", "w_dtype", "time_us", "kernels"])
    for index in range(count):
        m, n, k = log_uniform(1, 12000), log_uniform(4, 375) * 64, log_uniform(4, 375) * 64
        dtype = "bf16" if index % 3 else "fp8_e4m3"
        call = matmul_call(m, n, k, dtype)
        call()
        runs = [cold_kernels(call, flush) for _ in range(REPEATS)]
        time_us = statistics.median(sum(us for _, us in run) for run in runs)
        names = " ".join(name.removeprefix("void ").partition("<")[0] for name, _ in runs[0])
        table.writerow(["matmul", m, n, k, dtype, dtype, round(time_us, 2), names])
        time.sleep(0.01)  # short bursts keep the board below its power limit


if __name__ == "__main__":
    main(int(sys.argv[1]))
