"""The `triton_helpers` of generated kernels: Inductor's own, and reductions that suit the SE."""

from typing import Any

from torch._inductor.runtime import triton_helpers

import mtiac.language as tl
from mtiac.ops.blocks import INFINITY, Constant
from mtiac.runtime.jit import jit

NAN = Constant(float("nan"))


def __getattr__(name: str) -> Any:
    return getattr(triton_helpers, name)


def set_driver_to_cpu() -> None:
    """The file of each kernel calls this, to choose among the drivers of Triton."""


@jit
def start(SHAPE: Constant, KIND: Constant) -> Any:
    """The sum, the maximum or the minimum of nothing."""
    return tl.full(SHAPE, 0.0 if KIND == "sum" else INFINITY if KIND == "min" else -INFINITY, tl.float32)


@jit
def _along(values: Any, AXES: Constant, KIND: Constant) -> Any:
    for back in tl.static_range(1, AXES + 1):  # type: ignore[attr-defined]
        if KIND == "sum":
            values = tl.sum(values, -back, keep_dims=True)
        else:
            values = tl.min(values, -back, keep_dims=True) if KIND == "min" else tl.max(values, -back, keep_dims=True)
    return values


@jit
def reduce(values: Any, mask: Any, AXES: Constant, KIND: Constant, so_far: Any = None) -> Any:
    """Reduces the last axes of an FP32 block, and takes in the result of the blocks before it.

    KIND is "sum", "max", "min" or "peak": the maximum of a softmax, whose sum spreads any NaN in any case.
    """
    flags = (values != values).to(tl.float32)
    if mask is not None:
        values, flags = tl.where(mask, values, start(values.shape, KIND)), tl.where(mask, flags, 0.0)
    result = _along(values, AXES, KIND)
    if KIND == "sum":
        return result if so_far is None else result + so_far
    if KIND == "peak":
        return result if so_far is None else tl.maximum(result, so_far)
    result = tl.where(_along(flags, AXES, "sum") > 0, NAN, result)  # the SE passes over NaNs, and PyTorch does not
    if so_far is not None:
        result = triton_helpers.maximum(result, so_far) if KIND == "max" else triton_helpers.minimum(result, so_far)
    return result
