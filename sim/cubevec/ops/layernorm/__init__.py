"""`layernorm`."""
