"""The few of PyTorch's internals that are wanted outside `inductor/`."""

from torch._decomp.decompositions import embedding_dense_backward
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format
from torch.utils._pytree import tree_leaves

__all__ = ["OpOverload", "embedding_dense_backward", "suggest_memory_format", "tree_leaves"]
