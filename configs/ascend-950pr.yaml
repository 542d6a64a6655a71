# What is not stated here is assumed to be as on A2.
format_version: 1
extends: ascend-910b1
description: Ascend 950PR (9589), 32 cube and 64 vector cores, with FP8, FP4 and a path from UB to L1
clock_mhz: {value: 1650, origin: documented, source: ini}
cores:
  cube:
    count: {value: 32, origin: documented, source: ini}
    start_ns: {value: 0, origin: fitted, source: fit, fit: [0, 3200]}
    buffers:
      L0C: {size_kib: {value: 256, origin: documented, source: ini}}
    paths:
      gm_to_l1_nd2nz:
        burst_bytes: {value: 128, origin: inferred, source: devkit, note: an odd pitch costs only 8%}
        unaligned_rate_share: {value: 1, origin: inferred, source: devkit, fit: null}
        fetch_bytes: null
        turned_in_flight_share: {value: 0.733, origin: fitted, source: fit, fit: [0.2, 1]}
      l1_to_l0b:
        bytes_per_cycle: {value: 256, origin: documented, source: devkit}
      l0c_to_gm:
        cannot_convert: []
      l0c_to_ub:
        source: L0C
        target: UB
        pipe: FIXP
        bytes_per_cycle: {value: 128, origin: documented, source: ini}
    cube_unit:
      macs_per_cycle:
        int4: null  # asc-devkit's guide to moving from A2 says to cast it to INT8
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
        fp4_e2m1_to_bf16: {value: 128, origin: inferred, source: devkit, note: a documented cast; one repeat a cycle}
        bf16_to_fp4_e2m1: {value: 128, origin: inferred, source: devkit, note: a documented cast; one repeat a cycle}
        int4_to_bf16: {value: 128, origin: inferred, source: devkit, note: a documented cast; one repeat a cycle}
        fp16_to_bf16: {value: 128, origin: inferred, source: devkit, note: a documented cast; one repeat a cycle}
        bf16_to_fp16: {value: 128, origin: inferred, source: devkit, note: a documented cast; one repeat a cycle}
        # Its operands are registers, so two sources do not meet in a bank of UB.
        and_16: {value: 128, origin: inferred, note: one repeat a cycle}
        add_fp16: {value: 128, origin: inferred, note: one repeat a cycle}
        mul_fp16: {value: 128, origin: inferred, note: one repeat a cycle}
        add_bf16: {value: 128, origin: inferred, note: one repeat a cycle}
        mul_bf16: {value: 128, origin: inferred, note: one repeat a cycle}
        add_fp32: {value: 64, origin: inferred, note: one repeat a cycle}
        mul_fp32: {value: 64, origin: inferred, note: one repeat a cycle}
        max_fp32: {value: 64, origin: inferred, note: one repeat a cycle}
l2:
  size_mib: {value: 128, origin: documented, source: ini}
  usable_share: {value: 0.6, origin: fitted, source: fit, fit: [0.6, 1], note: the devkit reads 72 MiB again from it}
hbm:
  capacity_gib: {value: 128, origin: documented, source: ini}
  bandwidth_gb_s: {value: 1600, origin: documented, source: devkit}
  efficiency: {value: 1, origin: measured, source: devkit, note: copies reach 1.6 TB/s}
  loaded_latency_ns: {value: 95.9, origin: fitted, source: fit, fit: [0, 1500]}
  repeat_miss_cost: {value: 0, origin: inferred, source: devkit, note: cores in step read as fast as staggered ones}
  burst_overhead_bytes: {value: 16, origin: inferred, source: devkit}
  unaligned_overhead_bytes: {value: 40, origin: inferred, source: devkit, note: an odd pitch costs 2 to 8%}
sync:
  launch_ns: {value: 1120, origin: fitted, source: fit, fit: [500, 4000]}
  core_start_ns: {value: 17.7, origin: fitted, source: fit, fit: [0, 115]}
library:
  every_kernel:  # the devkit's copies reach all of HBM's rate, and no kernel of cann-bench does
    hbm_share: {value: 0.861, origin: fitted, source: fit, fit: [0.5, 1]}
  vector:  # these also write as much as they read
    hbm_share: {value: 0.808, origin: fitted, source: fit, fit: [0.5, 1]}
  grouped_matmul:
    start_ns: {value: 2570, origin: fitted, source: fit, fit: [0, 20000]}
  quant_matmul: {block_cycles: null, vector_work: null, start_ns: {value: 4390, origin: fitted, source: fit, fit: [0, 20000]}}
  planes: null
  weight_quant: {start_ns: null, vector_work: {value: 0.3, origin: fitted, source: fit, fit: [0.3, 6]}}
  prefill:
    start_ns: {value: 924, origin: fitted, source: fit, fit: [0, 8000]}
    block_cycles: {value: 2400, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 1.05, origin: fitted, source: fit, fit: [0.5, 6]}
  decode: {hbm_share: null, start_ns: {value: 171, origin: fitted, source: fit, fit: [0, 8000]}, block_cycles: {value: 1650, origin: fitted, source: fit, fit: [0, 20000]}}
  mla:
    in_flight_share: {value: 0.532, origin: fitted, source: fit, fit: [0.1, 1]}
    start_ns: {value: 8000, origin: fitted, source: fit, fit: [0, 8000]}
    block_cycles: null
    vector_work: {value: 1.69, origin: fitted, source: fit, fit: [0.5, 6]}
  short_norm:
    start_ns: {value: 686, origin: fitted, source: fit, fit: [0, 20000]}
    vector_work: {value: 1.41, origin: fitted, source: fit, fit: [0.5, 6]}
  # A row's results stay in vector registers.
  norm: {row_cycles: null, start_ns: {value: 846, origin: fitted, source: fit, fit: [0, 20000]}, vector_work: {value: 1.24, origin: fitted, source: fit, fit: [0.5, 6]}}
  quantize: {row_cycles: null, start_ns: {value: 1250, origin: fitted, source: fit, fit: [0, 20000]}, vector_work: {value: 5.21, origin: fitted, source: fit, fit: [0.5, 6]}}
  swiglu: {hbm_share: null, vector_work: null, start_ns: {value: 88.3, origin: fitted, source: fit, fit: [0, 20000]}}
  softmax: {start_ns: null, vector_work: {value: 1.44, origin: fitted, source: fit, fit: [0.5, 6]}}
  gelu: {core_start_ns: null, vector_work: {value: 0.442, origin: fitted, source: fit, fit: [0.3, 6]}}
links:
  topology: switch
  bandwidth_gb_s: {value: 1000, origin: inferred, note: "half of an announced 2 TB/s; recalled, not checked"}
