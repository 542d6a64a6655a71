"""Where long work runs: in this process, in worker processes, or on a Dask cluster."""
