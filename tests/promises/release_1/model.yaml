format_version: 1
name: Small
source: our own design
architecture: qwen3_moe
layers: 2
hidden: 256
vocab: 1024
max_positions: 4096
attention: {heads: 4, kv_heads: 2, head_dim: 64, qk_norm: weighted, qkv_bias: true, window: 64, full_layers: [1]}
mlp_width: 512
moe: {experts: 4, top_k: 2, width: 128, shared_width: 128, dense_layers: [0]}
formats: {experts: fp8_block}
