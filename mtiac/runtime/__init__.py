"""The host side: compiling a kernel for its arguments, launching it, and what scripts use around a launch."""
