format_version: 1
title: What would make FP8 fast
description: The same products with a path from the vector cores to the cube, and with an FP8 cube
set: {chip: atlas-300i-a2, w_dtype: fp8_block}
text: |
  On A2, FP8 weights pass through the vector cores and global memory. At m = 16, a direct path into L1 (`fused`) brings
  Qwen3-32B's `gate` from {{ at(time_us, section='matmul', variant='talk', m=16) | .0f }} µs to
  {{ at(time_us, section='matmul', variant='direct path', m=16) | .0f }}, but overlapping through L2 already gives
  {{ at(time_us, section='matmul', variant='overlapped', m=16) | .0f }}: **the vector chain is the bound, not the path**.
  With an FP8 conversion instruction as well it takes {{ at(time_us, section='matmul', variant='direct path and conversion', m=16) | .0f }} µs,
  and with an FP8 cube {{ at(time_us, section='matmul', variant='FP8 cube', m=16) | .0f }}, against
  {{ at(time_us, section='matmul', variant='bf16', m=16) | .0f }} for BF16.
assumptions:
  - These chips do not exist. Each is the Atlas 300I A2 with one part of the Ascend 950 added, at that chip's rate.
  - The FP8 cube applies 128-wide block scales itself, and takes activations that are already FP8.
  - The shapes are those of the study `fp8-end-to-end`. The "before" block is not used, and the last section shows the times without the partial-line fill.
formats: {speedup: .2f}
labels: {time_us: time (µs), speedup: speed-up over BF16}
metrics: [time_us, speedup]
sections:
  matmul:
    title: Matmul gate or up
    set: {n: 25600, k: 5120}
    vary: {m: "1,4,16,64,128,256"}
    variants: &chips
      talk:
        pipeline: serial
        cast_on: vector
        transpose_weights: at_load
        dequant_rows: 128
        dequant_cols: 13312
        dequant_transfer_rows: 1
        dequant_order: column
      overlapped: {pipeline: overlapped}
      direct path: &direct
        pipeline: fused
        chip.cores.vector.paths.ub_to_l1: {source: UB, target: L1, pipe: MTE3, bytes_per_cycle: 128}
      direct path and conversion:
        <<: *direct
        chip.cores.vector.vector_unit.elements_per_cycle.fp8_e4m3_to_fp32: 64
      FP8 cube:
        a_dtype: fp8_block
        chip.cores.cube.cube_unit.macs_per_cycle.fp8_e4m3: 8192
        chip.cores.cube.cube_unit.scaled_formats: [fp8_block]
      bf16: {w_dtype: bf16}
    baseline: bf16
    tables: &tables
      - {title: Time (µs), columns: [time_us], across: variant}
    figures:
      matmul: {x: m, y: speedup}
  grouped:
    title: GroupedMatmul down
    set: {op: grouped_matmul, n: 7168, k: 2048, experts: 16, top_k: 1}
    vary: {tokens: "1,4,16,64,128,256"}
    variants: *chips
    baseline: bf16
    text: |
      With few experts, the direct path loses to `overlapped`: it converts one L1 tile at a time, and short vector
      instructions pay more for their start-up.
    tables: *tables
    figures:
      grouped: {x: tokens, y: speedup}
  without:
    title: Without the partial-line fill
    figures: {}
    set: {m: 16, n: 25600, k: 5120}
    vary: {chip.l2.partial_write_fill: [true, false]}
    variants: *chips
    baseline: bf16
    tables: *tables
