"""A differential fuzzer: generated kernels on the simulator against NumPy. See docs/extending.md."""
