"""The cases that `replay.py` runs: seeded, and spread over every op, format, pipeline and family of chips."""

import random
from collections.abc import Callable
from typing import Any

Settings = dict[str, Any]

SPLIT_CHIPS = ["atlas-300i-a2", "ascend-910b1", "ascend-a3", "ascend-950pr"]
GPUS = ["h100-sxm", "h100-sxm", "a100-sxm", "b200", "rtx-5090", "metax-c500"]
NATIVE = ["bf16", "bf16", "fp16", "fp32", "int8", "int8_channel", "fp8_e4m3", "fp8_block", "mxfp8", "mxfp4"]
WEIGHTS = ["fp8_block", "fp8_block", "int4_g128", "int4_g32", "int8_channel", "mxfp4", "mxfp6", "nvfp4"]
RESULTS = ["fp32", "fp8_e4m3", "mxfp8", "fp8_block", "int8_channel"]
STEPS = ["scale", "bias", "residual", "relu", "gelu", "silu", "swiglu", "row_sum", "row_sum_squares", "save"]
ROWS = [1, 16, 40, 128, 300, 1024, 2000]
WIDTHS = [128, 576, 1000, 2048, 5120]
ORDERS = ["row", "column", "banded", "swizzle_m", "swizzle_n", "diagonal"]
ON_SPLIT_CHIPS = {
    "style": ["catlass", "chitu"],
    "w_layout": ["kn", "nz"],
    "tile_m": [48, 128],
    "tile_n": [80, 128],
    "tile_k": [96, 256],
    "l0_n": [64],
    "preload": [False],
    "shuffle_k": [True],
    "unit_flag": [False],
    "cores": [7, 16],
}
ON_GPUS = {
    "style": ["triton"],
    "w_layout": ["kn"],
    "tile_m": [64, 128],
    "tile_n": [64, 128],
    "tile_k": [32, 64],
    "stages": [2, 3],
    "warps": [8],
    "persistent": [True, False],
    "cluster_m": [2],
}


def _some(draw: random.Random, share: float, choices: dict[str, list[Any]]) -> Settings:
    return {key: draw.choice(values) for key, values in choices.items() if draw.random() < share}


def _product(draw: random.Random, chip: str) -> Settings:
    sizes: Settings = {"m": draw.choice(ROWS)}
    if draw.random() < 0.25:
        sizes = {"op": "grouped_matmul", "tokens": draw.choice([4, 64, 700]), "experts": 16, "top_k": 2}
    choices = (ON_SPLIT_CHIPS if chip in SPLIT_CHIPS else ON_GPUS) | {"order": ORDERS, "l2": ["warm"]}
    splitting = draw.choice([{}, {}, {}, {"split_k": 3}, {"stream_k": True}, {"cast_on": "vector"}])
    stated = _some(draw, 0.3, choices) | splitting if draw.random() < 0.6 else {}
    return sizes | {"n": draw.choice(WIDTHS), "k": draw.choice(WIDTHS)} | stated


def native(draw: random.Random, chip: str) -> Settings:
    dtype = draw.choice(NATIVE)
    extras = _some(draw, 0.15, {"w_sparsity": ["2:4"], "quantize_a": [True]})
    return _product(draw, chip) | {"a_dtype": dtype, "w_dtype": dtype} | extras


def quantised(draw: random.Random, chip: str) -> Settings:
    pipeline = draw.choice([None, "serial", "overlapped" if chip in SPLIT_CHIPS else "fused", "fused"])
    rare = {"transpose_weights": ["every_call"], "dequant_cols": [256], "a_dtype": ["int8", "mxfp8"]}
    types = {"w_dtype": draw.choice(WEIGHTS), "pipeline": pipeline}
    return _product(draw, chip) | types | _some(draw, 0.12, rare)


