format_version: 1
name: Qwen3-30B-A3B
source: https://huggingface.co/Qwen/Qwen3-30B-A3B/blob/main/config.json
architecture: qwen3_moe
layers: 48
hidden: 2048
vocab: 151936
max_positions: 40960
attention: {heads: 32, kv_heads: 4, head_dim: 128, qk_norm: weighted}
moe: {experts: 128, top_k: 8, width: 768}
