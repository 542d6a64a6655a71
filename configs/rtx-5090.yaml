format_version: 1
extends: rtx-pro-6000
description: NVIDIA GeForce RTX 5090 32 GB, 170 SMs
clock_mhz: {value: 2800, origin: inferred, note: what cards reach under load; the nominal boost is 2407}
cores:
  sm:
    count: {value: 170, origin: documented, source: nvidia}
    cube_unit:
      # With FP32 sums. FP8 reaches twice this only with block scales, which is not modelled.
      macs_per_cycle:
        fp16: {value: 256, origin: inferred, source: nvidia, note: from the peak}
        bf16: {value: 256, origin: inferred, source: nvidia, note: from the peak}
        tf32: {value: 128, origin: inferred, source: nvidia, note: from the peak}
        fp8_e4m3: {value: 512, origin: inferred, source: nvidia, note: from the peak}
        fp8_e5m2: {value: 512, origin: inferred, source: nvidia, note: from the peak}
      full_load_speed: {value: 0.97, origin: inferred, note: from square GEMMs that users have posted}
l2:
  size_mib: {value: 96, origin: documented, source: nvidia}
hbm:
  capacity_gib: {value: 32, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 1792, origin: documented, source: nvidia}
