"""The instruction format, and the builder that kernels are written with."""
