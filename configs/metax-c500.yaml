# Little is published. What this file does not state is taken to be as on the A100.
format_version: 1
extends: a100-sxm
description: MetaX C500 64 GB, 104 cores
style: cublas
sources:
  dumps: device properties and mx-smi listings that users have posted
  sheets: resellers' data sheets
clock_mhz: {value: 1125, origin: measured, source: dumps}
cores:
  sm:
    count: {value: 104, origin: measured, source: dumps}
    buffers:
      SMEM: {size_kib: {value: 64, origin: measured, source: dumps}}
      REG: {size_kib: {value: 512, origin: measured, source: dumps}}
    cube_unit:
      macs_per_cycle:
        fp16: {value: 1024, origin: inferred, source: sheets, note: from 240 TFLOPS}
        bf16: {value: 1024, origin: inferred, source: sheets, note: from 240 TFLOPS}
        tf32: {value: 512, origin: inferred, source: sheets}
        fp32: {value: 128, origin: inferred, source: sheets}
        int8: {value: 2048, origin: inferred, source: sheets}
        int4: null
      sparse_elements: []
      fractal_n: {value: 16, origin: documented, source: dumps}
      operand_bytes_per_cycle: {value: 128, origin: inferred, note: as the A100}
      full_load_speed: {value: 0.97, origin: inferred, note: from square GEMMs that users have posted}
l2:
  size_mib: {value: 8, origin: measured, source: dumps}
  usable_share: {value: 1, origin: inferred, note: taken as one partition}
  bandwidth_gb_s: {value: 4100, origin: inferred, note: the A100's for each core and cycle}
  latency_ns: {value: 180, origin: inferred, note: the A100's in cycles}
library: {plain_matmul: null}
hbm:
  capacity_gib: {value: 64, origin: documented, source: sheets}
  bandwidth_gb_s: {value: 1843, origin: inferred, source: dumps, note: 4096 bits at 3.6 Gb/s}
  efficiency: {value: 0.79, origin: measured, source: dumps}
links:  # no timing of MetaXLink is published, so the protocols are NCCL's on the A100
  topology: mesh
  ranks_per_node: {value: 8, origin: documented, source: sheets, note: a server; cards alone join in twos and fours}
  bandwidth_gb_s: {value: 343, origin: inferred, note: "7 ports, and a diagnostic's threshold of 49 GB/s"}
  cores: {value: 16, origin: inferred, note: enough to fill the links}
  algorithms: [ring, tree, recursive_doubling, halving_doubling, direct, hierarchical]

cores.sm.warps: null  # it runs none of NVIDIA's machine code
