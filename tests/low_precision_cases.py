"""Seeded random products with every format, pipeline and epilogue, small enough to execute."""

import random

from cubevec.errors import InputError
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower

ASCEND = ["atlas-300i-a2", "ascend-950pr"]
GPUS = ["h100-sxm", "a100-sxm", "b200", "rtx-5090", "metax-c500"]
ODD_FORMATS = [
    {"element": "int8", "scale": "fp32", "zero_point": True},
    {"element": "int8", "scale": "fp16", "block_rows": 48},
    {"element": "fp8_e4m3", "scale": "fp32", "block_rows": 24, "block_cols": 40},
]
WEIGHTS = ["fp8_block", "int4_g128", "int4_g32", "int8", "int8_channel", "mxfp4", "mxfp6", "mxint8", "nvfp4"]
PAIRS = [
    *[(name, name) for name in ("bf16", "fp16", "fp32", "int8", "int8_channel", "int4_channel", "fp8_e4m3")],
    *[(name, name) for name in ("fp8_block", "mxfp8", "mxfp4", "nvfp4")],
    *[("bf16", weights) for weights in WEIGHTS + ODD_FORMATS],
    *[("int8", weights) for weights in ("int4", "int4_channel", "int4_g128", ODD_FORMATS[1])],
    ("mxfp8", "mxfp6"),
    ("fp8_e4m3", "mxfp4"),
    ("int4_g128", "bf16"),
]
STEPS = ["scale", "bias", "residual", "relu", "gelu", "silu", "swiglu", "row_sum", "row_sum_squares", "save"]
ANYWHERE = {
    "w_layout": ["nk", "kn"],
    "order": ["row", "column", "banded", "swizzle_m", "swizzle_n"],
    "pipeline": ["serial", "overlapped", "fused"],
    "stages": [1, 2, 3],
    "cores": [2, 4, 6],
    "fuse_epilogue": [True, False],
}
ON_ASCEND = {
    "w_layout": ["nk", "kn", "nz"],
    "tile_m": [16, 48, 128],
    "tile_n": [64, 80, 256],
    "tile_k": [64, 96, 128],
    "l0_n": [32, 64],
    "l0_m": [16],
    "preload": [True, False],
    "shuffle_k": [True, False],
    "unit_flag": [True, False],
    "dequant_rows": [24, 128],
    "dequant_cols": [96, 512],
    "panel_k": [96, 256],
}
ON_GPUS = {
    "style": ["cublas", "triton"],
    "tile_m": [16, 64, 128],
    "tile_n": [32, 64, 128],
    "tile_k": [32, 64, 128],
    "persistent": [True, False],
}
RARELY = {
    "quantize_a": [True],
    "w_sparsity": ["2:4"],
    "upcast": ["bf16", "fp16", "auto"],
    "out_dtype": ["fp32", "fp16", "fp8_e4m3", "mxfp8", "nvfp4", "fp8_block", "int8_channel", "int4_g128"],
    "transpose_weights": ["every_call"],
    "cluster_m": [2],
    "cluster_n": [2],
}


def random_settings(rng):
    chip = rng.choice(rng.choice([ASCEND, GPUS]))
    settings = {"chip": chip, "n": 2 * rng.randint(1, 170), "k": rng.randint(1, 600)}
    if rng.random() < 0.35:
        counts = [rng.choice([0, 1, 7, 40, 130]) for _ in range(3)] + [3]
        settings |= {"op": "grouped_matmul", "group_counts": counts, "m": sum(counts) + rng.choice([0, 5])}
    else:
        settings["m"] = rng.randint(1, 200)
    settings["a_dtype"], settings["w_dtype"] = rng.choice(PAIRS)
    if rng.random() < 0.5:
        settings["epilogue"] = rng.sample(STEPS, rng.randint(1, 3)) + ["discard"] * (rng.random() < 0.2)
    for choices, share in ((ANYWHERE | (ON_ASCEND if chip in ASCEND else ON_GPUS), 0.4), (RARELY, 0.25)):
        settings |= {key: rng.choice(values) for key, values in choices.items() if rng.random() < share}
    return settings | rng.choice([{}, {}, {"split_k": 3}, {"stream_k": True}, {"cast_on": "vector"}])


def random_product(seed):
    """A job that its chip accepts, and its Program and schedule."""
    rng = random.Random(seed)
    while True:
        try:
            job = load_job(random_settings(rng))
            return job, *lower(job.case, job.chip, suggest_fit=False)
        except InputError:
            continue
