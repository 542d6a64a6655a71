"""Quantisation, and Programs executed on real arrays."""
