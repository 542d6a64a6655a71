"""Seeded random cases on Ascend chips, small enough for the SimPy engine."""

import random

from cubevec.errors import BufferOverflowError
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower


def random_settings(rng):
    chip = rng.choice(["atlas-300i-a2", "ascend-910b1", "ascend-950pr"])
    settings = {"chip": chip, "n": rng.randint(1, 700), "k": rng.randint(1, 1100)}
    if rng.random() < 0.3:
        settings |= {
            "op": "grouped_matmul",
            "group_counts": [rng.choice([0, 1, 7, 40, 130]) for _ in range(4)] + [3],
        }
    else:
        settings["m"] = rng.randint(1, 300)
    pipeline = rng.choice(["native", "serial", "overlapped"] + ["fused"] * (chip == "ascend-950pr"))
    if pipeline == "native":
        settings["a_dtype"] = settings["w_dtype"] = rng.choice(["bf16", "fp16", "fp32", "int8"])
    else:
        settings["w_dtype"] = rng.choice(["fp8_block", "int4_g128", "int4_g32", "int8"])
    choices = {
        "w_layout": ["nk", "kn", "nz"],
        "l2": ["cold", "warm"],
        "tile_m": [16, 48, 128],
        "tile_n": [64, 80, 256],
        "tile_k": [64, 96, 128],
        "l0_n": [32, 64],
        "stages": [1, 2],
        "order": ["row", "column", "banded", "swizzle_m", "swizzle_n", "diagonal"],
        "band": [1, 2, 3],
        "cores": [1, 3, 7],
        "preload": [True, False],
        "shuffle_k": [True, False],
        "unit_flag": [True, False],
        "l2_bypass": [["w"], ["out"]],
        "chip.l2.size_mib": [0.25, 1],
    }
    if pipeline == "serial":
        choices |= {"dequant_rows": [24, 128], "dequant_cols": [96, 512], "dequant_order": ["row", "column"]}
    settings |= {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}
    splitting = rng.choice([{}, {"split_k": 3}, {"stream_k": True}, {"cast_on": "vector"}])
    return settings | splitting | {"pipeline": pipeline}


def random_job(seed):
    """A job whose tiles fit, and its Program and schedule."""
    rng = random.Random(seed)
    while True:
        job = load_job(random_settings(rng))
        try:
            return job, *lower(job.case, job.chip, suggest_fit=False)
        except BufferOverflowError:
            continue
