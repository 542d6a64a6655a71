"""`embedding_bag` and `scatter`."""
