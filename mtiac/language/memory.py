"""Loads and stores through pointers, and the pointer side of block pointers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mtiac.language.arithmetic import minimum
from mtiac.language.builder import builder, emit, require_option
from mtiac.language.casts import as_float32, cast, constant, to_tensor, type_of
from mtiac.language.dtypes import block_type, dtype, float32, int1, int8, int64, pointer_type, require_shape
from mtiac.language.mtia import DIRECTIONS, is_last, re_reduce
from mtiac.language.shapes import along, arange, broadcast_to, common_shape, item, require_axis, split, stretch
from mtiac.language.values import Operand, Record, method, tensor
from mtiac.target.errors import CompileError

_EVICTION_POLICIES = (None, "", "evict_normal", "evict_first", "evict_last")
_LOAD_MODIFIERS, _STORE_MODIFIERS = (
    (None, "", *(dot + name for dot in (".", "") for name in (*own, "cg", "cs", "none")))
    for own in (("ca", "cv"), ("wb", "wt"))
)


def require_pointer(value: object, writable: bool = False) -> tensor:
    if not (isinstance(value, tensor) and value.dtype.is_ptr()):
        raise CompileError(f"expected a pointer, not {value!r}")
    if writable and value.dtype.is_const():
        raise CompileError("cannot store through a `tl.const` pointer")
    return value


def _within(value: tensor, pointer: tensor, role: str) -> tensor:
    if common_shape(value, pointer) != pointer.shape:
        hint = "broadcast the pointers to the same shape"
        raise CompileError(
            f"the {role} has shape {list(value.shape)}, but the pointers {list(pointer.shape)}", hint=hint
        )
    return stretch(value, pointer.shape)


def mask_for(pointer: tensor, mask: Operand | None) -> tensor:
    if mask is not None and not type_of(mask).is_bool():
        raise CompileError(f"a mask must be boolean, not {type_of(mask)}", hint="compare it, as in `mask != 0`")
    if isinstance(mask, tensor):
        return _within(mask, pointer, "mask")
    return constant(mask is None or mask, pointer.type.with_element_ty(int1))


def values_for(pointer: tensor, value: Operand) -> tensor:
    """The value in the pointers' shape and element type."""
    element = pointer.dtype.element_ty
    # A number first takes the type that it has alone, so a float is rounded to FP32, and a large integer is not.
    if isinstance(value, tensor) or (type_of(value).is_int() and abs(value) > 2**24 and element.is_standard_floating()):
        return cast(_within(to_tensor(value), pointer, "value"), element)
    return constant(as_float32(value) if type_of(value) == float32 else value, pointer.type.with_element_ty(element))


def _as_stored(pointer: tensor) -> tensor:
    """Booleans take a byte each."""
    return pointer.to(pointer_type(int8)) if pointer.dtype.element_ty.is_bool() else pointer


def _check_hints(cache_modifier: str | None, modifiers: Sequence[object], eviction_policy: str | None) -> None:
    require_option("cache_modifier", cache_modifier, modifiers)
    require_option("eviction_policy", eviction_policy, _EVICTION_POLICIES)


def load(
    pointer: Any,
    mask: Operand | None = None,
    other: Operand | None = None,
    boundary_check: Sequence[int] | int | None = (),
    padding_option: str | None = "",
    cache_modifier: str | None = "",
    eviction_policy: str | None = "",
    volatile: bool = False,
    direction: str | None = None,
) -> tensor:
    """With a `direction`, it is one read for a whole row or column of PEs."""
    require_option("direction", direction, (None, *DIRECTIONS))
    _check_hints(cache_modifier, _LOAD_MODIFIERS, eviction_policy)
    if isinstance(pointer, block_pointer):
        if mask is not None or other is not None:
            raise CompileError("a block pointer takes `boundary_check` and `padding_option`, not `mask` and `other`")
        pointer, mask = pointer.lanes(boundary_check)
        other = None if mask is None else padding_value(padding_option, pointer.dtype.element_ty)
    elif boundary_check or padding_option:
        raise CompileError(
            "`boundary_check` and `padding_option` are for block pointers", hint="use `mask` and `other`"
        )
    if mask is None and other is not None:
        raise CompileError("`other` needs a `mask`")
    pointer = require_pointer(pointer)
    if pointer.shape and mask is not None:
        pointer = stretch(pointer, common_shape(pointer, mask))
    stored, element = _as_stored(pointer), pointer.dtype.element_ty
    operands = [stored, mask_for(stored, mask), values_for(stored, 0 if other is None else other)]
    notes = {"volatile": bool(volatile), "implicit_other": mask is not None and other is None, "direction": direction}
    given = {name: note for name, note in notes.items() if note}
    if direction and pointer.numel == 1:  # only DMA can broadcast, and a single lane would be left to a core
        pair = [broadcast_to(item(each), 2) for each in operands]
        return broadcast_to(split(emit("tt.load", pair, pair[2].type, **given))[0], pointer.shape).to(element)
    return emit("tt.load", operands, operands[2].type, **given).to(element)


