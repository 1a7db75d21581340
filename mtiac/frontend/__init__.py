"""Translates jit functions from Python to the `tt` dialect. `mtiac.frontend.kernel.build_module` is the way in."""
