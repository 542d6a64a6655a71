chip:
  format_version: 1
  name: extended
  description: An H100 with faster memory and larger nodes
  aliases: []
  style: cublas
  clock_mhz: 2000.0
  cores:
    sm:
      count: 132
      pipes: {scalar: scalar, tma: load, ldg: load, tensor: cube, cuda: vector, sfu: vector, stg: store}
      buffers:
        smem:
          size_kib: 228.0
          holds: [staging]
        reg:
          size_kib: 256.0
          holds: [accumulator, vector]
      paths:
        gm_to_smem:
          source: gm
          target: smem
          pipe: tma
          bytes_per_cycle: 108.0
          issue_cycles: 20.0
          latency_cycles: 0.0
          burst_bytes: 128
          unaligned_rate_share: 1.0
          asynchronous: true
          fetches_sectors: false
          outside_cost: 2.71
          cannot_convert: []
          reformats: false
        gm_to_reg:
          source: gm
          target: reg
          pipe: ldg
          bytes_per_cycle: 55.0
          issue_cycles: 4.0
          latency_cycles: 0.0
          burst_bytes: 32
          unaligned_rate_share: 1.0
          asynchronous: true
          fetches_sectors: true
          outside_cost: 1.0
          cannot_convert: []
          reformats: false
        reg_to_gm:
          source: reg
          target: gm
          pipe: stg
          bytes_per_cycle: 21.4
          issue_cycles: 0.0
          latency_cycles: 0.0
          burst_bytes: 32
          unaligned_rate_share: 1.0
          asynchronous: false
          fetches_sectors: false
          outside_cost: 1.0
          cannot_convert: []
          reformats: false
      cube_unit:
        macs_per_cycle: {fp16: 2048.0, bf16: 2048.0, tf32: 1024.0, fp32: 128.0, fp8_e4m3: 4096.0, fp8_e5m2: 4096.0,
          int8: 4096.0}
        fractal_m: 64
        fractal_n: 8
        fractal_k_bytes: 32
        startup_cycles: 20.0
        latency_cycles: 32.0
        full_load_speed: 0.899
        asynchronous: true
        operand_bytes_per_cycle: 128.0
        rows_per_pass: 64
        paired: false
        mixes: [fp8_e4m3, fp8_e5m2]
        sparse_elements: [fp16, bf16, tf32, fp8_e4m3, fp8_e5m2, int8]
        scaled_formats: [fp8_block]
      vector_unit:
        elements_per_cycle: {fp8_e4m3_to_fp16: 128.0, fp8_e5m2_to_fp16: 128.0, int8_to_fp16: 64.0, int8_to_bf16: 43.0,
          int4_to_fp16: 51.0, int4_to_bf16: 51.0, int4_to_int8: 170.0, fp4_e2m1_to_fp16: 45.0, fp4_e2m1_to_bf16: 45.0,
          fp16_to_fp32: 128.0, bf16_to_fp32: 64.0, int32_to_fp32: 16.0, fp32_to_fp16: 64.0, fp32_to_bf16: 64.0,
          fp32_to_fp8_e4m3: 64.0, fp32_to_fp8_e5m2: 64.0, fp32_to_int8: 16.0, fp32_to_int32: 16.0, convert_single: 16.0,
          store_single: 32.0, permute_32: 64.0, shift_16: 128.0, and_16: 128.0, add_fp16: 256.0, mul_fp16: 256.0,
          add_bf16: 256.0, mul_bf16: 256.0, add_fp32: 128.0, mul_fp32: 128.0, fma_fp32: 128.0, max_fp32: 64.0,
          exp_fp32: 16.0, div_fp32: 16.0, transpose_8: 64.0, transpose_16: 32.0, transpose_32: 16.0}
        startup_cycles: 0.0
        soft_widen: [shift_16, and_16]
      max_blocks: 32
      max_warps: 64
      max_cluster: 8
      start_ns: 0.0
      block_setup_cycles: 0.0
      signal_cycles: 0.0
  l2: {size_mib: 64.0, usable_share: 0.566, line_bytes: 128, sector_bytes: 32, bandwidth_gb_s: 7700.0,
    same_line_speed: 5.33, neighbour_cores: 16, merge_window_ns: 84.5, least_request_bytes: 64, write_cost: 1.9,
    fill_cost: 0.309, max_bank_conflicts: 2.0, latency_ns: 148.0, latency_spread_ns: 100.0, partial_write_fill: false}
  hbm: {capacity_gib: 80.0, bandwidth_gb_s: 4000.0, efficiency: 0.85, latency_ns: 527.0, loaded_latency_ns: 1050.0,
    write_cost: 1.12, burst_overhead_bytes: 0.0, unaligned_overhead_bytes: 0.0, repeat_miss_cost: 0.0}
  sync: {launch_ns: 990.0, cube_launch_ns: 865.0, core_start_ns: 0.0, block_start_ns: 463.0, cross_core_flag_ns: 0.0,
    barrier_ns: 1000.0}
  links:
    topology: switch
    ranks_per_node: 16
    bandwidth_gb_s: 900.0
    latency_ns: 197.0
    switch_reduction_efficiency: 0.602
    cores: 24
    protocols:
      flagged:
        efficiency: 0.332
        setup_ns: 4120.0
        step_ns: 0.0
        algorithms: [ring, direct]
        max_peer_bytes: 16384
      fenced:
        efficiency: 0.796
        setup_ns: 1770.0
        step_ns: 9130.0
        algorithms: [ring, tree, recursive_doubling, halving_doubling, direct, in_switch, hierarchical]
    algorithms: [ring, tree, recursive_doubling, halving_doubling, in_switch, hierarchical]
    between_nodes: {bandwidth_gb_s: 100.0, latency_ns: 3000.0}
  energy: {idle_w: 121.0, active_w: 126.0, cube_pj_per_mac: 1.29, vector_pj_per_cycle: 1660.0, move_pj_per_cycle: 0.0,
    l2_pj_per_byte: 5.0, hbm_pj_per_byte: 82.0, reference_clock_mhz: 1830.0, voltage_exponent: 0.21, limit_w: 700.0}
chip.hbm.latency_ns: 500
format_version: 1
name: gpu
description: A matmul on a chip file that is found from this folder
op: matmul
l2: warm
power: burst
n: 256
k: 512
a_dtype: bf16
w_dtype: bf16
out_dtype: bf16
w_layout: nk
quantize_a: false
epilogue: [bias, relu]
m: 128
schedule: {style: cublas, pipeline: native, tile_m: 64, tile_n: 8, tile_k: 64, stages: 16, accumulators: 2,
  order: banded, band: 2, split_k: 1, cores: 132, warps: 8, blocks_per_core: 1, cluster_m: 1, cluster_n: 2,
  persistent: true, swap_operands: false, cast_on: store, fuse_epilogue: true}
