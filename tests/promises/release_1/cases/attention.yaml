chip: h100-sxm
op: attention
heads: 4
kv_heads: 2
q_len: 128
head_dim: 64
causal: true
