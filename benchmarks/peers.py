"""cubevec against the peers on PyPI, each in its own environment and under caps on CPU time and memory.

Goals: on the two LLM shapes, a case takes a twentieth of the fastest peer's time; no whole run is slower.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import compile_engine, print_heading, print_row, process_cost

PEERS = {
    "msopmodeling": ["msopmodeling==1.0.9"],
    "zigzag-dse": ["zigzag-dse==3.10.0"],
    "scalesim": ["scalesim==3.0.0", "numpy<2.4"],
}
SHAPES = ((512, 512, 512), (4096, 4096, 4096), (16, 5120, 25600), (4096, 5120, 25600))
ONE_CASE = Path(__file__).resolve().parent / "peers" / "one_case.py"


def python_of(peer, folder):
    """The Python of the peer's environment, which is made if it is missing."""
    python = folder.absolute() / peer / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peer]], check=True)
    return python


def measure(python, tool, shape, options):
    """Its cost, and its CPU times after start-up and at the end, as far as it got."""
    with tempfile.TemporaryDirectory() as folder:
        cost = process_cost(
            [python, ONE_CASE, tool, *map(str, shape)], options.cpu_s, options.memory_gb, folder
        )
    return cost, [float(text) for text in re.findall(r"^CPU_S (\S+)$", cost.out, re.MULTILINE)]


def case_text(cost, marks_s, options):
    if len(marks_s) == 2:
        return f"{marks_s[1] - marks_s[0]:.3g}"
    if "MemoryError" in cost.err:
        return f"over {options.memory_gb:g} GB"
    if cost.cpu_s >= options.cpu_s - 1:
        return f"over {options.cpu_s} s"
    sys.exit(f"it failed for another reason than a cap:\n{cost.out[-2000:]}{cost.err[-2000:]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="a folder for the peers' environments")
    parser.add_argument("--only", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--cpu-s", type=int, default=60)
    parser.add_argument("--memory-gb", type=float, default=2)
    options = parser.parse_args()
    compile_engine()
    pythons = {"cubevec": sys.executable} | {
        peer: python_of(peer, options.environments) for peer in options.only
    }
    if "msopmodeling" in pythons:
        pythons["msopmodeling-theoretical"] = pythons["msopmodeling"]
    for tool, python in pythons.items():  # the first run compiles bytecode
        measure(python, tool, (32, 32, 32), options)
    print_heading("m x n x k", "tool", "start-up, CPU s", "case, CPU s", "whole run, CPU s", "wall s", "MB")
    for shape in SHAPES:
        for tool, python in pythons.items():
            cost, marks_s = measure(python, tool, shape, options)
            case = case_text(cost, marks_s, options)
            if tool == "cubevec":
                cost = measure(python, "cubevec-command", shape, options)[0]
            whole = (
                (f"{cost.cpu_s:.2f}", f"{cost.wall_s:.2f}", f"{cost.peak_mb:.0f}")
                if len(marks_s) == 2
                else ("",) * 3
            )
            print_row("x".join(map(str, shape)), tool, f"{marks_s[0]:.2f}", case, *whole)
