"""The kernel library: common operations on NumPy arrays and torch CPU tensors. docs/ops.md is its reference."""

from mtiac.ops.attend import attention, jagged_attention
from mtiac.ops.convolve import convolution
from mtiac.ops.embedding import embedding_bag
from mtiac.ops.gemm import matmul
from mtiac.ops.grouped import grouped_matmul
from mtiac.ops.ordering import sort, topk
from mtiac.ops.rowwise import layer_norm, quantize_rows, rms_norm, softmax
from mtiac.runtime.launching.history import collected as reports

__all__ = [
    "attention",
    "convolution",
    "embedding_bag",
    "grouped_matmul",
    "jagged_attention",
    "layer_norm",
    "matmul",
    "quantize_rows",
    "reports",
    "rms_norm",
    "softmax",
    "sort",
    "topk",
]
