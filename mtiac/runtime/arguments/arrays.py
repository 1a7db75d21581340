"""NumPy arrays and torch tensors, seen as a typed address and the bytes that they span."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from mtiac.frontend.foreign import adopt
from mtiac.language import dtypes
from mtiac.runtime.arguments.owners import allocation_of, likely_owners
from mtiac.sim.interface import Buffer
from mtiac.target.errors import ArgumentError

# NumPy, ml_dtypes and torch agree on these names.
ELEMENTS = {
    **{each.codegen_name(): each for each in dtypes.SCALAR_TYPES.values()},
    "bool": dtypes.int1,
    "float8_e4m3fn": dtypes.float8e4nv,
    "float8_e4m3fnuz": dtypes.float8e4b8,
    "float8_e5m2": dtypes.float8e5,
    "float8_e5m2fnuz": dtypes.float8e5b16,
}
_WRITEABLE = 0x400  # NumPy's flag. Asking by its name gives a warning for what `np.broadcast_arrays` returns.
# What gives an array's bytes again, or room for more of them, without reading them as numbers.
_SAME_BYTES = (
    *("clone", "copy", "copy_", "cpu", "cuda", "to", "contiguous", "detach", "pin_memory", "zero_"),
    *("new_empty", "new_empty_strided", "new_zeros", "view", "reshape", "flatten", "ravel", "squeeze", "unsqueeze"),
    *("T", "mT", "t", "transpose", "permute", "expand", "narrow", "select", "as_strided"),
)


@dataclass(frozen=True)
class Array:
    element: dtypes.dtype
    address: int  # of the element whose indices are all zero
    memory: Buffer | None  # None if it only stands for an array in a warm-up


@dataclass(eq=False)
class TensorWrapper:
    """An array whose bytes a kernel reads as another type, as do its copies and views. The rest is the array's."""

    base: Any
    dtype: Any

    def __getattr__(self, name: str) -> Any:
        if name in ("base", "__copy__", "__deepcopy__", "__setstate__"):  # with the array's, a copy would be an array
            raise AttributeError(name)
        found = getattr(self.base, name)
        if name not in _SAME_BYTES:
            return found
        return partial(self._call, found) if callable(found) else TensorWrapper(found, self.dtype)

    def __getitem__(self, index: Any) -> Any:
        return self._call(self.base.__getitem__, index)

    def _call(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = method(*(each.base if isinstance(each, TensorWrapper) else each for each in args), **kwargs)
        names_a_type = any(is_torch(each, "dtype") or isinstance(each, np.dtype | type) for each in args)
        is_same_kind = (is_torch(result) or isinstance(result, np.ndarray)) and result.dtype == self.base.dtype
        return TensorWrapper(result, self.dtype) if is_same_kind and not (names_a_type or "dtype" in kwargs) else result


@dataclass
class MockTensor:
    """Stands for an aligned array of this type when a kernel is only compiled."""

    dtype: Any
    shape: Sequence[int] = (1,)

    def __post_init__(self) -> None:
        self.shape = (1,) if self.shape is None else self.shape

    def __hash__(self) -> int:
        return hash(self.dtype)

    @staticmethod
    def wrap_dtype(arg: Any) -> Any:
        return MockTensor(arg) if is_torch(arg, "dtype") else arg

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    @staticmethod
    def data_ptr() -> int:
        return 0

    ptr_range = data_ptr


def reinterpret(tensor: Any, dtype: Any) -> Any:
    if not isinstance(tensor, TensorWrapper):
        return TensorWrapper(tensor, dtype)
    is_its_own = type(dtype) is type(tensor.base.dtype) and dtype == tensor.base.dtype
    return tensor.base if is_its_own else TensorWrapper(tensor.base, dtype)


def is_torch(value: object, class_name: str = "Tensor") -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), class_name, ()))


def as_array(name: str, value: Any) -> Array | None:
    """What a pointer argument points to, or None if the value is no kind of array."""
    if isinstance(value, np.ndarray):
        return _from_numpy(name, value)
    if is_torch(value):
        return _from_torch(name, value)
    if isinstance(value, TensorWrapper):
        return _reinterpreted(name, value)
    if isinstance(value, MockTensor):
        return Array(element_type(name, value.dtype), 0, None)
    if callable(getattr(value, "data_ptr", None)) and hasattr(value, "dtype"):
        return _from_address(name, value)
    return None


