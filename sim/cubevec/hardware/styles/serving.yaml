description: The quantised kernels that vLLM, SGLang and TensorRT-LLM bring with them, from DeepGEMM and CUTLASS
extends: cublas
kernels:
  - name: DeepGEMM, which compiles the best tile for each shape
    source: deepseek-ai/DeepGEMM
    when: {op: [matmul, grouped_matmul], a_dtype.name: [fp8_block, fp8_block_ue8m0]}
    shaped_by: []
  - name: CUTLASS, with a few tiles for all shapes and scales in its epilogue
    source: sgl-project/sglang, sgl-kernel
    when: {op: [matmul, grouped_matmul], a_dtype.element: [fp8_e4m3, fp4_e2m1]}
    costs: scaled_matmul
    shaped_by: []
  - name: Triton's and Marlin's kernels for experts in MXFP4, which convert the weights as they go
    source: triton-lang/triton, triton_kernels
    when: {op: [grouped_matmul], a_dtype.name: [bf16, fp16], w_dtype.name: [mxfp4]}
    costs: converted_experts
    shaped_by: []
  - name: CUTLASS 2, for integer weights and activations
    source: NVIDIA/TensorRT-LLM, cutlass_kernels
    when: {op: [matmul], a_dtype.element: [int8], w_dtype.element: [int8], chip.cube_unit.asynchronous: [false]}
    costs: [integer_weights, integer_products]
    shaped_by: []
  - name: CUTLASS 2, for integer weights
    source: NVIDIA/TensorRT-LLM, cutlass_kernels
    when: {op: [matmul], w_dtype.element: [int8, int4], chip.cube_unit.asynchronous: [false]}
    costs: integer_weights
    shaped_by: []
