format_version: 1
name: gpt-oss-120b
source: https://huggingface.co/openai/gpt-oss-120b/blob/main/config.json
architecture: gpt_oss
layers: 36
hidden: 2880
vocab: 201088
max_positions: 131072
attention:
  heads: 64
  kv_heads: 8
  head_dim: 64
  qkv_bias: true
  o_bias: true
  sinks: true
  window: 128
  full_layers: [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31, 33, 35]
moe: {experts: 128, top_k: 4, width: 2880, bias: true}
formats: {experts: mxfp4}
