"""The backend for a core with both units, whose cube reads shared memory: a GPU's SM, or a cluster of them."""
