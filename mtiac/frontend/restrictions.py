"""What Triton forbids a kernel, although the builtins could do it and do it for one another."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any, NoReturn, cast

import numpy as np

import mtiac.language as tl
from mtiac.dialects import tt
from mtiac.frontend.names import spelling_hint
from mtiac.ir.interrupts import let_through
from mtiac.ir.locations import error_at
from mtiac.ir.mlir import PassManager, ir
from mtiac.ir.query import walk
from mtiac.language.builder import ACTIVE, Builder
from mtiac.language.casts import type_of
from mtiac.language.functions import JitFunction
from mtiac.language.memory import require_pointer
from mtiac.language.values import Number
from mtiac.target.errors import CompileError

Arguments = dict[str, Any]
Rule = Callable[[str, Arguments], None]  # gets the builtin's name, and its arguments by parameter


def _each(arguments: Arguments, *parameters: str) -> Iterator[Any]:
    for value in (arguments[name] for name in parameters if name in arguments):
        yield from value if isinstance(value, tuple) else (value,)


def _no_numbers(*parameters: str) -> Rule:
    def rule(name: str, arguments: Arguments) -> None:
        for value in _each(arguments, *parameters):
            if isinstance(value, Number):
                hint = f"make one with tl.to_tensor({value!r}), or assign the number to a variable"
                raise CompileError(f"`{name}` needs a tensor, not the number {value!r}", hint=hint)

    return rule


def _is_scalar(value: Any) -> bool:
    return isinstance(value, tl.tensor) and not value.shape


def _block(name: str, arguments: Arguments) -> None:
    values = list(_each(arguments, "input", "x", "args"))
    if values and all(map(_is_scalar, values)):
        hint = "use the scalar as it is, or make a block of it with `[None]`"
        raise CompileError(f"`{name}` needs a block, not the scalar {values[0].type}", hint=hint)


def _block_unless_unchanged(name: str, arguments: Arguments) -> None:
    if arguments.get("shape", ()) not in ((), ((),)):
        _block(name, arguments)


def _is_jit_in_triton(function: Any) -> bool:
    home = getattr(function, "__module__", None)
    return home in (tl.random.__name__, tl.standard.__name__) or function in (tl.cdiv, tl.sigmoid, tl.swizzle2d)


def _jit_function(name: str, arguments: Arguments) -> None:
    function = arguments.get("combine_fn", arguments.get("scalar_fn"))
    if not (isinstance(getattr(function, "__func__", function), JitFunction) or _is_jit_in_triton(function)):
        hint = "define a function with @triton.jit that does the work, and pass that"
        raise CompileError(f"the function given to `{name}` must be a jit function", hint=hint)


def _indices(name: str, arguments: Arguments) -> None:
    if (name.startswith("arg") or arguments.get("return_indices")) and arguments.get("axis") is None:
        hint = "for an index into the whole block, flatten it with tl.ravel and give `axis=0`"
        raise CompileError(f"`{name}` needs an axis to give indices", hint=hint)


def _no_integer_as_fp8(name: str, arguments: Arguments) -> None:
    pointer, value = arguments["pointer"], arguments.get("value", arguments.get("other"))
    to_fp8 = isinstance(pointer, tl.tensor) and pointer.dtype.is_ptr() and pointer.dtype.element_ty.is_fp8()
    if to_fp8 and isinstance(value, int):
        message = f"`{name}` cannot convert the integer {value} to {pointer.dtype.element_ty}"
        raise CompileError(message, hint=f"write {float(value)}")


def _as_pointed_to(name: str, arguments: Arguments) -> None:
    """Triton converts and broadcasts the operands of every atomic but this one."""
    pointer = require_pointer(arguments["pointer"])
    element = pointer.dtype.element_ty
    for value in _each(arguments, "cmp", "val"):
        given, shape = type_of(value), getattr(value, "shape", ())
        differs_in_sign = given.is_int() and element.is_int() and given.int_bitwidth == element.int_bitwidth
        if shape != pointer.shape or not (given == element or differs_in_sign):
            wanted = pointer.type.with_element_ty(element)
            message = f"`{name}` needs values of type {wanted}, not {getattr(value, 'type', given)}"
            raise CompileError(message, hint="make them with tl.full, or convert with `.to(...)` and tl.broadcast_to")


def _one_boolean(name: str, arguments: Arguments) -> None:
    condition = arguments["cond"]
    if not type_of(condition).is_bool() or (isinstance(condition, tl.tensor) and condition.shape):
        raise CompileError(f"`{name}` needs one boolean, not {condition}", hint="compare scalars, as in `n > 0`")


_RULES: dict[Any, tuple[Rule, ...]] = {
    **dict.fromkeys((tl.sum, tl.xor_sum, tl.reduce_or, tl.ravel, tl.permute), (_block,)),
    **dict.fromkeys((tl.reshape, tl.view), (_block_unless_unchanged,)),
    **dict.fromkeys((tl.max, tl.min, tl.argmax, tl.argmin), (_block, _indices)),
    **dict.fromkeys((tl.broadcast, tl.broadcast_to), (_no_numbers("input", "other"),)),
    **dict.fromkeys((tl.join, tl.interleave), (_no_numbers("a", "b"),)),
    **dict.fromkeys((tl.multiple_of, tl.max_contiguous, tl.max_constancy), (_no_numbers("input"),)),
    **dict.fromkeys((tl.rand, tl.randn, tl.randint), (_no_numbers("offset"),)),
    **dict.fromkeys((tl.rand4x, tl.randn4x, tl.randint4x), (_no_numbers("offset", "offsets"),)),
    **dict.fromkeys((tl.load, tl.store), (_no_integer_as_fp8,)),
    tl.atomic_cas: (_as_pointed_to,),
    tl.assume: (_one_boolean,),
    tl.unsqueeze: (_no_numbers("x"), _block),
    tl.reduce: (_block, _jit_function),
    tl.associative_scan: (_jit_function,),
    tl.map_elementwise: (_no_numbers("args"), _block, _jit_function),
}
_SIGNATURES = {function: inspect.signature(function) for function in _RULES}


def bind(name: str, signature: inspect.Signature, args: tuple[Any, ...], kwargs: Arguments) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        unknown = next((each for each in kwargs if each not in signature.parameters), "")
        hint = spelling_hint(unknown, signature.parameters)
        raise CompileError(f"cannot call `{name}`: {error}", hint=hint) from None


def check_call(function: Any, args: tuple[Any, ...], kwargs: Arguments) -> None:
    """For a call that is written in a kernel."""
    if isinstance(function, MethodType):
        function, args = function.__func__, (function.__self__, *args)
    if not inspect.isfunction(function) or function not in _RULES:
        return
    arguments = bind(function.__name__, _SIGNATURES[function], args, kwargs).arguments
    for rule in _RULES[function]:
        rule(function.__name__, arguments)


def is_host_function(function: Any) -> bool:
    """Whether it is the user's plain Python, or NumPy's, which Triton can only call on compile-time values."""
    if inspect.isfunction(function):
        return (function.__module__ or "").partition(".")[0] not in ("mtiac", "triton")
    return isinstance(function, np.ufunc)


class _NoBuilder:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, _: str) -> NoReturn:
        hint = "use tl.cdiv" if self._name == "cdiv" else "pass it constexprs, or do this in a @triton.jit function"
        raise CompileError(f"`{self._name}` runs at compile time, so it cannot compute with tensors", hint=hint)


@contextmanager
def at_compile_time(name: str) -> Iterator[None]:
    """Inside a constexpr function, tensors may be looked at and passed on, but not computed with."""
    token = ACTIVE.set(cast(Builder, _NoBuilder(name)))
    try:
        with let_through():
            yield
    finally:
        ACTIVE.reset(token)


def refuse_fp8_arithmetic(module: ir.Module) -> None:
    """Triton fails on it only when it makes machine code, so what is unused or folds away is no error."""
    copy = module.operation.clone(ip=False)
    PassManager.parse("builtin.module(canonicalize,cse,canonicalize)").run(copy)
    for op in walk(copy):
        if tt.ON_FP8.of(op):
            hint = "convert with `.to(tl.float16)` or `.to(tl.float32)` first"
            raise error_at(op, "FP8 has no arithmetic or comparisons", hint)
