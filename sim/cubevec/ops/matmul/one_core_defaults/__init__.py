"""The default on a GPU: what cuBLAS, or a Triton kernel, would choose."""
