format_version: 1
description: Qwen3-32B's down projection in FP8, dequantised in small blocks dealt row by row
chip: atlas-300i-a2
op: matmul
m: 16
n: 5120
k: 25600
w_dtype: fp8_block
schedule:
  pipeline: serial
  dequant_rows: 128
  dequant_cols: 128
  dequant_transfer_rows: 128
  dequant_order: row
  cast_on: vector
