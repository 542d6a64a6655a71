"""Simulating jobs: one here, or many with a cache, a store, processes and Dask."""
