description: cuBLAS before Hopper, which takes large tiles even where they leave a wave half empty
extends: cublas
shared_memory:
  largest_tile_filling: 0.7  # read from where an A100's timings jump, in NVIDIA's aiconfigurator-core 0.12.0
