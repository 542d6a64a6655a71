"""Which kernels cuBLAS launches for the rows of a table, with their grids, registers and shared memory.

    python cublas_kernels.py TABLE > kernels.csv

The table has the columns m, n, k and a_dtype, and may have batch, a_layout and w_layout. Nothing is timed.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "tf32": torch.float32, "fp32": torch.float32}
SCALE_BLOCK = 128


def operand(batch, rows, k, dtype, along_k):
    """Batch x rows x k, stored along k or along its rows."""
    shape = (rows, k) if along_k else (k, rows)
    stored = torch.randn(*([batch] if batch > 1 else []), *shape, device="cuda", dtype=dtype)
    return stored if along_k else stored.mT


def block_scaled_call(m, n, k):
    """With a scale for each 1x128 of A and each 128x128 of W."""
    a, w = (operand(1, rows, k, torch.bfloat16, True).to(torch.float8_e4m3fn) for rows in (m, n))
    a_scales = torch.ones(k // SCALE_BLOCK, m, device="cuda").T
    w_scales = torch.ones(n // SCALE_BLOCK, k // SCALE_BLOCK, device="cuda").T
    return lambda: torch._scaled_mm(a, w.T, a_scales, w_scales, out_dtype=torch.bfloat16)


def call_for(row):
    """A function that runs the row's matmul."""
    m, n, k, batch = int(row["m"]), int(row["n"]), int(row["k"]), int(row.get("batch", 1))
    if row["a_dtype"] == "fp8_block":
        return block_scaled_call(m, n, k)
    torch.backends.cuda.matmul.allow_tf32 = row["a_dtype"] == "tf32"
    a = operand(batch, m, k, TYPES[row["a_dtype"]], row.get("a_layout") != "km")
    w = operand(batch, n, k, TYPES[row["a_dtype"]], row.get("w_layout") != "kn")
    return lambda: a @ w.mT


def launches(call):
    """The profiler's record of each kernel."""
    call()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        call()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(trace))
        return [
            event for event in json.loads(trace.read_text())["traceEvents"] if event.get("cat") == "kernel"
        ]


def main(table):
    """Print a line for each kernel of each row."""
    details = ("grid", "block", "registers per thread", "shared memory")
    rows, out = list(csv.DictReader(Path(table).read_text().splitlines())), csv.writer(sys.stdout)
    out.writerow([*rows[0], "kernel", *details])
    for row in rows:
        for event in launches(call_for(row)):
            out.writerow([*row.values(), event["name"][:160], *(event["args"].get(key) for key in details)])


if __name__ == "__main__":
    main(sys.argv[1])
