"""The C for each operation that only computes a value. Integers are signed, except while an operation says not."""

import textwrap
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mtiac.codegen.c.code import Code, Type, call, choice, floating, infix, integer, prefix, splat
from mtiac.dialects.build import element_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, bits_of, constant_of, is_float, predicate_of
from mtiac.dialects.rules import Rules

# A rule takes the operation, then the code of each operand.
expression: Rules[Callable[..., Code]] = Rules()

_INTEGER_OPERATORS = {
    **{"addi": "+", "subi": "-", "muli": "*", "divsi": "/", "divui": "/", "remsi": "%", "remui": "%"},
    **{"shli": "<<", "shrsi": ">>", "shrui": ">>", "minsi": "min", "minui": "min", "maxsi": "max", "maxui": "max"},
}
_PLAIN_OPERATORS = {"andi": "&", "ori": "|", "xori": "^", "addf": "+", "subf": "-", "mulf": "*", "divf": "/"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne"}
_FUNCTIONS = {
    **{f"math.{name}": name for name in ("ceil", "floor", "trunc", "round", "roundeven", "copysign", "fma", "sqrt")},
    **{"math.absf": "abs", "math.absi": "abs", "math.ctpop": "popcount", "arith.remf": "fmod"},
    **{f"arith.{name}f": name for name in ("minnum", "maxnum", "minimum", "maximum")},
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


@expression("arith.constant")
def _constant(op: ir.Operation) -> Code:
    type_, number = type_of(op.result), constant_of(op.result)

    def literal(value: float, as_type: Type) -> Code:
        return (
            floating(np.dtype(f"f{type_.bits // 8}").type(value), as_type)
            if type_.kind == "f"
            else integer(int(value), as_type)
        )

    if number is not None:
        return literal(number, type_)
    dense = op.attributes["value"]
    lanes = np.array(dense) if isinstance(element_of(op.result.type), ir.FloatType) else list(dense)
    listed = textwrap.wrap(", ".join(literal(each, type_.element).text for each in lanes), 100, break_on_hyphens=False)
    # In brackets, or a macro would take each lane for an argument.
    return Code(f"(({type_}){{" + "\n    ".join(listed) + "})", type_)


@expression("ub.poison")
def _poison(op: ir.Operation) -> Code:
    return Code(f"({type_of(op.result)}){{}}", type_of(op.result))


@expression("mtia.launch_value")
def _launch_value(op: ir.Operation) -> Code:
    return call("mtia_launch", Type("i", 64), attribute_of(op, "slot").upper()).to(type_of(op.result))


@expression("mtia.pe_id")
def _pe_id(op: ir.Operation) -> Code:
    return Code("pe", type_of(op.result))


@expression("vector.broadcast")
def _broadcast(op: ir.Operation, scalar: Code) -> Code:
    return splat(scalar.exact() if scalar.type.bits == 1 else scalar, type_of(op.result))


@expression(*(f"arith.{name}" for name in _PLAIN_OPERATORS))
def _plain(op: ir.Operation, left: Code, right: Code) -> Code:
    if op.name == "arith.xori" and left.type.bits == 1 and constant_of(op.operands[1]):
        return negation(left)
    return infix(left, _PLAIN_OPERATORS[op.name.removeprefix("arith.")], right)


@expression(*(f"arith.{name}" for name in _INTEGER_OPERATORS))
def _integer_operator(op: ir.Operation, *operands: Code) -> Code:
    operator = _INTEGER_OPERATORS[op.name.removeprefix("arith.")]
    left, right = (_as_number(each, signed=not op.name.endswith("ui")) for each in operands)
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


@expression("arith.cmpi")
def _compare_integers(op: ir.Operation, *operands: Code) -> Code:
    predicate = predicate_of(op)
    left, right = (_as_number(each, signed=not predicate.startswith("u")) for each in operands)
    return infix(left, _COMPARISONS[predicate[-2:]], right)


@expression("arith.cmpf")
def _compare_floats(op: ir.Operation, left: Code, right: Code) -> Code:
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


@expression("arith.select")
def _select(op: ir.Operation, condition: Code, if_true: Code, if_false: Code) -> Code:
    return choice(condition, if_true, if_false)


@expression("arith.negf")
def _negate(op: ir.Operation, value: Code) -> Code:
    return prefix("-", value)


@expression("arith.extsi", "arith.sitofp", "arith.extui", "arith.uitofp")
def _from_integer(op: ir.Operation, value: Code) -> Code:
    number = value.unsigned() if "ui" in op.name else _as_number(value, signed=True)
    return number.to(type_of(op.result))


@expression("arith.trunci")
def _truncate(op: ir.Operation, value: Code) -> Code:
    return _truncated(value, type_of(op.result))


@expression("arith.extf", "arith.truncf")
def _between_floats(op: ir.Operation, value: Code) -> Code:
    return value.to(type_of(op.result))


@expression("arith.fptosi", "arith.fptoui")
def _to_integer(op: ir.Operation, value: Code) -> Code:
    """GPUs saturate, to 16 bits at least, where C's conversion would be undefined."""
    type_ = type_of(op.result)
    wide = type_.of("u" if op.name.endswith("ui") else "i", max(type_.bits, 16))
    return _truncated(call("mtia_saturate", wide, wide, value.type, value), type_)


@expression("arith.bitcast")
def _bitcast(op: ir.Operation, value: Code) -> Code:
    type_ = type_of(op.result)
    return value if type_ == value.type else call("mtia_bits", type_, type_, value.exact())


@expression(*_FUNCTIONS)
def _function(op: ir.Operation, *operands: Code) -> Code:
    return call("mtia_math", operands[0].type, _FUNCTIONS[op.name], *(each.exact() for each in operands))


@expression("math.rsqrt")
def _rsqrt(op: ir.Operation, value: Code) -> Code:
    one = floating(np.dtype(f"f{value.type.bits // 8}").type(1), value.type)
    return infix(one, "/", call("mtia_math", value.type, "sqrt", value))


@expression("math.ctlz", "math.cttz")
def _count_zeros(op: ir.Operation, value: Code) -> Code:
    of_zero = integer(value.type.bits, value.type).exact()
    return call("mtia_math", value.type, "clzg" if op.name == "math.ctlz" else "ctzg", value.exact(), of_zero)
