format_version: 1
name: Llama-3.1-70B
source: https://huggingface.co/meta-llama/Llama-3.1-70B/blob/main/config.json
architecture: llama
layers: 80
hidden: 8192
vocab: 128256
max_positions: 131072
attention: {heads: 64, kv_heads: 8, head_dim: 128}
mlp_width: 28672
