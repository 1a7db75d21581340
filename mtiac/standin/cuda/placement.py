"""Tensors that say that they are on the device. PyTorch is asked for the CPU wherever a program asks it for CUDA.

Every CPU tensor says so, which no library's check can fail. Yet a program counts on `.cuda()` and `.cpu()` copying just
when they move a tensor, so each storage that a GPU's program would have on the host is marked.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, redispatch_function
from torch.utils import _device as default_device
from torch.utils import checkpoint

from mtiac.standin.cuda.device import DEVICE, is_cuda
from mtiac.standin.cuda.generators import CudaGenerator

_ANSWERS = {Tensor.device.__get__: DEVICE, Tensor.is_cuda.__get__: True, Tensor.get_device: 0}
_WIDENING = (torch.mm, torch.bmm, torch.addmm, torch.baddbmm)  # only CUDA's take an `out_dtype`
_NAMES = (str, torch.device)
_MARK = "_mtiac_on_host"
_TYPE_NAMES = ("Float", "Double", "Half", "BFloat16", "Byte", "Char", "Short", "Int", "Long", "Bool")


class AsCuda(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if not torch.compiler.is_compiling():
            return self._eagerly(func, types, args, kwargs)
        # Dynamo traces these lines, and would not follow a call into this package. Its graphs are for the CPU.
        if func is Tensor.cuda:
            return args[0]
        if func is Tensor.to and len(args) > 1 and str(args[1] if isinstance(args[1], _NAMES) else "")[:4] == "cuda":
            args = args[0], "cpu", *args[2:]
        if str(kwargs.get("device"))[:4] == "cuda":
            kwargs["device"] = "cpu"
        return func(*args, **kwargs)

    def _eagerly(self, func: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func in _ANSWERS and args[0].is_cpu and not isinstance(args[0], FakeTensor):
            return _ANSWERS[func]
        if func in (torch.device, torch._C._nn._parse_to):
            return func(*args, **kwargs)
        if func in (Tensor.pin_memory, Tensor.record_stream):
            return args[0] if func is Tensor.pin_memory else None
        if _is_users_operator(func):
            with self:  # its Python asks for CUDA too
                return redispatch_function(func, types, args, kwargs)
        if func is Tensor.type and args[1:] and isinstance(args[1], str):
            args = args[0], args[1].replace(".cuda.", "."), *args[2:]
        if "pin_memory" in kwargs:
            kwargs["pin_memory"] = False
        if func in _WIDENING and (wide := kwargs.pop("out_dtype", None)):
            args = [each.to(wide) if isinstance(each, Tensor) else each for each in args]
        if isinstance(generator := kwargs.get("generator"), CudaGenerator):
            generator.advance()
        return _placed(*_as_to(func, args, kwargs))


def _placed(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call it for the CPU, and note where a GPU's program would have its results."""
    asked = kwargs.get("device")
    if asked is None and func in default_device._device_constructors():
        asked = default_device.CURRENT_DEVICE
    if to_device := is_cuda(asked):
        kwargs["device"] = "cpu"
    inputs = list(_tensors([*args, *kwargs.values()]))
    on_host = all(map(_is_on_host, inputs)) if asked is None else not to_device
    result = func(*args, **kwargs)
    if asked is not None and isinstance(result, Tensor) and args and _is_same_memory(result, args[0]):
        result = result if _is_on_host(result) == on_host else result.clone()
    for tensor in _tensors([result]):
        _mark(tensor, on_host)
    return result


def _is_same_memory(result: Tensor, source: Any) -> bool:
    return result is source or (isinstance(source, np.ndarray) and result.data_ptr() == source.ctypes.data)


