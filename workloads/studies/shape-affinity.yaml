format_version: 1
title: Shape affinity
description: Qwen3-32B's down and gate_up, with and without the transpose, on 40 and 48 vector cores
set:
  chip: atlas-300i-a2
  op: dequant
  w_dtype: fp8_block
  dequant_rows: 128
  dequant_cols: 13312
  dequant_transfer_rows: 1
  dequant_order: column
text: |
  `down` is 5120x25600: 40 bands of 128 rows, one for each vector core. `gate_up` is 51200x5120, and the talk
  transposes it to get 40 bands of long rows too. Done once at load, that makes its dequant
  {{ at(speedup, section='cores', case='gate_up', vector_cores='40', variant='at load') - 1 | .0% }} faster. Paid on every call it is a loss:
  {{ at(time_us, section='cores', case='gate_up', vector_cores='40', variant='every call') | .0f }} µs against
  {{ at(time_us, section='cores', case='gate_up', vector_cores='40', variant='as stored') | .0f }}.
assumptions:
  - The talk does not say when the transpose is paid, so both are shown.
  - The 48-core chip is the Atlas 300I A2 with eight more vector cores and nothing else changed.
  - Wide blocks write whole lines, so neither the "before" block nor the partial-line fill enters; the last section checks that.
formats: {load_imbalance: .2f, speedup: .2f, utilization.vector: .0%, utilization.hbm: .0%}
labels: {time_us: time (µs), vector_cores: vector cores, case: weight, load_imbalance: load imbalance, speedup: speed-up, utilization.vector: vector busy, utilization.hbm: HBM busy}
sections:
  cores:
    title: The transpose, on 40 and 48 cores
    cases: &weights
      down: {n: 5120, k: 25600}
      gate_up: {n: 51200, k: 5120}
    vary:
      vector_cores:
        "40": {chip.cores.vector.count: 40}
        "48": {chip.cores.vector.count: 48}
    variants: &variants
      as stored: {transpose_weights: never}
      at load: {transpose_weights: at_load}
      every call: {transpose_weights: every_call}
    baseline: as stored
    metrics: [time_us, speedup, load_imbalance, utilization.vector, utilization.hbm]
    text: |
      As stored, `gate_up`'s 400 bands already divide evenly among 40 cores. The transpose pays through its longer
      rows, which spread each vector instruction's start-up over 13312 elements instead of 5120.

      The affinity is to 40 cores. On 48, `down`'s 80 blocks still take two rounds, so a fifth more cores bring only
      {{ at(time_us, case='down', vector_cores='48', variant='as stored') | .0f }} µs against
      {{ at(time_us, case='down', vector_cores='40', variant='as stored') | .0f }}, and transposing `gate_up` changes its speed by
      {{ at(speedup, case='gate_up', vector_cores='48', variant='at load') - 1 | +.0% }}.
    figures:
      time: {kind: bar, x: vector_cores, y: time_us, panels: case}
      down: {kind: map, view: time, where: case == 'down' and variant == 'as stored'}
  without:
    title: Without the partial-line fill
    figures: {}
    set: {n: 51200, k: 5120, chip.l2.partial_write_fill: false}
    variants: *variants
    baseline: as stored
    metrics: [time_us, speedup]
    text: The times of `gate_up` on 40 cores are the same as above.
