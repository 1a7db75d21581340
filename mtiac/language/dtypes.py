"""The types of run-time values, and how signatures spell them."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any

from mtiac.target.errors import CompileError

TRITON_MAX_TENSOR_NUMEL = 1 << 20

# name: (bits, stored mantissa bits, exponent bias)
_FLOAT_FORMATS = {
    "fp8e4b15": (8, 3, 15),
    "fp8e4nv": (8, 3, 7),
    "fp8e4b8": (8, 3, 8),
    "fp8e5": (8, 2, 15),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}


class const:
    """Annotates a pointer parameter that the kernel may not store through."""


class dtype:
    """A scalar type. It is also the base of pointer and block types."""

    SINT_TYPES = ("int8", "int16", "int32", "int64")
    UINT_TYPES = ("int1", "uint8", "uint16", "uint32", "uint64")
    FP_TYPES = tuple(_FLOAT_FORMATS)
    STANDARD_FP_TYPES = ("fp16", "bf16", "fp32", "fp64")
    SIGNEDNESS = Enum("SIGNEDNESS", ["SIGNED", "UNSIGNED"], start=0)
    KIND = Enum("KIND", ["BOOLEAN", "INTEGRAL", "FLOATING"], start=0)

    element_ty: "dtype"  # of pointers and blocks only
    shape: tuple[int, ...] = ()

    def __init__(self, name: str) -> None:
        if not self.is_dtype(name):
            raise CompileError(f"there is no type named {name!r}")
        self.name = name
        self.primitive_bitwidth = 0
        if self.is_floating():
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOAT_FORMATS[name]
        elif self.is_int():
            self.primitive_bitwidth = self.int_bitwidth = int(name.rpartition("int")[2])
            self.int_signedness = self.SIGNEDNESS.SIGNED if self.is_int_signed() else self.SIGNEDNESS.UNSIGNED
        self.itemsize = self.primitive_bitwidth // 8

    @classmethod
    def is_dtype(cls, name: str) -> bool:
        return name in (*cls.SINT_TYPES, *cls.UINT_TYPES, *cls.FP_TYPES, "void")

    def __getattr__(self, attribute: str) -> Any:
        """Supplies `is_fp16()`, `is_uint8()` and the like: one for each scalar type."""
        if attribute.startswith("is_") and self.is_dtype(attribute[3:]):
            return lambda: self.name == attribute[3:]
        raise AttributeError(f"{type(self).__name__} has no attribute {attribute!r}")

    def is_floating(self) -> bool:
        return self.name in self.FP_TYPES

    def is_standard_floating(self) -> bool:
        return self.name in self.STANDARD_FP_TYPES

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def is_int_signed(self) -> bool:
        return self.name in self.SINT_TYPES

    def is_int_unsigned(self) -> bool:
        return self.name in self.UINT_TYPES

    def is_int(self) -> bool:
        return self.is_int_signed() or self.is_int_unsigned()

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    def kind(self) -> Enum:
        return self.KIND.BOOLEAN if self.is_bool() else self.KIND.INTEGRAL if self.is_int() else self.KIND.FLOATING

    def get_int_min_value(self) -> int:
        return -(1 << self.int_bitwidth - 1) if self.is_int_signed() else 0

    def get_int_max_value(self) -> int:
        return self.get_int_min_value() + (1 << self.int_bitwidth) - 1

    @property
    def scalar(self) -> "dtype":
        return self.element_ty if self.is_block() else self

    def with_element_ty(self, element_ty: "dtype") -> "dtype":
        return shaped(element_ty, self.shape)

    @property
    def signature(self) -> str:
        """The spelling in a kernel's signature, such as `i32` or `*fp16`."""
        if self.is_ptr():
            return ("*k" if self.is_const() else "*") + self.element_ty.signature
        return self.name.replace("uint", "u").replace("int", "i")

    def codegen_name(self) -> str:
        """The type's name in this module."""
        return self.name.replace("fp", "float").replace("bf16", "bfloat16")

    def __eq__(self, other: object) -> bool:
        return self.name == other.name if isinstance(other, dtype) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"triton.language.{self.codegen_name()}" if self.is_dtype(self.name) else self.name


