"""Translates a kernel, with every call inlined, to one `func.func`."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from types import MethodType
from typing import Any

import mtiac.language as tl
from mtiac.dialects import tt
from mtiac.frontend.arguments import HostDescriptor, RuntimeValue
from mtiac.frontend.emitter import Emitter, ir_type, new_block
from mtiac.frontend.expressions import CallSite
from mtiac.frontend.foreign import adopt, call_builtin
from mtiac.frontend.restrictions import at_compile_time, bind, is_host_function, refuse_fp8_arithmetic
from mtiac.frontend.statements import Body
from mtiac.ir.locations import error_at
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import dialect_of, walk
from mtiac.ir.recursion import deep_recursion
from mtiac.language.builder import ACTIVE
from mtiac.language.descriptors import describe
from mtiac.language.functions import ConstexprFunction, JitFunction, labelled, like
from mtiac.target.errors import CompileError, SourcePosition

MAX_CALL_DEPTH = 100
MAX_RECURSIVE_CALLS = 20_000  # a recursion that branches would take over a minute to reach the limit on operations
_PYTHON_FRAMES = 10_000
_IN_A_MAPPING = (tt.GetNumPrograms, tt.Elementwise, tt.PidMapping, tt.PidMappingReturn)  # and any of another dialect


class Inliner(Emitter):
    """The language's `Builder`."""

    def __init__(self, debug: bool) -> None:
        super().__init__(debug)
        self._stack: list[Body] = []
        self._recursive_calls = 0

    def inline(self, function: JitFunction, arguments: dict[str, Any]) -> Any:
        self.spend()
        if len(self._stack) > MAX_CALL_DEPTH:
            message = f"calls are nested more than {MAX_CALL_DEPTH} deep"
            raise CompileError(message, self._stack[-1].here.positions[:3], "end recursion on a constexpr condition")
        self._recursive_calls += any(each.function is function for each in self._stack)
        if self._recursive_calls > MAX_RECURSIVE_CALLS:
            message = f"the kernel makes more than {MAX_RECURSIVE_CALLS} recursive calls"
            raise CompileError(message, self._stack[-1].here.positions[:3], "each call is inlined; write a loop")
        self._stack.append(Body(function, self._stack[-1].here if self._stack else CallSite(), self))
        result = self._stack[-1].run(arguments)
        self._stack.pop()
        return result

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, MethodType) and isinstance(function.__func__, JitFunction | ConstexprFunction):
            function, args = function.__func__, (function.__self__, *args)
        if isinstance(function, JitFunction):
            bound = bind(function.name, function.signature, args, kwargs)
            bound.apply_defaults()
            return self.inline(function, {name: adopt(each) for name, each in bound.arguments.items()})
        if isinstance(function, ConstexprFunction):
            with at_compile_time(function.fn.__name__):
                return adopt(function(*args, **kwargs))
        if function in (int, float) and any(isinstance(each, tl.tensor) for each in args):
            raise CompileError(f"`{function.__name__}` is for compile-time values", hint="convert with `.to(...)`")
        if getattr(function, "__triton_builtin__", False):
            return adopt(call_builtin(function, args, kwargs))
        try:
            with at_compile_time(function.__name__) if is_host_function(function) else nullcontext():
                return adopt(function(*args, **kwargs))
        except TypeError:
            if inspect.isfunction(function) or inspect.ismethod(function):  # say it better, if the call is at fault
                bind(function.__name__, inspect.signature(function), args, kwargs)
            raise


def _runtime_values(argument: Any, name: str) -> Iterator[tuple[str, RuntimeValue]]:
    if isinstance(argument, RuntimeValue):
        yield name, argument
    elif isinstance(argument, HostDescriptor):
        yield name, argument.base
        yield from _runtime_values(argument.shape, f"{name}.shape")
        yield from _runtime_values(argument.strides, f"{name}.strides")
    elif isinstance(argument, tuple):
        for label, each in labelled(argument):
            yield from _runtime_values(each, f"{name}.{label}")


def _with_values(argument: Any, values: Iterator[Any]) -> Any:
    """The argument as the kernel sees it, given its run-time values in the order of `_runtime_values`."""
    if isinstance(argument, RuntimeValue):
        return next(values)
    if isinstance(argument, HostDescriptor):
        base, shape, strides = _with_values((argument.base, argument.shape, argument.strides), values)
        return describe(base, shape, strides, argument.block_shape, argument.padding, argument.round_f32_to_tf32)
    if isinstance(argument, tuple):
        return like(argument, [_with_values(each, values) for each in argument])
    return adopt(argument)


