"""All that compiling a kernel could read: its source, and whatever can be reached from the names in it.

It needs no compile, and it errs towards reading too much: a change that does not matter costs a run of the frontend.
"""

import hashlib
import inspect
import os
import re
import sys
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from types import BuiltinMethodType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from mtiac import language
from mtiac.language.functions import JitFunction, variable_of
from mtiac.runtime.arguments.arrays import is_torch
from mtiac.runtime.compiling.mentions import Mentions, mentions_in_code, mentions_in_source

# The libraries, whose insides are not followed. The functions of the first kind depend only on their arguments.
_PURE = {
    *("mtiac", "triton", "numpy", "builtins", "math", "cmath", "operator", "_operator", "functools", "_functools"),
    *("itertools", "collections", "fractions", "re", "enum", "abc", "typing", "types", "dataclasses", "inspect"),
    *("copy", "logging", "warnings"),
}
_LIBRARIES = {*_PURE, "torch", *sys.stdlib_module_names}
_UNFORESEEABLE = {"open", "input", "eval", "exec", "globals", "__import__"}
_READERS = ("load", "fromfile", "genfromtxt")  # NumPy's
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_STEPS = 50_000  # a step is an object, or a kilobyte of an array


@dataclass(frozen=True)
class Dependencies:
    description: tuple[str, ...]  # the same in every process, and wherever the source is
    identities: tuple[int, ...]  # of the objects that a description cannot tell from their like
    is_complete: bool  # false if the kernel may read a file or the like, or reaches too much to describe
    alive: object = field(compare=False, repr=False)  # those objects, so that no other takes an identity over

    def cover(self, earlier: "Dependencies") -> bool:
        """Whether a compile now is sure to give what it gave then."""
        return self.is_complete and self == earlier


def dependencies(value: Any) -> Dependencies:
    """Of a kernel, or of a tuple of it and its constants."""
    walk = _Walk()
    try:
        walk.describe(value)
    except RecursionError:
        walk.is_complete = False
    return Dependencies(tuple(walk.parts), tuple(map(id, walk.objects)), walk.is_complete, walk.objects)


def source_key(function: JitFunction) -> str:
    """A digest for other tools' caches. Sweeps store it, so it must stay the same for a kernel that does."""
    return hashlib.sha256(ascii(list(dependencies(function).description)).encode()).hexdigest()


