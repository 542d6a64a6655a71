format_version: 1
description: Qwen3-32B's causal attention over a prompt of 4,096 tokens
chip: atlas-300i-a2
op: attention
heads: 64
kv_heads: 8
head_dim: 128
q_len: 4096
causal: true
