# Read from the names and grids of its kernels on an H100: benchmarks/gpu/cublas_kernels.py.
description: cuBLAS's kernel for FP8 with block scales on Hopper, which has one tile
extends: cublas
shared_memory:
  tile_sides: [128]
