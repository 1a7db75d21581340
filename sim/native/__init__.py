"""A typed subset of Python, and its compiler. `docs/engine.md` describes it. It knows nothing of the chip.

Code in the subset imports `language` and `primitives`. `compiler` turns it into LLVM IR, `library` builds and caches
that, and `bridge` lets ordinary Python call it and look at its records. `runtime` is its allocator and collector.
"""
