"""`add`, `swiglu`, `quantize` and `kv_write`."""
