"""Compile-time values, and the functions that kernels are made of."""

import functools
import inspect
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import MethodType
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


@dataclass(frozen=True)
class Parameter:
    """A jit function's parameter. `default` and `annotation` are `inspect.Parameter.empty` when absent."""

    num: int
    name: str
    default: Any
    annotation: Any

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty

    @functools.cached_property
    def _spelling(self) -> str:
        # Annotations may be objects of ours or of Triton's, or strings under `from __future__ import annotations`.
        text = self.annotation.__name__ if isinstance(self.annotation, type) else str(self.annotation)
        text = re.sub(r"\w+\.|['\" ]", "", text)
        return re.sub(r"(const_)?pointer(?:_type)?[<(](\w+)[>)]", lambda m: ("*k" if m[1] else "*") + m[2], text)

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


def _definition(fn: Callable[..., Any]) -> tuple[int, list[str]]:
    """The number of a function's `def` line, and its source from that line on."""
    try:
        lines, first = inspect.getsourcelines(fn)
    except (OSError, TypeError):
        hint = (
            "define it in a file, or in a notebook cell without %%time. Python keeps no source for what it is "
            "given at its prompt, by -c, on standard input or through exec"
        )
        raise CompileError(f"the source of `{fn.__name__}` cannot be found", hint=hint) from None
    code = inspect.unwrap(fn).__code__
    if code.co_name == "<lambda>" or inspect.iscoroutinefunction(fn):
        raise CompileError(f"`{fn.__name__}` is not defined with `def`, as a jit function must be")
    start = next((index for index, line in enumerate(lines) if re.match(r"\s*def\s", line)), len(lines))
    # Either will do, since a function can be renamed.
    text = unicodedata.normalize("NFKC", "".join(lines[start:]))
    if text and (code.co_name in text or all(name in text for name in code.co_varnames[: code.co_argcount])):
        return first + start, lines[start:]
    problem = f"`{fn.__name__}` is no longer at line {code.co_firstlineno} of {code.co_filename}"
    raise CompileError(problem, hint="the file has changed since Python read it; import it again")


class JitFunction:
    """A function written in the language: its source, its parameters and the names it can see.

    `src` starts at `def`, which is in `file` at `line`, and has had `indent` columns taken off.
    """

    def __init__(self, fn: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.fn = fn
        self.name: str = fn.__name__
        self.signature = inspect.signature(fn)
        self.params = [
            Parameter(num, each.name, each.default, each.annotation)
            for num, each in enumerate(self.signature.parameters.values())
        ]
        self.arg_names = [each.name for each in self.params]
        self.line, lines = _definition(fn)
        self.file: str = inspect.unwrap(fn).__code__.co_filename
        self.indent = len(lines[0]) - len(lines[0].lstrip())
        # Not `textwrap.dedent`: a comment, or a line inside a string or brackets, may start left of the `def`.
        self.src = "".join(line.removeprefix(lines[0][: self.indent]) for line in lines)

    def lookup(self, name: str) -> Any:
        """A variable of an enclosing function or of the module. Raises `KeyError` if there is none."""
        fn = inspect.unwrap(self.fn)
        if name in fn.__code__.co_freevars:
            with suppress(ValueError):  # an empty cell
                return fn.__closure__[fn.__code__.co_freevars.index(name)].cell_contents
        return fn.__globals__[name]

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
