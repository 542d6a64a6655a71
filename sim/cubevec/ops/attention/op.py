"""Importing the kernels registers them."""

from cubevec.ops.attention import backward, forward, indexer

__all__ = ["backward", "forward", "indexer"]
