"""What looks on at a launch without changing it: check mode, the profiler and the trace."""
