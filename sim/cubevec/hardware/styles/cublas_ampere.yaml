description: cuBLAS before Hopper, which takes large tiles even where they leave a wave half empty
main_loop: shared_memory
dealing: dynamic
shared_memory:
  step_cycles: 115  # as in the cublas style
  largest_tile_filling: 0.7  # read from where an A100's timings jump, in NVIDIA's aiconfigurator-core 0.12.0
