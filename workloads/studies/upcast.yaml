format_version: 1
title: Widening MXFP4 to BF16 or to FP8
description: FP8 x MXFP4 on a GPU without block scaling; what the FP8 route saves, and when it is exact
set: {chip: h100-sxm, op: matmul, n: 5120, k: 8192, a_dtype: fp8_e4m3, w_dtype: mxfp4, pipeline: fused}
text: |
  An H100 cannot multiply MXFP4, so Triton's `dot_scaled` widens both operands to BF16. Widening the weights to FP8
  would leave A alone and use the cube at twice the rate, but an element times its scale may not fit FP8.

  **The FP8 route is unvalidated**: only Triton's BF16 route has been measured. Each table says which times have measurements behind them.
assumptions:
  - The FP8 route converts through FP16. Under `triton` it also pays the look-up that `dot_scaled` makes for each weight.
  - The weights are made up, 256 x 4096. Set `weights_file` to count on your own.
labels:
  time_us: time (µs)
  speedup: speed-up over the BF16 route
  registers_kib: registers (KiB)
  shared_kib: shared memory (KiB)
  read_mb: read from HBM (MB)
  evidence: time is
  changed: values changed
  lowest: lowest exponent
  highest: highest exponent
  proven: proven lossless
  shift: shift that would make it so
formats: {time_us: .1f, speedup: .2f, registers_kib: .0f, shared_kib: .0f, read_mb: .1f, changed: .2%}
sections:
  time:
    title: Time
    text: |
      At 2048 tokens the FP8 route is {{ at(speedup, style='cublas', m=2048, upcast='fp8_e4m3') }} times as fast in a hand-tuned kernel (`cublas`)
      and {{ at(speedup, style='triton', m=2048, upcast='fp8_e4m3') }} in plain Triton, where most of the gain is that A skips a slow widening.
      At 16 tokens, where the cube does not set the pace, the ratios are {{ at(speedup, style='cublas', m=16, upcast='fp8_e4m3') }}
      and {{ at(speedup, style='triton', m=16, upcast='fp8_e4m3') }}.
    vary:
      style: [triton, cublas]
      m: [16, 64, 256, 2048]
      upcast: [bf16, fp8_e4m3]
    baseline: {upcast: bf16}
    metrics:
      - time_us
      - speedup
      - bound
      - evidence: "'validated' if 'Validated:' in validation else 'barely validated' if 'Barely' in validation else 'unvalidated'"
    figures:
      time: {x: m, y: time_us, series: upcast, panels: style, log_y: true, caption: All but Triton's BF16 route are unvalidated.}
  memory:
    title: On-chip memory
    text: |
      For one 128 x 128 x 128 tile in Triton, the FP8 route holds {{ at(registers_kib, upcast='bf16') - at(registers_kib, upcast='fp8_e4m3') | .0f }} KiB
      less in registers: the weights are half as wide, and A needs no copy. The bytes from HBM are the same.
    set: {m: 256, style: triton, tile_m: 128, tile_n: 128, tile_k: 128, stages: 3, warps: 8, blocks_per_core: 1}
    vary:
      upcast: [bf16, fp8_e4m3]
    metrics:
      - registers_kib: peak_buffer_bytes.REG / 1024
      - shared_kib: peak_buffer_bytes.SMEM / 1024
      - read_mb: hbm_read_bytes / 1e6
    figures: {}
  typical:
    title: What FP8 changes
    text: |
      E4M3 holds every MXFP4 element while the scale's exponent is from -8 to 6. Gaussian weights with a standard deviation
      of 0.02 sit at the very edge: their exponents reach {{ at(lowest) }}. `upcast: auto` takes FP8 only where this range check passes.
    set: &small {m: 16, upcast: fp8_e4m3}
    measures: {fp8_route: {std: 0.02}}
    metrics: &changes
      - changed: fp8_route.changed_share
      - lowest: fp8_route.lowest_exponent
      - highest: fp8_route.highest_exponent
      - proven: fp8_route.proven_lossless
      - shift: fp8_route.lossless_shift
  smaller:
    title: And in weights half as large
    text: |
      At 0.01, {{ at(changed) }} of the values change, so `auto` keeps BF16. The loss is one of range alone:
      taking 2^{{ at(shift) }} out of every scale, and applying it to the result, would make the route exact.
    set: *small
    measures: {fp8_route: {std: 0.01}}
    metrics: *changes
