"""A user's Python function, run without a GPU: its PyTorch ops and its Triton launches."""
