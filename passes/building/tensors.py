"""Between uniform tensors and their scalars, and from boxes to sizes."""

from collections.abc import Sequence

from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import owner_of, producer
from mtiac.ir.types import is_tensor, tensor
from mtiac.passes.analysis.boxes import Box
from mtiac.passes.analysis.layout import look_through


def scalar_of(uniform: ir.Value) -> ir.Value:
    inner, _ = look_through(uniform)
    return build.constant_from(owner_of(inner).value.get_splat_value()) if is_tensor(inner) else inner


def splat(scalar: ir.Value, shape: Sequence[int]) -> ir.Value:
    if not shape:
        return scalar
    type_ = tensor(shape, scalar.type)
    if (constant := producer(scalar, arith.ConstantOp)) is not None:
        return build.constant_from(ir.DenseElementsAttr.get_splat(type_, constant.value))
    return tt.Splat(source=scalar, out=type_).out


def extents(box: Box, shape: Sequence[int]) -> list[Int]:
    sizes = [Int(size) for size in shape]
    for axis, count in box:
        sizes[axis] = (
            Int.of(count) if shape[axis] > 1 and sizes[axis] == shape[axis] else sizes[axis].min(Int.of(count))
        )
    return sizes
