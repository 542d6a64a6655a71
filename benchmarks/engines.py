"""Instructions a second of both engines, on the same Programs and with the full memory model.

Targets: 10 million a second compiled, and 50 times SimPy. Times are CPU times of the engine alone.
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

if __name__ == "__main__":
    print_heading("case", "instructions", "compiled, million/s", "SimPy, million/s", "ratio")
    for name, settings in CASES.items():
        job = load_job(settings)
        program = lower(job.case, job.chip).program
        compiled_s = least_cpu_s(partial(run_program, program, job.chip, "compiled"), repeats=7)
        simpy_s = least_cpu_s(partial(run_program, program, job.chip, "simpy"), repeats=1)
        millions = program.instructions / 1e6
        rates = f"{millions / compiled_s:.1f}", f"{millions / simpy_s:.2f}"
        print_row(name, f"{program.instructions:,}", *rates, f"{simpy_s / compiled_s:.0f}x")
