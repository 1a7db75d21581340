"""The types and decorators of the subset."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, overload

T = TypeVar("T")
P = ParamSpec("P")
Function = TypeVar("Function", bound=Callable[..., Any])

# An `int` has 64 bits and wraps, and a `float` is a double.
Wide = Annotated[int, "wide"]  # 128 bits
Single = Annotated[float, "single"]
Pack = Annotated[float, "pack"]  # `PACK` singles side by side
PACK = 32
Opaque = Annotated[T, "object"]  # any Python object, which native code only holds and hands back

# What a view's elements may be, besides `int` and `Single`. They are read as one of those two.
I8 = Annotated[int, "i8"]
I16 = Annotated[int, "i16"]
I32 = Annotated[int, "i32"]
U8 = Annotated[int, "u8"]
U16 = Annotated[int, "u16"]
U32 = Annotated[int, "u32"]


class Record:
    """An object of the subset. Its fields are those that its class annotates, and start as zero or None."""


class Refusal(Exception):
    """The one exception that native code can catch."""


class View(Generic[T]):
    """Numbers in memory that something else owns. An index or a slice that does not fit is an error.

    Ordinary Python sees a `memoryview`. The methods see the same bytes as other elements.
    """

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T]: ...
    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "View[T]": ...
    def __getitem__(self, index: Any) -> Any: ...
    def __setitem__(self, index: int | slice, value: "T | View[T]") -> None: ...
    def i8(self) -> "View[I8]": ...
    def u8(self) -> "View[U8]": ...
    def i16(self) -> "View[I16]": ...
    def u16(self) -> "View[U16]": ...
    def i32(self) -> "View[I32]": ...
    def u32(self) -> "View[U32]": ...
    def ints(self) -> "View[int]": ...
    def singles(self) -> "View[Single]": ...


Bytes = View[U8]


def lanes(count: int) -> range:
    """A `range` whose turns are independent, so that the host may do several at once.

    Views indexed by the loop's variable are checked once, before the loop. Calls in it are inlined.
    """
    return range(count)


def _marked(**marks: object) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        vars(function).update(marks)
        return function

    return mark


def host(function: Function) -> Function:
    """It stays ordinary Python, which native code may call."""
    return _marked(is_host=True)(function)


def inline(function: Function) -> Function:
    return _marked(attributes="alwaysinline")(function)


def outline(function: Function) -> Function:
    """It is never inlined, which keeps its callers small and the build quick."""
    return _marked(attributes="noinline")(function)


def constant(function: Callable[[], Iterable[int]]) -> Callable[[], View[int]]:
    """Ordinary Python that runs once, at the build."""
    return _marked(is_constant=True)(lambda: function())  # type: ignore[return-value]


def generated(write: Callable[[], Iterable[str]], *modules: object) -> Callable[[Function], Function]:
    """Its body is the lines that `write` gives at the build. They may also name what these modules define."""
    return _marked(write=write, modules=modules)


def llvm(*lines: str) -> Callable[[Function], Function]:
    """Its body is this LLVM IR, in which its parameters go by their names."""
    return _marked(ir=lines, attributes="alwaysinline")


def external(symbol: str) -> Callable[[Function], Function]:
    """It is a function of the C library or of CPython, or an LLVM intrinsic."""
    return _marked(symbol=symbol)


def entry(function: Callable[P, T]) -> Callable[P, T]:
    """Ordinary Python may call it: through `Heap.call`, or directly if its first argument is a native record."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return arguments[0].native_heap.call(call, *arguments)

    return _marked(is_entry=True)(call)  # type: ignore[return-value]
