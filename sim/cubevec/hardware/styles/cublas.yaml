description: NVIDIA's cuBLAS and CUTLASS, with a producer warp, persistent blocks and clusters where the chip has them
main_loop: shared_memory
dealing: dynamic
shared_memory:
  step_cycles: 115  # with its loads, the 85 ns a step of cuBLAS's smallest tiles: benchmarks/gpu/cublas_choices.py
