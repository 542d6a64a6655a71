"""A user's program or profiler trace as a workload."""
