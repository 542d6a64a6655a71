"""The default search against the exhaustive one, on small varied cases. Target: within 2% on each."""

import argparse
import statistics

from measure import print_heading, print_row

import cubevec
from cubevec.importers.case_file import parse_assignments

CASES = (
    "chip=atlas-300i-a2 m=1 n=4096 k=1024",
    "chip=atlas-300i-a2 m=16 n=1280 k=2048",
    "chip=atlas-300i-a2 m=16 n=256 k=8192",
    "chip=atlas-300i-a2 m=24 n=1000 k=300",
    "chip=atlas-300i-a2 m=16 n=384 k=384 w_dtype=fp8_block",
    "chip=atlas-300i-a2 m=8 n=2048 k=1024 w_dtype=fp8_block pipeline=serial split_k=1 stages=2",
    "chip=atlas-300i-a2 m=2048 n=2048 k=1024 tile_m=128 stages=2 chip.l2.size_mib=4",
    "chip=ascend-910b1 m=128 n=384 k=256",
    "chip=ascend-910b1 m=16 n=2048 k=1024 a_dtype=int8 w_dtype=int8 w_layout=nz",
    "chip=ascend-910b1 m=16 n=3072 k=768 w_layout=kn l2=warm",
    "chip=ascend-910b1 m=16 n=1536 k=512 w_dtype=int4_g128 pipeline=overlapped stages=2 split_k=1",
    "chip=ascend-910b1 op=grouped_matmul group_counts=[30,0,3,17,1] n=768 k=512",
    "chip=ascend-910b4 m=1024 n=16 k=1024 a_dtype=fp32 w_dtype=fp32",
    "chip=ascend-950pr m=16 n=1024 k=512 w_dtype=int4_g128 pipeline=fused",
    "chip=ascend-910b1 op=dequant n=2048 k=4096 w_dtype=fp8_block",
    "chip=h100-sxm m=16 n=1024 k=256",
    "chip=h100-sxm m=16 n=128 k=2048 a_dtype=fp8_e4m3 w_dtype=fp8_e4m3 tile_k=128 stages=4",
    "chip=h100-sxm m=512 n=1024 k=256 style=triton stages=3",
    "chip=h100-sxm m=16 n=2048 k=256 w_dtype=fp8_block style=triton",
    "chip=h100-sxm op=grouped_matmul tokens=16 experts=16 top_k=2 n=768 k=256 style=triton",
    "chip=h100-sxm m=2048 n=2560 k=256 tile_m=128 tile_k=64 stages=4",
    "chip=a100-sxm m=16 n=768 k=256",
    "chip=b200 m=16 n=2048 k=256 w_dtype=int4_g128 pipeline=fused",
    "chip=h100-sxm op=attention batch=1 heads=8 kv_heads=2 q_len=512 kv_len=512 head_dim=128 causal=true split_k=1",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int)
    workers = parser.parse_args().workers
    print_heading("case", "gain over the default", "simulated", "exhaustive", "slower than its best by")
    gaps = []
    for case in CASES:
        settings = parse_assignments(case.split())
        found, best = (cubevec.tune(settings, exhaustive=each, workers=workers) for each in (False, True))
        gaps.append(found.best.time_us / best.best.time_us - 1)
        print_row(case, f"{found.best.speedup:.2f}x", found.simulated, best.simulated, f"{gaps[-1]:.2%}")
    within = sum(gap <= 0.02 for gap in gaps)
    print(f"\n{within} of {len(gaps)} within 2%; mean {statistics.mean(gaps):.2%}, worst {max(gaps):.2%}")
