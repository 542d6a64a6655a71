"""Convolutions with wide windows, for which cuDNN has other kernels. `wide_windows.csv` has an H100's times.

    python time_programs.py wide_windows.py wide_windows.csv OUT.csv
    cubevec predict wide_windows.csv --python wide_windows.py

`library.wide_window` is set from the rows with one group. cuDNN's choice for the others follows no rule that we found.
"""

import torch
from torch.nn import functional


def convolution(batch, length, group_channels, groups, taps, axes=1):
    channels = group_channels * groups
    values = torch.randn(batch, channels, *[length] * axes, dtype=torch.bfloat16)
    weights = torch.randn(channels, group_channels, *[taps] * axes, dtype=torch.bfloat16)
    convolve = functional.conv1d if axes == 1 else functional.conv2d
    return lambda: convolve(values, weights, padding=taps // 2, groups=groups)
