"""The waits that matter most, beside the first release's, in CPU time with a warm engine and no stored results.

    python benchmarks/speed.py [--repeats N]

The two sides of each ratio take turns, and each counts with its fastest run.
"""

import argparse
import json
import sys
import tempfile

from measure import print_heading, print_row, process_cost
from released import FIRST_RELEASE, ROOT, environment, tree_of

IMPORTS = ["-c", "import numpy, yaml, typer, rich.table; from pydantic import BaseModel"]
FUSED = "--chip h100-sxm --set w_dtype=fp8_block --set pipeline=fused --set n=7168 --set k=18432"
RUN = "run --chip ascend-910b3 --set m=4096 --set n=4096 --set k=4096"
JOBS = {
    "`sweep` of m=1..200": f"sweep {FUSED} --vary m=1..200 --json --store STORE",
    "`tune` at m=24": f"tune {FUSED} --set m=24 --json --store STORE",
    "`model DeepSeek-R1`": "model DeepSeek-R1 --chip ascend-a3 --batch 512 --dp 32 --ep 32 --json",
}


def command(line):
    return ["-m", "cubevec", *line.split()]


def cost(tree, arguments):
    """With an empty store."""
    with tempfile.TemporaryDirectory() as store:
        filled = [store if argument == "STORE" else argument for argument in arguments]
        result = process_cost([sys.executable, *filled], variables=environment(tree))
    if result.status:
        sys.exit(result.err)
    return result


def fastest(sides, repeats):
    rounds = [[cost(*side) for side in sides] for _ in range(repeats)]
    return [min(costs, key=lambda each: each.cpu_s) for costs in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    trees = (tree_of(FIRST_RELEASE), ROOT)
    for tree in trees:  # compiles the engine, and Python's own bytecode
        cost(tree, command(f"{RUN} --engine compiled"))
    print_heading("job", f"{FIRST_RELEASE}, CPU s", "now, CPU s", "ratio", "target")
    old, new, imports = fastest([*((tree, command(RUN)) for tree in trees), (ROOT, IMPORTS)], 5 * repeats)
    ratio = f"{new.cpu_s / imports.cpu_s:.2f}x the {imports.cpu_s:.2f} s of the imports"
    print_row("`run`, 4096 cubed", f"{old.cpu_s:.2f}", f"{new.cpu_s:.2f}", ratio, "at most 1.8x")
    for name, line in JOBS.items():
        old, new = fastest([(tree, command(line)) for tree in trees], repeats)
        ratio = f"{old.cpu_s / new.cpu_s:.1f}x faster"
        if line.startswith("tune"):
            found_us = [json.loads(each.out)["candidates"][0]["time_us"] for each in (new, old)]
            ratio += "; it finds {:.2f} us against {:.2f}".format(*found_us)
        print_row(name, f"{old.cpu_s:.2f}", f"{new.cpu_s:.2f}", ratio, "3x")


if __name__ == "__main__":
    main()
