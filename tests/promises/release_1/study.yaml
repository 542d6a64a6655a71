format_version: 1
title: Two depths
description: What a second buffer gains
set: {chip: chips/whole.yaml, n: 256, k: 512}
text: There are {{ count(time_us) | .0f }} points.
assumptions:
  - The weights are in HBM.
formats: {gain: +.0%}
labels: {time_us: time (µs)}
sections:
  buffers:
    title: Before and after
    cases:
      small: {m: 16}
      large: {m: 64}
    variants:
      before: {stages: 1}
      after: {stages: 2}
    baseline: before
    metrics: [time_us, gain: speedup - 1]
    published:
      source: our own timings
      values:
        - {case: large, variant: after, time_us: 9.5}
    text: The large case has {{ at(m, case='large', variant='after') }} rows.
    tables:
      - {title: Times, columns: [time_us], across: variant}
    figures:
      time: {kind: bar, x: case, y: time_us}
  sizes:
    case: cases/ascend-fp8.yaml
    vary: {m: 16..128:x2}
    set: {w_dtype: bf16, pipeline: native}
    where: m < 128
    metrics: [time_us, size: m * k]
    crossovers: [{x: m, metric: size, value: 12000}]
