# Each `source` is a folder or file of hicann/ops-nn at e5c3fa932, unless it names another repository.
description: Huawei's CANN operator library, which is what PyTorch and vLLM call
main_loop: l0_tiled
dealing: static
hand_written: catlass
# WeightQuantBatchMatmulV2 always takes a scale. INT4 is taken to have an offset too, as it usually does.
plain_weights: {int8: scale, int4: scale_and_offset}
schedule:
  stages: 2
  l0_stages: 2
  preload: true
  unit_flag: true

kernels:
  - name: MatMulV3
    source: matmul/mat_mul_v3
    when:
      op: [matmul]
      epilogue: &plain [[], [bias]]
      w_sparsity: [null]
      a_dtype.name: &floats [bf16, fp16, fp32, tf32]
      w_dtype.name: *floats
      out_dtype.name: &outputs [bf16, fp16, fp32, int32, int8]
    costs: matmul
  - name: GroupedMatmul
    source: hicann/ops-transformer, gmm/grouped_matmul
    when: {op: [grouped_matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: *floats, w_dtype.name: *floats, chip.accumulator_kib: {min: 128}}
    costs: grouped_matmul
    schedule: {tile_m: 128, tile_n: 256}
  - name: the same on a chip that is too small for its tile
    source: hicann/ops-transformer, gmm/grouped_matmul
    when: {op: [grouped_matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: *floats, w_dtype.name: *floats}
    costs: grouped_matmul
    schedule: {split_k: 1}

  # Both operands quantised, with a scale for each token and channel at most.
  - name: QuantBatchMatmulV3 on the cubes alone, whose FixPipe applies the channels' scales
    source: matmul/quant_batch_matmul_v3
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: [fp16, int32, int8], quantize_a: [false],
           chip.has_path_to_cube: [false], a_dtype.name: [int8], w_dtype.name: [int8, int8_channel]}
    schedule: {split_k: 1, cast_on: store}
  - name: QuantBatchMatmulV3, or GroupedMatmul's quantised form
    source: matmul/quant_batch_matmul_v3
    when: {op: &products [matmul, grouped_matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: [int8, int8_channel], w_dtype.name: [int8, int8_channel]}
    costs: quant_matmul
    schedule: {split_k: 1, cast_on: store}
  - name: the same for INT4
    source: matmul/quant_batch_matmul_v3
    when: {op: *products, epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: [int4, int4_channel], w_dtype.name: [int4, int4_channel]}
    costs: quant_matmul
    schedule: {split_k: 1, cast_on: store}

  # The 950's generation converts weights on their way from UB to L1, and has FP8 and FP4 on its cube.
  - name: WeightQuantBatchMatmulV2 on the 950
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/arch35
    when: {op: *products, epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           chip.has_path_to_cube: [true], a_dtype.name: &halves [bf16, fp16],
           w_dtype.element: [int8, int4, fp8_e4m3, fp4_e2m1], w_dtype.block_rows: [0, 1]}
    costs: weight_quant
    schedule: {pipeline: fused, split_k: 1}
  - name: QuantBatchMatmulV3 and V4 on the 950
    source: matmul/quant_batch_matmul_v3/op_host/op_tiling/arch35
    when: {op: *products, epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           chip.has_path_to_cube: [true], a_dtype.element: [fp8_e4m3, fp8_e5m2, fp4_e2m1, int8],
           w_dtype.element: [fp8_e4m3, fp8_e5m2, fp4_e2m1, int4]}
    costs: quant_matmul

  # A2 and A3 split few rows of A into planes of digits, which they call MSD.
  - name: WeightQuantBatchMatmulV2, MSD for INT8
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_msd.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int8], w_dtype.block_cols: [0],
           m: {max: 64}, n: {multiple_of: 32}, k: {multiple_of: 32}}
    costs: planes
    schedule: {pipeline: planes, tile_n: 256, split_k: 1}
  - name: WeightQuantBatchMatmulV2, MSD for INT4 that is stored along k
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_msd.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int4], w_dtype.block_cols: [0], w_layout: [nk],
           m: {max: 64}, n: {multiple_of: 32}, k: {multiple_of: 64}}
    costs: planes
    schedule: {pipeline: planes, tile_n: 256, split_k: 1}
  - name: WeightQuantBatchMatmulV2, MSD for INT4 in groups of 128
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_msd_group.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int4], w_dtype.block_cols: [128], w_layout: [kn, nz],
           m: {max: 16}, n: {multiple_of: 64}, k: {multiple_of: 128}}
    costs: planes
    schedule: {pipeline: planes}
  - name: WeightQuantBatchMatmulV2, MSD for INT4 in groups of 64
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_msd_group.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int4], w_dtype.block_cols: [64], w_layout: [kn, nz],
           m: {max: 8}, n: {multiple_of: 64}, k: {multiple_of: 64}}
    costs: planes
    schedule: {pipeline: planes}
  - name: W4A8, as two planes of INT4
    source: matmul/quant_batch_matmul_v4; hicann/ops-transformer, gmm/grouped_matmul
    when: {op: *products, epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: [int8, int8_channel], w_dtype.element: [int4]}
    costs: planes
    schedule: {pipeline: planes, split_k: 1}

  # Otherwise they convert the weight. The tile is the usual one where it fills the cubes.
  - name: WeightQuantBatchMatmulV2, through a workspace
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_custom.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int8, int4], n: {min: 4096}}
    costs: weight_quant
    schedule: {pipeline: slabs, tile_n: 256, split_k: 1}
  - name: the same for narrow weights
    source: matmul/weight_quant_batch_matmul_v2/op_host/op_tiling/weight_quant_batch_matmul_v2_tiling_custom.cpp
    when: {op: [matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs, a_dtype.name: *halves,
           w_dtype.element: [int8, int4]}
    costs: weight_quant
    schedule: {pipeline: slabs, split_k: 1}
  - name: GroupedMatmul's antiquant form
    source: hicann/ops-transformer, gmm/grouped_matmul
    when: {op: [grouped_matmul], epilogue: *plain, w_sparsity: [null], out_dtype.name: *outputs,
           a_dtype.name: *halves, w_dtype.element: [int8, int4]}
    costs: weight_quant
    schedule: {pipeline: overlapped, tile_n: 256, split_k: 1, panel_k: 2147483648}  # a panel spans all of k

  - name: FusedInferAttentionScore, on a latent cache
    source: hicann/ops-transformer, attention/fused_infer_attention_score
    when: {op: [mla_decode]}
    costs: mla
    shaped_by: &attention [tile_m, tile_n, split_k, stages, accumulators, cores, persistent]
  - name: IncreFlashAttention
    source: hicann/ops-transformer, attention/incre_flash_attention
    when: {op: [attention], q_len: {max: 16}}
    costs: decode
    shaped_by: *attention
  - name: PromptFlashAttention and FlashAttentionScoreGrad
    source: hicann/ops-transformer, attention/prompt_flash_attention
    when: {op: [attention, attention_backward, sparse_index]}
    costs: prefill
    shaped_by: *attention

  - name: Conv2DV2 on the 950, which takes its tensors as they lie
    source: conv/conv2d_v2
    when: {op: [convolution], chip.has_path_to_cube: [true]}
    layout_changes: none
  - name: Conv2D, between conversions to NC1HWC0 and FRACTAL_Z and back
    source: conv/convolution_forward, aclnn_convolution.cpp
    when: {op: [convolution]}
    layout_changes: all

  - name: RmsNorm, several short rows at a time
    source: norm/rms_norm/op_host/rms_norm_tiling.cpp
    when: {op: [rmsnorm, layernorm], n: {max: 2000}}
    costs: [vector, short_norm]
    shaped_by: &rows [cores, dequant_stages]
  - {name: RmsNorm, source: norm/rms_norm, when: {op: [rmsnorm, layernorm]}, costs: [vector, norm], shaped_by: *rows}
  - {name: DynamicQuant, source: quant/dynamic_quant, when: {op: [quantize]}, costs: [vector, quantize], shaped_by: *rows}
  - {name: SwiGlu, source: activation/swi_glu, when: {op: [swiglu]}, costs: [vector, swiglu], shaped_by: *rows}
  - {name: SoftmaxV2, source: activation/softmax_v2, when: {op: [softmax]}, costs: [vector, softmax], shaped_by: *rows}
  - {name: Gelu, source: activation/gelu, when: {op: [gelu]}, costs: [vector, gelu], shaped_by: *rows}
  - name: Cast, Add and the other plain vector operators
    source: hicann/ops-math
    when: {op: [cast, add, kv_write, rope, embedding, moe_route, moe_combine, pointwise, reduce, window,
                embedding_bag, scatter, sort, norm_backward, softmax_backward]}
    costs: vector
    shaped_by: *rows
