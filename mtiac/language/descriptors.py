"""Tensor descriptors. Their accesses become ordinary masked ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mtiac.language import memory
from mtiac.language.atomics import read_modify_write
from mtiac.language.builder import builder
from mtiac.language.casts import constant, require_tensor, to_tensor
from mtiac.language.dtypes import dtype, float32, int32, int64, pointer_type
from mtiac.language.narrow_floats import round_to_tf32
from mtiac.language.values import map_leaves, tensor
from mtiac.target.errors import CompileError

_ALIGNMENT = 16  # in bytes; this machine does not need it, but Triton does


def _reduction(kind: str) -> Callable[..., None]:
    def reduce_into(self: "tensor_descriptor", offsets: Any, value: tensor) -> None:
        if self.dtype.primitive_bitwidth < (16 if self.dtype.is_floating() else 32):
            raise CompileError(f"`atomic_{kind}` on a descriptor does not support {self.dtype}")
        pointers, mask = self._lanes(self.indices(offsets), value)
        read_modify_write(kind, pointers, value, mask, "relaxed")

    return reduce_into


@dataclass(frozen=True)
class tensor_descriptor_type:
    block_type: dtype


@dataclass(frozen=True, eq=False)
class tensor_descriptor(memory.StridedArray):
    # Neither is part of its type, so descriptors that differ in them may meet after a branch or a loop.
    padding: tensor
    rounds_to_tf32: tensor

    @property
    def shape(self) -> tuple[tensor, ...]:
        return tuple(each.to(int32) for each in self.sizes)

    @property
    def type(self) -> tensor_descriptor_type:
        return tensor_descriptor_type(self.block_type)

    @property
    def dtype(self) -> dtype:
        return self.base.dtype.element_ty

    def _lanes(self, indices: list[tensor], value: tensor | None = None) -> tuple[tensor, tensor | None]:
        pointers, mask = self.address(indices, range(len(indices)))
        if value is not None and require_tensor(value).shape != pointers.shape:
            raise CompileError(f"expected a value of shape {list(pointers.shape)}, not {list(value.shape)}")
        return pointers, mask

    def _rows(self, x_offsets: tensor, y_offset: Any) -> list[tensor]:
        if len(self.block_shape) != 2 or self.block_shape[0] != 1:
            raise CompileError(f"gather and scatter need a block of one row, not {list(self.block_shape)}")
        if len(require_tensor(x_offsets).shape) != 1 or not x_offsets.dtype.is_int():
            raise CompileError(f"the rows must be a vector of integers, not {x_offsets}")
        return [x_offsets.to(int64), self.indices((0, y_offset))[1]]

    def _read(self, indices: list[tensor], direction: str | None = None) -> tensor:
        block = memory.load(*self._lanes(indices), self.padding, direction=direction)
        if self.dtype != float32:
            return block
        return builder().choose(self.rounds_to_tf32, lambda: round_to_tf32(block), lambda: block)

    def _write(self, indices: list[tensor], value: tensor, direction: str | None = None) -> None:
        pointers, mask = self._lanes(indices, value)
        memory.store(pointers, value, mask, direction=direction)

    def load(self, offsets: Any, direction: str | None = None) -> tensor:
        return self._read(self.indices(offsets), direction)

    def store(self, offsets: Any, value: tensor, direction: str | None = None) -> None:
        self._write(self.indices(offsets), value, direction)

    def gather(self, x_offsets: tensor, y_offset: Any) -> tensor:
        return self._read(self._rows(x_offsets, y_offset))

    def scatter(self, value: tensor, x_offsets: tensor, y_offset: Any) -> None:
        self._write(self._rows(x_offsets, y_offset), value)

    atomic_add, atomic_min, atomic_max = _reduction("add"), _reduction("min"), _reduction("max")
    atomic_and, atomic_or, atomic_xor = _reduction("and"), _reduction("or"), _reduction("xor")


def describe(
    base: Any, shape: Any, strides: Any, block_shape: Any, padding: str, round_f32_to_tf32: bool = False
) -> tensor_descriptor:
    base, shape, strides, block_shape = memory.StridedArray.checked_fields(base, shape, strides, block_shape)
    element = base.dtype.element_ty
    other = constant(memory.padding_value(padding, element), element)
    # Nor is it part of the type that the base is a `tl.const` pointer.
    writable = tensor(base.handle, pointer_type(element))
    return tensor_descriptor(writable, shape, strides, block_shape, other, to_tensor(round_f32_to_tf32))


def _truncated(values: Any) -> Any:
    """Triton converts run-time floats here, such as `n / 2`."""
    return map_leaves(
        lambda each: each.to(int64) if isinstance(each, tensor) and each.dtype.is_floating() else each, values
    )


def make_tensor_descriptor(
    base: tensor, shape: Any, strides: Any, block_shape: Any, padding_option: str = "zero"
) -> tensor_descriptor:
    descriptor = describe(base, _truncated(shape), _truncated(strides), block_shape, padding_option)
    size = descriptor.dtype.primitive_bitwidth // 8
    if not 1 <= len(shape) <= 5:
        raise CompileError(f"a descriptor has 1 to 5 dimensions, not {len(shape)}")
    if block_shape[-1] * size < _ALIGNMENT:
        raise CompileError(f"a descriptor's block needs at least {_ALIGNMENT} bytes in its last dimension")
    if isinstance(strides[-1], int) and strides[-1] != 1:
        raise CompileError(f"a descriptor's last stride must be 1, not {strides[-1]}")
    if any(isinstance(each, int) and each * size % _ALIGNMENT for each in strides[:-1]):
        raise CompileError(f"a descriptor's strides, but for the last, must be multiples of {_ALIGNMENT} bytes")
    return descriptor


def load_tensor_descriptor(desc: tensor_descriptor, offsets: Any) -> tensor:
    return desc.load(offsets)


def store_tensor_descriptor(desc: tensor_descriptor, offsets: Any, value: tensor) -> None:
    desc.store(offsets, value)
