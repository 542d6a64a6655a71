"""What a row of the CUTLASS profiler, or of an Ascend profile, stands for."""

import csv

import pytest

from cubevec.importers.tables import read_table
from cubevec.ops.settings import resolve_case

GEMM = {"Provider": "CUTLASS", "Runtime": 1, "m": 4096, "n": 8192, "k": 64, "cta_m": 256, "cta_n": 64}
GEMM |= {"A": "f16:row", "B": "f16:column", "D": "f16:column", "raster_order": "along_n"}
OLD, HOPPER, BLACKWELL = "cutlass_tensorop_s16816gemm", "cutlass3x_sm90_gemm", "cutlass3x_sm100_gemm"


def row_of(folder, cells):
    with (folder / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([cells, cells.values()])
    (row,) = read_table(folder / "t.csv").rows
    if not row.failure:
        resolve_case(row.settings)
    return row


@pytest.mark.parametrize(
    ("kernel", "cells", "expected"),
    [
        (OLD, {}, {"tile_m": 64, "tile_n": 256, "swap_operands": "true", "order": "banded", "band": 8}),
        ("", {"min_cc": 80}, {"tile_m": 64}),
        (OLD, {"D": "f16:row"}, {"tile_m": 256, "swap_operands": "false", "order": "swizzle_n"}),
        (HOPPER, {"split_k_slices": 4}, {"tile_m": 256, "order": "row", "split_k": 1}),
        (HOPPER, {"raster_order": "heuristic"}, {"order": "column"}),
        (HOPPER, {"swizzle_size": 4, "cluster_m": 2}, {"order": "banded", "band": 8}),
        (HOPPER, {"swizzle_size": 8, "m": 1024}, {"band": 4}),
        (HOPPER, {"swizzle_size": 2, "raster_order": "along_m"}, {"order": "swizzle_n", "band": 2}),
        (f"{BLACKWELL}_2sm", {"cluster_m": 4}, {"tile_m": 128, "cluster_m": 4}),
        (BLACKWELL, {"swizzle_size": 8, "m": 1024}, {"order": "swizzle_m", "band": 8}),
        (
            BLACKWELL,
            {
                "A": "f8:row",
                "B": "f6:column",
                "runtime_input_datatype_a": "e5m2",
                "runtime_input_datatype_b": "e3m2",
            },
            {"a_dtype": "fp8_e5m2", "w_dtype": "fp6_e3m2"},
        ),
    ],
)
def test_cutlass_kernels(tmp_path, kernel, cells, expected):
    assert row_of(tmp_path, GEMM | {"Operation": kernel} | cells).settings.items() >= expected.items()


def test_a_cutlass_type_left_to_run_time_is_not_guessed(tmp_path):
    assert "runtime_input_datatype_a" in row_of(tmp_path, GEMM | {"A": "f8:row"}).failure


def profiled(folder, op_type, inputs, output, types="DT_BF16;DT_BF16;DT_BF16", **more):
    cells = {"Type": op_type, "Duration(us)": 1, "Input Shapes": f'"{inputs}"', "Input Data Types": types}
    return row_of(folder, cells | {"Output Shapes": f'"{output}"', "Output Data Types": "DT_BF16"} | more)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (("MatMulCommon", "8,64;32,64", "8,32"), {"op": "matmul", "m": 8, "n": 32, "k": 64}),
        (("BatchMatMulNd", "2,8,64;2,64,32", "2,8,32"), {"group_counts": "8 8", "w_layout": "kn"}),
        (("TransposeBatchMatMul", "8,2,64;2,64,32", "8,2,32"), {"group_counts": "8 8", "n": 32, "k": 64}),
        (("TransposeBatchMatMul", "2,8,64;2,64,32", "8,1,64"), {"group_counts": "8 8", "n": 32, "k": 64}),
        (("CastAiCore", "", "", "FLOAT"), {"op": "cast", "m": 1, "n": 1}),
        (("RmsNorm", "2,8,64;64", "2,8,64;2,8,1"), {"op": "rmsnorm", "m": 16, "n": 64}),
        (("AddRmsNorm", "8,64;8,64;64", "8,64"), {"residual": "true"}),
        (("SwiGlu", "8,128", "8,64"), {"op": "swiglu", "n": 64}),
        (("Add", "8,64;8,64", "8,64"), {"op": "add"}),
        (
            (
                "QuantBatchMatmulV3",
                "8,64;32,64;32,1,2;8,1,2",
                "8,32",
                "FLOAT8_E4M3FN;FLOAT4_E2M1;FLOAT8_E8M0;FLOAT8_E8M0",
            ),
            {"a_dtype": "mxfp8", "w_dtype": "mxfp4"},
        ),
        (
            ("WeightQuantBatchMatmulV2", "8,64;32,64;32,2", "8,32", "DT_BF16;DT_FLOAT4_E2M1;DT_FLOAT8_E8M0"),
            {"a_dtype": "bf16", "w_dtype": "mxfp4"},
        ),
        (
            (
                "FlashAttentionScore",
                "64,2,512;64,2,128;64,2,128;64,64",
                "2,4,64,8",
                "FLOAT16;FLOAT16;FLOAT16;BOOL",
            ),
            {"batch": 2, "heads": 4, "kv_heads": 1, "q_len": 64, "head_dim": 128, "causal": "true"},
        ),
        (
            ("IncreFlashAttention", "4,32,1,128;4,8,2048,128;4,8,2048,128", "4,32,1,128"),
            {"heads": 32, "kv_heads": 8, "q_len": 1, "kv_len": 2048},
        ),
    ],
)
def test_ascend_kernels(tmp_path, kernel, expected):
    assert profiled(tmp_path, *kernel).settings.items() >= expected.items()


@pytest.mark.parametrize(
    "kernel",
    [
        ("Cast", "", "", "UINT64"),
        ("Add", "8,64;64", "8,64"),
        ("PromptFlashAttention", "1,32,64,128;1,32,64,128;1,32,64,128", "1,32,64,128"),  # in either layout
        ("FusedInferAttentionScore", "4,32,1,128;900,8,128,128;900,8,128,128", "4,32,1,128"),  # paged
    ],
)
def test_a_kernel_that_the_shapes_do_not_settle_is_another_op(tmp_path, kernel):
    assert profiled(tmp_path, *kernel).other_op.startswith(kernel[0])


def test_a_kernel_on_the_cpu_is_another_op(tmp_path):
    row = profiled(tmp_path, "Cast", "8", "8", **{"Accelerator Core": "AI_CPU"})
    assert row.other_op == "Cast on the AI CPU"
