"""The tile language, and one backend for each structure of core."""
