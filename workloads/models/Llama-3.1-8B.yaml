format_version: 1
name: Llama-3.1-8B
source: https://huggingface.co/meta-llama/Llama-3.1-8B/blob/main/config.json
architecture: llama
layers: 32
hidden: 4096
vocab: 128256
max_positions: 131072
attention: {heads: 32, kv_heads: 8, head_dim: 128}
mlp_width: 14336
