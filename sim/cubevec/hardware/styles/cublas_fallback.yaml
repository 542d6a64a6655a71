# Read from the names and grids of its kernels on an H100: benchmarks/gpu/cublas_kernels.py.
description: The older kernels that cuBLAS runs for unaligned rows and for FP32
extends: cublas
schedule:
  persistent: false
  cluster_m: 1
  cluster_n: 1
shared_memory:
  producer_warp: false
  max_stages: 3
  power_of_two_tiles: true
  unaligned_elements: 2
  splits: {counts: [2, 3, 4, 5, 6, 8, 10, 12, 16, 24], least_steps: 2, most_outputs_a_core: 64000}