def epilogue(draw: random.Random, chip: str) -> Settings:
    choices = {"fuse_epilogue": [False], "out_dtype": RESULTS, "w_dtype": WEIGHTS}
    return (
        _product(draw, chip)
        | {"epilogue": draw.sample(STEPS, draw.randint(1, 3))}
        | _some(draw, 0.3, choices)
    )


def dequant(draw: random.Random, chip: str) -> Settings:
    choices = {"dequant_rows": [24, 128], "dequant_cols": [128, 512], "dequant_order": ["column"]}
    sizes = {"n": draw.choice(WIDTHS), "k": draw.choice(WIDTHS), "w_layout": draw.choice(["nk", "kn", "nz"])}
    return {"op": "dequant", "w_dtype": draw.choice(WEIGHTS)} | sizes | _some(draw, 0.4, choices)


def row_wise(draw: random.Random, chip: str) -> Settings:
    sizes = {"m": draw.choice(ROWS), "n": draw.choice([128, 2048, 7168, 65536])}
    quantizing = sizes | _some(draw, 0.4, {"out_dtype": RESULTS})
    return draw.choice(
        [
            sizes | {"op": "cast", "a_dtype": "fp32"},
            sizes | {"op": "rope"},
            sizes | {"op": "quantize", "out_dtype": draw.choice(RESULTS)},
            quantizing | {"op": "rmsnorm", "residual": draw.random() < 0.5},
            *(quantizing | {"op": op} for op in ("add", "swiglu", "kv_write")),
            *(sizes | {"op": op, "top_k": 4} for op in ("moe_dispatch", "moe_combine")),
            {"op": "moe_route", "m": sizes["m"], "experts": 64, "top_k": 4},
        ]
    )


def attention(draw: random.Random, chip: str) -> Settings:
    heads = {"heads": 16, "kv_heads": draw.choice([2, 16]), "head_dim": draw.choice([64, 128])}
    prefill = heads | {"q_len": draw.choice([200, 1024, 2048]), "causal": draw.random() < 0.6}
    decode = {"batch": draw.choice([1, 32]), "q_len": 1, "kv_len": draw.choice([1000, 8192])}
    cache = _some(draw, 0.25, {"kv_dtype": ["fp8_e4m3", "int8_channel"]})
    return draw.choice(
        [
            {"op": "attention"} | prefill | cache | _some(draw, 0.2, {"window": [256], "tile_n": [64]}),
            {"op": "attention"} | heads | decode | cache,
            {"op": "attention_backward"} | prefill,
            {"op": "mla_decode", "heads": draw.choice([16, 128])}
            | decode
            | cache
            | _some(draw, 0.2, {"top_k": [512]}),
            {"op": "sparse_index"} | decode,
        ]
    )


def collective(draw: random.Random, chip: str) -> Settings:
    ranks = {"ranks": draw.choice([2, 8, 16])}
    if draw.random() < 0.4:
        op = draw.choice(["matmul_all_reduce", "matmul_reduce_scatter", "all_gather_matmul"])
        return ranks | {
            "op": op,
            "m": draw.choice([512, 4096]),
            "n": 2048,
            "k": 2048,
            "chunks": draw.choice([1, 2, 4]),
        }
    op = draw.choice(["all_reduce", "all_gather", "reduce_scatter", "all_to_all"])
    return ranks | {"op": op, "bytes": 2 ** draw.choice([14, 20, 25])}


FAMILIES: dict[Callable[[random.Random, str], Settings], int] = {
    native: 100,
    quantised: 120,
    epilogue: 60,
    dequant: 30,
    row_wise: 80,
    attention: 90,
    collective: 40,
}


def cases() -> list[tuple[str, Settings]]:
    """Each case with the name of its family. Some are refused, which is compared too."""
    drawn = []
    for family, count in FAMILIES.items():
        draw = random.Random(family.__name__)
        for number in range(count):
            chip = draw.choice(GPUS if number % 2 else SPLIT_CHIPS)
            drawn.append((family.__name__, {"chip": chip} | family(draw, chip)))
    return drawn
