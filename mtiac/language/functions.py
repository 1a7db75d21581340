"""Compile-time values, and the functions that kernels are made of."""

import functools
import inspect
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, MethodType
from typing import Any

from mtiac.language.dtypes import const, dtype, parse_type, pointer_type
from mtiac.target.errors import CompileError


class constexpr:
    """Marks a parameter, variable or global as known at compile time.

    Inside a kernel such values are plain Python objects. On the host, the wrapper acts like the value it holds.
    """

    def __init__(self, value: Any) -> None:
        self.value = unwrap(value)

    def __repr__(self) -> str:
        return f"constexpr[{self.value}]"

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        return self.value[unwrap(index)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "value":
            raise AttributeError(name)
        return getattr(self.value, name)

    def __class_getitem__(cls, _: Any) -> type:
        return cls


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")


def _forward_operators() -> None:
    def forward(name: str, function: Callable[..., Any], wrap: bool = True, order: int = 1) -> None:
        def method(*operands: Any) -> Any:
            result = function(*map(unwrap, operands[::order]))
            return constexpr(result) if wrap else result

        setattr(constexpr, f"__{name}__", method)

    for name in ARITHMETIC:
        forward(name, getattr(operator, f"__{name}__"))
        forward(f"r{name}", getattr(operator, f"__{name}__"), order=-1)
    for name in ("neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
        forward(name, getattr(operator, name))
    for conversion in (bool, int, float, hash, format, len, operator.index, operator.contains):
        forward(conversion.__name__, conversion, wrap=False)


def unwrap(value: Any) -> Any:
    """The value without `constexpr` wrappers, also inside tuples."""
    value = value.value if isinstance(value, constexpr) else value
    return like(value, map(unwrap, value)) if isinstance(value, tuple) else value


def like(model: tuple[Any, ...], members: Iterable[Any]) -> tuple[Any, ...]:
    """A tuple of `members`, with the field names of `model` if it has any."""
    return tuple.__new__(type(model) if hasattr(model, "_fields") else tuple, members)


def labelled(members: tuple[Any, ...]) -> Iterator[tuple[str | int, Any]]:
    """Each member with its field's name, or else its index."""
    return zip(getattr(members, "_fields", range(len(members))), members, strict=True)


_forward_operators()


@dataclass
class Parameter:
    """A jit function's parameter, with the attributes of Triton's `KernelParam`."""

    num: int
    _param: inspect.Parameter
    do_not_specialize: bool = False
    do_not_specialize_on_alignment: bool = False

    @property
    def name(self) -> str:
        return self._param.name

    @property
    def default(self) -> Any:
        return self._param.default

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty

    @functools.cached_property
    def _spelling(self) -> str:
        # Annotations may be objects of ours or of Triton's, or strings under `from __future__ import annotations`.
        if (given := self._param.annotation) is inspect.Parameter.empty:
            return ""
        text = re.sub(r"\w+\.|['\" ]", "", given.__name__ if isinstance(given, type) else str(given))
        return re.sub(r"(const_)?pointer(?:_type)?[<(](\w+)[>)]", lambda m: ("*k" if m[1] else "*") + m[2], text)

    @property
    def annotation(self) -> str:
        return self.annotation_type or self._spelling

    @property
    def annotation_type(self) -> str:
        return ("u1" if self.type.is_bool() else self.type.signature) if self.type else ""

    @property
    def is_constexpr(self) -> bool:
        return constexpr.__name__ in self._spelling

    @property
    def is_const(self) -> bool:
        """Whether the kernel promises not to store through this pointer."""
        return self._spelling == const.__name__ or (isinstance(self.type, pointer_type) and self.type.const)

    @functools.cached_property
    def type(self) -> dtype | None:
        """The run-time type that the annotation asks for, if it names one."""
        with suppress(CompileError):
            return parse_type(self._spelling)
        return None


def _definition(code: CodeType) -> tuple[int, list[str]]:
    """The number of a function's `def` line, and its source from that line on."""
    try:
        lines, first = inspect.getsourcelines(code)
    except (OSError, TypeError):
        hint = (
            "define it in a file, or in a notebook cell without %%time. Python keeps no source for what it is "
            "given at its prompt, by -c, on standard input or through exec"
        )
        raise CompileError(f"the source of `{code.co_name}` cannot be found", hint=hint) from None
    if code.co_name == "<lambda>" or code.co_flags & inspect.CO_COROUTINE:
        raise CompileError(f"`{code.co_name}` is not defined with `def`, as a jit function must be")
    start = next((index for index, line in enumerate(lines) if re.match(r"\s*def\s", line)), len(lines))
    # Either will do, since a function can be renamed.
    text = unicodedata.normalize("NFKC", "".join(lines[start:]))
    if text and (code.co_name in text or all(name in text for name in code.co_varnames[: code.co_argcount])):
        return first + start, lines[start:]
    problem = f"`{code.co_name}` is no longer at line {code.co_firstlineno} of {code.co_filename}"
    raise CompileError(problem, hint="the file has changed since Python read it; import it again")


def _dedented(lines: list[str]) -> str:
    # Not `textwrap.dedent`: a comment, or a line inside a string or brackets, may start left of the `def`.
    margin = lines[0].removesuffix(lines[0].lstrip())
    return "".join(line.removeprefix(margin) for line in lines)


def source_of(code: CodeType) -> str:
    return _dedented(_definition(code)[1])


def variable_of(fn: Any, name: str) -> Any:
    """A variable of an enclosing function or of the module. Raises `KeyError` if there is none."""
    if name in fn.__code__.co_freevars:
        with suppress(ValueError):  # an empty cell
            return fn.__closure__[fn.__code__.co_freevars.index(name)].cell_contents
    return fn.__globals__[name]


class JitFunction:
    """A function written in the language: its source, its parameters and the names it can see.

    `src` starts at `def`, which is in `file` at `line`, and has had `indent` columns taken off.
    """

    def __init__(self, fn: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.fn = fn
        self.name: str = fn.__name__
        self.signature = inspect.signature(fn)
        self.params = [Parameter(*each) for each in enumerate(self.signature.parameters.values())]
        self.arg_names = [each.name for each in self.params]
        if not isinstance(code := getattr(inspect.unwrap(fn), "__code__", None), CodeType):
            raise CompileError(f"the source of `{self.name}` cannot be found", hint="jit takes a Python function")
        self.line, lines = _definition(code)
        self.file = code.co_filename
        self.indent = len(lines[0]) - len(lines[0].lstrip())
        self.src = _dedented(lines)

    def lookup(self, name: str) -> Any:
        return variable_of(inspect.unwrap(self.fn), name)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise CompileError(f"`{self.name}` is a jit function", hint=f"launch it as {self.name}[grid](...)")

    def __repr__(self) -> str:
        return f"JitFunction({self.__module__}:{self.name})"


class ConstexprFunction:
    """An ordinary Python function that kernels may call, at compile time, on compile-time values."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.fn = fn

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*map(unwrap, args), **{name: unwrap(each) for name, each in kwargs.items()})


def constexpr_function(fn: Callable[..., Any]) -> ConstexprFunction:
    return ConstexprFunction(fn)
