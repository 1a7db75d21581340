"""NumPy arrays and torch tensors, seen as a typed address and the bytes that they span."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from mtiac.frontend.foreign import adopt
from mtiac.language import dtypes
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


@dataclass(frozen=True)
class Array:
    element: dtypes.dtype
    address: int  # of the element whose indices are all zero
    memory: Buffer | None  # None if it only stands for an array in a warm-up


@dataclass(frozen=True, eq=False)
class TensorWrapper:
    """An array whose bytes a kernel reads as another type. Everything but `dtype` is the array's."""

    base: Any
    dtype: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "base"), name)


@dataclass(frozen=True)
class MockTensor:
    """Stands for an aligned array of this type when a kernel is only compiled."""

    dtype: Any
    shape: Sequence[int] = (1,)

    def data_ptr(self) -> int:
        return 0


def reinterpret(tensor: Any, dtype: Any) -> TensorWrapper:
    return TensorWrapper(tensor.base if isinstance(tensor, TensorWrapper) else tensor, dtype)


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


def host_buffer(name: str, owner: object, span: range, allocation: int, writable: bool = True) -> Buffer:
    """The host's bytes at the addresses in `span`, which `owner` keeps alive."""
    interface = {"version": 3, "typestr": "|u1", "shape": (len(span),), "data": (span.start, not writable)}
    data = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)) if span else np.empty(0, np.uint8)
    return Buffer(name, span.start, data, writable, allocation=allocation)


def _reinterpreted(name: str, wrapper: TensorWrapper) -> Array:
    if (array := as_array(name, wrapper.base)) is None:
        raise ArgumentError(name, f"reinterprets a {type(wrapper.base).__name__}, not an array")
    element = element_type(name, wrapper.dtype)
    _span(name, array.address, (), (), max(element.primitive_bitwidth // 8, 1))  # which checks the alignment
    return replace(array, element=element)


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
    return Array(element, address, host_buffer(name, array, span, allocation, writable))


def _from_torch(name: str, tensor: Any) -> Array:
    element = element_type(name, tensor.dtype)
    if tensor.device.type != "cpu":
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
    return Array(element, address, host_buffer(name, tensor, span, held.start if span else address))


def _span(name: str, address: int, shape: Sequence[int], byte_strides: Sequence[int], itemsize: int) -> range:
    if 0 in shape:
        return range(address, address)
    steps = [(size - 1, stride) for size, stride in zip(shape, byte_strides, strict=True) if size > 1]
    if address % itemsize or any(stride % itemsize for _, stride in steps):
        raise ArgumentError(name, f"has elements that are not aligned to their {itemsize} bytes; pass a copy")
    reaches = [count * stride for count, stride in steps]
    below, above = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return range(address + below, address + above + itemsize)
