"""Collectives, step by step over the links, and matmuls that overlap them."""
