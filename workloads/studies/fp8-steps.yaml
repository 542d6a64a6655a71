format_version: 1
title: An FP8 matmul, step by step
description: What block order, block size, overlap and tuning do to one FP8 weight, beside BF16 and the library's W8A16
set: {chip: atlas-300i-a2, m: 16, n: 5120, k: 25600, w_dtype: fp8_block}
text: |
  This is Qwen3-32B's `down` projection for 16 tokens. The chip's cube has no FP8, so the vector cores first convert the weight.

  - **Order.** With nothing else changed, dealing the dequant's blocks by columns takes {{ at(time_us, variant='column-major') / at(time_us, variant='row-major') | .2f }}x the time of dealing them by rows.
  - **Block size.** Wide blocks write whole L2 lines, which saves {{ 1 - at(time_us, variant='wide blocks') / at(time_us, variant='row-major') | .0% }} of the row-major time.
  - **Overlap.** Multiplying each panel while it is still in L2 saves {{ 1 - at(time_us, variant='overlapped') / at(time_us, variant='wide blocks') | .0% }} of what is left.
  - **The best FP8 pipeline** that `tune` finds takes {{ at(time_us, variant='tuned') / at(time_us, variant='library BF16') | .2f }}x the time of the library's BF16 matmul, or {{ at(time_us, variant='tuned for FP16') / at(time_us, variant='library BF16') | .2f }}x with FP16 activations.
  - **The library's W8A16** takes {{ at(time_us, variant='library W8A16') / at(time_us, variant='tuned') | .2f }}x the time of that FP8 pipeline, because it multiplies INT8 weights as they are stored.
assumptions:
  - No published table times a whole FP8 dequant and matmul on Ascend. The dequant alone and both of the library's kernels have been checked against this card or its family.
  - The small blocks are 128x128. What they lose rests on an inferred mechanism, by which writing part of an absent L2 line first fetches it.
  - The two tuned schedules were found for this shape and chip. For another, run `cubevec tune`.
formats: {hbm_mb: .0f, time_us: .0f}
labels: {time_us: time (µs), hbm_mb: HBM traffic (MB), w_dtype: weights}
sections:
  steps:
    title: The steps
    variants:
      row-major: &row {pipeline: serial, cast_on: vector, dequant_rows: 128, dequant_cols: 128, dequant_transfer_rows: 128, dequant_order: row}
      column-major: {<<: *row, dequant_order: column}
      wide blocks: {<<: *row, dequant_cols: 13312, dequant_transfer_rows: 1}
      overlapped: {pipeline: overlapped, cast_on: vector}
      tuned:
        {pipeline: overlapped, tile_m: 16, tile_n: 32, tile_k: 256, stages: 4, dequant_rows: 32, dequant_cols: 512, panel_k: 1024,
         workspace_slots: 4, dequant_chain: [int8_to_fp16, fp16_to_int16, shift_16, and_16, mul_fp16, fp16_to_fp32, fp32_to_bf16]}
      tuned for FP16:
        {a_dtype: fp16, out_dtype: fp16, pipeline: overlapped, tile_m: 16, tile_n: 256, tile_k: 128, stages: 3, dequant_rows: 256,
         dequant_cols: 64, panel_k: 128, workspace_slots: 4, dequant_chain: [int8_to_fp16, fp16_to_int16, shift_16, and_16, mul_fp16]}
      library BF16: {w_dtype: bf16}
      library W8A16: {w_dtype: int8_channel}
    metrics:
      - time_us
      - hbm_mb: (hbm_read_bytes + hbm_write_bytes) / 1e6
      - bound
      - w_dtype
    figures:
      time: {kind: bar, x: variant, y: time_us, series: w_dtype, title: From row-major order to the best FP8 pipeline}
