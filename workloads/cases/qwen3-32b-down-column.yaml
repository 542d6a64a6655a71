format_version: 1
description: Qwen3-32B's down projection in FP8, dequantised as in the FP8 talk, in wide blocks dealt column by column
chip: atlas-300i-a2
op: matmul
m: 16
n: 5120
k: 25600
w_dtype: fp8_block
schedule:
  pipeline: serial
  dequant_rows: 128
  dequant_cols: 13312
  dequant_transfer_rows: 1
  dequant_order: column
  cast_on: vector