def _as_to(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Any way to move a tensor, as `Tensor.to` with a keyword for the device."""
    if func in (Tensor.cuda, Tensor.cpu):
        index = next(iter(args[1:]), kwargs.pop("device", None))
        is_cuda(index)
        return Tensor.to, args[:1], kwargs | {"device": DEVICE if func is Tensor.cuda else "cpu"}
    if func is Tensor.to and args[1:] and isinstance(first := args[1], int | str | torch.device):
        return (
            func,
            args[:1],
            dict(zip(("dtype", "non_blocking", "copy"), args[2:], strict=False), device=first, **kwargs),
        )
    if func is Tensor.to and args[1:] and isinstance(model := args[1], Tensor):
        place = DEVICE if model.is_cpu and not _is_on_host(model) else model.device
        return _as_to(func, (args[0], place, model.dtype, *args[2:]), kwargs)
    return func, args, kwargs


def _is_users_operator(func: Any) -> bool:
    is_operator = isinstance(func, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    return is_operator and func.__module__.rpartition(".")[2] not in ("aten", "prim", "prims", "profiler")


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
            yield from _tensors(value)


def _is_on_host(tensor: Tensor) -> bool:
    """Unmarked memory is a gradient or the like, unless PyTorch has borrowed it, as from NumPy."""
    with suppress(RuntimeError, ValueError):  # sparse tensors, wrappers and lazy parameters have no storage
        storage = tensor.untyped_storage()
        return bool(getattr(storage, _MARK, not storage.resizable()))
    return False


def _mark(tensor: Tensor, on_host: bool) -> None:
    with suppress(RuntimeError, ValueError):
        vars(tensor.untyped_storage()).setdefault(_MARK, on_host)


def _within_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def within(*args: Any, **kwargs: Any) -> Any:
        is_on = any(isinstance(each, AsCuda) for each in _get_current_function_mode_stack())
        with nullcontext() if is_on else AsCuda():
            return function(*args, **kwargs)

    return within


def _for_the_cpu_too(setter: Callable[..., None]) -> Callable[..., None]:
    def set_both(*args: Any) -> None:
        setter(*args)
        if args[0] == "cuda":
            setter("cpu", *args[1:])

    return set_both


def _cuda_kernels_for_the_cpu(impl: Callable[..., None]) -> Callable[..., None]:
    """A library's Python for CUDA tensors is what its operator runs, even if it has other Python for the CPU."""
    for_cuda: set[tuple[str, str]] = set()

    @wraps(impl)
    def register(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
        key, name = dispatch_key or library.dispatch_key, (library.ns, str(op_name))
        is_pytorchs = library.ns == "aten" and (getattr(fn, "__module__", None) or "").startswith("torch.")
        if is_pytorchs or key not in ("CUDA", "CPU"):
            impl(library, op_name, fn, dispatch_key, **options)
        elif key == "CUDA" or name not in for_cuda:
            for_cuda.update([name] * (key == "CUDA"))
            with warnings.catch_warnings(action="ignore"):  # of the override
                impl(library, op_name, _within_mode(fn), "CPU", **options | {"allow_override": True})

    return register


def install() -> None:
    AsCuda().__enter__()
    # A mode is one thread's, and is off while it handles a call, as it is of `backward`.
    threading.Thread._bootstrap_inner = _within_mode(threading.Thread._bootstrap_inner)  # type: ignore[attr-defined]
    torch.autograd._engine_run_backward = _within_mode(torch.autograd._engine_run_backward)
    checks = checkpoint._allowed_determinism_checks_to_fns  # which compare a tensor's device in and out of a call
    checks["default"] = _within_mode(checks["default"])
    torch.set_autocast_enabled = _for_the_cpu_too(torch.set_autocast_enabled)
    torch.set_autocast_dtype = _for_the_cpu_too(torch.set_autocast_dtype)
    torch.library.Library.impl = _cuda_kernels_for_the_cpu(torch.library.Library.impl)
    shared = torch.UntypedStorage._new_shared  # in which a data loader's worker gathers a batch
    torch.UntypedStorage._new_shared = staticmethod(lambda size, *, device="cpu": shared(size))
    torch.serialization.register_package(0, lambda _: None, lambda data, place: data if place[:4] == "cuda" else None)
    vars(torch.cuda).update({f"{name}Tensor": getattr(torch, f"{name}Tensor") for name in _TYPE_NAMES})
