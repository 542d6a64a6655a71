"""The matmul of a GPU: tiles pass through shared memory straight to the cube."""
