# Hopper. The other NVIDIA chips extend this file, and share what was measured only here.
format_version: 1
description: NVIDIA H100 SXM5 80 GB, 132 SMs
aliases: [h100]
style: cublas
sources:
  nccl: nccl-tests timings in NVIDIA's aiconfigurator-core 0.12.0
  deepep: timings of DeepEP in NVIDIA's aiconfigurator-core 0.12.0
  servers: runs of whole servers in NVIDIA's aiconfigurator-core 0.12.0
  serving: timings of SGLang's and TensorRT-LLM's kernels in NVIDIA's aiconfigurator-core 0.12.0
  nvidia: NVIDIA's data sheets, architecture white papers and CUDA C++ Programming Guide, mostly at second hand
  hopper: Luo et al., Dissecting the NVIDIA Hopper Architecture through Microbenchmarking (arXiv 2501.12084), at second hand
  marlin: instruction counts of Marlin's conversions (IST-DASLab/marlin)
  benches: gpu-benches (RRZE-HPC/gpu-benches)
  micro: the bundled table of bandwidths and latencies, micro.csv
  tile_loads: benchmarks/gpu/tile_loads.cu
  warp_units: benchmarks/gpu/warp_units.cu
  triton_loop: benchmarks/gpu/triton_loop.py
  triton_steps: benchmarks/gpu/triton_steps.py
  llmcompass: transistor counts of LLMCompass's cost model (PrincetonUniversity/LLMCompass)
  fit: the bundled H100 timings; see docs/accuracy.md
  programs: the timings in workloads/programs; see docs/accuracy.md
  power: the bundled table of board power, power.csv
  jouppi: Jouppi et al., Ten Lessons From Three Generations Shaped Google's TPUv4i (ISCA 2021)

clock_mhz: {value: 1830, origin: measured, source: triton_loop, note: while the cube runs; 1980 without}

