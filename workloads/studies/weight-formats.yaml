format_version: 1
title: Weight formats, time against error
description: Every weight format on an Ascend 910B2 and an H100, at decode and prefill sizes
set: {op: matmul, n: 5120, k: 8192}
measures:
  quantization: {synthetic: student_t}
text: |
  One layer, 5120 x 8192, with BF16 activations and each weight format in turn. Every point has the default schedule:
  the library's kernel where it has one, as CANN does for the integer formats, and otherwise a hand-written one.
  The error is the SQNR of made-up weights with heavy tails: 6 dB more is half the error.
  Set `weights_file` to measure your own.

  **A time is unvalidated unless its row says otherwise**: no measured kernel of that kind stands behind it.
assumptions:
  - Weights are rounded plainly, without calibration such as GPTQ's or AWQ's. The SQNR is the tensor's, not a model's.
  - The made-up weights are Student's t with 4 degrees of freedom, 256 x 4096.
  - Outside CANN's kernels, conversions are the best that the chip's instructions allow, as in a hand-tuned kernel.
  - FP16, FP32, TF32 and INT32 are left out, as they are no smaller than BF16. The fnuz types match their OCP twins in time.
labels:
  time_us: time (µs)
  w_dtype: format
  bits: bits a weight
  sqnr_db: SQNR (dB)
  speedup: speed-up over BF16
  evidence: time is
formats: {bits: .2f, sqnr_db: .1f, speedup: .2f, time_us: .1f}
metrics:
  - bits: quantization.bits_per_weight
  - sqnr_db: quantization.sqnr_db
  - time_us
  - speedup
  - pipeline
  - bound
  - evidence: "'validated' if 'Validated:' in validation else 'barely validated' if 'Barely' in validation else 'unvalidated'"
sections:
  decode:
    title: Decode, 16 tokens
    set: {m: 16}
    vary: &formats
      chip: [ascend-910b2, h100-sxm]
      w_dtype:
        [bf16, fp8_e4m3, fp8_e5m2, fp8_block, fp8_block_ue8m0, mxfp8, mxfp8_e5m2, int8, int8_channel, mxint8,
         fp6_e2m3, fp6_e3m2, mxfp6, mxfp6_e3m2, fp4_e2m1, mxfp4, nvfp4, int4, int4_channel, int4_g128, int4_g32, mxint4]
    baseline: &baseline {w_dtype: bf16}
    text: |
      On the H100 the time follows the bytes: `int4_g32` is {{ at(speedup, chip='h100-sxm', w_dtype='int4_g32') }} times as fast as BF16.
      On the 910B2, CANN converts that format on the vector cores and passes it to the cube through a workspace, which gives
      {{ at(speedup, chip='ascend-910b2', w_dtype='int4_g32') }}. With one scale for each channel it multiplies the weights as they are stored (`planes`).
      The best of all there is `{{ argmax(w_dtype, speedup, chip='ascend-910b2') }}`, at {{ max(speedup, chip='ascend-910b2') }}.
      Among the 4-bit formats, `{{ argmax(w_dtype, sqnr_db, bits < 5, chip='h100-sxm') }}` has the least error.
    tables: &tables
      - {title: Ascend 910B2, where: chip == 'ascend-910b2', columns: &columns [w_dtype, bits, sqnr_db, time_us, speedup, pipeline, bound, evidence]}
      - {title: H100, where: chip == 'h100-sxm', columns: *columns}
    figures: &figures
      trade:
        kind: scatter
        x: sqnr_db
        y: time_us
        series: w_dtype
        panels: chip
        log_x: false
        log_y: false
        share_y: false
        where: w_dtype in ['bf16', 'fp8_block', 'int8_channel', 'mxfp6', 'mxfp4', 'nvfp4', 'int4_g128', 'int4_g32']
        caption: Eight common formats; lower right is better. Most times are unvalidated; the tables say which.
  prefill:
    title: Prefill, 2048 tokens
    set: {m: 2048}
    vary: *formats
    baseline: *baseline
    text: |
      The cube still multiplies BF16, so narrow weights gain little: speed-ups lie between {{ min(speedup) }} and {{ max(speedup) }}.
    tables: *tables
    figures: *figures
  activations:
    title: With the activations quantised too
    text: |
      Only a narrow A lets the cube run faster. These times include the kernel that quantises it, and the SQNR is still the weights' alone.
      At 2048 tokens W8A8 gives {{ at(speedup, chip='ascend-910b2', m=2048, variant='W8A8 int8') }} on the 910B2
      and {{ at(speedup, chip='h100-sxm', m=2048, variant='W8A8 int8') }} on the H100.
    vary:
      chip: [ascend-910b2, h100-sxm]
      m: [16, 2048]
    variants:
      bf16: {}
      W8A8 int8: {a_dtype: int8, w_dtype: int8_channel, quantize_a: true}
      W8A8 fp8_block: {a_dtype: fp8_block, w_dtype: fp8_block, quantize_a: true}
      W4A8 int: {a_dtype: int8, w_dtype: int4_channel, quantize_a: true}
      W4A4 int: {a_dtype: int4, w_dtype: int4_channel, quantize_a: true}
    baseline: bf16
    figures:
      speedup: {kind: bar, x: variant, y: speedup, series: m, panels: chip, caption: Mostly unvalidated; the table says which.}
