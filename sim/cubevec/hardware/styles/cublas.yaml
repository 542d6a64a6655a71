description: NVIDIA's cuBLAS and CUTLASS, with a producer warp, persistent blocks and clusters where the chip has them
main_loop: shared_memory
dealing: dynamic
shared_memory:
  step_cycles: 115  # with its loads, the 85 ns a step of cuBLAS's smallest tiles: benchmarks/gpu/cublas_choices.py
serving: serving
eager: pytorch

kernels:
  - name: a serving engine's own, since cuBLAS does not quantise activations
    source: sgl-project/sglang, sgl-kernel
    when: {op: [matmul], quantize_a: [true], a_dtype.element: [fp8_e4m3, fp4_e2m1]}
    schedule: {style: serving}
  - name: the same for integer weights before Hopper, whose tiles those engines choose by timing them
    source: NVIDIA/TensorRT-LLM, cutlass_kernels
    when: {op: [matmul], w_dtype.element: [int8, int4], w_sparsity: [null], chip.cube_unit.asynchronous: [false]}
    schedule: {style: serving}
  - name: Blackwell's MLA
    source: flashinfer-ai/flashinfer, include/flashinfer/trtllm/fmha/fmhaKernels.cuh
    when: {op: [mla_decode], chip.cube_unit.paired: [true]}
    costs: mla
    key_splits: {least_keys: 256, short_rows: 16, short_up_to_rows: 32, short_up_to_keys: 1024}
    shaped_by: []
  - name: the MLA backend of a serving engine
    source: NVIDIA's aiconfigurator-core 0.12.0
    when: {op: [mla_decode]}
    costs: mla
    shaped_by: []
  - name: cuDNN's attention with a bias whose rows are aligned
    source: workloads/programs
    when: {op: [attention], bias: [true], keys: {multiple_of: 8}}
    shaped_by: []
  - name: the same where they are not
    source: workloads/programs
    when: {op: [attention], bias: [true]}
    costs: unaligned_bias
    shaped_by: []
  - name: CUTLASS 2 kernels for unaligned rows
    source: &seen benchmarks/gpu/cublas_kernels.py
    when: {op: [matmul], alignment_bytes: {max: 8}, w_sparsity: [null],
           a_dtype.name: &floats [bf16, fp16, tf32, fp32], w_dtype.name: *floats}
    schedule: {style: cublas_fallback}
    shaped_by: []
  - name: FP32 on the CUDA cores
    source: *seen
    when: {op: [matmul], a_dtype.name: [fp32], w_dtype.name: [fp32]}
    costs: fp32
    schedule: {style: cublas_fallback}
    shaped_by: []
  - name: Hopper's kernels for TF32
    source: *seen
    when: {op: [matmul], a_dtype.name: [tf32], w_dtype.name: [tf32], w_sparsity: [null],
           <<: &hopper {chip.cube_unit.asynchronous: [true], chip.cube_unit.paired: [false]}}
    costs: tf32
    schedule: {style: cublas_tf32}
    shaped_by: []
  - name: Hopper's one tile for block scales, with few tokens
    source: *seen
    when: &block_scales {op: [matmul], a_dtype.name: [fp8_block], w_dtype.name: [fp8_block], m: {max: 16},
                         chip.accumulator_kib: {min: 256}, <<: *hopper}
    schedule: {style: cublas_block_scales}
  - name: the same with more tokens, where it never splits K
    source: *seen
    when: {<<: *block_scales, m: {min: 17}}
    schedule: {style: cublas_block_scales, split_k: 1}
  - name: cuBLAS's kernels before Hopper
    source: NVIDIA's aiconfigurator-core 0.12.0
    when: {op: [matmul], a_dtype.name: *floats, w_dtype.name: *floats, chip.cube_unit.asynchronous: [false]}
    costs: plain_matmul
    shaped_by: []