cores:
  sm:
    count: {value: 132, origin: documented, source: nvidia}
    pipes: {SCALAR: scalar, TMA: load, LDG: load, TENSOR: cube, CUDA: vector, SFU: vector, LSU: move, STG: store}
    max_blocks: {value: 32, origin: inferred, source: nvidia, note: "recalled, not checked"}
    max_warps: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
    max_cluster: {value: 8, origin: inferred, source: nvidia, note: "recalled, not checked"}
    block_setup_cycles: {value: 0, origin: inferred, note: it is part of sync.block_start_ns}
    signal_cycles: {value: 0, origin: inferred, note: the styles count their barriers}
    warps:
      compute_capability: {value: 90, origin: documented, source: nvidia}
      lanes:
        integer: {value: 64, origin: measured, source: warp_units}
        float: {value: 128, origin: documented, source: nvidia}
        half: {value: 128, origin: measured, source: warp_units, note: each on a packed pair}
        double: {value: 64, origin: documented, source: nvidia}
        special: {value: 16, origin: measured, source: warp_units}
      special_latency_cycles: {value: 17, origin: measured, source: warp_units}
      shared_latency_cycles: {value: 24, origin: measured, source: warp_units}
      barrier_cycles: {value: 12, origin: measured, source: warp_units}
      barrier_warp_cycles: {value: 2, origin: measured, source: warp_units}
      fence_cycles: {value: 16, origin: measured, source: warp_units}
      block_interval_ns: {value: 80, origin: measured, source: warp_units}
      block_start_ns: {value: 66, origin: measured, source: warp_units, note: 146 with the interval}
      lines_per_cycle: {value: 2, origin: fitted, source: programs, fit: [1, 4]}
      miss_request_cycles: {value: 8.9, origin: fitted, source: programs, fit: [1, 16]}
      crowding: {value: 1.1, origin: fitted, source: programs, fit: [1, 1.5]}
      lockstep_share: {value: 0.2, origin: fitted, source: programs, fit: [0, 1]}
      port_crowding: {value: 1.55, origin: fitted, source: programs, fit: [1, 2]}
      store_bytes_per_cycle: {value: 28.6, origin: fitted, source: programs, fit: [16, 64]}
      speed_without_cube: {value: 1.08, origin: measured, source: triton_loop}
      partial_store_cost: {value: 4.9, origin: fitted, source: programs, fit: [1, 8]}
      miss_sooner_ns: {value: 225, origin: fitted, source: programs, fit: [0, 340]}
      atomic_cost: {value: 1.35, origin: fitted, source: programs, fit: [1, 8]}
    buffers:
      SMEM: {holds: [staging], size_kib: {value: 228, origin: documented, source: nvidia}}
      REG: {holds: [accumulator, vector], size_kib: {value: 256, origin: documented, source: nvidia}}
    paths:
      gm_to_smem:
        source: GM
        target: SMEM
        pipe: TMA
        asynchronous: true
        bytes_per_cycle: {value: 108, origin: measured, source: tile_loads}
        issue_cycles: {value: 20, origin: inferred, note: a few instructions of one thread}
        burst_bytes: {value: 128, origin: measured, source: tile_loads, note: a row a cycle however short}
        outside_cost: {value: 2.83, origin: fitted, source: fit, fit: [1, 4]}
        warp_request_cycles: {value: 9.12, origin: fitted, source: fit, fit: [2, 20]}
      gm_to_reg:
        source: GM
        target: REG
        pipe: LDG
        fetches_sectors: true
        asynchronous: true
        bytes_per_cycle: {value: 55, origin: measured, source: micro, note: one SM re-reading L2}
        issue_cycles: {value: 4, origin: inferred, note: an instruction of each warp}
      reg_to_gm:
        source: REG
        target: GM
        pipe: STG
        issue_cycles: {value: 0, origin: inferred, note: it is part of the fitted rate}
        bytes_per_cycle: {value: 18.4, origin: fitted, source: fit, fit: [16, 64]}
        warp_request_cycles: {value: 10.2, origin: fitted, source: fit, fit: [2, 64]}
    cube_unit:
      macs_per_cycle:
        fp16: {value: 2048, origin: documented, source: nvidia}
        bf16: {value: 2048, origin: documented, source: nvidia}
        tf32: {value: 1024, origin: documented, source: nvidia}
        fp32: {value: 128, origin: documented, source: nvidia, note: on the CUDA cores}
        fp8_e4m3: {value: 4096, origin: documented, source: nvidia}
        fp8_e5m2: {value: 4096, origin: documented, source: nvidia}
        int8: {value: 4096, origin: documented, source: nvidia}
      mixes: [fp8_e4m3, fp8_e5m2]
      sparse_elements: [fp16, bf16, tf32, fp8_e4m3, fp8_e5m2, int8]
      scaled_formats: [fp8_block]  # as DeepGEMM does it: the CUDA cores apply the scales
      fractal_m: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
      fractal_n: {value: 8, origin: inferred, source: nvidia, note: "recalled, not checked"}
      fractal_k_bytes: {value: 32, origin: inferred, source: nvidia, note: "recalled, not checked"}
      operand_bytes_per_cycle: {value: 128, origin: measured, source: hopper}
      rows_per_pass: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
      startup_cycles: {value: 20, origin: measured, source: triton_loop}
      latency_cycles: {value: 32, origin: measured, source: triton_loop}
      queued_instructions: {value: 4, origin: measured, source: triton_steps}
      by_warps:  # mma, which Triton uses for tiles of fewer than 64 rows
        fractal_m: {value: 16, origin: documented, source: nvidia}
        speed: {value: 0.62, origin: measured, source: hopper}
        latency_cycles: {value: 16, origin: measured, source: triton_steps}
      full_load_speed: {value: 0.899, origin: fitted, source: fit, fit: [0.65, 1]}
    vector_unit:
      startup_cycles: {value: 0, origin: inferred, note: other warps fill the gaps}
      store_turns: {value: 6, origin: fitted, source: fit, fit: [1, 32]}
      soft_widen: [shift_16, and_16]
      elements_per_cycle:
        fp8_e4m3_to_fp16: {value: 128, origin: inferred, source: triton_loop, note: packed pairs}
        fp8_e5m2_to_fp16: {value: 128, origin: inferred, source: triton_loop, note: packed pairs}
        int8_to_fp16: {value: 64, origin: inferred, source: marlin, note: by bit tricks}
        int8_to_bf16: {value: 43, origin: inferred, source: marlin, note: by bit tricks}
        int4_to_fp16: {value: 51, origin: inferred, source: marlin, note: by bit tricks}
        int4_to_bf16: {value: 51, origin: inferred, source: marlin, note: by bit tricks}
        int4_to_int8: {value: 170, origin: inferred, note: three logic instructions unpack eight weights}
        fp4_e2m1_to_fp16: {value: 45, origin: inferred, source: marlin, note: by bit tricks}
        fp4_e2m1_to_bf16: {value: 45, origin: inferred, source: marlin, note: by bit tricks}
        fp16_to_fp32: {value: 128, origin: inferred, source: triton_loop, note: an addition}
        bf16_to_fp32: {value: 64, origin: inferred, source: nvidia, note: a shift}
        int32_to_fp32: {value: 16, origin: documented, source: nvidia}
        fp32_to_fp16: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        fp32_to_bf16: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        fp32_to_fp8_e4m3: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        fp32_to_fp8_e5m2: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        fp32_to_int8: {value: 16, origin: documented, source: nvidia}
        fp32_to_int32: {value: 16, origin: documented, source: nvidia}
        convert_single: {value: 16, origin: documented, source: nvidia, note: any conversion that is not packed}
        store_single: {value: 32, origin: inferred, source: nvidia, note: one element a thread into shared memory}
        permute_32: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        shift_16: {value: 128, origin: documented, source: nvidia, note: packed pairs}
        and_16: {value: 128, origin: documented, source: nvidia, note: packed pairs}
        add_fp16: {value: 256, origin: documented, source: nvidia}
        mul_fp16: {value: 256, origin: documented, source: nvidia}
        add_bf16: {value: 256, origin: inferred, source: nvidia, note: "recalled, not checked"}
        mul_bf16: {value: 256, origin: inferred, source: nvidia, note: "recalled, not checked"}
        add_fp32: {value: 128, origin: documented, source: nvidia}
        mul_fp32: {value: 128, origin: documented, source: nvidia}
        fma_fp32: {value: 128, origin: documented, source: nvidia}
        max_fp32: {value: 64, origin: inferred, source: nvidia, note: "recalled, not checked"}
        exp_fp32: {value: 16, origin: documented, source: nvidia}
        div_fp32: {value: 16, origin: inferred, source: nvidia, note: "a reciprocal; recalled, not checked"}
        transpose_8: {value: 64, origin: inferred, source: hopper, note: into shared memory and back}
        transpose_16: {value: 32, origin: inferred, source: hopper, note: into shared memory and back}
        transpose_32: {value: 16, origin: inferred, source: hopper, note: into shared memory and back}

