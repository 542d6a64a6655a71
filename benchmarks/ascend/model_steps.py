"""Score `model` against the whole steps that Ascend/msmodeling publishes. Nothing is fitted to them.

    python benchmarks/ascend/model_steps.py TABLE CONFIGS

CONFIGS has a folder for each model, such as Qwen--Qwen3-8B, with its config.json. Kimi-K2.5 was served
with a draft model, so give its config one draft layer. docs/accuracy.md sums up what this prints.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean
from typing import Any

import cubevec

# The smaller A3 die has no chip file. Its name gives its peak, which 20 cubes reach at this clock.
SMALL_DIE = {"chip.cores.cube.count": 20, "chip.cores.vector.count": 40, "chip.clock_mhz": 1710}
CHIPS: dict[str, dict[str, Any]] = {
    "ATLAS_800_A2_376T_64G": {"chip": "ascend-910b1"},
    "ATLAS_800_A3_752T_128G_DIE": {"chip": "ascend-a3"},
    "ATLAS_800_A3_560T_128G_DIE": {"chip": "ascend-a3"} | SMALL_DIE,
}
FORMATS = {
    "DISABLED": {"w_dtype": "bf16", "a_dtype": "bf16"},
    "W8A8": {"w_dtype": "w8a8"},
    "W4A8": {"w_dtype": "w8a8", "experts": "w4a8"},
}


def step_us(row: dict[str, str], configs: Path) -> float:
    tp, ep, q_len, drafts = (int(row[key]) for key in ("tp", "ep", "q_len", "mtp"))
    is_decode = row["phase"] == "decode"
    return cubevec.model(
        configs / row["model"].replace("/", "--"),
        batch=int(row["queries"]),
        q_len=q_len,
        kv_len=int(row["context_len"]) + q_len,
        tp=tp,
        dp=int(row["world"]) // tp,
        ep=ep,
        draft_tokens=drafts or None,
        expert_exchange="low_latency" if is_decode and ep > 1 else "all_to_all",
        fuse=True,
        **CHIPS[row["device"]] | FORMATS[row["linear_quant"].partition("_")[0]],
    ).time_us


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("configs", type=Path)
    arguments = parser.parse_args()
    print("| step | measured ms | cubevec | Huawei's estimator |\n|---|--:|--:|--:|")
    errors = []
    for row in csv.DictReader(arguments.table.read_text(encoding="utf-8").splitlines()):
        if row["images"]:  # `model` has no vision tower
            continue
        measured_us = float(row["time_us"])
        both_us = step_us(row, arguments.configs), float(row["tensorcast_predicted_us"])
        errors.append([each / measured_us - 1 for each in both_us])
        print(
            f"| {row['case']} | {measured_us / 1e3:,.1f} | {errors[-1][0]:+.0%} | {errors[-1][1]:+.0%} |",
            flush=True,
        )
    ours, theirs = (fmean(map(abs, column)) for column in zip(*errors, strict=True))
    print(f"| mean of {len(errors)} | | {ours:.1%} | {theirs:.1%} |")


if __name__ == "__main__":
    main()
