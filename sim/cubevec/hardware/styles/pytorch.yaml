extends: cublas
description: PyTorch's own CUDA kernels and cuDNN's convolutions, as eager mode launches them
# Which kernel takes what is read from the kernels' names in profiler traces of PyTorch 2.11 on an H100.
# A case that no rule takes, such as a contiguous element-wise one, costs no more than a hand-written kernel.
kernels:
  - {<<: &seen {source: workloads/programs, shaped_by: []}, name: multi_tensor_apply, costs: optimiser,
     when: {op: [pointwise], purpose: [optimiser]}}
  - {<<: *seen, name: CatArrayBatchedCopy, costs: concatenate,
     when: {op: [pointwise], purpose: [concatenate], access: [strided, transposed]}}
  - {<<: *seen, name: nchwToNhwc, costs: layout,
     when: {op: [pointwise], purpose: [layout]}}
  - {<<: *seen, name: batch_norm_transform_input, costs: batch_norm,
     when: {op: [pointwise], purpose: [batch_norm]}}
  - {<<: *seen, name: index_elementwise_kernel, costs: indexed,
     when: {op: [pointwise], purpose: [indexed]}}
  - {<<: *seen, name: elementwise_kernel across rows, costs: transposed,
     when: {op: [pointwise], access: [transposed]}}
  - {<<: *seen, name: elementwise_kernel, costs: strided,
     when: {op: [pointwise], access: [strided]}}
  - {<<: *seen, name: unrolled_elementwise_kernel, costs: casting,
     when: {op: [pointwise], widens: [true]}}
  - {<<: *seen, name: batch_norm_collect_statistics_channels_last, costs: statistics,
     when: {op: [reduce], purpose: [batch_norm], inner: {min: 2}}}
  - {<<: *seen, name: batch_norm_collect_statistics, costs: channel_statistics,
     when: {op: [reduce], purpose: [batch_norm]}}
  - {<<: *seen, name: RowwiseMoments, costs: group_statistics,
     when: {op: [reduce], purpose: [group_norm]}}
  - {<<: *seen, name: GammaBetaBackward, costs: norm_weights,
     when: {op: [reduce], purpose: [norm_weights]}}
  - {<<: *seen, name: reduce_kernel down columns, costs: column_reduce,
     when: {op: [reduce], inner: {min: 2}}}
  - {<<: *seen, name: reduce_kernel, costs: reduce,
     when: {op: [reduce]}}
  - {<<: *seen, name: vectorized_layer_norm_kernel, costs: layer_norm,
     when: {op: [layernorm, rmsnorm, norm_backward]}}
  - {<<: *seen, name: SoftMaxForward and SoftMaxBackward, costs: row_softmax,
     when: {op: [softmax, softmax_backward]}}
  - {<<: *seen, name: cuDNN's depthwise kernels, costs: depthwise,
     when: {op: [window], purpose: [depthwise], layout: [channels_last]}}
  - {<<: *seen, name: their gradients, costs: depthwise_backward,
     when: {op: [window], purpose: [depthwise_backward], layout: [channels_last]}}
  - {<<: *seen, name: "conv_depthwise2d_forward, max_pool_forward and upsample_nearest", costs: window,
     when: {op: [window], purpose: [depthwise, pool, nearest]}}
  - {<<: *seen, name: their gradients and the upsampling that blends, costs: slow_window,
     when: {op: [window], purpose: [depthwise_backward, pool_backward, resample, resample_backward]}}
  - {<<: *seen, name: EmbeddingBag_updateOutputKernel, costs: bag,
     when: {op: [embedding_bag]}, schedule: {dequant_stages: 6}}
  - {<<: *seen, name: sum_and_scatter, costs: scatter,
     when: {op: [scatter]}}
  - {<<: *seen, name: DeviceRadixSort, costs: sort,
     when: {op: [sort]}}
  - {<<: *seen, name: CUTLASS's grouped product, costs: grouped,
     when: {op: [grouped_matmul]}}
  - {<<: *seen, name: cuDNN's indexed implicit GEMM, source: benchmarks/gpu/wide_windows.py, costs: wide_window,
     when: {op: [convolution], widest_side: {min: 33}, is_depthwise: [false]},
     caveat: "For a convolution's window of over 32 taps a side, cuDNN often falls back on a kernel that is ten to a
       hundred times slower than this. Time it on a real chip."}
  - {<<: *seen, name: cuDNN's kernels for a few channels, costs: few_channels,
     when: {op: [convolution], channels: {max: 7}, gradient: [null]}, schedule: {split_k: 1}}
  - {<<: *seen, name: their gradients, costs: few_channels,
     when: {op: [convolution], channels: {max: 7}}}
  - {<<: *seen, name: cuDNN's implicit GEMM, costs: convolution,
     when: {op: [convolution]}}
