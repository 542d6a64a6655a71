"""Ops that only use the vector unit."""
