"""Tensor descriptors made on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtiac.target.errors import LaunchError


@dataclass
class TensorDescriptor:
    """An array with the sizes and strides, in elements, through which a kernel loads and stores blocks of it."""

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"
    round_f32_to_tf32: bool = False  # loads round FP32 elements to TF32's precision

    def __post_init__(self) -> None:
        ranks = len(self.shape), len(self.strides), len(self.block_shape)
        if min(ranks) != max(ranks) or not ranks[0]:
            raise LaunchError(f"a descriptor's shape, strides and block shape need one length, not {ranks}")
        if self.padding not in ("zero", "nan"):
            raise LaunchError(f"a descriptor's padding is 'zero' or 'nan', not {self.padding!r}")

    @classmethod
    def from_tensor(cls, tensor: Any, block_shape: Sequence[int], *options: Any, **named: Any) -> "TensorDescriptor":
        is_numpy = isinstance(tensor, np.ndarray)
        if not (is_numpy or hasattr(tensor, "stride")):
            raise LaunchError(f"a descriptor describes a NumPy array or a torch tensor, not a {type(tensor).__name__}")
        strides = [stride // tensor.itemsize for stride in tensor.strides] if is_numpy else tensor.stride()
        return cls(tensor, list(tensor.shape), list(strides), block_shape, *options, **named)
