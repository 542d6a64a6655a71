"""`norm_backward` and `softmax_backward`."""
