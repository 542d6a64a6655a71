"""Sweeps and studies: grids of points, and the tables, charts and quotes made of their results."""
