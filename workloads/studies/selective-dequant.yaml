format_version: 1
title: Selective dequant for MoE
description: What skipping empty experts gains on DeepSeek-R1, against batch size and routing skew
set:
  chip: atlas-300i-a2
  op: grouped_matmul
  w_dtype: fp8_block
  n: 7168
  k: 2048
  pipeline: serial
  cast_on: vector
  dequant_rows: 128
  dequant_cols: 13312
  dequant_transfer_rows: 1
  dequant_order: column
text: |
  The FP8 talk claims +500% on DeepSeek-R1 from dequantising only the experts that have tokens, and does not
  say at what load. With uniform routing, the `down` projection gains that much up to
  **{{ max(tokens, speedup >= 6, section='batch', routing='uniform') }} tokens** a step, when about
  {{ max(active_experts, speedup >= 6, section='batch', routing='uniform') | .0f }} of the 256 experts are active.
  One token gains {{ at(gain, section='batch', routing='uniform', variant='active', tokens=1) }}, and at 256 tokens
  {{ at(gain, section='batch', routing='uniform', variant='active', tokens=256) }} is left.
assumptions:
  - All 256 experts are on one chip, and each token picks 8. With expert parallelism, read the gain off the share of a chip's experts that are active.
  - The baseline dequantises every expert but multiplies only the active ones.
  - Both kernels use the talk's wide blocks. The "before" block (128x128, unpublished) and the partial-line fill (undocumented) only matter together; the last section shows what they change.
formats: {gain: +.0%, active_experts: .0f, speedup: .2f}
labels: {time_us: time (µs), tokens: tokens a step, speedup: speed-up, active_experts: experts converted}
metrics: [time_us, active_experts: stages.dequant.l2_write_bytes / (2 * n * k), speedup, gain: speedup - 1]
sections:
  batch:
    title: Batch size and routing skew
    set: {experts: 256, top_k: 8}
    vary:
      routing:
        uniform: {routing: uniform}
        zipf 1: {routing: zipf, skew: 1}
        zipf 2: {routing: zipf, skew: 2}
      tokens: 1..8:x2,16..1024:x4
    variants: &variants
      all: {dequant_experts: all}
      active: {dequant_experts: active}
    baseline: all
    text: |
      The gain is the work left out, so it follows the number of active experts alone. Skewed routing keeps
      more experts empty: with a Zipf skew of 2, +500% lasts up to
      {{ max(tokens, speedup >= 6, routing='zipf 2') }} tokens.
    tables:
      - {columns: [speedup, active_experts], where: variant == 'active', across: routing}
    figures:
      speedup: {x: tokens, y: speedup, series: routing, where: variant == 'active', marks: {the talk's +500%: 6}}
  gate_up:
    title: The gate_up projection
    figures: {}
    set: {experts: 256, top_k: 8, n: 4096, k: 7168}
    vary: {tokens: "1,4,16"}
    variants: *variants
    baseline: all
  cores:
    title: Experts on cores
    set: {n: 3328, k: 2048, group_list: [1, 1, 3, 3, 3, 4]}
    variants: *variants
    baseline: all
    text: |
      The talk's example list, `[1, 1, 3, 3, 3, 4]`, on small experts of 26 blocks each. Experts 0, 2 and 5 are
      active. The core counter carries on into the next active expert, so the 40 cores stay evenly loaded.
    figures:
      experts: {kind: map, stage: dequant, view: time}
  without:
    title: Without the assumptions
    figures: {}
    set: {experts: 256, top_k: 8, tokens: 4}
    vary:
      blocks:
        wide: {}
        wide, no fill: {chip.l2.partial_write_fill: false}
        128x128: &small {dequant_cols: 128, dequant_transfer_rows: 128, dequant_order: row}
        128x128, no fill: {<<: *small, chip.l2.partial_write_fill: false}
    variants: *variants
    baseline: all
    text: |
      At 4 tokens the speed-up stays between {{ min(speedup, variant='active') | .1f }}x and
      {{ max(speedup, variant='active') | .1f }}x, whichever block is used and with or without the fill.
    tables:
      - {columns: [time_us, speedup], where: variant == 'active'}
