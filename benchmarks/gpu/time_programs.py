"""Time the rows of a table of programs on a GPU, and write the table again with what was measured.

    python time_programs.py FILE.py TABLE.csv OUT.csv [--eager TRACE_FOLDER]

A time is the sum of the call's kernels, copies and memsets, as CUPTI reports them: the median of five calls, then the
mean of two passes. L2 is flushed by a read before each call, except with --eager, which also keeps each row's trace.
"""

import argparse
import csv
import gc
import importlib
import multiprocessing
import sys
from ast import literal_eval
from functools import partial
from pathlib import Path
from statistics import mean, median

import torch
from torch.profiler import ProfilerActivity, profile

FLUSH_BYTES, WARM_UP_CALLS, CALLS, PASSES = 256 * 2**20, 3, 5, 2


def prepared(file, row):
    """The row's call, once it has been compiled and warmed up."""
    sys.path.insert(0, str(file.parent))
    torch.set_default_device("cuda")
    keys = {key: literal_eval(value) for key, value in (pair.split("=") for pair in row["keys"].split())}
    call = getattr(importlib.import_module(file.stem), row["function"])(**keys)
    for _ in range(WARM_UP_CALLS):
        call()
    torch.cuda.synchronize()
    return call


def fault(file, row):
    """Why the row does not run, if it does not."""
    try:
        prepared(file, row)
    except Exception as error:
        return repr(error)[-300:]
    return None


def device_us(call, flush):
    """Of one call."""
    flush.sum()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as recorded:
        call()
        torch.cuda.synchronize()
    return sum(event.device_time for event in recorded.events() if not event.is_user_annotation)


def measured(file, row, traces):
    """The row with its figures."""
    gc.collect()
    call, flush = prepared(file, row), torch.zeros(0 if traces else FLUSH_BYTES // 4)
    passes = [median(device_us(call, flush) for _ in range(1 if traces else CALLS)) for _ in range(PASSES)]
    row = row | {"time_us": round(mean(passes), 2), "spread": round(max(passes) / min(passes) - 1, 3)}
    if traces:
        torch.cuda.reset_peak_memory_stats()
        with profile(record_shapes=True) as recorded:
            call()
            torch.cuda.synchronize()
        name = "-".join([row["function"], *row["keys"].replace("=", "").split()])
        recorded.export_chrome_trace(str(traces / f"{name}.json.gz"))
        row["peak_bytes"] = torch.cuda.max_memory_allocated()
    return row


def main():
    """Compile on every core, then measure one row at a time."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("file", "table", "out", "--eager"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    rows = list(csv.DictReader(arguments.table.read_text().splitlines()))
    with multiprocessing.get_context("spawn").Pool(1 if arguments.eager else 12) as pool:
        faults = pool.map(partial(fault, arguments.file), rows, chunksize=1)
    with arguments.out.open("w", newline="", buffering=1) as out:
        columns = [
            "chip",
            "function",
            "keys",
            "time_us",
            "spread",
            *(["peak_bytes"] if arguments.eager else []),
        ]
        writer = csv.DictWriter(out, columns, lineterminator="\n")
        writer.writeheader()
        for row, reason in zip(rows, faults, strict=True):
            if reason:
                print(row["function"], row["keys"], reason, flush=True)
            else:
                writer.writerow(measured(arguments.file, row, arguments.eager))


if __name__ == "__main__":
    main()
