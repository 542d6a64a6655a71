format_version: 1
title: FP8 end to end
description: A Chitu-style kernel, the talk's and native BF16, for m from 1 to 256
set: {chip: atlas-300i-a2, w_dtype: fp8_block}
text: |
  The talk reports +25% on Matmul `gate`/`up` and +40% on GroupedMatmul `down` over "the open-source version".
  **The model does not reproduce that against a Chitu-style kernel.** It finds the talk's three stages
  {{ geomean(speedup, section='matmul', variant='talk') | .2f }}x and
  {{ geomean(speedup, section='grouped', variant='talk') | .2f }}x as fast as that kernel, where the talk has 1.25x and 1.40x.

  The reason is the workspace. Run one after another, the stages write the whole BF16 weight and read it back, and
  it does not fit L2: {{ at(hbm_mb, section='matmul', variant='talk', m=16) | .0f }} MB cross HBM for `gate`, against
  {{ at(hbm_mb, section='matmul', variant='chitu', m=16) | .0f }} MB when each panel is multiplied while it is still in L2.
  The talk's own dequant of a weight of this size takes 282 µs, about as long as the whole simulated Chitu kernel. So the
  talk's kernel may overlap its stages (`talk, overlapped`), or its baseline may be another kernel: against a serial one
  of `small blocks` it is {{ geomean(time_us, section='matmul', variant='small blocks') / geomean(time_us, section='matmul', variant='talk') | .2f }}x
  as fast on the Matmul. No published table times a whole
  FP8 dequant and matmul on Ascend, so none of these times is validated.
assumptions:
  - The talk does not name its baseline, its shapes or what M counts. We take Chitu's soft FP8 kernel, Qwen3-32B's `gate` (25600x5120), and DeepSeek-R1's `down` (7168x2048) with 16 experts on the chip and m rows spread uniformly.
  - The talk's weights are transposed once, at load.
  - Only `small blocks` rests on the "before" block and the partial-line fill; the last section shows it without the fill.
formats: {speedup: .2f, hbm_mb: .0f, against_bf16: .2f, weights_mb: .0f, workspace_mb: .1f, saved: .0%, saved_58_layers: .0%}
labels:
  time_us: time (µs)
  speedup: speed-up over Chitu
  hbm_mb: HBM traffic (MB)
  against_bf16: time over BF16's
  weights_mb: weights (MB)
  workspace_mb: workspace (MB)
  saved: saved, one layer
  saved_58_layers: saved, 58 layers
sections:
  matmul:
    title: Matmul gate or up
    set: {n: 25600, k: 5120}
    vary: &batches {m: "1,4,16,64,128,256"}
    variants: &kernels
      chitu: &chitu {style: chitu, w_layout: kn}
      talk: &talk
        pipeline: serial
        cast_on: vector
        transpose_weights: at_load
        dequant_rows: 128
        dequant_cols: 13312
        dequant_transfer_rows: 1
        dequant_order: column
      talk, overlapped: &overlapped {pipeline: overlapped, cast_on: vector}
      small blocks: &small {pipeline: serial, cast_on: vector, dequant_rows: 128, dequant_cols: 128, dequant_order: row}
      bf16: &bf16 {w_dtype: bf16}
    baseline: chitu
    metrics: &metrics
      - time_us
      - speedup
      - hbm_mb: (hbm_read_bytes + hbm_write_bytes) / 1e6
      - against_bf16: time_us / at(time_us, variant='bf16')
    text: |
      Overlapped, the talk's shorter conversion chain and wider panels are {{ geomean(speedup, variant='talk, overlapped') | .2f }}x
      as fast as Chitu, which dequantises again for every 128 rows. **FP8 is slower than BF16 at every m**, by
      {{ min(against_bf16, variant != 'bf16') | .2f }}x at the least: 40 vector cores convert weights more slowly than HBM delivers BF16.
    tables: &tables
      - {title: Time (µs), columns: [time_us], across: variant}
    figures:
      matmul: {x: m, y: speedup, marks: {published: 1.25}}
  grouped:
    title: GroupedMatmul down
    set: {op: grouped_matmul, n: 7168, k: 2048, experts: 16, top_k: 1}
    vary: {tokens: "1,4,16,64,128,256"}
    variants: *kernels
    baseline: chitu
    metrics: *metrics
    text: |
      Overlapped, the talk's kernel is {{ geomean(speedup, variant='talk, overlapped') | .2f }}x as fast as Chitu; the best FP8 kernel takes
      {{ min(against_bf16, variant != 'bf16') | .2f }}x BF16's time at its best m.
    tables: *tables
    figures:
      grouped: {x: tokens, y: speedup, marks: {published: 1.4}}
  capacity:
    title: HBM capacity
    figures: {}
    cases:
      gate: {m: 16, n: 25600, k: 5120}
      down: {op: grouped_matmul, n: 7168, k: 2048, experts: 16, top_k: 1, tokens: 16}
    variants: {chitu: *chitu, talk: *talk, "talk, overlapped": *overlapped, bf16: *bf16}
    metrics:
      - weights_mb: (tensor_bytes.w + (tensor_bytes.w_scales or 0)) / 1e6
      - workspace_mb: workspace_bytes / 1e6
      - saved: 1 - (weights_mb + workspace_mb) / at(weights_mb, variant='bf16')
      - saved_58_layers: 1 - (58 * weights_mb + workspace_mb) / (58 * at(weights_mb, variant='bf16'))
    text: |
      FP8 halves the weights, but a serial kernel needs a BF16 copy of the one in use, so a single layer takes more
      room than in BF16. Layers share the workspace: over 58 of them, FP8 saves at least
      {{ min(saved_58_layers, variant != 'bf16') }}. Capacity, not speed, is what FP8 buys on this chip.
  without:
    title: Without the partial-line fill
    figures: {}
    set: {m: 16, n: 25600, k: 5120}
    vary: {chip.l2.partial_write_fill: [true, false]}
    variants: {chitu: *chitu, talk: *talk, small blocks: *small}
    metrics: [time_us]
    tables: *tables
