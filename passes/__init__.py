"""Analyses and passes that take a kernel from `tt` to `llvm`; `pipeline.py` lists them in order."""