l2:
  size_mib: {value: 50, origin: documented, source: nvidia}
  usable_share: {value: 0.567, origin: fitted, source: fit, fit: [0.4, 1], note: shared data sits in both halves}
  line_bytes: {value: 128, origin: inferred, source: nvidia, note: "recalled, not checked"}
  sector_bytes: {value: 32, origin: inferred, source: nvidia, note: "recalled, not checked"}
  partial_write_fill: false
  least_request_bytes: {value: 64, origin: measured, source: tile_loads}
  bandwidth_gb_s: {value: 7700, origin: measured, source: tile_loads}
  write_cost: {value: 1.9, origin: measured, source: micro}
  fill_cost: {value: 0.271, origin: fitted, source: fit, fit: [0, 1]}
  same_line_speed: {value: 14, origin: fitted, source: fit, fit: [1, 16]}
  resident_drift: {value: 0.336, origin: fitted, source: fit, fit: [0, 1]}
  merge_window_ns: {value: 89.9, origin: fitted, source: fit, fit: [0, 400]}
  neighbour_cores: {value: 16, origin: measured, source: tile_loads, note: the SMs of a GPC}
  latency_ns: {value: 148, origin: measured, source: micro}
  latency_spread_ns: {value: 100, origin: measured, source: benches, note: 142 ns near and 250 ns far}

