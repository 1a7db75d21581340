"""Python's operators on tensors. Importing this attaches them."""

from collections.abc import Callable

from mtiac.language.arithmetic import add, elementwise, mul, promote, sub, where
from mtiac.language.builder import builder, emit
from mtiac.language.casts import constant, to_tensor, type_of
from mtiac.language.dtypes import float32
from mtiac.language.libm.floats import fmod
from mtiac.language.narrow_floats import decode_by_bits
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError


def _divide(x: Operand, y: Operand) -> tensor:
    operands = promote(x, y, dividing=True)
    return emit("arith.divf", [each.to(float32) if each.dtype.is_int() else each for each in operands])


def _divide_integers(x: Operand, y: Operand) -> tensor:
    return elementwise(promote(x, y, dividing=True), "", "arith.divsi", "arith.divui")


def _remainder(x: Operand, y: Operand) -> tensor:
    operands = promote(x, y, dividing=True)
    return (
        fmod(*operands) if operands[0].dtype.is_floating() else elementwise(operands, "", "arith.remsi", "arith.remui")
    )


def _bitwise(name: str) -> Callable[[Operand, Operand], tensor]:
    return lambda x, y: elementwise(promote(x, y), signed=name)


def _shift(name: str, x: Operand, y: Operand) -> tensor:
    """As on a GPU, an amount that is negative or not below the width shifts every bit out."""
    value, amount = promote(x, y)
    width = value.dtype.primitive_bitwidth
    if not value.dtype.is_int() or (isinstance(y, int) and 0 <= y < width):
        return elementwise([value, amount], signed=name)
    largest = constant(width - 1, amount.type)
    shifted = emit(name, [value, emit("arith.minui", [amount, largest])])
    return shifted if name == "arith.shrsi" else where(builder().compare("ule", amount, largest), shifted, False)


def _shift_right(x: Operand, y: Operand) -> tensor:
    # The first tensor's own signedness decides, whatever the operands are promoted to.
    signed = type_of(x if isinstance(x, tensor) else y).is_int_signed()
    return _shift("arith.shrsi" if signed else "arith.shrui", x, y)


def _comparison(relation: str) -> Callable[[Operand, Operand], tensor]:
    def compare(x: Operand, y: Operand) -> tensor:
        left, right = promote(x, y)
        if left.dtype.is_fp8():
            return builder().on_fp8(compare(decode_by_bits(left), decode_by_bits(right)))
        if left.dtype.is_floating():
            prefix = "u" if relation == "ne" else "o"
        else:
            prefix = "" if relation in ("eq", "ne") else "s" if left.dtype.is_int_signed() else "u"
        return builder().compare(prefix + relation, left, right)

    return compare


def _attach_operators(operators: dict[str, Callable[[Operand, Operand], tensor]]) -> None:
    for name, function in operators.items():
        setattr(tensor, f"__{name}__", function)
        setattr(tensor, f"__r{name}__", lambda right, left, function=function: function(left, right))
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(tensor, f"__{relation}__", _comparison(relation))


_attach_operators(
    {
        "add": add,
        "sub": sub,
        "mul": mul,
        "truediv": _divide,
        "floordiv": _divide_integers,
        "mod": _remainder,
        "and": _bitwise("arith.andi"),
        "or": _bitwise("arith.ori"),
        "xor": _bitwise("arith.xori"),
        "lshift": lambda x, y: _shift("arith.shli", x, y),
        "rshift": _shift_right,
    }
)


@method
def __neg__(x: tensor) -> tensor:
    return elementwise([x], "arith.negf") if x.dtype.is_floating() else sub(False, x)


@method
def __invert__(x: tensor) -> tensor:
    return elementwise([x, constant(-1, x.type)], signed="arith.xori")


def _boolean(value: Operand) -> tensor:
    if not type_of(value).is_bool():
        hint = "compare it first, as in `x != 0`, or use the bitwise operators `&`, `|` and `~`"
        raise CompileError(f"`and`, `or` and `not` need booleans at run time, not {type_of(value)}", hint=hint)
    return to_tensor(value)


@method
def logical_and(x: Operand, other: Operand) -> tensor:
    return _boolean(x) & _boolean(other)


@method
def logical_or(x: Operand, other: Operand) -> tensor:
    return _boolean(x) | _boolean(other)


@method
def __not__(x: tensor) -> tensor:
    return ~_boolean(x)
