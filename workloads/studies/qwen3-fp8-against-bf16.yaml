format_version: 1
title: Qwen3-32B in FP8 against BF16 on the Atlas 300I A2
description: What FP8 weights cost and save a whole model on a chip without FP8, over batch sizes
text: |
  This card's cube has no FP8, so its vector cores widen every weight on every step. What FP8 buys is memory.
  In BF16, the weights and one sequence of 1,024 tokens need {{ at(memory_gib, variant='bf16', batch=1) | .1f }} GiB, and {{ count(batch, fits, variant='bf16') }} of the batches tried fit
  in what the runtime gets of one card. FP8 fits up to a batch of {{ max(batch, fits, variant='fp8 overlapped') }}, where the card
  makes {{ max(tokens_per_s, fits, variant='fp8 overlapped') | ,.0f }} tokens a second.

  The price depends on the kernel. At batch 1, FP8 runs at {{ at(speedup, variant='fp8 overlapped', batch=1) | .2f }}
  of BF16's speed when dequantisation overlaps the matmul, and at {{ at(speedup, variant='fp8 serial', batch=1) | .2f }}
  when it runs first. At batch 256 these are {{ at(speedup, variant='fp8 overlapped', batch=256) | .2f }}
  and {{ at(speedup, variant='fp8 serial', batch=256) | .2f }}, as attention and the cube take more of the step.
assumptions:
  - Times are device time for one decode step. Batches that do not fit are simulated as if they did.
  - Activations and the KV cache are BF16 in every variant.
  - No measurement of a whole model on this card checks these times.
labels: {tokens_per_s: tokens a second, speedup: speed over BF16's, memory_gib: memory (GiB), step_ms: step (ms)}
set: {chip: atlas-300i-a2, kv_len: 1024}
variants:
  bf16: {model: Qwen3-32B}
  fp8 overlapped: {model: Qwen3-32B-FP8, pipeline: overlapped}
  fp8 serial: {model: Qwen3-32B-FP8, pipeline: serial}
vary: {batch: "1..256:x2"}
baseline: bf16
metrics:
  - step_ms: time_us / 1000
  - tokens_per_s
  - memory_gib: memory_bytes / 2 ** 30
  - fits
tables:
  - {title: Milliseconds for each output token, columns: [step_ms], across: variant}
figures:
  decode: {x: batch, y: [tokens_per_s, speedup], series: variant}
  memory: {x: batch, y: memory_gib, series: variant, where: variant != 'fp8 serial', marks: {capacity: 64}}