def element_type(name: str, dtype: Any) -> dtypes.dtype:
    if isinstance(dtype := adopt(dtype), dtypes.dtype):
        return dtype
    try:
        spelling = str(dtype).removeprefix("torch.") if is_torch(dtype, "dtype") else np.dtype(dtype).name
    except TypeError:
        spelling = ""
    if spelling not in ELEMENTS:
        raise ArgumentError(name, f"has elements of type {dtype}, which kernels do not have; convert it or view it")
    return ELEMENTS[spelling]


def numpy_type_of(element: dtypes.dtype) -> Any:
    """NumPy's type for such elements, or None if it has none."""
    import ml_dtypes

    types = [getattr(ml_dtypes, name, getattr(np, name, None)) for name, each in ELEMENTS.items() if each == element]
    return types[-1]


def host_buffer(
    name: str, owner: object, span: range, allocation: int, writable: bool = True, holds_floats: bool = False
) -> Buffer:
    """The host's bytes at the addresses in `span`, which `owner` keeps alive."""
    interface = {"version": 3, "typestr": "|u1", "shape": (len(span),), "data": (span.start, not writable)}
    data = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)) if span else np.empty(0, np.uint8)
    return Buffer(name, span.start, data, writable, allocation=allocation, holds_floats=holds_floats)


def owner_of(buffer: Buffer) -> Any:
    """What was given to `host_buffer`."""
    return getattr(buffer.data.base, "owner", buffer.data)


def _reinterpreted(name: str, wrapper: TensorWrapper) -> Array:
    if (array := as_array(name, wrapper.base)) is None:
        raise ArgumentError(name, f"reinterprets a {type(wrapper.base).__name__}, not an array")
    element = element_type(name, wrapper.dtype)
    _span(name, array.address, (), (), max(element.primitive_bitwidth // 8, 1))  # which checks the alignment
    return Array(element, array.address, array.memory and replace(array.memory, holds_floats=element.is_floating()))


def _from_address(name: str, pointer: Any) -> Array:
    """Its extent is not told, so it may reach all of the allocation that it points into."""
    element, address = element_type(name, pointer.dtype), operator.index(pointer.data_ptr())
    _span(name, address, (), (), max(element.primitive_bitwidth // 8, 1))
    for owner in likely_owners(pointer) if address else ():
        span, writable = allocation_of(owner)
        if address in span:
            return Array(element, address, host_buffer(name, owner, span, span.start, writable, element.is_floating()))
    return Array(element, address, host_buffer(name, pointer, range(address, address), address))


def _from_numpy(name: str, array: np.ndarray[Any, Any]) -> Array:
    element = element_type(name, array.dtype)
    if not array.dtype.isnative:
        raise ArgumentError(name, "has a foreign byte order; convert it with .astype(x.dtype.newbyteorder('='))")
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    address = array.ctypes.data
    span = _span(name, address, array.shape, array.strides, array.itemsize)
    allocation = np.lib.array_utils.byte_bounds(root)[0]
    writable = bool(array.flags.num & _WRITEABLE)
    return Array(element, address, host_buffer(name, array, span, allocation, writable, element.is_floating()))


def _from_torch(name: str, tensor: Any) -> Array:
    element = element_type(name, tensor.dtype)
    if not tensor.is_cpu:
        raise ArgumentError(name, f"is on the device {tensor.device}; the simulator takes CPU tensors")
    if str(tensor.layout) != "torch.strided" or tensor.is_nested:
        raise ArgumentError(name, "is not a dense tensor; pass the tensors that it is made of")
    try:
        if tensor.is_neg():
            raise ArgumentError(name, "is negated only lazily, not in memory; pass x.resolve_neg()")
        address, storage, size = tensor.data_ptr(), tensor.untyped_storage(), tensor.element_size()
        held = range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    except ValueError:
        raise ArgumentError(name, "is a lazy parameter with no elements yet; run its module once first") from None
    except RuntimeError:
        address, size, held = 0, 1, range(0)
    span = _span(name, address, tensor.shape, [stride * size for stride in tensor.stride()], size)
    if span and not (address and span[-1] in held):
        raise ArgumentError(name, "has no memory behind its elements")
    allocation = held.start if span else address
    return Array(element, address, host_buffer(name, tensor, span, allocation, holds_floats=element.is_floating()))


def _span(name: str, address: int, shape: Sequence[int], byte_strides: Sequence[int], itemsize: int) -> range:
    if 0 in shape:
        return range(address, address)
    steps = [(size - 1, stride) for size, stride in zip(shape, byte_strides, strict=True) if size > 1]
    if address % itemsize or any(stride % itemsize for _, stride in steps):
        raise ArgumentError(name, f"has elements that are not aligned to their {itemsize} bytes; pass a copy")
    reaches = [count * stride for count, stride in steps]
    below, above = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return range(address + below, address + above + itemsize)
