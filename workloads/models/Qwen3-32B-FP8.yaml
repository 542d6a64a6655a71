format_version: 1
name: Qwen3-32B-FP8
source: https://huggingface.co/Qwen/Qwen3-32B-FP8/blob/main/config.json
architecture: qwen3
layers: 64
hidden: 5120
vocab: 151936
max_positions: 40960
attention: {heads: 64, kv_heads: 8, head_dim: 128, qk_norm: weighted}
mlp_width: 25600
formats: {w_dtype: fp8_block, a_dtype: fp8_block}
