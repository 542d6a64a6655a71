"""Fused attention: scores go from the cube to the vector unit and back, and never exist as a whole."""
