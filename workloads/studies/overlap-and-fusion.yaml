format_version: 1
title: Overlap and fusion on 8 MetaX C500s
description: What a tensor-parallel prefill gains from overlapping its all-reduces and from fusing ops
text: |
  In a prefill over 8 chips, all-reduces take {{ min(communication_share, variant='plain') | .0% }}
  to {{ max(communication_share, variant='plain') | .0% }} of the time. Hiding all of it would raise the cube's utilisation
  by {{ min(1 / (1 - communication_share) - 1, variant='plain') | .0% }}
  to {{ max(1 / (1 - communication_share) - 1, variant='plain') | .0% }}. MetaX reports 15 to 30% from overlap.

  Splitting each row-parallel matmul into bands gains at most {{ max(gain, variant in ('overlap 4', 'overlap 8')) | .0% }}
  here: the last band's all-reduce stays exposed, and the cores that drive the links do not multiply.
  On a short prompt it loses up to {{ -min(gain, variant in ('overlap 4', 'overlap 8')) | .0% }}, since every band reads
  the weights and starts a collective again. Fusing the residual adds and SwiGLU
  gains {{ min(gain, variant='fusion') | .0% }} to {{ max(gain, variant='fusion') | .0% }},
  and both together up to {{ max(gain, variant='both') | .0% }}.
assumptions:
  - The model and the method behind MetaX's figure are not known to us.
  - MetaXLink's rate is inferred and its latencies are the A100's. No measurement checks these times.
  - A band overlaps only its own matmul. Overlap across micro-batches, which could hide the last band too, is not simulated.
labels: {gain: gain in cube utilisation, cube_useful_share: cube, communication_share: exposed links, step_ms: step (ms)}
formats: {gain: +.0%}
set: {chip: metax-c500, tp: 8}
vary:
  model: [Qwen3-32B, Llama-3.1-70B]
  q_len: [512, 2048, 8192]
variants:
  plain: {}
  overlap 4: {chunks: 4}
  overlap 8: {chunks: 8}
  fusion: {fuse: true}
  both: {chunks: 4, fuse: true}
metrics:
  - step_ms: time_us / 1000
  - cube_useful_share
  - communication_share
  - gain: cube_useful_share / at(cube_useful_share, variant='plain') - 1
figures:
  gain:
    kind: bar
    x: q_len
    y: gain
    series: variant
    panels: model
    where: variant != 'plain'
    marks: {"MetaX, least": 0.15, "MetaX, most": 0.3}
