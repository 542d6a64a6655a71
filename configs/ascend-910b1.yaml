# The A2 architecture. The other A2 and A3 chips extend this file and share its fitted constants.
format_version: 1
description: Ascend 910B1, 24 cube and 48 vector cores
style: cann
sources:
  ini: CANN runtime, platform_config/*.ini (hicann/runtime)
  devkit: Ascend C documents and examples (cannmirror/asc-devkit)
  kpp: msKPP's tables of one core's rates (Ascend/mskpp)
  opprof: msOpProf's device constants and L2 model (Ascend/msopprof)
  catlass: CATLASS's kernel selector and guides (hicann/catlass)
  tilesim: TileSim (PyPI msopmodeling 1.0.9)
  llmcompass: transistor counts of LLMCompass's cost model (PrincetonUniversity/LLMCompass)
  fit: published timings of A2 chips; see docs/accuracy.md

clock_mhz: {value: 1850, origin: documented, source: ini}

cores:
  cube:
    count: {value: 24, origin: documented, source: ini}
    pipes: {SCALAR: scalar, MTE2: load, MTE1: move, CUBE: cube, FIXP: store}
    start_ns: {value: 3200, origin: fitted, source: fit, fit: [0, 3200], note: the smallest MatMul takes 4.9 us in all}
    block_setup_cycles: {value: 100, origin: inferred, note: some dozens of scalar instructions}
    signal_cycles: {value: 10, origin: inferred, note: no published figure}
    buffers:
      L1: {holds: [staging], size_kib: {value: 512, origin: documented, source: ini}}
      L0A: {holds: [left], size_kib: {value: 64, origin: documented, source: ini}}
      L0B: {holds: [right], size_kib: {value: 64, origin: documented, source: ini}}
      L0C: {holds: [accumulator], size_kib: {value: 128, origin: documented, source: ini}}
    paths:
      gm_to_l1:
        source: GM
        target: L1
        pipe: MTE2
        bytes_per_cycle: {value: 150, origin: measured, source: opprof, note: of a 256-byte port}
        issue_cycles: {value: 21, origin: measured, source: devkit}
        burst_bytes: {value: 128, origin: inferred, source: devkit}
        in_flight_kib: {value: 64, origin: inferred, source: tilesim, note: about 145 GB/s a core from HBM}
      gm_to_l1_nd2nz:
        source: GM
        target: L1
        pipe: MTE2
        reformats: true
        bytes_per_cycle: {value: 125, origin: fitted, source: fit, fit: [80, 256]}
        issue_cycles: {value: 21, origin: measured, source: devkit}
        latency_cycles: {value: 580, origin: inferred, source: kpp, note: 430 ns a transfer against 115}
        burst_bytes: {value: 512, origin: inferred, source: catlass, note: from the rate against row pitch}
        least_burst_share: {value: 0.5, origin: inferred, source: catlass, note: rows of 128 bytes reach half the rate}
        fetch_bytes: {value: 128, origin: inferred, source: devkit, note: rows of 128 bytes take 31% longer than whole lines}
        unaligned_rate_share: {value: 0.274, origin: fitted, source: fit, fit: [0.2, 1]}
        max_pitch_bytes: {value: 131072, origin: documented, source: catlass}
        in_flight_kib: {value: 64.9, origin: fitted, source: fit, fit: [16, 256]}
        turned_in_flight_share: {value: 0.538, origin: fitted, source: fit, fit: [0.2, 1]}
      l1_to_l0a:
        source: L1
        target: L0A
        pipe: MTE1
        bytes_per_cycle: {value: 256, origin: documented, source: devkit}
        latency_cycles: {value: 20, origin: inferred, note: no published figure}
      l1_to_l0b:
        source: L1
        target: L0B
        pipe: MTE1
        bytes_per_cycle: {value: 128, origin: documented, source: devkit}
        latency_cycles: {value: 20, origin: inferred, note: no published figure}
      l0c_to_gm:
        source: L0C
        target: GM
        pipe: FIXP
        bytes_per_cycle: {value: 114, origin: measured, source: kpp, note: of a 128-byte port}
        elements_per_cycle: {value: 64, origin: documented, source: devkit}
        cannot_convert: [int32_to_bf16]  # inferred: such matmuls are profiled as mixed cube and vector kernels
        issue_cycles: {value: 80, origin: inferred, source: kpp}
    cube_unit:
      macs_per_cycle:
        fp16: {value: 4096, origin: documented, source: devkit}
        bf16: {value: 4096, origin: documented, source: devkit}
        tf32: {value: 2048, origin: documented, source: devkit, note: HF32}
        fp32: {value: 1024, origin: documented, source: devkit}
        int8: {value: 8192, origin: documented, source: devkit}
        int4: {value: 16384, origin: documented, source: devkit}
      sparse_elements: [int8]  # documented (devkit, MmadWithSparse); twice the dense rate is inferred
      fractal_m: {value: 16, origin: documented, source: devkit}
      fractal_n: {value: 16, origin: documented, source: devkit}
      fractal_k_bytes: {value: 32, origin: documented, source: devkit}
      startup_cycles: {value: 34.3, origin: fitted, source: fit, fit: [2, 64], note: msKPP measures 2 to 23}

  vector:
    count: {value: 48, origin: documented, source: ini}
    pipes: {SCALAR: scalar, MTE2: load, VECTOR: vector, MTE3: store}
    block_setup_cycles: {value: 50, origin: inferred, note: some dozens of scalar instructions}
    signal_cycles: {value: 10, origin: inferred, note: no published figure}
    buffers:
      UB: {holds: [vector], size_kib: {value: 192, origin: documented, source: ini}}
    paths:
      gm_to_ub:
        source: GM
        target: UB
        pipe: MTE2
        bytes_per_cycle: {value: 119, origin: measured, source: opprof, note: of a 128-byte port}
        issue_cycles: {value: 21, origin: measured, source: devkit}
        burst_bytes: {value: 128, origin: inferred, source: devkit}
        unaligned_rate_share: {value: 0.7, origin: inferred, source: devkit}
        in_flight_kib: {value: 28, origin: inferred, source: tilesim, note: about 65 GB/s a core from HBM}
      ub_to_gm:
        source: UB
        target: GM
        pipe: MTE3
        bytes_per_cycle: {value: 101, origin: measured, source: opprof}
        issue_cycles: {value: 21, origin: inferred, note: as a load}
        burst_bytes: {value: 128, origin: inferred, source: devkit}
        unaligned_rate_share: {value: 0.7, origin: inferred, source: devkit}
    vector_unit:
      startup_cycles: {value: 30, origin: measured, source: tilesim, note: start-up plus interval}
      soft_widen: [int8_to_fp16, fp16_to_int16, shift_16, and_16]
      # One repeat of 256 bytes a cycle; instructions with two sources take two.
      elements_per_cycle:
        int4_to_fp16: {value: 128, origin: documented, source: devkit}
        int8_to_fp16: {value: 128, origin: documented, source: devkit}
        fp16_to_int4: {value: 128, origin: documented, source: devkit}
        fp16_to_int8: {value: 128, origin: documented, source: devkit}
        fp16_to_int16: {value: 128, origin: documented, source: devkit}
        fp16_to_fp32: {value: 64, origin: documented, source: devkit}
        bf16_to_fp32: {value: 64, origin: documented, source: devkit}
        int32_to_fp32: {value: 64, origin: documented, source: devkit}
        fp32_to_fp16: {value: 64, origin: documented, source: devkit}
        fp32_to_bf16: {value: 64, origin: documented, source: devkit}
        fp32_to_int32: {value: 64, origin: documented, source: devkit}
        shift_16: {value: 128, origin: documented, source: devkit}
        and_16: {value: 64, origin: measured, source: kpp}
        add_fp16: {value: 64, origin: measured, source: kpp}
        mul_fp16: {value: 64, origin: measured, source: kpp}
        add_fp32: {value: 32, origin: measured, source: kpp}
        mul_fp32: {value: 32, origin: measured, source: kpp}
        max_fp32: {value: 32, origin: inferred, note: as an addition}
        exp_fp32: {value: 32, origin: inferred, note: taken as two cycles a repeat}
        div_fp32: {value: 16, origin: inferred, note: taken as four cycles a repeat}
        transpose_8: {value: 256, origin: documented, source: devkit}
        transpose_16: {value: 128, origin: documented, source: devkit}
        transpose_32: {value: 64, origin: documented, source: devkit}

l2:
  size_mib: {value: 192, origin: documented, source: ini}
  line_bytes: {value: 512, origin: documented, source: opprof}
  sector_bytes: {value: 32, origin: documented, source: devkit}
  bandwidth_gb_s: {value: 5600, origin: measured, source: devkit, note: 5.0 to 6.0 TB/s of a theoretical 8}
  same_line_speed: {value: 1, origin: fitted, source: fit, fit: [0.3, 1]}
  conflict_free_pitch_kib: {value: 45.9, origin: fitted, source: fit, fit: [4, 64]}
  max_bank_conflicts: {value: 2, origin: inferred, note: no published figure}
  latency_ns: {value: 110, origin: inferred, source: kpp}
  partial_write_fill: {value: true, origin: inferred, note: an assumption; see docs/fp8-on-ascend.md}

hbm:
  capacity_gib: {value: 64, origin: documented, source: ini}
  usable_share: {value: 0.953, origin: measured, source: "vllm-project/vllm-ascend#1987", note: PyTorch sees 60.97 GiB}
  bandwidth_gb_s: {value: 1800, origin: documented, source: opprof}
  efficiency: {value: 0.83, origin: fitted, source: fit, fit: [0.6, 1]}
  latency_ns: {value: 448, origin: fitted, source: fit, fit: [150, 800]}
  loaded_latency_ns: {value: 157, origin: fitted, source: fit, fit: [0, 1500]}
  page_mib: {value: 1.08, origin: fitted, source: fit, fit: [0.25, 4], note: "MatMulV3 blames its TLB for such loads"}
  write_cost: {value: 1.2, origin: inferred, fit: [1, 1.6], note: about as fitted on the Atlas 300I A2}
  burst_overhead_bytes: {value: 60, origin: inferred, source: devkit, note: runs of one line cost 8% more than of four}
  unaligned_overhead_bytes: {value: 512, origin: inferred, source: devkit, note: an odd pitch costs a line a row}
  repeat_miss_cost: {value: 0.51, origin: fitted, source: fit, fit: [0, 1]}

sync:
  launch_ns: {value: 1000, origin: inferred, source: tilesim, note: from the smallest Casts}
  core_start_ns: {value: 115, origin: inferred, source: tilesim, note: a Cast takes 1.6 us on 4 cores and 7 on 48}
  cross_core_flag_ns: {value: 300, origin: inferred, note: no published figure; a round trip to L2 and more}
  barrier_ns: {value: 600, origin: inferred, note: two flags}

# What CANN's kernels cost beyond their data flow, by the kinds that styles/cann.yaml names.
library:
  grouped_matmul:
    start_ns: {value: 1320, origin: fitted, source: fit, fit: [0, 20000]}
  quant_matmul:
    block_cycles: {value: 1710, origin: fitted, source: fit, fit: [0, 20000]}
    start_ns: {value: 45.1, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 4.17, origin: fitted, source: fit, fit: [0.5, 6]}
  planes:
    start_ns: {value: 0, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 5.03, origin: fitted, source: fit, fit: [0.5, 10]}
  weight_quant:
    start_ns: {value: 10600, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 1.52, origin: fitted, source: fit, fit: [0.5, 6]}
  prefill:
    start_ns: {value: 8000, origin: fitted, source: fit, fit: [0, 8000]}
    block_cycles: {value: 10600, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 1.04, origin: fitted, source: fit, fit: [0.5, 6]}
  decode:
    start_ns: {value: 8000, origin: fitted, source: fit, fit: [0, 8000]}
    block_cycles: {value: 4920, origin: fitted, source: fit, fit: [0, 20000]}
    hbm_share: {value: 0.824, origin: fitted, source: fit, fit: [0.5, 1]}
  mla:
    in_flight_share: {value: 0.4, origin: fitted, source: fit, fit: [0.1, 1]}
    start_ns: {value: 5000, origin: fitted, source: fit, fit: [0, 20000]}
    block_cycles: {value: 3000, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 1, origin: fitted, source: fit, fit: [0.5, 6]}
  short_norm:
    start_ns: {value: 2680, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 2.09, origin: fitted, source: fit, fit: [0.5, 6]}
  norm:
    start_ns: {value: 334, origin: fitted, source: fit, fit: [0, 20000]}
    row_cycles: {value: 715, origin: fitted, source: fit, fit: [0, 2000]}
    vector_work: {value: 1.06, origin: fitted, source: fit, fit: [0.5, 6]}
  quantize:
    start_ns: {value: 3460, origin: fitted, source: fit, fit: [0, 20000]}
    row_cycles: {value: 359, origin: fitted, source: fit, fit: [0, 2000]}
    vector_work: {value: 1.89, origin: fitted, source: fit, fit: [0.5, 6]}
  swiglu:
    hbm_share: {value: 0.625, origin: fitted, source: fit, fit: [0.5, 1]}
    start_ns: {value: 1080, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 2.36, origin: fitted, source: fit, fit: [0.5, 6]}
  softmax:
    start_ns: {value: 0, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 2.79, origin: fitted, source: fit, fit: [0.5, 6]}
  gelu:
    core_start_ns: {value: 15.7, origin: fitted, source: fit, fit: [0, 115]}
    vector_work: {value: 0.967, origin: fitted, source: fit, fit: [0.5, 6]}

links:  # HCCS; no timing of an A2's is published
  topology: mesh
  ranks_per_node: {value: 8, origin: documented, note: an Atlas 800T A2}
  bandwidth_gb_s: {value: 196, origin: documented, note: 7 links of 28 GB/s in an Atlas 800T A2}
  latency_ns: {value: 1500, origin: inferred, note: a remote write and its flag}
  cores: {value: 16, origin: inferred, note: enough to fill the links}
  protocols:
    plain:
      efficiency: {value: 0.8, origin: inferred, note: as NCCL on NVLink}
      setup_ns: {value: 5000, origin: inferred, note: as NCCL on NVLink}
  between_nodes:
    bandwidth_gb_s: {value: 25, origin: inferred, note: "a 200 Gb/s RoCE port on each chip; recalled, not checked"}
    latency_ns: {value: 5000, origin: inferred, note: RoCE through a switch}

# The modelled parts in a generic 7 nm process (65 million transistors a mm2): for ranking designs, not a die size.
area:
  core_mm2: {value: 0.68, origin: inferred, source: llmcompass, note: a crossbar port}
  cube_mm2_per_kmac: {value: 0.4, origin: inferred, source: llmcompass}
  vector_mm2_per_lane: {value: 0.016, origin: inferred, source: llmcompass, note: FP32 and INT32 units with their control}
  buffer_mm2_per_mib: {value: 0.57, origin: inferred, note: bit cells of 0.027 um2 that fill 40% of an array}
  l2_mm2_per_mib: {value: 0.57, origin: inferred, note: as a buffer}
  hbm_mm2_per_tb_s: {value: 46, origin: inferred, source: llmcompass, note: an HBM2e PHY and controller for each 410 GB/s}
