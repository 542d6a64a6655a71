"""What MXFP4's upcast in registers costs against block FP8, by source line.

python workloads/programs/upcast_study.py > reports/mxfp4-by-line/report.md
"""

import sys
from pathlib import Path

import cubevec

KERNELS = Path(__file__).with_name("triton_kernels.py")
FUNCTIONS = ("mxfp4_as_fp8_matmul", "fp8_block_matmul")
SHAPES = {
    "Decode": {"m": 16, "n": 5120, "k": 8192, "bm": 16, "bn": 32},
    "Prefill": {"m": 2000, "n": 6144, "k": 5120, "bm": 128, "bn": 128, "warps": 8},
}
WORTH_SHOWING = 0.02


def section(title: str, keys: dict[str, int]) -> list[str]:
    """Both kernels with the same sizes and tiles."""
    narrow, wide = (cubevec.run(f"{KERNELS}:{name}", chip="h100-sxm", **keys) for name in FUNCTIONS)
    text = [
        f"## {title}\n",
        f"With {' '.join(f'{key}={value}' for key, value in keys.items())}, MXFP4 takes {narrow.time_us:.0f} us and "
        f"block FP8 {wide.time_us:.0f} us, a ratio of {narrow.time_us / wide.time_us:.2f}. They read "
        f"{narrow.hbm_read_bytes / 1e6:.0f} and {wide.hbm_read_bytes / 1e6:.0f} MB from HBM, "
        f"and are bound by `{narrow.bound}` and `{wide.bound}`.\n",
    ]
    for name, result in zip(FUNCTIONS, (narrow, wide), strict=True):
        lines = (line for line in result.kernels[0].lines if line.share >= WORTH_SHOWING)
        listing = [
            f"{line.share * result.time_us:6.1f} us  {line.line:4}  {line.text.strip()}" for line in lines
        ]
        text += [f"`{name}`:\n", "```", *listing, "```\n"]
    return text


def report() -> str:
    """The whole page, in Markdown."""
    text = [
        "# What an upcast in registers costs, by line\n",
        "An H100 cannot multiply 4-bit weights. One kernel in `workloads/programs/triton_kernels.py` turns MXFP4 into "
        "FP8 in registers, and another reads block FP8 as it is stored. MXFP4 has about half the bytes, so it wins "
        "only if unpacking them costs less than reading the other half. These are simulated times; "
        "[accuracy](../../docs/accuracy.md) has the error of both kernels against a real H100.\n",
    ]
    return "\n".join(text + [line for title, keys in SHAPES.items() for line in section(title, keys)])


if __name__ == "__main__":
    sys.stdout.write(report())
