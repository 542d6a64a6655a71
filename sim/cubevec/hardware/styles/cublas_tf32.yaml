# Read from the names and grids of its kernels on an H100: benchmarks/gpu/cublas_kernels.py.
description: cuBLAS's kernels for TF32, which have few tiles
extends: cublas
schedule:
  accumulators: 1
shared_memory:
  tile_sides: [64, 128]
