format_version: 1
description: A chip that inherits nothing
style: catlass
sources: {sheet: our data sheet}
clock_mhz: {value: 1500, origin: documented, source: sheet, note: without boost}
cores:
  cube:
    count: 4
    pipes: {SCALAR: scalar, MTE2: load, MTE1: move, CUBE: cube, FIXP: store}
    start_ns: 200
    block_setup_cycles: 100
    signal_cycles: 10
    buffers:
      L1: {holds: [staging], size_kib: 512}
      L0A: {holds: [left], size_kib: 64}
      L0B: {holds: [right], size_kib: 64}
      L0C: {holds: [accumulator], size_kib: 128}
    paths:
      gm_to_l1: {source: GM, target: L1, pipe: MTE2, bytes_per_cycle: 128, issue_cycles: 20, in_flight_kib: 64}
      l1_to_l0a: {source: L1, target: L0A, pipe: MTE1, bytes_per_cycle: 256, latency_cycles: 20}
      l1_to_l0b: {source: L1, target: L0B, pipe: MTE1, bytes_per_cycle: 128, latency_cycles: 20}
      l0c_to_gm: {source: L0C, target: GM, pipe: FIXP, bytes_per_cycle: 128, elements_per_cycle: 64}
    cube_unit:
      macs_per_cycle: {fp16: 4096, bf16: 4096, int8: 8192}
      fractal_m: 16
      fractal_n: 16
      fractal_k_bytes: 32
      startup_cycles: 30
  vector:
    count: 8
    pipes: {SCALAR: scalar, MTE2: load, VECTOR: vector, MTE3: store}
    block_setup_cycles: 50
    signal_cycles: 10
    buffers:
      UB: {holds: [vector], size_kib: 192}
    paths:
      gm_to_ub: {source: GM, target: UB, pipe: MTE2, bytes_per_cycle: 128, burst_bytes: 128}
      ub_to_gm: {source: UB, target: GM, pipe: MTE3, bytes_per_cycle: 128, unaligned_rate_share: 0.7}
    vector_unit:
      startup_cycles: 30
      elements_per_cycle: {fp16_to_fp32: 64, fp32_to_fp16: 64, fp32_to_bf16: 64, add_fp32: 32, mul_fp32: 32}
l2: {size_mib: 32, line_bytes: 512, sector_bytes: 32, bandwidth_gb_s: 2000, latency_ns: 100}
hbm:
  capacity_gib: 16
  bandwidth_gb_s: 400
  efficiency: {value: 0.8, origin: fitted, fit: [0.5, 1]}
  latency_ns: {value: 400, origin: inferred, fit: [100, 800]}
sync: {launch_ns: 1000, core_start_ns: 100, cross_core_flag_ns: 300, barrier_ns: 600}
