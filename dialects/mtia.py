"""The `mtia` dialect."""

from mtiac.dialects.mlir import ext


class Mtia(ext.Dialect, name="mtia"):
    pass
