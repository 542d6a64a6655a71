# Each op runs with the keys that it needs, and then with each entry of `more`. Together they state all of its keys.
- ops: [matmul]
  needs: {m: 16, n: 16, k: 64}
  more:
    - &product {a_dtype: int8, w_dtype: int8, out_dtype: fp16, w_layout: nk, quantize_a: true, w_sparsity: "2:4",
        epilogue: [bias, gelu], weights_file: cases/weights.safetensors, weights_tensor: w}
    - {name: mine, description: a case, format_version: 1, l2: warm, power: sustained, w_layout: kn}
- ops: [grouped_matmul]
  needs: {n: 16, k: 64, tokens: 8, experts: 4, top_k: 2}
  more:
    - {<<: *product, experts: 1, top_k: 1}
    - {routing: zipf, skew: 2, seed: 1}
    - {tokens: null, top_k: null, group_list: [1, 1, 3, 8], m: 16}
    - {tokens: null, top_k: null, group_counts: [1, 0, 2, 5]}
    - {tokens: null, top_k: null, group_counts_file: cases/counts.txt}
- ops: [matmul_all_reduce, matmul_reduce_scatter, all_gather_matmul]
  needs: {m: 16, n: 16, k: 64, ranks: 2}
  more: [{<<: *product, ranks_per_node: 1}]
- ops: [all_reduce, all_gather, reduce_scatter, all_to_all]
  needs: {ranks: 4, bytes: 4096}
  more: [{ranks_per_node: 2, a_dtype: fp16}]
- ops: [dequant]
  needs: {n: 128, k: 128, w_dtype: fp8_block}
  more: [{m: 16, a_dtype: fp16, out_dtype: fp16, w_layout: kn}]
- ops: [cast, add, swiglu, quantize, kv_write]
  needs: {m: 8, n: 128}
  more: [{a_dtype: fp16, out_dtype: int8}]
- ops: [rmsnorm]
  needs: {m: 8, n: 128}
  more: [{a_dtype: fp16, out_dtype: int8, residual: true}]
- ops: [rope]
  needs: {m: 8, n: 128}
  more: [{a_dtype: fp16, out_dtype: bf16, head_dim: 64}]
- ops: [moe_dispatch, moe_combine]
  needs: {m: 8, n: 128, top_k: 2}
  more: [{a_dtype: fp16, out_dtype: bf16}]
- ops: [moe_route]
  needs: {m: 8, experts: 16, top_k: 2}
  more: [{a_dtype: fp32}]
- ops: [attention, attention_backward]
  needs: {heads: 2, q_len: 32, head_dim: 64}
  more:
    - &attention {batch: 2, kv_heads: 1, q_len: 16, kv_len: 64, head_dim: 64, v_head_dim: 32, causal: true, window: 32,
        a_dtype: fp16, kv_dtype: fp16, out_dtype: bf16}
- ops: [mla_decode]
  needs: {heads: 2, kv_len: 64}
  more: [*attention, {top_k: 32}]
- ops: [sparse_index]
  needs: {kv_len: 64}
  more: [{batch: 2, heads: 4, q_len: 2, head_dim: 64, top_k: 16, a_dtype: fp16, kv_dtype: fp8_e4m3}]
