"""ATen operators that Inductor leaves to PyTorch, written with the kernel library and with operators that it lowers.

Each function takes the operator's arguments. It gives `NotImplemented` if it cannot do the call, and `None` for a
result that it does not compute; the operator then stays, unless nothing uses that result.
"""

from mtiac.pytorch.replacements import (  # noqa: F401 - each fills the tables
    arithmetic,
    attention,
    convolutions,
    embeddings,
    orderings,
    pooling,
    products,
    scatters,
    special,
)
from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, EARLY, FLOATS, LATE

__all__ = ["DECOMPOSITIONS", "EARLY", "FLOATS", "LATE"]
