"""The `triton_helpers` of generated kernels: Inductor's own, but for those that the SE does better another way."""

from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import Constant
from mtiac.pytorch.inductor import triton_helpers
from mtiac.runtime.jit import jit

NAN = Constant(float("nan"))


def __getattr__(name: str) -> Any:
    return getattr(triton_helpers, name)


@jit
def _keeping_nans(result: Any, values: Any, axis: Constant) -> Any:
    """The SE's reductions pass over NaNs, and PyTorch's give one."""
    if values.dtype.is_floating():
        result = tl.where(tl.max((values != values).to(tl.float32), axis) > 0, NAN, result)
    return result.to(values.dtype)


@jit
def max2(values: Any, axis: Constant) -> Any:
    return _keeping_nans(tl.max(values, axis), values, axis)


@jit
def min2(values: Any, axis: Constant) -> Any:
    return _keeping_nans(tl.min(values, axis), values, axis)
