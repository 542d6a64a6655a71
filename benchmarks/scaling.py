"""From 4096-cubed to 32768-cubed: time should be linear in instructions, and memory flat.

Each size runs in a process of its own. Its time is the CPU time of `cubevec.run`, after start-up.
"""

import sys
import time

from measure import compile_engine, print_heading, print_row, process_cost

SIZES = (4096, 8192, 16384, 32768)


def one_size(chip, size):
    import cubevec

    cubevec.run(chip=chip, engine="compiled", m=16, n=16, k=16)
    start = time.process_time()
    result = cubevec.run(chip=chip, engine="compiled", m=size, n=size, k=size)
    print(result.instructions, time.process_time() - start)


def every_size():
    compile_engine()
    print_heading("case", "million instructions", "CPU s", "ns an instruction", "MB")
    for chip in ("atlas-300i-a2", "h100-sxm"):
        for size in SIZES:
            cost = process_cost([sys.executable, __file__, chip, str(size)])
            if cost.status:
                sys.exit(cost.err)
            instructions, cpu_s = map(float, cost.out.split())
            figures = f"{instructions / 1e6:.1f}", f"{cpu_s:.2f}", f"{cpu_s / instructions * 1e9:.0f}"
            print_row(f"{chip}, {size}-cubed", *figures, f"{cost.peak_mb:.0f}")


if __name__ == "__main__":
    one_size(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else every_size()