def _argument(name: str, value: RuntimeValue) -> tt.Argument:
    equals = None if value.equals is None else int(value.equals)
    return tt.Argument(name, value.type.signature, value.divisibility, equals, value.alias_group)


@contextmanager
def _building(inliner: Inliner) -> Iterator[None]:
    token = ACTIVE.set(inliner)
    try:
        with deep_recursion(_PYTHON_FRAMES):
            yield
    finally:
        ACTIVE.reset(token)


def _add_mapping(mapping: JitFunction, inliner: Inliner) -> None:
    """Inline the author's deal of programs to PEs, as a `tt.pid_mapping`."""
    place = [SourcePosition(mapping.file, mapping.line, mapping.indent + 1)]
    usage = "write it as `def mapping(pe, turn, pes, programs)`, and return the program's number"
    try:
        mapping.signature.bind(*range(4))
    except TypeError:
        raise CompileError("a `pid_mapping` takes four arguments", place, usage) from None
    deal = tt.PidMapping()
    with new_block(deal.regions[0], [tl.int64] * 4) as arguments:
        result = inliner.call(mapping, *(each.to(tl.int32) for each in arguments))
        if not (isinstance(result, int) or (isinstance(result, tl.tensor) and result.type.is_int())):
            raise CompileError(f"a `pid_mapping` must give one integer, not {result!r}", place, usage)
        tt.PidMappingReturn(program=tl.cast(result, tl.int64).handle)
    for op in walk(deal):
        on_integers = all(isinstance(each.type, ir.IntegerType) for each in op.results)
        if not (on_integers and (dialect_of(op) != "tt" or isinstance(op, _IN_A_MAPPING))):
            hint = "it runs before there is a program, and has no blocks, floats or memory"
            raise error_at(op, "a `pid_mapping` may only compute with scalar integers", hint)


def _translate(
    function: JitFunction, arguments: dict[str, Any], mapping: JitFunction | None, inliner: Inliner, fold_ones: bool
) -> ir.Module:
    inputs = [found for name, each in arguments.items() for found in _runtime_values(each, name)]
    types = [value.type for _, value in inputs]
    with ir.Location.file(function.file, function.line, function.indent + 1), _building(inliner):
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            kernel = func.FuncOp(function.name, ([ir_type(each) for each in types], []))
        tt.describe_arguments(kernel, [_argument(*each) for each in inputs])
        with new_block(kernel.body, types) as tensors:
            for (name, _), each in zip(inputs, tensors, strict=True):
                inliner.name(name, each, depth=0)
            if mapping:
                _add_mapping(mapping, inliner)
            pairs = zip(inputs, tensors, strict=True)
            values = (1 if fold_ones and _is_one(value) else tensor for (_, value), tensor in pairs)
            inliner.inline(function, {name: _with_values(each, values) for name, each in arguments.items()})
            func.ReturnOp([])
        if inliner.has_fp8_arithmetic:
            refuse_fp8_arithmetic(module)
    return module


def _is_one(value: RuntimeValue) -> bool:
    return value.equals == 1 and value.type == tl.int32


def build_module(
    function: Any, arguments: Sequence[Any], *, debug: bool = False, pid_mapping: JitFunction | None = None
) -> ir.Module:
    """The kernel in the `tt` dialect. Call it inside `mlir_context()`.

    `arguments` has an entry for each parameter: a `RuntimeValue`, a `HostDescriptor`, a tuple of entries, or a
    compile-time value. Each `RuntimeValue`, depth first, becomes an argument of the function.
    """
    kernel = adopt(function)
    named = dict(zip(kernel.arg_names, arguments, strict=True))
    # Triton turns an argument of 1 into a constexpr. A kernel that cannot take that still gets its chance.
    if any(_is_one(value) for _, value in _runtime_values(tuple(arguments), "")):
        with suppress(CompileError):
            return _translate(kernel, named, pid_mapping, Inliner(debug), fold_ones=True)
    return _translate(kernel, named, pid_mapping, Inliner(debug), fold_ones=False)