@method
def store(
    pointer: Any,
    value: Operand,
    mask: Operand | None = None,
    boundary_check: Sequence[int] | int | None = (),
    cache_modifier: str | None = "",
    eviction_policy: str | None = "",
    direction: str | None = None,
) -> None:
    """With a `direction`, the last PE of each row or column stores the sum of their values."""
    _check_hints(cache_modifier, _STORE_MODIFIERS, eviction_policy)
    if isinstance(pointer, block_pointer):
        if mask is not None:
            raise CompileError("a block pointer takes `boundary_check`, not `mask`")
        pointer, mask = pointer.lanes(boundary_check)
    elif boundary_check:
        raise CompileError("`boundary_check` is for block pointers", hint="use `mask`")
    stored = _as_stored(require_pointer(pointer, writable=True))
    if direction is not None:
        value, mask = re_reduce(value, direction), mask_for(stored, mask) & is_last(direction)
    values = values_for(pointer, value).to(stored.dtype.element_ty)
    builder().operation("tt.store", [stored, values, mask_for(stored, mask)], [])


def padding_value(option: str | None, element: dtype) -> float:
    require_option("padding_option", option, (None, "", "zero", "nan"))
    if option == "nan" and not element.is_floating():
        raise CompileError(f"{element} cannot be padded with NaN")
    return math.nan if option == "nan" else 0


def _scalars(values: Any, count: int, role: str) -> tuple[tensor, ...]:
    """`count` integers, in 64 bits."""
    values = values if isinstance(values, tuple | list) else (values,)
    if len(values) != count:
        raise CompileError(f"expected {count} {role}, not {len(values)}")
    if not all(type_of(each).is_int() for each in values):
        raise CompileError(f"{role} must be integers")
    return tuple(item(cast(each, int64)) for each in values)


@dataclass(frozen=True, eq=False)
class StridedArray(Record):
    """An array in global memory that is read and written a block at a time."""

    base: tensor
    sizes: tuple[tensor, ...]
    strides: tuple[tensor, ...]
    block_shape: tuple[int, ...]

    @staticmethod
    def checked_fields(base: Any, shape: Any, strides: Any, block_shape: Any) -> tuple[Any, ...]:
        block = require_shape(block_shape if isinstance(block_shape, tuple | list) else (block_shape,))
        sizes = _scalars(shape, len(block), "sizes")
        return item(require_pointer(base)), sizes, _scalars(strides, len(block), "strides"), block

    @property
    def block_type(self) -> dtype:
        return block_type(self.base.dtype.element_ty, self.block_shape)

    def indices(self, offsets: Any) -> list[tensor]:
        starts = _scalars(offsets, len(self.block_shape), "offsets")
        # No array is this long. Saying so proves that the lanes do not wrap, which makes their mask cheaper.
        starts = tuple(minimum(each, 2**62) for each in starts)
        return [start + arange(0, size) for start, size in zip(starts, self.block_shape, strict=True)]

    def address(self, indices: Sequence[tensor], checked: Sequence[int]) -> tuple[tensor, tensor | None]:
        """Pointers to every combination of the indices, and which of them are in bounds along the checked axes."""
        shape = tuple(each.numel for each in indices)
        pointers, mask = broadcast_to(self.base, shape), None
        for axis, index in enumerate(indices):
            pointers += along(index * self.strides[axis], axis, len(shape))
            if axis in checked:
                inside = broadcast_to(along((index >= 0) & (index < self.sizes[axis]), axis, len(shape)), shape)
                mask = inside if mask is None else mask & inside
        return pointers, mask


@dataclass(frozen=True, eq=False)
class block_pointer(StridedArray):
    offsets: tuple[tensor, ...]

    @property
    def dtype(self) -> pointer_type:
        return pointer_type(self.block_type)

    type = dtype

    @property
    def shape(self) -> tuple[tensor, ...]:
        return self.sizes

    def lanes(self, boundary_check: Any) -> tuple[tensor, tensor | None]:
        axes = (boundary_check,) if isinstance(boundary_check, int) else boundary_check or ()
        return self.address(self.indices(self.offsets), [require_axis(each, len(self.sizes)) for each in axes])

    def advance(self, offsets: Any) -> "block_pointer":
        steps = _scalars(offsets, len(self.offsets), "offsets")
        return replace(self, offsets=tuple(old + step for old, step in zip(self.offsets, steps, strict=True)))

    load, store = load, store


def make_block_ptr(base: tensor, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any) -> block_pointer:
    base, shape, strides, block_shape = StridedArray.checked_fields(base, shape, strides, block_shape)
    if sorted(order if isinstance(order, tuple) else (order,)) != list(range(len(shape))):
        raise CompileError(f"`order` must be a permutation of the {len(shape)} dimensions, not {order}")
    return block_pointer(base, shape, strides, block_shape, _scalars(offsets, len(shape), "offsets"))


def advance(base: block_pointer, offsets: Any) -> block_pointer:
    if not isinstance(base, block_pointer):
        raise CompileError(f"expected a block pointer, not {base!r}")
    return base.advance(offsets)


def must_use_result(function: Any, reason: str | bool = True) -> Any:
    """Make it an error to call `function` and drop its result. With a string, it is a decorator that gives the hint."""
    if isinstance(function, str):
        return lambda decorated: must_use_result(decorated, function)
    function._must_use_result = reason
    return function


for _function in (advance, block_pointer.advance):
    must_use_result(_function, "`advance` gives a new block pointer: assign it")
