"""Instructions a second of both engines, on the same Programs and with the full memory model.

Each case runs whole and with a quarter of its k. The rate is the extra instructions over the extra CPU time,
so it leaves out what a run costs to set up and to read out.

Targets: 10 million a second compiled, and 50 times SimPy.
"""

from functools import partial

from measure import least_cpu_s, print_heading, print_row

from cubevec.engine.driver import run_program
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower

DOWN = {"n": 5120, "k": 25600}
FP8_SERIAL = {"w_dtype": "fp8_block", "pipeline": "serial"}
CASES = {
    "Atlas 300I A2, 16x5120x25600 FP8 serial": {"chip": "atlas-300i-a2", "m": 16, **DOWN, **FP8_SERIAL},
    "Atlas 300I A2, 4096-cubed": {"chip": "atlas-300i-a2", "m": 4096, "n": 4096, "k": 4096},
    "H100, 16x5120x25600 FP8 fused": {"chip": "h100-sxm", "m": 16, **DOWN, "w_dtype": "fp8_block"},
    "H100, 4096-cubed": {"chip": "h100-sxm", "m": 4096, "n": 4096, "k": 4096},
}


def lowered(settings):
    job = load_job(settings)
    return lower(job.case, job.chip).program, job.chip


def millions_a_second(small, large, chip, engine, repeats):
    """The two sizes take turns, so that a busy spell of the machine does not fall on one alone."""
    runs = [partial(run_program, program, chip, engine) for program in (small, large)]
    rounds = [[least_cpu_s(run, repeats=1) for run in runs] for _ in range(repeats)]
    small_s, large_s = map(min, zip(*rounds, strict=True))
    return (large.instructions - small.instructions) / (large_s - small_s) / 1e6


if __name__ == "__main__":
    print_heading("case", "extra instructions", "compiled, million/s", "SimPy, million/s", "ratio")
    for name, settings in CASES.items():
        small, chip = lowered(settings | {"k": settings["k"] // 4})
        large, _ = lowered(settings)
        compiled = millions_a_second(small, large, chip, "compiled", repeats=100)
        simpy = millions_a_second(small, large, chip, "simpy", repeats=2)
        extra = large.instructions - small.instructions
        print_row(name, f"{extra:,}", f"{compiled:.1f}", f"{simpy:.2f}", f"{compiled / simpy:.0f}x")
