"""Takes a kernel from `tt` to `llvm`. `pipeline.py` lists the passes in order.

They live in a folder for each stage, `tensors`, `convert`, `buffers` and `lowering`, and share only `analysis`,
which reads IR, and `building`, which makes it.
"""
