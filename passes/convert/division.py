"""FP32 division on the SE, which has a reciprocal and no divide.

`a * (1 / b)` is within two units in the last place while `1 / b` is a normal number. A huge or tiny `b` is scaled by
a power of two first, and the product by the same factor afterwards.
"""

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction
from mtiac.ir import build
from mtiac.ir.control import when
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import constant_of, owner_of, producer
from mtiac.ir.types import element_of, integer, is_tensor
from mtiac.passes.analysis.layout import is_uniform, look_through, own_axes
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import scalar_of
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.elementwise import convert_formula
from mtiac.passes.convert.simd import se_result, sole_narrowing

# Past these sizes a divisor's reciprocal is subnormal or overflows, so the divisor is scaled first.
HUGE, SHRINK = 2.0**126, 0.25
TINY, GROW = 2.0**-126, 2.0**24


@rule(arith.DivFOp)
def divide(converter: Converter, op: arith.DivFOp) -> None:
    if not is_fp32(op.result.type):
        convert_formula(converter, op)
        return
    dividend, divisor = op.lhs, op.rhs
    sizes, moderate = converter.sizes(op.result), _is_moderate(converter, divisor)
    ends_surely = moderate or constant_of(dividend) == 1 or _is_data(divisor)  # with one and the same command
    narrowing = sole_narrowing(op) if is_tensor(op.result) and ends_surely else None
    result = op.result if narrowing is None else narrowing.result
    if not moderate and abs(number := constant_of(dividend) or 0) > 1 and _is_shrinkable(converter, divisor):
        # c / b = (c * s) * (1 / (b * s))
        shrunk = se_result(SeFunction.MUL, result.type, [converter.source(divisor), _number(SHRINK)], sizes)
        inverse = se_result(SeFunction.RECIPROCAL, result.type, [shrunk], sizes)
        out = se_result(SeFunction.MUL, result.type, [inverse, _number(number * SHRINK)], sizes)
    elif constant_of(dividend) == 1:
        out = se_result(SeFunction.RECIPROCAL, result.type, [converter.source(divisor, for_se=True)], sizes)
    else:
        inverse, scale = _inverse(converter, divisor, sizes, moderate)
        product = result.type if scale is None else op.result.type
        out = se_result(SeFunction.MUL, product, [converter.source(dividend, for_se=True), inverse], sizes)
        if scale is not None and _is_data(divisor):
            out = se_result(SeFunction.MUL, result.type, [out, scale], sizes)
        elif scale is not None:
            with when(build.compare("une", scale, _number(1))):
                commands.se(SeFunction.MUL, out, [out, scale], sizes)
    converter.define(result, out)


def _is_data(divisor: ir.Value) -> bool:
    """Whether it is more than an argument. A branch on data would stop a timing-only launch."""
    return not isinstance(owner_of(look_through(divisor)[0]), func.FuncOp)


def _number(number: float) -> ir.Value:
    return build.constant(number, ir.F32Type.get())


def _is_moderate(converter: Converter, divisor: ir.Value) -> bool:
    """Whether it is surely zero, infinite, NaN, or neither huge nor tiny."""
    value, _ = look_through(divisor)
    value = converter.stands_for.get(value, value)
    if (number := constant_of(value)) is not None:
        return bool(TINY <= abs(number) <= HUGE)
    if (widened := producer(value, arith.ExtFOp)) is not None:
        return isinstance(element_of(widened.in_.type), ir.F16Type)
    if (converter.intervals[value].low >= TINY and _is_not_huge(converter, value)) or _is_softmax_sum(converter, value):
        return True
    return producer(value, arith.SIToFPOp, arith.UIToFPOp, math.SqrtOp, math.RsqrtOp) is not None


def _is_softmax_sum(converter: Converter, value: ir.Value) -> bool:
    """sum(exp(x - max(x))) has a term of one, and none above it."""
    match producer(value):
        case mtia.Fold(kind=mtia.Reduction.SUM, source=terms, axis=axis):
            power = producer(terms, math.ExpOp, math.Exp2Op)
        case _:
            return False
    if power is None or (difference := producer(power.operand, arith.SubFOp)) is None:
        return False
    top, axes = look_through(difference.rhs)
    others = tuple(each for number, each in enumerate(own_axes(terms)) if number != axis)
    match producer(converter.stands_for.get(top, top)):
        case mtia.Fold(kind=mtia.Reduction.MAX) as most:
            return (most.source, most.axis, axes) == (difference.lhs, axis, others)
    return False


def _is_shrinkable(converter: Converter, divisor: ir.Value) -> bool:
    return converter.intervals[divisor].low >= TINY / SHRINK


def _is_not_huge(converter: Converter, value: ir.Value) -> bool:
    """But for an infinity. So it is with a quantiser's scale, the largest size over the largest code."""
    value, _ = look_through(value)
    match op := producer(converter.stands_for.get(value, value)):
        case arith.MaxNumFOp():
            return _is_not_huge(converter, op.lhs) and _is_not_huge(converter, op.rhs)
        case arith.DivFOp() | arith.MulFOp() if number := constant_of(op.rhs):
            return bool(abs(1 / number if isinstance(op, arith.DivFOp) else number) <= SHRINK)
    return isinstance(op, arith.ConstantOp) and abs(constant_of(op.result) or 0) <= HUGE


def _inverse(converter: Converter, divisor: ir.Value, sizes: list[Int], moderate: bool) -> tuple[Source, Source | None]:
    """1 / (divisor * scale), and the scale if one is needed."""
    source = converter.source(divisor, for_se=True)
    if is_uniform(divisor) and not (moderate and isinstance(source, View)):
        return _inverse_on_core(scalar_of(divisor), moderate)
    source = source if isinstance(source, View) else converter.view(divisor)
    distinct = source.unbroadcast()

    def run(function: SeFunction, *sources: Source) -> View:
        element = integer(8) if function is SeFunction.LT else ir.F32Type.get()
        type_ = ir.RankedTensorType.get(list(distinct.shape), element)
        return se_result(function, type_, sources, commands.distinct_sizes(distinct, sizes))

    if moderate:
        return run(SeFunction.RECIPROCAL, distinct).broadcast(source.shape), None
    size = run(SeFunction.ABS, distinct)
    huge, tiny = run(SeFunction.LT, _number(HUGE), size), run(SeFunction.LT, size, _number(TINY))
    scale = run(SeFunction.SELECT, tiny, _number(GROW), run(SeFunction.SELECT, huge, _number(SHRINK), _number(1)))
    return run(SeFunction.RECIPROCAL, run(SeFunction.MUL, distinct, scale)).broadcast(source.shape), scale.broadcast(
        source.shape
    )


def _inverse_on_core(divisor: ir.Value, moderate: bool) -> tuple[Source, Source | None]:
    if moderate:
        return arith.divf(_number(1), divisor), None
    size, scale = math.absf(divisor), _number(1)
    for predicate, limit, factor in (("ogt", HUGE, SHRINK), ("olt", TINY, GROW)):  # a select would be a branch
        holds = arith.uitofp(scale.type, build.compare(predicate, size, _number(limit)))
        scale = math.fma(holds, _number(factor - 1), scale)
    return arith.divf(_number(1), arith.mulf(divisor, scale)), scale
