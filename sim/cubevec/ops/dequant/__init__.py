"""`dequant`, which is also the first stage of a serial matmul."""
