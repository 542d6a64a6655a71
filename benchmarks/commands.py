"""Whole commands, from a cold process: time and peak memory beside their targets. Nothing is reused."""

import argparse
import tempfile

from measure import compile_engine, cubevec_cost, print_heading, print_row

ATLAS, H100 = "atlas-300i-a2", "h100-sxm"
QWEN3_32B = {"qkv": (10240, 5120), "o": (5120, 8192), "gate_up": (51200, 5120), "down": (5120, 25600)}


def show(name, target, cost):
    print_row(name, f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}", f"{cost.peak_mb:.0f}", target)


def runs():
    def fastest(*arguments, **settings):
        return min((cubevec_cost(*arguments, **settings) for _ in range(3)), key=lambda cost: cost.cpu_s)

    show("`--help`", "at once", fastest("--help"))
    show("`run` 512-cubed", "", fastest("run", chip=ATLAS, m=512, n=512, k=512))
    prefill = fastest("run", chip=ATLAS, m=4096, n=5120, k=25600, w_dtype="fp8_block", pipeline="serial")
    show("`run` 4096x5120x25600 FP8 `serial`", "3 s, 400 MB", prefill)
    show("`explain` 16x5120x25600 FP8", "", cubevec_cost("explain", "qwen3-32b-down-row", "--no-store"))


def sweeps():
    grid = ["--vary=m=1,2,4,8,12,16,24,32,48,64", "--vary=n=2560..25600:2560", "--vary=k=2560..25600:2560"]
    for chip in (ATLAS, H100):
        with tempfile.TemporaryDirectory() as store:
            cost = cubevec_cost("sweep", *grid, "--json", f"--store={store}", chip=chip, w_dtype="fp8_block")
        show(f"`sweep` of 1,000 FP8 decode shapes, {chip}", "60 s", cost)


def tunes(projections):
    for chip in (ATLAS, H100):
        for m, target in ((16, "10 s"), (4096, "60 s")):
            for name in projections:
                n, k = QWEN3_32B[name]
                with tempfile.TemporaryDirectory() as store:
                    cost = cubevec_cost(
                        "tune", f"--store={store}", chip=chip, m=m, n=n, k=k, w_dtype="fp8_block"
                    )
                show(f"`tune` Qwen3-32B FP8 {name}, m={m}, {chip}", target, cost)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["run", "sweep", "tune"])
    parser.add_argument("--projections", nargs="+", choices=QWEN3_32B, default=["down"])
    options = parser.parse_args()
    compile_engine()
    print_heading("command", "wall s", "CPU s", "MB, largest process", "target")
    for part, measure in {"run": runs, "sweep": sweeps, "tune": lambda: tunes(options.projections)}.items():
        if options.only in (None, part):
            measure()
