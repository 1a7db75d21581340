from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.definition import Trait
from mtiac.ir.edit import recreate
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import constant_of, is_a, producer
from mtiac.ir.rules import Patterns
from mtiac.ir.types import element_of, is_tensor, shape_of, tensor
from mtiac.passes.analysis.intervals import ROUNDINGS
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of, splat

_pattern = Patterns()


class SimplifyTensors(Pass):
    """Does arithmetic before splats and broadcasts rather than after them.

    Before:
        %y = arith.muli (tt.splat %a), (tt.splat %b) : tensor<64xi32>
        %z = math.sqrt (tt.broadcast %column) : tensor<64x64xf32>
    After:
        %y = tt.splat (arith.muli %a, %b : i32)
        %z = tt.broadcast (math.sqrt %column : tensor<64x1xf32>)

    It also sums scalar offsets, selects between bases rather than whole addresses, and leaves every load with a scalar
    `other`, by selecting after it where the kernel gave a tensor.
    """

    def run(self, function: func.FuncOp) -> None:
        _pattern.rewrite(function)


@_pattern(tt.Rearrangement)
def _rearranged_scalar(op: tt.Rearrangement) -> ir.Value | None:
    """broadcast(splat(s)) = splat(s)"""
    if not is_uniform(op.source) or (isinstance(op, tt.Splat) and constant_of(op.source) is None):
        return None
    return splat(scalar_of(op.source), shape_of(op.out.type))


def _gives_tensor(op: ir.OpView) -> bool:
    return len(op.results) == 1 and is_tensor(op.result)


@_pattern(Trait.ELEMENTWISE)
def _scalar_arithmetic(op: ir.OpView) -> ir.Value | None:
    """f(splat(a), splat(b)) = splat(f(a, b))"""
    if not (_gives_tensor(op) and all(map(is_uniform, op.operands))):
        return None
    scalar = recreate(op, [scalar_of(each) for each in op.operands], [element_of(op.result.type)])
    return splat(scalar.result, shape_of(op.result.type))


@_pattern(Trait.ELEMENTWISE)
def _narrow_arithmetic(op: ir.OpView) -> ir.Value | None:
    """f(broadcast(x), splat(s)) = broadcast(f(x, splat(s)))"""
    if not _gives_tensor(op):
        return None
    broadcasts = {each: producer(each, tt.Broadcast) for each in op.operands if not is_uniform(each)}
    narrow = {each: broadcast.source for each, broadcast in broadcasts.items() if broadcast is not None}
    shapes = {shape_of(each.type) for each in narrow.values()}
    if len(narrow) < len(broadcasts) or len(shapes) != 1:
        return None
    (shape,) = shapes
    operands = [narrow[each] if each in narrow else splat(scalar_of(each), shape) for each in op.operands]
    result = recreate(op, operands, [tensor(shape, element_of(op.result.type))]).result
    return tt.Broadcast(source=result, out=op.result.type).out


@_pattern(arith.AddIOp)
def _summed_offsets(op: arith.AddIOp) -> ir.Value | None:
    """(x + splat(a)) + splat(b) = x + splat(a + b)"""
    match producer(op.lhs):
        case arith.AddIOp(lhs=x, rhs=a) if is_tensor(x) and is_uniform(a) and is_uniform(op.rhs):
            return arith.addi(x, splat(arith.addi(scalar_of(a), scalar_of(op.rhs)), shape_of(x.type)))
    return None


@_pattern(arith.SelectOp)
def _switched_base(op: arith.SelectOp) -> ir.Value | None:
    """select(c, a + x, b + x) = select(c, a, b) + x"""
    match producer(op.true_value), producer(op.false_value):
        case arith.AddIOp(lhs=a, rhs=x), arith.AddIOp(lhs=b, rhs=also_x) if is_tensor(x) and x == also_x:
            base = arith.SelectOp(op.condition, a, b)
            return arith.addi(_scalar_arithmetic(base) or _switched_base(base) or base.result, x)
    return None


@_pattern(arith.ExtFOp)
def _needless_rounding(op: arith.ExtFOp) -> ir.Value | None:
    """widen(narrow(f(widen(x)))) = f(widen(x)), where f only changes signs or rounds to whole numbers"""
    if (narrowing := producer(op.in_, arith.TruncFOp)) is None or narrowing.in_.type != op.out.type:
        return None
    source = producer(narrowing.in_)
    while source is not None and is_a(source, math.AbsFOp, arith.NegFOp, *ROUNDINGS):
        source = producer(source.operand)
    return narrowing.in_ if isinstance(source, arith.ExtFOp) and source.in_.type == op.in_.type else None


@_pattern(mtia.Load)
def _tensor_other(op: mtia.Load) -> ir.Value | None:
    """load(p, mask, x) = select(mask, load(p, mask, 0), x)"""
    if is_uniform(op.other):
        return None
    return arith.select(op.mask, op.like(other=build.constant(0, op.other.type)).out, op.other)
