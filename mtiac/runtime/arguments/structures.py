"""A `ctypes.Structure` argument, taken apart into a tuple with the fields' names."""

import ctypes
import operator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from mtiac.language import dtypes
from mtiac.runtime.arguments.arrays import Array, element_type
from mtiac.sim.interface import FindBuffer
from mtiac.target.errors import ArgumentError

_NUMBER_CODES = tuple("?bBhHiIlLqQfd")  # as in the `struct` module, and in NumPy


@dataclass(frozen=True)
class Scalar:
    """A field's value with its declared type. A pointer is one if it is null, or into no memory that is known."""

    value: int | float
    type: dtypes.dtype


def unpack(name: str, value: Any, ctype: Any, find: FindBuffer) -> Any:
    """A Scalar, an Array for a pointer, or a tuple of such for a structure or an array."""
    if issubclass(ctype, ctypes.Structure):
        fields = _fields_of(ctype)
        return _named(ctype)(unpack(f"{name}.{each}", getattr(value, each), fields[each], find) for each in fields)
    if issubclass(ctype, ctypes.Array) and not isinstance(value, bytes | str):
        return tuple(unpack(f"{name}.{index}", each, ctype._type_, find) for index, each in enumerate(value))
    if (type_ := _type_of(ctype)) is None:
        advice = "use numbers, pointers, arrays and structures, and c_uint8 for bytes"
        raise ArgumentError(name, f"is a {ctype.__name__}, which a kernel cannot read; {advice}")
    if not type_.is_ptr():
        return Scalar(getattr(value, "value", value), type_)
    address = ctypes.cast(value, ctypes.c_void_p).value or 0
    if address % max(type_.element_ty.primitive_bitwidth // 8, 1):
        raise ArgumentError(name, f"is not aligned for its elements, which are {type_.element_ty.signature}")
    memory = find(address) if address else None
    return Array(type_.element_ty, address, replace(memory, name=name)) if memory else Scalar(address, type_)


def _type_of(ctype: Any) -> dtypes.dtype | None:
    """A pointer to anything but numbers or pointers is a pointer to bytes."""
    code = getattr(ctype, "_type_", None)
    if issubclass(ctype, ctypes._Pointer | ctypes.c_void_p):
        return dtypes.pointer_type((isinstance(code, type) and _type_of(code)) or dtypes.uint8)
    return element_type(ctype.__name__, np.dtype(code)) if code in _NUMBER_CODES else None


def _fields_of(ctype: Any) -> dict[str, Any]:
    """Each field's type. A subclass's fields follow its base's."""
    return {field[0]: field[1] for each in reversed(ctype.__mro__) for field in vars(each).get("_fields_", ())}


@cache
def _named(ctype: Any) -> type:
    # Not a namedtuple, which refuses names such as `_stride`.
    names = tuple(_fields_of(ctype))
    getters = {name: property(operator.itemgetter(index)) for index, name in enumerate(names)}
    return type(ctype.__name__, (tuple,), getters | {"_fields": names})
