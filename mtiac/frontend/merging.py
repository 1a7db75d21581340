"""Where paths meet: which values may stand for one another, and the value that stands for both."""

from typing import Any

import mtiac.language as tl
from mtiac.frontend.emitter import Fork
from mtiac.language.casts import type_of
from mtiac.language.dtypes import signless
from mtiac.language.memory import StridedArray
from mtiac.language.values import Number, Record, map_leaves, members, rebuild, tensors_in, with_tensors
from mtiac.target.errors import CompileError

# What a path holds for a value that nothing on that path will read.
UNUSED: Any = object()


def describe(value: Any) -> str:
    if isinstance(value, tl.tensor):
        return str(value.type)
    inner = members(value)
    if inner is None:
        return f"the compile-time value {value!r}"
    return f"{'' if type(value) is tuple else type(value).__name__}({', '.join(map(describe, inner))})"


def _kind(value: Any) -> Any:
    """Named tuples are alike if their fields are."""
    return getattr(value, "_fields", ()) if isinstance(value, tuple) else type(value)


def _pairs(a: Any, b: Any) -> list[tuple[Any, Any]] | None:
    """The members of two tuples or records of one kind, side by side."""
    first, second = members(a), members(b)
    if first is None or second is None or _kind(a) != _kind(b) or len(first) != len(second):
        return None
    return list(zip(first, second, strict=True))


def same_type(a: Any, b: Any) -> bool:
    """Whether the values differ only in what their tensors hold."""
    if isinstance(a, tl.tensor) or isinstance(b, tl.tensor):
        return type(a) is type(b) and a.type == b.type
    if members(a) is None and members(b) is None:
        return a is b or bool(a == b)
    pairs = _pairs(a, b)
    return pairs is not None and all(same_type(*pair) for pair in pairs)


def same_tensors(a: Any, b: Any) -> bool:
    """Whether the values differ only in what is known at compile time."""
    return list(map(id, tensors_in(a))) == list(map(id, tensors_in(b)))


def _carried_types(value: Any) -> list[str]:
    if isinstance(value, tl.tensor):
        return [signless(value.type)]
    if isinstance(value, StridedArray):
        return [describe(value)]
    return [found for each in members(value) or () for found in _carried_types(each)]


def iterated(name: str, old: Any, new: Any) -> Any:
    """The value that a variable has when a loop's body ends. A tuple or an aggregate passes on only its tensors."""
    containers = all(isinstance(each, tuple) for each in (old, new)) or (
        isinstance(old, Record) and type(old) is type(new)
    )
    if not containers or _carried_types(old) != _carried_types(new):
        return reassigned(name, old, new, "loop")
    pairs = zip(tensors_in(old), tensors_in(new), strict=True)
    return with_tensors(old, [after.to(before.dtype) for before, after in pairs])


def reassigned(name: str, old: Any, new: Any, where: str) -> Any:
    """The value that a variable has when a loop's body or a run-time branch ends. Its type may not change."""
    if same_tensors(old, new):
        return old  # as in Triton, a compile-time value set in there does not get out
    if not same_type(old, new):
        hint = "convert with `.to(...)` or tl.broadcast_to, or use another variable"
        if not tensors_in(old):
            hint = f"copy `{name}` to a variable without `tl.constexpr` first"
        raise CompileError(f"`{name}` is {describe(old)} before the {where}, but {describe(new)} in it", hint=hint)
    return new


def merge(fork: Fork, a: Any, b: Any, what: str) -> Any:
    """The value that is `a` after the fork's first arm and `b` after its second."""
    if a is b:
        return a
    if a is UNUSED or b is UNUSED:

        def from_one_arm(leaf: Any) -> Any:
            if not isinstance(leaf, tl.tensor):
                return leaf
            return fork.result(leaf.type, *((0, leaf) if a is UNUSED else (leaf, 0)))

        return map_leaves(from_one_arm, b if a is UNUSED else a)
    if (pairs := _pairs(a, b)) is not None:
        return rebuild(a, [merge(fork, *pair, what) for pair in pairs])
    if not tensors_in(a) and same_type(a, b):
        return a
    if isinstance(a, tl.tensor | Number) and isinstance(b, tl.tensor | Number):
        first, second = (each.type if isinstance(each, tl.tensor) else type_of(each) for each in (a, b))
        if first == second:
            return fork.result(first, a, b)
    raise mismatch(a, b, what)


def mismatch(a: Any, b: Any, what: str) -> CompileError:
    hint = "convert one with `.to(...)` or tl.broadcast_to, or make the condition a constexpr"
    return CompileError(f"{what} is {describe(a)} on one path, but {describe(b)} on another", hint=hint)
