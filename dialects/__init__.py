"""The `tt` and `mtia` MLIR dialects, and helpers to build and read IR."""
