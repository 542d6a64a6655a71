"""`convolution`."""
