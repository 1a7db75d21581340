"""Describes a launch's arguments to the compiler: their types, and the few facts that code is specialised on."""

import array as array_module
import ctypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mtiac.frontend.arguments import HostDescriptor, RuntimeValue
from mtiac.frontend.foreign import adopt
from mtiac.language import dtypes
from mtiac.language.aggregates import FieldValue
from mtiac.language.functions import JitFunction, Parameter, constexpr, labelled, like
from mtiac.runtime.arguments.arrays import Array, as_array, is_torch
from mtiac.runtime.arguments.memory import BufferFinder, overlap_groups, reach_of
from mtiac.runtime.arguments.structures import Scalar, unpack
from mtiac.target.errors import ArgumentError

DIVISOR = 16


@dataclass(frozen=True)
class Specialization:
    arguments: tuple[Any, ...]  # one for each parameter, as the frontend takes them
    values: list[Any]  # the value of each RuntimeValue in `arguments`, depth first: a number or an Array


def specialize(parameters: Sequence[Parameter], bound: Mapping[str, Any]) -> Specialization:
    values: list[Any] = []
    arguments = []
    for parameter in parameters:
        name = parameter.name
        if parameter.is_constexpr:
            arguments.append(_constant(name, bound[name]))
        else:
            describer = _Describer(parameter)
            arguments.append(describer.describe(name, bound[name]))
            values += describer.values
    groups = iter(overlap_groups([value.memory for value in values if isinstance(value, Array)], reach_of))
    facts = iter([next(groups) if isinstance(value, Array) else None for value in values])
    return Specialization(with_alias_groups(tuple(arguments), lambda _: next(facts)), values)


def with_alias_groups(argument: Any, group_of: Callable[[RuntimeValue], int | None]) -> Any:
    """The argument with `group_of(value)` as the alias group of each RuntimeValue in it, taken depth first."""
    if isinstance(argument, RuntimeValue):
        return replace(argument, alias_group=group_of(argument))
    if isinstance(argument, HostDescriptor):
        base, shape, strides = with_alias_groups((argument.base, argument.shape, argument.strides), group_of)
        return replace(argument, base=base, shape=shape, strides=strides)
    if isinstance(argument, tuple):
        return like(argument, [with_alias_groups(member, group_of) for member in argument])
    return argument


def constants_in(argument: Any) -> Iterator[Any]:
    if isinstance(argument, tuple):
        for member in argument:
            yield from constants_in(member)
    elif not isinstance(argument, RuntimeValue | HostDescriptor):
        yield argument


def cache_key(argument: Any) -> tuple[Any, ...]:
    """Equal only for arguments that compile alike: 1, 1.0 and True all differ, and so do 0.0 and -0.0."""
    if isinstance(argument, tuple | list):
        return type(argument), *map(cache_key, argument)
    if isinstance(argument, float) or not is_hashable(argument):
        return type(argument), repr(argument)
    return type(argument), argument


def is_hashable(value: Any) -> bool:
    try:
        hash(value)  # a frozen dataclass is `Hashable` even if it holds a list
    except TypeError:
        return False
    return True


def plain(value: Any) -> Any:
    """A NumPy scalar, or an aggregate's field, as the Python value that it holds."""
    if isinstance(value, FieldValue):
        return value.value
    is_number = isinstance(value, np.generic) and value.dtype.kind not in "mM"  # a time's item may be an int too
    return value.item() if is_number else value


def scalar_type(name: str, value: bool | int | float) -> dtypes.dtype:
    if isinstance(value, bool | float):
        return dtypes.int1 if isinstance(value, bool) else dtypes.float32
    for candidate in (dtypes.int32, dtypes.int64, dtypes.uint64):
        if candidate.get_int_min_value() <= value <= candidate.get_int_max_value():
            return candidate
    raise ArgumentError(name, f"is {value}, which does not fit in 64 bits")


