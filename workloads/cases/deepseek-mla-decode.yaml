format_version: 1
description: DeepSeek-R1's absorbed MLA for one new token in each of 32 sequences
chip: h100-sxm
op: mla_decode
batch: 32
heads: 128
kv_len: 8192
