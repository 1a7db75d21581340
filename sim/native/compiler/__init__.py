"""From the subset to LLVM IR. Each of `emitter`, `expressions`, `calls` and `statements` builds on the one before.

`module` drives them over all that the entries reach.
"""