class _Walk:
    """Wrappers are known by their attributes, so that real Triton's are understood too."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.objects: list[Any] = []
        self.is_complete = True
        self._numbers: dict[int, int] = {}
        self._steps = 0

    def describe(self, value: Any, is_qualified: bool = False) -> None:
        """`is_qualified` says that the description so far tells which module it is from."""
        self._spend(1)
        if type(value) in (int, bool, float, str, type(None)):
            self.parts.append(repr(value))
        elif isinstance(value, tuple | list | dict):
            self.is_complete &= _is_only_members(value)
            fields = getattr(type(value), "_fields", "")
            self.parts.append(f"{type(value).__name__} of {len(value)} {fields}")
            for member in tuple(value.items() if isinstance(value, dict) else value):
                self.describe(member)
        elif _is_constexpr(value):
            self.describe(value.value)
        elif isinstance(value, set | frozenset):
            self.is_complete &= _is_told_by(value, repr(value))
            self.parts += sorted(_ADDRESS.sub("", repr(member)) for member in value)
        elif (held := _held_by_wrapper(value)) is not None:
            self.describe(held)
        elif isinstance(value, np.ndarray) or is_torch(value):
            self._array(value)
        elif id(value) in self._numbers:
            self.parts.append(f"number {self._numbers[id(value)]} again")
        elif isinstance(value, ModuleType):
            self.parts.append(value.__name__)
            if not _is_library(value.__name__):
                self._note(value)
                self.describe(_public(vars(value)))
        elif callable(value) and isinstance(getattr(value, "__name__", None), str):
            self._definition(value, is_qualified)
        else:
            self._instance(value)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise RecursionError

    def _note(self, value: Any) -> None:
        self._numbers[id(value)] = len(self._numbers)
        self.objects.append(value)

    def _array(self, array: Any) -> None:
        self.parts.append(f"{array.dtype} {tuple(array.shape)}")
        self.is_complete &= not getattr(array.dtype, "hasobject", False)
        try:
            self._spend(array.nbytes // 1024)
            if is_torch(array):
                array = array.detach().flatten().contiguous().view(sys.modules["torch"].uint8).numpy()
            self.parts.append(hashlib.sha256(array.tobytes()).hexdigest())
        except (RuntimeError, TypeError, ValueError):  # too large, or no dense tensor in memory
            self.is_complete = False

    def _instance(self, value: Any) -> None:
        if _is_library(type(value).__module__) and not isinstance(value, SimpleNamespace):
            self.parts.append(text := _ADDRESS.sub("", shown := repr(value)))
            self.objects += [value] * (text != shown)
            self.is_complete &= _is_told_by(value, shown)
            return
        self._note(value)
        slots = [name for each in type(value).__mro__ for name, slot in vars(each).items() if _is_slot(slot)]
        attributes = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
        self.describe((type(value), _public(attributes), _ADDRESS.sub("", repr(value))))

    def _definition(self, value: Any, is_qualified: bool) -> None:
        """A function or a class."""
        self._note(value)
        self.parts.append(value.__name__)
        home = getattr(value, "__module__", None) or "builtins"
        if _is_library(home) and not hasattr(value, "__aggregate_fields__"):  # a library makes an aggregate's class
            self._of_library(value, home, is_qualified)
        elif isinstance(value, type):
            methods = {name for name, each in vars(value).items() if name == "__init__" or _is_users_method(each)}
            members = {name: each for name, each in vars(value).items() if name[:2] != "__" or name in methods}
            self.describe((getattr(value, "__aggregate_fields__", ()), value.__bases__, members))
        else:
            self._function(value)

    def _of_library(self, value: Any, home: str, is_qualified: bool) -> None:
        package, is_class = home.partition(".")[0], isinstance(value, type)
        if not (is_qualified or is_class or getattr(language, value.__name__, None) is value):
            self.parts.append(home)
        if value is os.getenv:
            self.describe(os.environ)
        elif not (package == "torch" and is_class):  # which kernels' annotations name
            self.is_complete &= package in _PURE and not (package == "numpy" and value.__name__.startswith(_READERS))

    def _function(self, value: Any) -> None:
        outermost = getattr(value, "fn", value)
        plain = inspect.unwrap(outermost)
        if not inspect.isfunction(plain):
            self.is_complete = False
            return
        self.objects.append(code := plain.__code__)
        source = getattr(value, "src", None)
        mentions = mentions_in_source(source) if isinstance(source, str) else mentions_in_code(code, code.co_filename)
        self.parts.append(source if isinstance(source, str) else mentions.text)
        signature = value.signature if isinstance(value, JitFunction) else inspect.signature(plain)
        self.describe([parameter.default for parameter in signature.parameters.values()])
        self._mentioned(mentions, plain)
        if attributes := _public(vars(plain)):
            self.describe(attributes)
        if outermost is not plain and getattr(outermost, "__closure__", None):  # a decorator's own variables
            self._mentioned(mentions_in_code(outermost.__code__, outermost.__code__.co_filename), outermost)

    def _mentioned(self, mentions: Mentions, function: Callable[..., Any]) -> None:
        for (first, *rest), is_whole in mentions.names:
            try:
                found = variable_of(function, first)
            except KeyError:
                self.is_complete &= first not in _UNFORESEEABLE or first in function.__code__.co_varnames
                continue
            # A kernel may read a global, then assign to its name.
            if first not in function.__code__.co_varnames or _is_constexpr(found):
                self._reached(found, rest, is_whole)
        for module, *rest in mentions.imports:
            self.is_complete &= module.partition(".")[0] in _PURE  # what it takes from the module is not followed
            if module in sys.modules:
                self._reached(sys.modules[module], rest, is_whole=True)

    def _reached(self, start: Any, attributes: list[str], is_whole: bool) -> None:
        value = None
        with suppress(Exception):  # a property may raise anything, in a branch that no compile takes
            value = [reduce(getattr, attributes, start)]
        if value and isinstance(value[0], ModuleType) and not is_whole:
            self.parts.append(value[0].__name__)
        elif value:
            self.describe(value[0], bool(attributes) and isinstance(start, ModuleType) and _is_library(start.__name__))


def _held_by_wrapper(value: Any) -> tuple[Any, ...] | None:
    """The parts of what Python's own types put round a user's function or value."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
        return value.__name__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, property | cached_property):
        return (value.fget if isinstance(value, property) else value.func,)
    return (value.get(None),) if isinstance(value, ContextVar) else None


def _is_only_members(container: Any) -> bool:
    """A subclass of a tuple, a list or a dict may have attributes and methods too, and a `defaultdict` a factory."""
    if type(container) in (tuple, list, dict):
        return True
    members = [each for kind in type(container).__mro__ for name, each in vars(kind).items() if name != "__new__"]
    has_code = any(_is_users_method(each) or isinstance(each, property) for each in members)
    return not (has_code or getattr(container, "__dict__", None) or getattr(container, "default_factory", None))


def _is_told_by(value: Any, text: str) -> bool:
    """Whether a library's object holds no more than its `repr` says. That of a path or a parser does not."""
    if isinstance(value, Collection | weakref.ref) and _ADDRESS.search(text):
        return False
    return value is os.environ or type(value).__module__.partition(".")[0] in (*_PURE, "torch")


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES and not module.startswith(("mtiac.ops", "mtiac.pytorch"))


def _is_users_method(member: Any) -> bool:
    plain = getattr(member, "fn", member)
    return inspect.isfunction(plain) and not _is_library(plain.__module__ or "builtins")


def _is_slot(member: Any) -> bool:
    return inspect.ismemberdescriptor(member) and not member.__name__.startswith("__")


def _public(members: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in members.items() if not name.startswith("__")}


def _is_constexpr(value: Any) -> bool:
    return type(value).__name__ == "constexpr"