class pointer_type(dtype):
    def __init__(self, element_ty: dtype, address_space: int | str = "global", const: bool = False) -> None:
        self.element_ty, self.address_space, self.const = require_dtype(element_ty), address_space, const
        self.name = f"{'const_' if const else ''}pointer<{element_ty}>"
        self.primitive_bitwidth = 64


class block_type(dtype):
    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty, self.shape = require_dtype(element_ty), require_shape(shape)
        self.numel = math.prod(self.shape)
        self.nbytes = self.numel * (element_ty.primitive_bitwidth // 8)
        self.name = f"{element_ty}{list(self.shape)}"

    def get_block_shapes(self) -> tuple[int, ...]:
        return self.shape


class constexpr_type:
    """What `.type` gives for a compile-time value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, constexpr_type) and bool(self.value == other.value)


class tuple_type(tuple[Any, ...]):
    """What `.type` gives for a tuple: the types of its members."""

    @property
    def types(self) -> tuple[Any, ...]:
        return tuple(self)


def shaped(element: dtype, shape: Sequence[int]) -> dtype:
    """A block type, or the element type itself for an empty shape."""
    return block_type(element, shape) if len(shape) else element


def signless(type_: dtype) -> str:
    """Equal for types that differ at most in signedness, which Triton leaves unchecked in places."""
    return str(type_).removeprefix("u")


def require_dtype(value: object) -> dtype:
    if not isinstance(value, dtype):
        raise CompileError(f"expected a type such as tl.float32, not {value!r}")
    return value


def require_shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list):
        raise CompileError(f"a shape is a tuple of sizes, not {shape!r}")
    for size in shape:
        if not isinstance(size, int):
            hint = "annotate the parameter or variable that it comes from with `: tl.constexpr`"
            raise CompileError(f"a block's sizes must be compile-time integers, not {size!r}", hint=hint)
        if size < 1 or size & size - 1:
            hint = "round it up with triton.next_power_of_2, and mask the extra lanes"
            raise CompileError(f"a block's sizes must be powers of two, and {size} is not", hint=hint)
    if math.prod(shape) > TRITON_MAX_TENSOR_NUMEL:
        message = f"a block of shape {list(shape)} has more than {TRITON_MAX_TENSOR_NUMEL} elements"
        raise CompileError(message, hint="loop over smaller blocks")
    return tuple(int(size) for size in shape)


void = dtype("void")
int1, uint8, uint16, uint32, uint64 = map(dtype, dtype.UINT_TYPES)
int8, int16, int32, int64 = map(dtype, dtype.SINT_TYPES)
float8e4b15, float8e4nv, float8e4b8, float8e5, float8e5b16, float16, bfloat16, float32, float64 = map(
    dtype, dtype.FP_TYPES
)
pi32_t = pointer_type(int32)

SCALAR_TYPES = {each.name: each for each in list(globals().values()) if type(each) is dtype and each != void}
_SPELLINGS = {
    **{spelling: each for each in SCALAR_TYPES.values() for spelling in (each.name, each.signature)},
    **{each.codegen_name(): each for each in SCALAR_TYPES.values()},
    **{"u1": int1, "B": int1, "bool": int1, "int": int32, "half": float16, "float": float32, "double": float64},
}


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return int1 if bitwidth == 1 else parse_type(f"{'i' if signed else 'u'}{bitwidth}")


def parse_type(text: str) -> dtype:
    """The type that a signature spells as `i64`, `*fp32` or, for a pointer to constant data, `*kfp16`."""
    text = text.strip()
    if text.startswith("*"):
        return pointer_type(parse_type(text[1:].removeprefix("k")), const=text.startswith("*k"))
    if text not in _SPELLINGS:
        known = ", ".join(each.signature for each in SCALAR_TYPES.values())
        raise CompileError(
            f"there is no type named {text!r}", hint=f"use one of {known}, with * before it for a pointer"
        )
    return _SPELLINGS[text]


def str_to_ty(name: Any, value: Any = None) -> Any:
    """Like `parse_type`, but it also takes `constexpr` and tuples of spellings."""
    if isinstance(name, tuple):
        return tuple_type(str_to_ty(each) for each in name)
    return constexpr_type(value) if name == "constexpr" else parse_type(name)
