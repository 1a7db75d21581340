"""Launches made only to be timed, for the autotuner and for sweeps, and the workers that run them."""
