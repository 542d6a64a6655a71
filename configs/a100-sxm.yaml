format_version: 1
extends: h100-sxm
description: NVIDIA A100 SXM4 80 GB, 108 SMs
aliases: [a100]
style: cublas_ampere
sources:
  timings: GEMM timings in NVIDIA's aiconfigurator-core 0.12.0
clock_mhz: {value: 1410, origin: measured, source: benches}
cores:
  sm:
    count: {value: 108, origin: documented, source: nvidia}
    max_cluster: {value: 1, origin: documented, source: nvidia}
    pipes: {TMA: null, CP_ASYNC: load}
    buffers:
      SMEM: {size_kib: {value: 164, origin: inferred, source: nvidia, note: "recalled, not checked"}}
    paths:
      gm_to_smem:
        pipe: CP_ASYNC
        bytes_per_cycle: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        burst_bytes: {value: 32, origin: inferred, source: nvidia, note: "recalled, not checked"}
        outside_cost: null
    cube_unit:
      macs_per_cycle:
        fp16: {value: 1024, origin: documented, source: nvidia}
        bf16: {value: 1024, origin: documented, source: nvidia}
        tf32: {value: 512, origin: documented, source: nvidia}
        fp32: {value: 64, origin: documented, source: nvidia, note: on the CUDA cores}
        fp8_e4m3: null
        fp8_e5m2: null
        int8: {value: 2048, origin: documented, source: nvidia}
        int4: {value: 4096, origin: inferred, source: nvidia, note: "recalled, not checked"}
      mixes: []
      sparse_elements: [fp16, bf16, tf32, int8, int4]
      scaled_formats: []
      asynchronous: false
      fractal_m: {value: 16, origin: inferred, source: nvidia, note: "recalled, not checked"}
      full_load_speed: {value: 0.907, origin: fitted, source: timings}
    vector_unit:
      elements_per_cycle:
        fp8_e4m3_to_fp16: null
        fp8_e5m2_to_fp16: null
        fp32_to_fp8_e4m3: null
        fp32_to_fp8_e5m2: null
        fp16_to_fp32: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        add_bf16: {value: 128, origin: inferred, source: nvidia, note: "recalled, not checked"}
        mul_bf16: {value: 128, origin: inferred, source: nvidia, note: "recalled, not checked"}
        add_fp32: {value: 64, origin: documented, source: nvidia}
        mul_fp32: {value: 64, origin: documented, source: nvidia}
        fma_fp32: {value: 64, origin: documented, source: nvidia}
l2:
  size_mib: {value: 40, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 5350, origin: measured, source: benches}
  same_line_speed: null
  latency_ns: {value: 146, origin: measured, source: benches}
hbm:
  bandwidth_gb_s: {value: 2039, origin: documented, source: nvidia}
  efficiency: {value: 0.873, origin: measured, source: benches, fit: null}
sync:
  cube_launch_ns: {value: 3000, origin: fitted, source: timings, fit: [0, 3000], note: its shortest GEMM takes 4.6 us}
library:
  plain_matmul:
    hbm_share: {value: 0.885, origin: fitted, source: timings, fit: [0.7, 1]}
  integer_products:
    power_share: {value: 0.193, origin: fitted, source: timings, fit: [0.05, 1]}
  integer_weights:
    hbm_share: {value: 0.964, origin: fitted, source: timings, fit: [0.7, 1]}
    start_ns: {value: 8000, origin: fitted, source: timings, fit: [0, 8000]}
    cube_work: {value: 1.02, origin: fitted, source: timings, fit: [1, 1.5], note: its few tiles leave waves half full}
links:
  bandwidth_gb_s: {value: 300, origin: documented, source: nvidia, note: NVLink 3}
  latency_ns: {value: 272, origin: fitted, source: nccl, fit: [0, 2000]}
  switch_reduction_efficiency: null
  protocols:
    flagged:
      efficiency: {value: 0.231, origin: fitted, source: nccl, fit: [0.1, 0.5]}
      setup_ns: {value: 9250, origin: fitted, source: nccl, fit: [0, 20000]}
    fenced:
      efficiency: {value: 0.675, origin: fitted, source: nccl, fit: [0.5, 1]}
      setup_ns: {value: 8440, origin: fitted, source: nccl, fit: [0, 40000]}
      step_ns: {value: 8520, origin: fitted, source: nccl, fit: [0, 12000]}
  between_nodes:
    bandwidth_gb_s: {value: 25, origin: inferred, source: nvidia, note: "a 200 Gb/s adapter for each GPU of a DGX; recalled, not checked"}

energy: null  # measured on Hopper only

cores.sm.warps.compute_capability: {value: 80, origin: documented, source: nvidia}
cores.sm.warps.lanes.float: {value: 64, origin: documented, source: nvidia}
cores.sm.warps.lanes.double: {value: 32, origin: documented, source: nvidia}
