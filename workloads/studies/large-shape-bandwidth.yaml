format_version: 1
title: Dequant bandwidth on large shapes
description: The FP8 talk's four shapes before and after, and which of its three changes pays
set: {chip: atlas-300i-a2, op: dequant, w_dtype: fp8_block, n: 5120}
text: |
  The talk made three changes together: a wide block, one row a transfer, and column-major dealing. The model is
  within {{ max(abs(error.time_us), section='shapes') | .0% }} of its eight measurements, which were also used to fit
  this chip's HBM efficiency and write cost. The gain comes from **writing whole L2 lines**, not from the order.
assumptions:
  - The "before" block is unpublished. We take 128x128, dealt by rows.
  - Writing part of an L2 line that is absent first fetches the line. No document confirms this fill; DRAM page or TLB misses would look alike.
  - The talk prints throughputs without a unit. The times read them as 10^9 weights a second.
formats: {speedup: .2f, gain: +.0%, hbm_mb: .0f, fill_mb: .0f, load_imbalance: .2f}
labels: {time_us: time (µs), hbm_mb: HBM traffic (MB), fill_mb: of it fills (MB), case: weight, load_imbalance: load imbalance, speedup: speed-up}
metrics:
  - time_us
  - gain: speedup - 1
  - hbm_mb: (hbm_read_bytes + hbm_write_bytes) / 1e6
  - fill_mb: hbm_fill_bytes / 1e6
sections:
  shapes:
    title: Before and after
    cases: &shapes
      5120x51200: {k: 51200}
      5120x25600: {k: 25600}
      5120x10240: {k: 10240}
      5120x8192: {k: 8192}
    variants:
      before: &before {dequant_rows: 128, dequant_cols: 128, dequant_transfer_rows: 128, dequant_order: row}
      after: &after {dequant_rows: 128, dequant_cols: 13312, dequant_transfer_rows: 1, dequant_order: column}
    baseline: before
    published:
      source: Henan Kunlun Technology, "FP8 Matmul/GroupedMatmul optimisation", openEuler Summit 2025
      values:
        - {case: 5120x51200, variant: before, time_us: 991}
        - {case: 5120x51200, variant: after, time_us: 596}
        - {case: 5120x25600, variant: before, time_us: 427}
        - {case: 5120x25600, variant: after, time_us: 282}
        - {case: 5120x10240, variant: before, time_us: 126}
        - {case: 5120x10240, variant: after, time_us: 103}
        - {case: 5120x8192, variant: before, time_us: 95}
        - {case: 5120x8192, variant: after, time_us: 85}
    text: |
      A 128-column block writes 256 bytes a row, half of a line, so every output line is fetched before it is
      written. The small weights fit L2 and pay only that. The large ones also write their output back, HBM
      becomes the bound, and the fills cost their full time. The talk measured gains of 66, 51, 22 and 11%.
    figures:
      time: {kind: bar, x: case, y: time_us}
  ablation:
    title: Each change alone
    cases:
      5120x51200: {k: 51200}
      5120x8192: {k: 8192}
    variants:
      before: *before
      order: {<<: *before, dequant_order: column}
      one-row transfers: {<<: *before, dequant_transfer_rows: 1}
      wide block: {<<: *before, dequant_cols: 13312, dequant_transfer_cols: 128}
      wide block and transfers: {<<: *after, dequant_order: row}
      all three: *after
    baseline: before
    text: |
      On the large weight, the order alone gives {{ at(speedup, case='5120x51200', variant='order') }}x, and a wide
      block still moved in 128x128 pieces {{ at(speedup, case='5120x51200', variant='wide block') }}x. One-row
      transfers of a narrow block are far slower ({{ at(gain, case='5120x51200', variant='one-row transfers') }}):
      each vector instruction then has 128 elements to pay for its start-up. Only long rows pay, and they need
      both changes: {{ at(gain, case='5120x51200', variant='wide block and transfers') }}, against
      {{ at(gain, case='5120x51200', variant='all three') }} with the order too.
    figures:
      ablation: {kind: bar, x: variant, y: speedup, series: case, marks: {before: 1}}
  tails:
    title: Where order matters
    set: {k: 13824}
    variants:
      row: {<<: *after, dequant_order: row}
      column: *after
    baseline: row
    metrics: [load_imbalance]
    text: |
      A 5120x13824 weight is one full block and a 512-column tail wide. Dealt by rows, even cores get two full
      blocks and odd cores two tails. Dealt by columns, each gets one of each, which gains
      {{ at(gain, variant='column') }}.
    figures:
      tails: {kind: map, view: time}
  without:
    title: Without the assumptions
    figures: {}
    cases: *shapes
    vary:
      assumed:
        as above: {}
        no fill: {chip.l2.partial_write_fill: false}
    variants:
      before: *before
      before, 64x256: {dequant_rows: 64, dequant_cols: 256, dequant_transfer_rows: 64, dequant_order: row}
      after: *after
    baseline: after
    text: |
      Without the fill, the wide block gains only
      {{ at(time_us, case='5120x51200', variant='before', assumed='no fill') / at(time_us, case='5120x51200', variant='after', assumed='no fill') - 1 | +.0% }}
      on the largest weight. With the fill, but a "before" block that already writes whole lines (64x256), it gains
      {{ at(time_us, case='5120x51200', variant='before, 64x256', assumed='as above') / at(time_us, case='5120x51200', variant='after', assumed='as above') - 1 | +.0% }}.
      The measured 66% needs both assumptions, or some other cost of narrow writes.
    tables:
      - {title: Time (µs), columns: [time_us], across: variant}
