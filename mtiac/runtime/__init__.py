"""The host side. Start at `jit`, which describes a launch's `arguments`, and goes on to `compiling` and `launching`.

`autotune` sits above it, and turns launches into the trials of `tuning`.
"""
