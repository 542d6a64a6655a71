# Nothing here is fitted to an H200: it is the H100, with what the data sheet and micro.csv show to differ.
format_version: 1
extends: h100-sxm
description: NVIDIA H200 SXM5 141 GB, 132 SMs
aliases: [h200]
clock_mhz: {value: 1790, origin: measured, note: 1.73 GHz during matmuls where the H100 holds 1.77}
l2:
  size_mib: {value: 60, origin: measured, note: as the driver reports it}
  bandwidth_gb_s: {value: 8850, origin: measured, source: micro, note: re-reads run 1.15 times the H100's}
  latency_ns: {value: 147, origin: measured, source: micro}
hbm:
  capacity_gib: {value: 141, origin: documented, source: nvidia}
  bandwidth_gb_s: {value: 4800, origin: documented, source: nvidia}
  efficiency: {value: 0.91, origin: inferred, source: micro, note: 1.5% below the H100's}
  latency_ns: {value: 509, origin: inferred, source: micro, note: 18 ns below the H100's}
  burst_overhead_bytes: {value: 8, origin: measured, source: micro, note: 128-byte runs lose 6% more than on the H100}
sync:
  launch_ns: {value: 780, origin: measured, source: micro, note: small kernels take 0.2 us less than on the H100}
