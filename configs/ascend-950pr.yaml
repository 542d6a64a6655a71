# What is not stated here is assumed to be as on A2.
format_version: 1
extends: ascend-910b1
description: Ascend 950PR (9589), 32 cube and 64 vector cores, with FP8, FP4 and a path from UB to L1
clock_mhz: {value: 1650, origin: documented, source: ini}
cores:
  cube:
    count: {value: 32, origin: documented, source: ini}
    buffers:
      L0C: {size_kib: {value: 256, origin: documented, source: ini}}
    paths:
      gm_to_l1_nd2nz:
        burst_bytes: {value: 128, origin: inferred, source: devkit, note: an odd pitch costs only 8%}
        unaligned_rate_share: {value: 1, origin: inferred, source: devkit}
      l1_to_l0b:
        bytes_per_cycle: {value: 256, origin: documented, source: devkit}
      l0c_to_ub:
        source: L0C
        target: UB
        pipe: FIXP
        bytes_per_cycle: {value: 128, origin: documented, source: ini}
    cube_unit:
      macs_per_cycle:
        fp32: {value: 256, origin: documented, source: devkit}
        fp8_e4m3: {value: 8192, origin: documented, source: devkit}
        fp8_e5m2: {value: 8192, origin: documented, source: devkit}
        fp4_e2m1: {value: 16384, origin: documented, source: devkit}
      sparse_elements: []
      mixes: [fp8_e4m3, fp8_e5m2]
      scaled_formats: [mxfp8, mxfp8_e5m2, mxfp4]
      startup_cycles: {value: 3, origin: inferred, source: devkit, note: a tuned matmul reaches 99% of the peak}
  vector:
    count: {value: 64, origin: documented, source: ini}
    buffers:
      UB: {size_kib: {value: 248, origin: documented, source: ini}}
    paths:
      gm_to_ub:
        issue_cycles: {value: 39, origin: measured, source: devkit}
      ub_to_l1:
        source: UB
        target: L1
        pipe: MTE3
        bytes_per_cycle: {value: 128, origin: documented, source: ini}
    vector_unit:
      elements_per_cycle:
        fp8_e4m3_to_fp32: {value: 64, origin: inferred, note: one repeat a cycle}
        fp8_e5m2_to_fp32: {value: 64, origin: inferred, note: one repeat a cycle}
        fp32_to_fp8_e4m3: {value: 64, origin: inferred, note: one repeat a cycle}
        fp32_to_fp8_e5m2: {value: 64, origin: inferred, note: one repeat a cycle}
l2:
  size_mib: {value: 128, origin: documented, source: ini}
hbm:
  capacity_gib: {value: 128, origin: documented, source: ini}
  bandwidth_gb_s: {value: 1600, origin: documented, source: devkit}
  efficiency: {value: 1, origin: measured, source: devkit, note: copies reach 1.6 TB/s}
  repeat_miss_cost: {value: 0, origin: inferred, source: devkit, note: cores in step read as fast as staggered ones}
  burst_overhead_bytes: {value: 16, origin: inferred, source: devkit}
  unaligned_overhead_bytes: {value: 40, origin: inferred, source: devkit, note: an odd pitch costs 2 to 8%}
links:
  topology: switch
  bandwidth_gb_s: {value: 1000, origin: inferred, note: "half of an announced 2 TB/s; recalled, not checked"}
