"""The `triton_helpers` of generated kernels: Inductor's own, and reductions that suit the SE."""

from typing import Any

from torch._inductor.runtime import triton_helpers

import mtiac.language as tl
from mtiac.language.extra import libdevice
from mtiac.ops.blocks import INFINITY, NAN, Constant
from mtiac.runtime.jit import jit

LARGEST = Constant(3.4028234663852886e38)  # of FP32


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

    KIND is "sum", "max", "min", "size" for the maximum of what is never negative, or "peak" for that of a softmax,
    whose sum spreads any NaN in any case.
    """
    flags = values if KIND == "size" else (values != values).to(tl.float32)
    if mask is not None:
        values, flags = tl.where(mask, values, start(values.shape, KIND)), tl.where(mask, flags, 0.0)
    result = _along(values, AXES, KIND)
    if KIND == "sum":
        return result if so_far is None else result + so_far
    if KIND == "peak":
        return result if so_far is None else tl.maximum(result, so_far)
    total = _along(flags, AXES, "sum")  # the SE's extremes pass over NaNs, and PyTorch's do not
    result = tl.where(total != total if KIND == "size" else total > 0, NAN, result)
    if so_far is not None:
        result = triton_helpers.minimum(result, so_far) if KIND == "min" else triton_helpers.maximum(result, so_far)
    return result


@jit
def quotient_to_round(x: Any, divisor: Any) -> Any:
    """x / divisor on the SE, rounded as a division rounds it if it is between 2**-100 and 2**60.

    The product with a rounded reciprocal, corrected once by its exact remainder, is that quotient (Brisebarre, Muller
    and Raina, 2004). Both are first scaled so that the divisor is at least 1, and the remainder does not underflow.
    """
    size = tl.abs(divisor)
    # Sums, since a choice among scalars would be a branch, which a timing-only launch cannot take.
    tiny, small, huge = (size < 2.0**-63).to(tl.float32), (size < 1).to(tl.float32), (size > 2.0**63).to(tl.float32)
    scale = tiny * 2.0**126 + (small - tiny) * 2.0**63 + (1 - small - huge) + huge * 2.0**-63
    x, divisor = x * scale, divisor * scale
    inverse = 1.0 / divisor
    near = x * inverse
    rest = tl.maximum(tl.fma(near, -divisor, x), -LARGEST)  # beside an infinity it is a NaN, which this passes over
    return tl.fma(rest, tl.minimum(tl.maximum(inverse, -LARGEST), LARGEST), near)


@jit
def to_bytes(x: Any, LEAST: Constant, MOST: Constant, TYPE: Constant) -> Any:
    """Rounds and clamps. A NaN gives zero. The SE's conversion to INT8 clamps like that to its range, at no cost."""
    x, (least, most) = x.to(tl.float32), (-128, 127) if tl.int8 == TYPE else (LEAST, MOST)
    rounded = libdevice.nearbyint(tl.minimum(tl.maximum(tl.where(x == x, x, 0.0), least), most)).to(TYPE)
    if least < LEAST:
        rounded = tl.maximum(rounded.to(tl.float32), LEAST).to(TYPE)
    return tl.minimum(rounded.to(tl.float32), MOST).to(TYPE) if most > MOST else rounded
