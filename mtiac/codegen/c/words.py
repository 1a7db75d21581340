"""Spells the values of registers with the macros of `mtia.h`."""

from collections.abc import Callable

from mtiac.codegen.c.code import I64, Code, infix, integer
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, producer
from mtiac.target.commands import Unit
from mtiac.target.registers import AMOUNT, DEFINITION, FORM, RANGE, Element, Space

_PITCH = FORM.pack(pitch=1)


def form(value: ir.Value, code_of: Callable[[ir.Value], Code]) -> str:
    """A form is a constant, to which a multiple of a pitch may have been added."""
    word, pitch = constant_of(value), None
    if (total := producer(value, arith.AddIOp)) is not None and (product := producer(total.lhs, arith.MulIOp)):
        rest, factor = constant_of(total.rhs), constant_of(product.rhs)
        if rest is not None and factor is not None and 0 <= rest < _PITCH and factor % _PITCH == 0:
            word, pitch = rest, infix(code_of(product.lhs), "*", integer(factor // _PITCH, I64))
    if word is None or word != FORM.pack(**dict(zip(dict(FORM.fields), FORM.unpack(word), strict=True))):
        return code_of(value).text
    cb, space, element, flag, fixed_pitch = FORM.unpack(word)
    if space == Space.NONE:
        return "MTIA_NONE"
    arguments: list[object] = [cb] if space in (Space.FRONT, Space.BACK) else []
    arguments.append(Element(element).name)
    if space != Space.IMMEDIATE:
        arguments.append(pitch or fixed_pitch)
    return f"mtia_{Space(space).name.lower()}({', '.join(map(str, arguments))})" + " | MTIA_FLAG" * flag


def control(register: str, word: int | None) -> str | None:
    """The call that writes a constant word to a control register, where a helper says it better than its number."""
    if word is None:
        return None
    if register in ("CB_PUSH", "CB_POP"):
        return "mtia_{}({}, {})".format(register.removeprefix("CB_").lower(), *AMOUNT.unpack(word))
    if register == "CB_DEFINE":
        return "mtia_define_cb({0}, {2}, {1})".format(*DEFINITION.unpack(word))
    if register == "CB_SELECT":
        return f"mtia_write({register}, MTIA_AMOUNT_WORD{AMOUNT.unpack(word)})"
    if register == "SCRATCH_SELECT":
        return f"mtia_write({register}, MTIA_RANGE_WORD{RANGE.unpack(word)})"
    if register == "DRAIN" and word.bit_count() == 1:
        return f"mtia_drain({Unit(word.bit_length() - 1).name})"
    return None
