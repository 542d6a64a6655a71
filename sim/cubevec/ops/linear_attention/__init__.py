"""`linear_attention`."""
