format_version: 1
extends: ascend-910b3
description: Ascend 910B4, 20 cube and 40 vector cores, 32 GiB
clock_mhz: {value: 1650, origin: documented, source: opprof, note: "the ini file says 1500, which measured matmuls exceed"}
l2:
  size_mib: {value: 96, origin: documented, source: ini}
  bandwidth_gb_s: {value: 4000, origin: documented, source: opprof}
hbm:
  capacity_gib: {value: 32, origin: documented, source: ini}
  usable_share: {value: 0.922, origin: measured, source: "out-of-memory reports of torch_npu", note: PyTorch sees 29.50 GiB}
  bandwidth_gb_s: {value: 800, origin: documented, source: opprof}
