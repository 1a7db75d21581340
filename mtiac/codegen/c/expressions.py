"""The C for each operation that only computes a value. Integers are signed, except while an operation says not."""

import textwrap
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mtiac.codegen.c.code import Code, Type, call, choice, floating, infix, integer, prefix, splat
from mtiac.dialects import mtia
from mtiac.ir.mlir import arith, ir, math, ub, vector
from mtiac.ir.query import constant_of, predicate_of
from mtiac.ir.rules import Rules
from mtiac.ir.types import bits_of, element_of, is_float

# A rule takes the operation, then the code of each operand.
expression: Rules[Callable[..., Code]] = Rules()

_SIGNED_OPERATORS = {
    **{arith.AddIOp: "+", arith.SubIOp: "-", arith.MulIOp: "*", arith.DivSIOp: "/", arith.RemSIOp: "%"},
    **{arith.ShLIOp: "<<", arith.ShRSIOp: ">>", arith.MinSIOp: "min", arith.MaxSIOp: "max"},
}
_UNSIGNED_OPERATORS = {
    arith.DivUIOp: "/",
    arith.RemUIOp: "%",
    arith.ShRUIOp: ">>",
    arith.MinUIOp: "min",
    arith.MaxUIOp: "max",
}
_PLAIN_OPERATORS = {
    **{arith.AndIOp: "&", arith.OrIOp: "|", arith.XOrIOp: "^"},
    **{arith.AddFOp: "+", arith.SubFOp: "-", arith.MulFOp: "*", arith.DivFOp: "/"},
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne"}
_FUNCTIONS = {
    **{math.CeilOp: "ceil", math.FloorOp: "floor", math.TruncOp: "trunc", math.RoundOp: "round"},
    **{math.RoundEvenOp: "roundeven", math.CopySignOp: "copysign", math.FmaOp: "fma", math.SqrtOp: "sqrt"},
    **{math.AbsFOp: "abs", math.AbsIOp: "abs", math.CtPopOp: "popcount", arith.RemFOp: "fmod"},
    **{arith.MinNumFOp: "minnum", arith.MaxNumFOp: "maxnum", arith.MinimumFOp: "minimum", arith.MaximumFOp: "maximum"},
}


def type_of(value: ir.Value) -> Type:
    lanes = value.type.shape[0] if isinstance(value.type, ir.VectorType) else 0
    return Type("f" if is_float(value.type) else "i", bits_of(value.type), lanes)


def negation(truth: Code) -> Code:
    return prefix("~" if truth.type.lanes else "!", truth)


def _as_number(code: Code, signed: bool) -> Code:
    """A bool becomes a byte; as a signed number of one bit, true is -1."""
    if code.type.bits == 1:
        byte = code.to(code.type.of("i", 8))
        return infix(integer(0, byte.type), "-", byte) if signed else byte
    return code if signed else code.unsigned()


def _truncated(code: Code, type_: Type) -> Code:
    return (infix(code, "&", integer(1, code.type)) if type_.bits == 1 else code).to(type_)


@expression(arith.ConstantOp)
def _constant(op: arith.ConstantOp) -> Code:
    type_, number = type_of(op.result), constant_of(op.result)

    def literal(value: float, as_type: Type) -> Code:
        return (
            floating(np.dtype(f"f{type_.bits // 8}").type(value), as_type)
            if type_.kind == "f"
            else integer(int(value), as_type)
        )

    if number is not None:
        return literal(number, type_)
    dense = op.value
    lanes = np.array(dense) if isinstance(element_of(op.result.type), ir.FloatType) else list(dense)
    listed = textwrap.wrap(", ".join(literal(each, type_.element).text for each in lanes), 100, break_on_hyphens=False)
    # In brackets, or a macro would take each lane for an argument.
    return Code(f"(({type_}){{" + "\n    ".join(listed) + "})", type_)


@expression(ub.PoisonOp)
def _poison(op: ub.PoisonOp) -> Code:
    return Code(f"({type_of(op.result)}){{}}", type_of(op.result))


@expression(mtia.LaunchValue)
def _launch_value(op: mtia.LaunchValue) -> Code:
    slot = f"{op.slot.name} + {op.further}" if op.further else op.slot.name
    return call("mtia_launch", Type("i", 64), slot).to(type_of(op.result))


@expression(mtia.PeId)
def _pe_id(op: mtia.PeId) -> Code:
    return Code("pe", type_of(op.result))


@expression(vector.BroadcastOp)
def _broadcast(op: vector.BroadcastOp, scalar: Code) -> Code:
    return splat(scalar.exact() if scalar.type.bits == 1 else scalar, type_of(op.result))


@expression(*_PLAIN_OPERATORS)
def _plain(op: ir.OpView, left: Code, right: Code) -> Code:
    if isinstance(op, arith.XOrIOp) and left.type.bits == 1 and constant_of(op.rhs):
        return negation(left)
    return infix(left, _PLAIN_OPERATORS[type(op)], right)


@expression(*_SIGNED_OPERATORS, *_UNSIGNED_OPERATORS)
def _integer_operator(op: ir.OpView, *operands: Code) -> Code:
    operator = _SIGNED_OPERATORS.get(type(op)) or _UNSIGNED_OPERATORS[type(op)]
    left, right = (_as_number(each, signed=type(op) in _SIGNED_OPERATORS) for each in operands)
    if operator.isalpha():
        as_int = (left.as_int and right.as_int) or (left.type.bits < 32 and not left.type.lanes)
        result = replace(call(f"mtia_{operator}", left.type, left, right), as_int=as_int)
    else:
        result = infix(left, operator, right)
    return _truncated(result, type_of(op.result))


def high_product(left: Code, right: Code) -> Code:
    wide = left.type.of("u", 2 * left.type.bits)
    product = infix(left.unsigned().to(wide), "*", right.unsigned().to(wide))
    return infix(product, ">>", integer(left.type.bits, wide)).to(left.type)


@expression(arith.CmpIOp)
def _compare_integers(op: arith.CmpIOp, *operands: Code) -> Code:
    predicate = predicate_of(op)
    left, right = (_as_number(each, signed=not predicate.startswith("u")) for each in operands)
    return infix(left, _COMPARISONS[predicate[-2:]], right)


@expression(arith.CmpFOp)
def _compare_floats(op: arith.CmpFOp, left: Code, right: Code) -> Code:
    """C's comparisons are false of a NaN, except for `!=`."""

    def compare(predicate: str) -> Code:
        if predicate == "une":
            return infix(left, "!=", right)
        if predicate == "one":
            return infix(compare("olt"), "|", compare("ogt"))
        if predicate == "ord":
            first, second = infix(left, "==", left), infix(right, "==", right)
            return first if left == right else infix(first, "&", second)
        if predicate.startswith("u"):
            return negation(compare("ord" if predicate == "uno" else f"o{_OPPOSITES[predicate[1:]]}"))
        return infix(left, _COMPARISONS[predicate[1:]], right)

    return compare(predicate_of(op))


@expression(arith.SelectOp)
def _select(op: arith.SelectOp, condition: Code, if_true: Code, if_false: Code) -> Code:
    return choice(condition, if_true, if_false)


@expression(arith.NegFOp)
def _negate(op: arith.NegFOp, value: Code) -> Code:
    return prefix("-", value)


@expression(arith.ExtSIOp, arith.SIToFPOp, arith.ExtUIOp, arith.UIToFPOp)
def _from_integer(op: ir.OpView, value: Code) -> Code:
    number = value.unsigned() if isinstance(op, arith.ExtUIOp | arith.UIToFPOp) else _as_number(value, signed=True)
    return number.to(type_of(op.result))


@expression(arith.TruncIOp)
def _truncate(op: arith.TruncIOp, value: Code) -> Code:
    return _truncated(value, type_of(op.result))


@expression(arith.ExtFOp, arith.TruncFOp)
def _between_floats(op: ir.OpView, value: Code) -> Code:
    return value.to(type_of(op.result))


@expression(arith.FPToSIOp, arith.FPToUIOp)
def _to_integer(op: ir.OpView, value: Code) -> Code:
    """GPUs saturate, to 16 bits at least, where C's conversion would be undefined."""
    type_ = type_of(op.result)
    wide = type_.of("u" if isinstance(op, arith.FPToUIOp) else "i", max(type_.bits, 16))
    return _truncated(call("mtia_saturate", wide, wide, value.type, value), type_)


@expression(arith.BitcastOp, mtia.MaskBits)
def _bitcast(op: ir.OpView, value: Code) -> Code:
    type_ = type_of(op.result)
    return value if type_ == value.type else call("mtia_bits", type_, type_, value.exact())


@expression(*_FUNCTIONS)
def _function(op: ir.OpView, *operands: Code) -> Code:
    return call("mtia_math", operands[0].type, _FUNCTIONS[type(op)], *(each.exact() for each in operands))


@expression(math.RsqrtOp)
def _rsqrt(op: math.RsqrtOp, value: Code) -> Code:
    one = floating(np.dtype(f"f{value.type.bits // 8}").type(1), value.type)
    return infix(one, "/", call("mtia_math", value.type, "sqrt", value))


@expression(math.CountLeadingZerosOp, math.CountTrailingZerosOp)
def _count_zeros(op: ir.OpView, value: Code) -> Code:
    of_zero = integer(value.type.bits, value.type).exact()
    function = "clzg" if isinstance(op, math.CountLeadingZerosOp) else "ctzg"
    return call("mtia_math", value.type, function, value.exact(), of_zero)
