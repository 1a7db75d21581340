from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.edit import before, recreate, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import constant_of, is_elementwise, is_tensor, producer, walk
from mtiac.passes.analysis.layout import REARRANGEMENTS, is_uniform, scalar_of, splat
from mtiac.passes.base import Pass


@dataclass(frozen=True)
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

    def run(self, function: ir.Operation) -> None:
        for op in walk(function):
            if len(op.results) == 1 and is_tensor(op.result):
                with before(op):
                    simpler = next((found for rule in _RULES if (found := rule(op)) is not None), None)
                if simpler is not None:
                    replace(op, [simpler])


def _rearranged_scalar(op: ir.Operation) -> ir.Value | None:
    """broadcast(splat(s)) = splat(s)"""
    if op.name not in REARRANGEMENTS:
        return None
    if not is_uniform(op.operands[0]) or (op.name == "tt.splat" and constant_of(op.operands[0]) is None):
        return None
    return splat(scalar_of(op.operands[0]), shape_of(op.result.type))


def _scalar_arithmetic(op: ir.Operation) -> ir.Value | None:
    """f(splat(a), splat(b)) = splat(f(a, b))"""
    if not is_elementwise(op) or not all(map(is_uniform, op.operands)):
        return None
    scalar = recreate(op, [scalar_of(each) for each in op.operands], [element_of(op.result.type)])
    return splat(scalar.result, shape_of(op.result.type))


def _narrow_arithmetic(op: ir.Operation) -> ir.Value | None:
    """f(broadcast(x), splat(s)) = broadcast(f(x, splat(s)))"""
    if not is_elementwise(op):
        return None
    sources = {each: producer(each, "tt.broadcast") for each in op.operands if not is_uniform(each)}
    narrow = {each: source.operands[0] for each, source in sources.items() if source is not None}
    shapes = {shape_of(each.type) for each in narrow.values()}
    if len(narrow) < len(sources) or len(shapes) != 1:
        return None
    (shape,) = shapes
    operands = [narrow[each] if each in narrow else splat(scalar_of(each), shape) for each in op.operands]
    result = recreate(op, operands, [build.tensor(shape, element_of(op.result.type))]).result
    return build.value("tt.broadcast", [result], op.result.type)


def _summed_offsets(op: ir.Operation) -> ir.Value | None:
    """(x + splat(a)) + splat(b) = x + splat(a + b)"""
    inner = producer(op.operands[0], "arith.addi") if op.name == "arith.addi" else None
    if inner is None or not (is_uniform(op.operands[1]) and is_uniform(inner.operands[1])):
        return None
    total = build.value("arith.addi", [scalar_of(inner.operands[1]), scalar_of(op.operands[1])])
    return build.value("arith.addi", [inner.operands[0], splat(total, shape_of(op.result.type))])


def _switched_base(op: ir.Operation) -> ir.Value | None:
    """select(c, a + x, b + x) = select(c, a, b) + x"""
    sums = [producer(each, "arith.addi") for each in list(op.operands)[1:]] if op.name == "arith.select" else [None]
    first, second = sums[0], sums[-1]
    if first is None or second is None or first.operands[1] != second.operands[1]:
        return None
    base = build.create("arith.select", [op.operands[0], first.operands[0], second.operands[0]], [op.result.type])
    simpler = _scalar_arithmetic(base) or _switched_base(base) or base.result
    return build.value("arith.addi", [simpler, first.operands[1]])


def _tensor_other(op: ir.Operation) -> ir.Value | None:
    """load(p, mask, x) = select(mask, load(p, mask, 0), x)"""
    if op.name != "mtia.load" or is_uniform(op.operands[2]):
        return None
    address, mask, other = op.operands
    loaded = recreate(op, [address, mask, build.constant(0, other.type)], [other.type]).result
    return build.value("arith.select", [mask, loaded, other])


_RULES: tuple[Callable[[ir.Operation], ir.Value | None], ...] = (
    _rearranged_scalar,
    _scalar_arithmetic,
    _narrow_arithmetic,
    _summed_offsets,
    _switched_base,
    _tensor_other,
)
