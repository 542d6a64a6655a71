description: Chitu's soft FP8 kernel (github.com/QingCheng-AI/ascend-kernel)
main_loop: l0_tiled
dealing: static
schedule:
  pipeline: overlapped
  tile_m: 128
  tile_n: 128
  tile_k: 128
  stages: 2
  l0_stages: 2
  accumulators: 1
  order: diagonal
  band: 8
  preload: false
  unit_flag: false
  shuffle_k: false
  dequant_rows: 128
  dequant_cols: 128
  workspace_slots: 2
  panel_k: 2147483648  # a panel spans all of K
chains:
  # The exponent's offset is a multiplication of its own, not folded into the scale.
  fp8_block: [int8_to_fp16, fp16_to_int16, shift_16, and_16, mul_fp16, fp16_to_fp32, mul_fp32, fp32_to_bf16]
