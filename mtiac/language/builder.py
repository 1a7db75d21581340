"""How the language makes IR without importing it: through the builder of the kernel being compiled."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from mtiac.language.dtypes import dtype
from mtiac.language.values import Number, tensor
from mtiac.target.errors import CompileError

T = TypeVar("T")


class Builder(Protocol):
    debug: bool

    def operation(
        self, name: str, operands: Sequence[tensor], results: Sequence[dtype], /, **attributes: Any
    ) -> tuple[tensor, ...]: ...

    def elementwise(self, name: str, operands: Sequence[tensor]) -> tensor:
        """Like `operation`, for a name that a kernel gives: it is looked up, and the operation is verified."""

    def constant(self, number: Number, type_: dtype) -> tensor: ...

    def is_constant(self, x: tensor) -> bool: ...

    def compare(self, predicate: str, left: tensor, right: tensor) -> tensor: ...

    def on_fp8(self, result: tensor) -> tensor:
        """Mark the operation that gave `result` as arithmetic on FP8, which is an error if the kernel needs it."""

    def combining(
        self,
        name: str,
        sources: Sequence[tensor],
        shape: Sequence[int],
        combine: Callable[..., Sequence[tensor]],
        **attributes: Any,
    ) -> tuple[tensor, ...]:
        """A reduction or scan whose results have `shape`."""

    def choose(self, condition: tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
        """Run one of two pieces of code, by a scalar condition."""

    def repeat_while(self, state: T, condition: Callable[[T], tensor], body: Callable[[T], T]) -> T: ...

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call whatever a kernel could call."""


ACTIVE: ContextVar[Builder] = ContextVar("builder")


def builder() -> Builder:
    active = ACTIVE.get(None)
    if active is None:
        raise CompileError("this function can only be called inside a kernel", hint="decorate the caller with @jit")
    return active


def require_operands(name: str, operands: Sequence[object]) -> None:
    """Verifiers do not run in a compile, and MLIR may crash on an operation that lacks an operand."""
    for each in operands:
        if not isinstance(each, tensor):
            hint = "the builtin that emits it must convert its arguments, with `to_tensor` or `promote`"
            raise CompileError(f"the operands of {name} must be tensors, not {each!r}", hint=hint)


def emit(name: str, operands: Sequence[tensor], result: dtype | None = None, /, **attributes: Any) -> tensor:
    """The result of a new operation; by default it has the type of the first operand."""
    require_operands(name, operands[:1])
    return builder().operation(name, operands, [result or operands[0].type], **attributes)[0]


def require_option(name: str, value: object, allowed: Sequence[object]) -> None:
    if isinstance(value, tensor) or value not in allowed:
        choices = ", ".join(repr(each) for each in allowed if each not in (None, ""))
        raise CompileError(f"`{name}` cannot be {value!r}", hint=f"use one of {choices}")


def refused(name: str, why: str) -> Callable[..., Any]:
    """A function that exists, so that files import, but cannot be called."""

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise CompileError(f"`{name}` is not supported: {why}", hint="write it with the portable tl functions")

    refuse.__name__ = name
    return refuse
