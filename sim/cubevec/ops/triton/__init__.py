"""A launch of a user's Triton kernel, from what Triton's compiler made of it. Nothing here imports Triton."""