def _constant(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) or is_torch(value):
        raise ArgumentError(name, "is an array, and its parameter is a tl.constexpr; pass a Python value")
    return adopt(value)


def _is_constant(value: Any) -> bool:
    is_marked = type(value).__name__ == constexpr.__name__  # ours or real Triton's
    return is_marked or value is None or isinstance(adopt(value), str | dtypes.dtype | JitFunction)


def _advice(value: Any) -> str:
    if isinstance(value, list):
        return "pass np.array(...) for a pointer, or a tuple"
    if isinstance(value, np.dtype | type) or is_torch(value, "dtype"):
        return "pass a type of the language, such as tl.float32"
    if isinstance(value, bytes | bytearray | memoryview | array_module.array):
        return "pass np.frombuffer(x, dtype)"
    if hasattr(value, "__cuda_array_interface__"):
        return "the simulator cannot reach a GPU's memory, so copy it to a NumPy array or a CPU tensor"
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return "pass np.asarray(x)"
    return "pass an array or a number"


@dataclass
class _Describer:
    """Describes the argument of one parameter that is not a constexpr, and gathers its run-time values."""

    parameter: Parameter
    values: list[Any] = field(default_factory=list)

    def describe(self, name: str, value: Any) -> Any:
        value = plain(value)
        if isinstance(value, int | float):
            return self._number(value, self.parameter.type or scalar_type(name, value))
        if isinstance(value, Scalar):
            return self._number(value.value, value.type)
        if array := value if isinstance(value, Array) else as_array(name, value):
            return self._pointer(name, array)
        if isinstance(value, ctypes.Structure):
            value = unpack(name, value, type(value), BufferFinder())
        if isinstance(value, tuple):
            return like(value, [self.describe(f"{name}.{label}", member) for label, member in labelled(value)])
        if all(hasattr(value, each) for each in ("base", "strides", "block_shape")):
            return self._descriptor(name, value)
        if _is_constant(value):
            return _constant(name, value)
        kind = "standard library array" if isinstance(value, array_module.array) else type(value).__name__
        raise ArgumentError(name, f"is a {kind}, which a kernel cannot take; {_advice(value)}")

    def _number(self, value: float, type_: dtypes.dtype) -> RuntimeValue:
        self.values.append(value)
        if type_.is_floating() or type_.is_bool():
            return RuntimeValue(type_)
        is_one = value == 1 and not (self.parameter.do_not_specialize or self.parameter.type or type_.is_ptr())
        return RuntimeValue(type_, self._divisibility(value), 1 if is_one else None)

    def _pointer(self, name: str, array: Array) -> RuntimeValue:
        declared = self.parameter.type
        if declared and not declared.is_ptr():
            raise ArgumentError(name, f"is an array, and its parameter is annotated as {declared.signature}")
        self.values.append(replace(array, element=declared.element_ty) if declared else array)
        type_ = declared or dtypes.pointer_type(array.element, const=self.parameter.is_const)
        return RuntimeValue(type_, self._divisibility(array.address))

    def _descriptor(self, name: str, descriptor: Any) -> HostDescriptor:
        if not (array := as_array(name, descriptor.base)):
            raise ArgumentError(name, f"describes a {type(descriptor.base).__name__}, not an array")
        base = self._pointer(name, array)
        shape = tuple(self._number(int(size), scalar_type(name, int(size))) for size in descriptor.shape)
        strides = tuple(self._number(int(stride), dtypes.int64) for stride in descriptor.strides)
        block_shape, rounds = _constant(name, descriptor.block_shape), getattr(descriptor, "round_f32_to_tf32", False)
        return HostDescriptor(base, shape, strides, block_shape, getattr(descriptor, "padding", "zero"), bool(rounds))

    def _divisibility(self, value: float) -> int | None:
        is_noted = not (self.parameter.do_not_specialize or self.parameter.do_not_specialize_on_alignment)
        return DIVISOR if is_noted and value % DIVISOR == 0 else None
