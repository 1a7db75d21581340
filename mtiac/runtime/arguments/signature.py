"""Reads and writes signatures such as `*fp32:16, i32, (i32, i32), tensordesc<fp16[64, 64]>`."""

import ast
import itertools
import re
from collections.abc import Sequence
from typing import Any

from mtiac.frontend.arguments import HostDescriptor, RuntimeValue
from mtiac.language import dtypes
from mtiac.runtime.arguments.specialize import with_alias_groups
from mtiac.target.errors import CompileError

MAX_DEPTH = 32


def parse_signature(text: str) -> list[Any]:
    """A description of each entry, as the frontend takes them. An entry that is not a type is a constant."""
    return [parse_entry(entry) for entry in split_entries(text)]


def split_entries(text: str) -> list[str]:
    entries, depth = [""], 0
    for character in text:
        depth += (character in "([<") - (character in ")]>")
        if not 0 <= depth <= MAX_DEPTH:
            break
        if character == "," and depth == 0:
            entries.append("")
        else:
            entries[-1] += character
    if depth:
        raise CompileError(f"the brackets of the signature {text!r} do not match")
    return [entry.strip() for entry in (entries if entries[-1].strip() else entries[:-1])]


def parse_entry(text: str) -> Any:
    if text.startswith("(") and text.endswith(")"):
        return tuple(parse_signature(text[1:-1]))
    if descriptor := re.fullmatch(r"tensordesc<\s*(\w+)\s*\[\s*([0-9]{1,9}(?:\s*,\s*[0-9]{1,9})*)\s*\]\s*>", text):
        return _descriptor(dtypes.parse_type(descriptor[1]), tuple(map(int, descriptor[2].split(","))))
    if re.match(r"[-+.0-9'\"]|(None|True|False)$", text):
        return parse_constant(text)
    spelling, has_hint, hint = (part.strip() for part in text.partition(":"))
    type_ = dtypes.parse_type(re.sub(r"\s", "", spelling))
    if not has_hint:
        return RuntimeValue(type_)
    if not (re.fullmatch(r"[1-9][0-9]{0,8}", hint) and (type_.is_ptr() or type_.is_int())):
        advice = "an integer or a pointer may have :16 for a multiple of 16, and an integer :1 for the value 1"
        raise CompileError(f"cannot read the hint in {text!r}", hint=advice)
    return RuntimeValue(type_, equals=1) if hint == "1" and type_.is_int() else RuntimeValue(type_, int(hint))


def parse_constant(text: str) -> Any:
    """A Python literal, a type such as `tl.float32` or `fp32`, or else the text itself."""
    if text in ("true", "false"):
        return text == "true"
    if named := re.fullmatch(r"(?:tl\.|triton\.language\.)?((?:u?int|b?float|fp|bf|i|u)[0-9]\w*)", text):
        return dtypes.parse_type(named[1])
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def format_entry(argument: Any) -> str:
    if isinstance(argument, RuntimeValue):
        hint = argument.equals or argument.divisibility
        return argument.type.signature + (f":{hint}" if hint else "")
    if isinstance(argument, HostDescriptor):
        return f"tensordesc<{argument.base.type.element_ty.signature}{list(argument.block_shape)}>"
    if isinstance(argument, tuple):
        return f"({','.join(map(format_entry, argument))})"
    return f"tl.{argument.codegen_name()}" if isinstance(argument, dtypes.dtype) else repr(argument)


def tritons_entry(argument: Any) -> Any:
    """As in Triton's signatures, which have no hints, and keep the constants' values elsewhere."""
    if isinstance(argument, tuple):
        return tuple(map(tritons_entry, argument))
    if isinstance(argument, RuntimeValue):
        return re.sub(r"i1$", "u1", argument.type.signature)
    return format_entry(argument) if isinstance(argument, HostDescriptor) else "constexpr"


def without_overlaps(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments with each pointer in an alias group of its own."""
    numbers = itertools.count()
    return tuple(with_alias_groups(tuple(arguments), lambda value: next(numbers) if value.type.is_ptr() else None))


def _descriptor(element: dtypes.dtype, block_shape: tuple[int, ...]) -> HostDescriptor:
    rank = len(block_shape)
    strides = (*[RuntimeValue(dtypes.int64)] * (rank - 1), RuntimeValue(dtypes.int64, equals=1))
    base = RuntimeValue(dtypes.pointer_type(element))
    return HostDescriptor(base, (RuntimeValue(dtypes.int32),) * rank, strides, block_shape)
