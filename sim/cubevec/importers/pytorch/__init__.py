"""PyTorch's ops as cases, whether a program or a profiler trace names them. Nothing here imports PyTorch."""
