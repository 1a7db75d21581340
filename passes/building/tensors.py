"""Between uniform tensors and their scalars, and from boxes to sizes."""

from collections.abc import Callable, Sequence

from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import block_around, block_of, dialect_of, owner_of, producer
from mtiac.ir.types import element_of, integer, is_tensor, shape_of, tensor
from mtiac.passes.analysis.boxes import Box
from mtiac.passes.analysis.layout import Axes, look_through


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


def placed(value: ir.Value, axes: Axes, shape: Sequence[int]) -> ir.Value:
    """Undoes `look_through`: a tensor of `shape`, along whose `axes` lie the dimensions of `value`."""
    if not is_tensor(value):
        return splat(value, shape)
    element, old = element_of(value.type), shape_of(value.type)
    order = sorted(range(len(axes)), key=lambda each: axes[each] or 0)
    if (kept := [each for each in order if axes[each] is not None]) != sorted(kept):
        value = tt.Trans(source=value, order=tuple(order), out=tensor([old[each] for each in order], element)).out
    if value.type != (thin := tensor([size if axis in axes else 1 for axis, size in enumerate(shape)], element)):
        value = tt.Reshape(source=value, out=thin).out
    return value if value.type == (whole := tensor(shape, element)) else tt.Broadcast(source=value, out=whole).out


def iota(axis: int, shape: Sequence[int]) -> ir.Value:
    """Each lane's place along `axis`, as i32."""
    return placed(tt.MakeRange(start=0, end=shape[axis], out=tensor([shape[axis]], integer(32))).out, (axis,), shape)


def extents(box: Box, shape: Sequence[int]) -> list[Int]:
    sizes = [Int(size) for size in shape]
    for axis, count in box:
        sizes[axis] = (
            Int.of(count) if shape[axis] > 1 and sizes[axis] == shape[axis] else sizes[axis].min(Int.of(count))
        )
    return sizes


def hoist_scalar(value: ir.Value, done: set[ir.Value]) -> None:
    """Computes a scalar as early as its block allows, so that it can bound the operations ahead of its mask too."""
    op = producer(value)
    if (
        op is None
        or value in done
        or not (dialect_of(op) == "arith" or isinstance(op, tt.GridQuery | tt.Rearrangement))
    ):
        return
    done.add(value)
    latest, block = None, block_around(op)
    for operand in op.operands:
        hoist_scalar(operand, done)
    for source in (producer(each) for each in op.operands if block_of(each) == block):
        if source is not None and (latest is None or latest.is_before_in_block(source)):
            latest = source
    if latest is not None:
        op.move_after(latest)
    elif op != (first := block.operations[0]):
        op.move_before(first)


def reduced_to_scalar(value: ir.Value, combine: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
    for axis in reversed(range(len(shape := shape_of(value.type)))):
        folded = tt.Reduce(sources=[value], axis=axis, outs=[tensor(shape[:axis], element_of(value.type))])
        folded.combine_by(lambda left, right: [combine(left, right)])
        value = folded.result
    return value