hbm:
  capacity_gib: {value: 80, origin: documented, source: nvidia}
  usable_share: {value: 0.989, origin: measured, source: "vllm-project/vllm#27508", note: PyTorch sees 79.11 GiB}
  bandwidth_gb_s: {value: 3350, origin: documented, source: nvidia}
  efficiency: {value: 0.933, origin: fitted, source: fit, fit: [0.8, 0.96]}
  latency_ns: {value: 496, origin: fitted, source: fit, fit: [350, 700], note: of a tile's slowest line}
  loaded_latency_ns: {value: 1090, origin: fitted, source: fit, fit: [0, 1500]}
  write_cost: {value: 1.14, origin: fitted, source: fit, fit: [1, 1.5]}

sync:
  launch_ns: {value: 990, origin: measured, source: micro}
  cube_launch_ns: {value: 879, origin: fitted, source: fit, fit: [0, 4000]}
  block_start_ns: {value: 512, origin: fitted, source: fit, fit: [100, 1500]}
  cross_core_flag_ns: {value: 0, origin: inferred, note: a cluster signals through its shared memory}
  barrier_ns: {value: 1000, origin: inferred, note: as a kernel boundary}

library:
  fp32:
    cube_work: {value: 1.19, origin: fitted, source: fit, fit: [1, 1.5], note: loads and FMAs share the issue slots}
    start_ns: {value: 2500, origin: fitted, source: fit, fit: [0, 5000]}
  tf32:
    start_ns: {value: 2090, origin: fitted, source: fit, fit: [0, 5000]}
  scaled_matmul:
    cube_work: {value: 1.13, origin: fitted, source: serving, fit: [1, 1.5], note: its few tiles leave waves half full}
    start_ns: {value: 2050, origin: fitted, source: serving, fit: [0, 5000]}
  converted_experts:
    vector_work: {value: 1.6, origin: fitted, source: servers, fit: [1, 3]}
    start_ns: {value: 8000, origin: fitted, source: servers, fit: [0, 20000]}
  quantize:
    start_ns: {value: 3120, origin: fitted, source: serving, fit: [0, 5000]}
    hbm_share: {value: 0.808, origin: fitted, source: serving, fit: [0.4, 1]}
  mla:
    start_ns: {value: 7770, origin: fitted, source: serving, fit: [0, 15000], note: probably the small kernels around each call}
  # PyTorch's own kernels, by the names in the pytorch style.
  optimiser:
    hbm_share: {value: 0.588, origin: fitted, source: programs, fit: [0.3, 1]}
  concatenate:
    element_cycles: {value: 1.25, origin: fitted, source: programs, fit: [0, 9]}
  layout:
    element_cycles: {value: 0.399, origin: fitted, source: programs, fit: [0, 9]}
  batch_norm:
    element_cycles: {value: 0.401, origin: fitted, source: programs, fit: [0, 9]}
    start_ns: {value: 1560, origin: fitted, source: programs, fit: [0, 15000]}
  indexed:
    element_cycles: {value: 1.01, origin: fitted, source: programs, fit: [0, 9]}
  transposed:
    element_cycles: {value: 1.55, origin: fitted, source: programs, fit: [0, 9]}
  strided:
    element_cycles: {value: 0.602, origin: fitted, source: programs, fit: [0, 9]}
  casting:
    element_cycles: {value: 0.672, origin: fitted, source: programs, fit: [0, 9]}
  statistics:
    element_cycles: {value: 0.567, origin: fitted, source: programs, fit: [0, 9]}
  channel_statistics:
    serial_cycles: {value: 1.35, origin: fitted, source: programs, fit: [0.05, 4]}
  group_statistics:
    serial_cycles: {value: 0.537, origin: fitted, source: programs, fit: [0.05, 4]}
  norm_weights:
    element_cycles: {value: 1.06, origin: fitted, source: programs, fit: [0, 9]}
  column_reduce:
    start_ns: {value: 7840, origin: fitted, source: programs, fit: [0, 15000]}
    hbm_share: {value: 0.681, origin: fitted, source: programs, fit: [0.2, 1]}
  reduce:
    start_ns: {value: 2250, origin: fitted, source: programs, fit: [0, 15000]}
  layer_norm:
    element_cycles: {value: 0.253, origin: fitted, source: programs, fit: [0, 9]}
    row_cycles: {value: 224, origin: fitted, source: programs, fit: [0, 1000]}
  row_softmax:
    element_cycles: {value: 0.278, origin: fitted, source: programs, fit: [0, 9]}
  depthwise:
    vector_work: {value: 3.63, origin: fitted, source: programs, fit: [1, 40]}
    start_ns: {value: 8260, origin: fitted, source: programs, fit: [0, 15000]}
  depthwise_backward:
    vector_work: {value: 8.05, origin: fitted, source: programs, fit: [1, 40]}
  window:
    vector_work: {value: 18.3, origin: fitted, source: programs, fit: [1, 40]}
  slow_window:
    vector_work: {value: 26, origin: fitted, source: programs, fit: [1, 40]}
    element_cycles: {value: 1.57, origin: fitted, source: programs, fit: [0, 9]}
  bag:
    element_cycles: {value: 0.423, origin: fitted, source: programs, fit: [0, 9]}
  scatter:
    element_cycles: {value: 3.6, origin: fitted, source: programs, fit: [0, 9]}
  sort:
    block_cycles: {value: 10500, origin: fitted, source: programs, fit: [0, 30000]}
  grouped:
    cube_work: {value: 1.42, origin: fitted, source: programs, fit: [1, 2]}
  wide_window:
    cube_work: {value: 4.5, origin: fitted, source: programs, fit: [1, 16]}
  few_channels:
    cube_work: {value: 5.74, origin: fitted, source: programs, fit: [1, 16]}
  convolution:
    cube_work: {value: 1.28, origin: fitted, source: programs, fit: [1, 2]}
    start_ns: {value: 737, origin: fitted, source: programs, fit: [0, 15000]}
  unaligned_bias:
    block_cycles: {value: 5000, origin: fitted, source: programs, fit: [0, 30000]}

links:
  topology: switch
  ranks_per_node: {value: 8, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 450, origin: documented, source: nvidia, note: NVLink 4}
  latency_ns: {value: 197, origin: fitted, source: nccl, fit: [0, 2000]}
  switch_reduction_efficiency: {value: 0.602, origin: fitted, source: nccl, fit: [0.5, 1]}
  cores: {value: 24, origin: inferred, note: "NCCL's usual channels, an SM each"}
  algorithms: [ring, tree, recursive_doubling, halving_doubling, in_switch, hierarchical]  # NCCL has no direct sum
  protocols:
    flagged:  # flags travel within the data, as in NCCL's LL
      algorithms: [ring, direct]
      max_peer_bytes: {value: 16384, origin: inferred, note: "the default of NCCL_P2P_LL_THRESHOLD; recalled, not checked"}
      efficiency: {value: 0.332, origin: fitted, source: nccl, fit: [0.1, 0.5]}
      setup_ns: {value: 4120, origin: fitted, source: nccl, fit: [0, 20000]}
    fenced:  # a fence and a flag follow the data, as in its Simple
      efficiency: {value: 0.796, origin: fitted, source: nccl, fit: [0.5, 1]}
      setup_ns: {value: 1770, origin: fitted, source: nccl, fit: [0, 40000]}
      step_ns: {value: 9130, origin: fitted, source: nccl, fit: [0, 12000]}
  experts:  # DeepEP
    normal:
      efficiency: {value: 0.68, origin: fitted, source: deepep, fit: [0.3, 1]}
      network_efficiency: {value: 0.85, origin: fitted, source: deepep, fit: [0.3, 1]}
      setup_ns: {value: 40000, origin: fitted, source: deepep, fit: [0, 80000]}
    low_latency:
      efficiency: {value: 0.5, origin: fitted, source: deepep, fit: [0.3, 1]}
      network_efficiency: {value: 0.94, origin: fitted, source: deepep, fit: [0.3, 1]}
      setup_ns: {value: 13000, origin: fitted, source: deepep, fit: [0, 80000]}
  between_nodes:
    bandwidth_gb_s: {value: 50, origin: inferred, source: nvidia, note: "a 400 Gb/s adapter for each GPU of a DGX; recalled, not checked"}
    latency_ns: {value: 3000, origin: inferred, note: an RDMA write and the thread that posts it}

# Fitted to the H100 rows of power.csv alone: benchmarks/power.py --fit.
energy:
  idle_w: {value: 121, origin: measured, source: power}
  limit_w: {value: 700, origin: documented, source: nvidia}
  reference_clock_mhz: {value: 1830, origin: measured, source: triton_loop}
  active_w: {value: 126, origin: fitted, source: power}
  cube_pj_per_mac: {value: 1.29, origin: fitted, source: power}
  hbm_pj_per_byte: {value: 82, origin: fitted, source: power, note: with the controllers and the fill of L2}
  voltage_exponent: {value: 0.21, origin: fitted, source: power}
  move_pj_per_cycle: {value: 0, origin: inferred, note: it is part of the fitted energy of the cube}
  l2_pj_per_byte: {value: 5, origin: inferred, source: jouppi, note: a 1 MB array and twice that for wires}
  vector_pj_per_cycle: {value: 1660, origin: inferred, source: jouppi, note: 128 FP32 MACs and their registers}

# The modelled parts in a generic 7 nm process (65 million transistors a mm2): for ranking designs, not a die size.
area:
  core_mm2: {value: 0.68, origin: inferred, source: llmcompass, note: a crossbar port}
  cube_mm2_per_kmac: {value: 0.4, origin: inferred, source: llmcompass}
  vector_mm2_per_lane: {value: 0.016, origin: inferred, source: llmcompass, note: FP32 and INT32 units with their control}
  buffer_mm2_per_mib: {value: 0.57, origin: inferred, note: bit cells of 0.027 um2 that fill 40% of an array}
  l2_mm2_per_mib: {value: 0.57, origin: inferred, note: as a buffer}
  hbm_mm2_per_tb_s: {value: 46, origin: inferred, source: llmcompass, note: an HBM2e PHY and controller for each 410 GB/s}
