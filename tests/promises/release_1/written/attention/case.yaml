chip: h100-sxm
format_version: 1
name: attention
description: ''
op: attention
l2: cold
power: burst
batch: 1
heads: 4
kv_heads: 2
q_len: 128
head_dim: 64
causal: true
a_dtype: bf16
schedule: {style: cublas, tile_m: 128, tile_n: 128, stages: 2, accumulators: 2, split_k: 1, cores: 132,
  blocks_per_core: 1, persistent: false}
