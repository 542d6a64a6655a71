chip: atlas-300i-a2
m: 16
n: 512
k: 1024
w_dtype: fp8_block
schedule:
  pipeline: serial
