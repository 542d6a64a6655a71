format_version: 1
extends: h100-sxm
description: NVIDIA B200 180 GB, 148 SMs on two dies
sources:
  cheese: Chips and Cheese's measurements of the B200
  cutlass: CUTLASS's Blackwell documents (NVIDIA/cutlass)
  flashinfer: the launch rules and the merge of TensorRT-LLM's attention kernels (flashinfer-ai/flashinfer)
  flash: FlashAttention-4 (arXiv 2603.05451)
  systems: the system files of NVIDIA's aiconfigurator-core 0.12.0
  timings: GEMM timings in NVIDIA's aiconfigurator-core 0.12.0
clock_mhz: {value: 1856, origin: inferred, source: nvidia, note: gives the data sheet's peak}
cores:
  sm:
    count: {value: 148, origin: documented, source: cheese}
    buffers:
      REG: {holds: [vector]}
      TMEM: {holds: [accumulator], size_kib: {value: 256, origin: documented, source: flash}}
    paths:
      tmem_to_gm:
        issue_cycles: {value: 0, origin: inferred, note: it is part of the rate}
        source: TMEM
        target: GM
        pipe: STG
        bytes_per_cycle: {value: 32, origin: inferred, note: as the H100's stores}
      tmem_to_reg:
        source: TMEM
        target: REG
        pipe: LDG
        bytes_per_cycle: {value: 512, origin: inferred, note: a warp-wide read for each quarter}
    cube_unit:
      macs_per_cycle:
        fp16: {value: 4096, origin: documented, source: flash}
        bf16: {value: 4096, origin: documented, source: flash}
        tf32: {value: 2048, origin: documented, source: nvidia}
        fp8_e4m3: {value: 8192, origin: documented, source: nvidia}
        fp8_e5m2: {value: 8192, origin: documented, source: nvidia}
        int8: {value: 8192, origin: documented, source: nvidia}
        fp6_e2m3: {value: 8192, origin: documented, source: cutlass}
        fp6_e3m2: {value: 8192, origin: documented, source: cutlass}
        fp4_e2m1: {value: 16384, origin: documented, source: nvidia}
      mixes: [fp8_e4m3, fp8_e5m2, fp6_e2m3, fp6_e3m2, fp4_e2m1]
      sparse_elements: [fp16, bf16, tf32, fp8_e4m3, fp8_e5m2, int8, fp6_e2m3, fp6_e3m2, fp4_e2m1]
      scaled_formats: [fp8_block, fp8_block_ue8m0, mxfp8, mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4, nvfp4]
      fractal_m: {value: 128, origin: inferred, source: cutlass, note: "64 rows take as long; recalled, not checked"}
      rows_per_pass: {value: 128, origin: documented, source: flash}
      paired: true
      full_load_speed: {value: 0.724, origin: fitted, source: timings}
    vector_unit:
      elements_per_cycle:
        fp6_e2m3_to_fp16: &unpack {value: 128, origin: inferred, note: as reported for the B300}
        fp6_e3m2_to_fp16: *unpack
        fp4_e2m1_to_fp16: *unpack
        fp32_to_fp6_e2m3: &pack {value: 64, origin: inferred, note: as reported for the B300}
        fp32_to_fp6_e3m2: *pack
        fp32_to_fp4_e2m1: *pack
l2:
  size_mib: {value: 126, origin: documented, source: cheese}
  bandwidth_gb_s: {value: 16800, origin: measured, source: cheese, note: across both dies}
  latency_ns: {value: 150, origin: measured, source: cheese}
hbm:
  capacity_gib: {value: 180, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 7700, origin: documented, source: nvidia}
  efficiency: {value: 0.897, origin: measured, source: timings, fit: null}
sync:
  overlapped_launch_ns: {value: 1000, origin: fitted, source: servers, note: programmatic dependent launch}
  cube_launch_ns: {value: 1580, origin: fitted, source: timings}
library:
  mla:
    start_ns: {value: 2940, origin: fitted, source: serving}
    part_cycles: {value: 70, origin: inferred, source: flashinfer, note: its merge makes a trip to L2 for every four parts}
    hbm_share: {value: 0.825, origin: fitted, source: serving, fit: [0.6, 1], note: it reads the cache page by page}
    power_share: {value: 0.0517, origin: fitted, source: serving, fit: [0.05, 1], note: it waits for HBM much of the time}
links:
  bandwidth_gb_s: {value: 900, origin: documented, source: nvidia, note: NVLink 5}
  latency_ns: {value: 690, origin: fitted, source: nccl, fit: [0, 2000]}
  switch_reduction_efficiency: {value: 0.5, origin: fitted, source: nccl, fit: [0.5, 1]}
  cores: {value: 32, origin: inferred, note: "NCCL's usual channels, an SM each"}
  protocols:
    flagged:
      efficiency: {value: 0.255, origin: fitted, source: nccl, fit: [0.1, 0.5]}
      setup_ns: {value: 6590, origin: fitted, source: nccl, fit: [0, 20000]}
    fenced:
      efficiency: {value: 0.836, origin: fitted, source: nccl, fit: [0.5, 1]}
      setup_ns: {value: 5490, origin: fitted, source: nccl, fit: [0, 40000]}
      step_ns: {value: 8700, origin: fitted, source: nccl, fit: [0, 12000]}
  between_nodes:
    bandwidth_gb_s: {value: 100, origin: documented, source: systems, note: an 800 Gb/s adapter for each GPU}

energy: null  # measured on Hopper only

cores.sm.warps.compute_capability: {value: 100, origin: documented, source: nvidia}
