format_version: 1
title: The order of a matmul's blocks
description: Row-major, column-major and swizzled order from decode to prefill, and the L2 hits behind them
set: {chip: atlas-300i-a2, tile_m: 128, tile_n: 256, tile_k: 256}
text: |
  Order decides which tiles the cores read at the same time, and what is still in L2 when it is needed again. Up to
  m = 128 there is one row of blocks and all orders are the same. Beyond it, the worst order takes up to
  {{ max(slowdown, section='shapes') | .2f }}x the time of the best.
assumptions:
  - BF16 weights and CATLASS's default tile. Only the swizzled orders have been compared with measurements.
  - The "before" dequant block is not used, and these tiles write whole lines; the last section shows that the partial-line fill changes nothing.
formats: {slowdown: .2f, l2_hit_rate: .1%, hbm_gb: .2f}
labels: {time_us: time (µs), slowdown: time over the best order's, l2_hit_rate: L2 hit rate, hbm_gb: read from HBM (GB), case: weight}
metrics:
  - time_us
  - slowdown: time_us / min(time_us, over=variant)
  - l2_hit_rate
  - hbm_gb: hbm_read_bytes / 1e9
sections:
  shapes:
    title: Qwen3-32B's projections
    cases:
      o (84 MB): {n: 5120, k: 8192}
      down (262 MB): {n: 5120, k: 25600}
      gate_up (524 MB): {n: 51200, k: 5120}
    vary: {m: "16,128,256,1024,4096,8192"}
    variants: &orders
      row: {order: row}
      column: {order: column}
      swizzle_m: {order: swizzle_m, band: 3}
      swizzle_n: {order: swizzle_n, band: 3}
    text: |
      Row order reads all of the weight for each row of blocks. That is free while the weight fits L2's 168 MiB, as `o`
      does. `gate_up` does not: at m = 4096 row order hits {{ at(l2_hit_rate, case='gate_up (524 MB)', m=4096, variant='row') }} and reads
      {{ at(hbm_gb, case='gate_up (524 MB)', m=4096, variant='row') }} GB, where column order, which keeps the activations in L2, hits
      {{ at(l2_hit_rate, case='gate_up (524 MB)', m=4096, variant='column') }} and reads {{ at(hbm_gb, case='gate_up (524 MB)', m=4096, variant='column') }} GB.
      Column order loses hits in turn once the activations outgrow L2, as `down`'s do at m = 4096: it then takes
      {{ at(slowdown, case='down (262 MB)', m=4096, variant='column') }}x the time of the best order,
      {{ argmin(variant, time_us, case='down (262 MB)', m=4096) }}. The worst case of each order is
      {{ max(slowdown, variant='row') }}x (row), {{ max(slowdown, variant='column') }}x (column),
      {{ max(slowdown, variant='swizzle_m') }}x (swizzle_m) and {{ max(slowdown, variant='swizzle_n') }}x (swizzle_n).
      Misses cost this much because HBM then sets the pace, and cores that wait for the same lines hold its queue.
    tables:
      - {title: Time over the best order's, columns: [slowdown], across: variant}
      - {title: L2 hit rate, columns: [l2_hit_rate], across: variant}
    figures:
      orders: {x: m, y: [slowdown, l2_hit_rate], panels: case}
  without:
    title: Without the partial-line fill
    figures: {}
    set: {m: 1024, n: 5120, k: 25600}
    vary: {chip.l2.partial_write_fill: [true, false]}
    variants: *orders
    tables:
      - {title: Time (µs), columns: [time_us], across: variant}
