format_version: 1
extends: h100-sxm
description: NVIDIA RTX PRO 6000 Blackwell Server Edition 96 GB, 188 SMs
sources:
  cheese: Chips and Cheese's measurements of the GB202
  cutlass: CUTLASS's Blackwell documents (NVIDIA/cutlass)
  timings: GEMM timings in NVIDIA's aiconfigurator-core 0.12.0
clock_mhz: {value: 2430, origin: documented, source: nvidia}
cores:
  sm:
    count: {value: 188, origin: documented, source: cheese}
    max_blocks: {value: 24, origin: inferred, source: nvidia, note: "recalled, not checked"}
    max_warps: {value: 48, origin: inferred, source: nvidia, note: "recalled, not checked"}
    max_cluster: {value: 1, origin: documented, source: cutlass, note: no multicast}
    buffers:
      SMEM: {size_kib: {value: 100, origin: documented, source: nvidia}}
    paths:
      gm_to_smem:
        bytes_per_cycle: {value: 64, origin: inferred, note: as the A100}
        burst_bytes: {value: 32, origin: inferred, note: as the A100}
        outside_cost: null
    cube_unit:
      macs_per_cycle:
        fp16: {value: 512, origin: inferred, source: nvidia, note: from the peak}
        bf16: {value: 512, origin: inferred, source: nvidia, note: from the peak}
        tf32: {value: 256, origin: inferred, source: nvidia, note: from the peak}
        fp8_e4m3: {value: 1024, origin: inferred, source: nvidia, note: from the peak}
        fp8_e5m2: {value: 1024, origin: inferred, source: nvidia, note: from the peak}
        int8: {value: 1024, origin: inferred, source: nvidia, note: from the peak}
        fp6_e2m3: {value: 1024, origin: documented, source: cutlass}
        fp6_e3m2: {value: 1024, origin: documented, source: cutlass}
        fp4_e2m1: {value: 2048, origin: inferred, source: nvidia, note: from the peak}
      mixes: [fp8_e4m3, fp8_e5m2, fp6_e2m3, fp6_e3m2, fp4_e2m1]
      sparse_elements: [fp16, bf16, tf32, fp8_e4m3, fp8_e5m2, int8, fp6_e2m3, fp6_e3m2, fp4_e2m1]
      scaled_formats: [fp8_block, fp8_block_ue8m0, mxfp8, mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4, nvfp4]
      asynchronous: false
      fractal_m: {value: 16, origin: inferred, source: nvidia, note: "recalled, not checked"}
      full_load_speed: {value: 0.937, origin: fitted, source: timings}
    vector_unit:
      elements_per_cycle:
        fp6_e2m3_to_fp16: &unpack {value: 128, origin: inferred, note: as the B200}
        fp6_e3m2_to_fp16: *unpack
        fp4_e2m1_to_fp16: *unpack
        fp32_to_fp6_e2m3: &pack {value: 64, origin: inferred, note: as the B200}
        fp32_to_fp6_e3m2: *pack
        fp32_to_fp4_e2m1: *pack
        add_fp16: &half {value: 128, origin: inferred, source: nvidia, note: "recalled, not checked"}
        mul_fp16: *half
        add_bf16: *half
        mul_bf16: *half
l2:
  size_mib: {value: 128, origin: inferred, source: nvidia, note: "recalled, not checked"}
  usable_share: {value: 1, origin: inferred, note: one partition}
  bandwidth_gb_s: {value: 8700, origin: measured, source: cheese}
  same_line_speed: null
  latency_ns: {value: 130, origin: measured, source: cheese}
hbm:  # GDDR7
  capacity_gib: {value: 96, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 1597, origin: inferred, source: nvidia, note: "recalled, not checked"}
  efficiency: {value: 0.939, origin: fitted, source: timings}
sync:
  cube_launch_ns: {value: 1300, origin: fitted, source: timings, fit: [0, 1300], note: its shortest GEMM takes 2.8 us}
links:  # through the host's PCIe tree
  bandwidth_gb_s: {value: 64, origin: documented, source: nvidia, note: PCIe 5 x16}
  latency_ns: {value: 800, origin: inferred, source: nccl, note: the least all-reduce on 8 ranks takes 24 us}
  switch_reduction_efficiency: null
  cores: {value: 4, origin: inferred, note: a few channels fill PCIe}
  protocols:
    flagged: {efficiency: {value: 0.2, origin: inferred, note: half of what is sent is flags}}
    fenced: {efficiency: {value: 0.39, origin: inferred, source: nccl, note: all-reduce reaches 25 GB/s}}

energy: null  # measured on Hopper only

cores.sm.warps.compute_capability: {value: 120, origin: documented, source: nvidia}
cores.sm.warps.lanes.double: {value: 2, origin: documented, source: nvidia}
