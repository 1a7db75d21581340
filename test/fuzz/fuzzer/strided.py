"""The reference's block pointers and descriptors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .tensors import Tensor, require, tensor


def _numbers(values):
    return [int(tensor(each).certain()) for each in values]


def padding_for(option):
    return math.nan if option == "nan" else 0


@dataclass(frozen=True)
class Strided:
    launch: object
    base: Tensor
    sizes: list
    strides: list
    block: tuple
    offsets: list | None = None  # of a block pointer
    padding: str = "zero"  # of a descriptor

    def lanes(self, offsets, checked=None, rows=None):
        """The pointers and their mask."""
        indices = [start + np.arange(size) for start, size in zip(_numbers(offsets), self.block, strict=True)]
        indices = np.meshgrid(*(indices if rows is None else [rows.certain(), indices[1]]), indexing="ij")
        places = sum(index.astype(np.int64) * stride for index, stride in zip(indices, self.strides, strict=True))
        inside = np.ones(places.shape, bool)
        for axis in range(len(indices)) if checked is None else checked:
            inside &= (indices[axis] >= 0) & (indices[axis] < self.sizes[axis])
        return self.base + Tensor(places, "int64"), Tensor(inside, "int1")

    def advance(self, steps):
        return replace(self, offsets=[old + step for old, step in zip(self.offsets, _numbers(steps), strict=True)])

    def load(self, offsets, rows=None):
        return self.launch.load(*self.lanes(offsets, rows=rows), padding_for(self.padding))

    def store(self, offsets, value, rows=None):
        pointer, mask = self.lanes(offsets, rows=rows)
        require(value.shape == pointer.shape, "a value is not a whole block")
        self.launch.store(pointer, value, mask)

    def gather(self, rows, column):
        return self.load([0, column], rows)

    def scatter(self, value, rows, column):
        self.store([0, column], value, rows)

    def __getattr__(self, name):
        if not name.startswith("atomic_"):
            raise AttributeError(name)

        def update(offsets, value):
            pointer, mask = self.lanes(offsets)
            self.launch.atomic(name.removeprefix("atomic_"), pointer, value, mask)

        return update


def functions(launch):
    def make_block_ptr(base, sizes, strides, offsets, block, order):
        return Strided(launch, base, _numbers(sizes), _numbers(strides), block, _numbers(offsets))

    def make_tensor_descriptor(base, sizes, strides, block, padding_option="zero"):
        return Strided(launch, base, _numbers(sizes), _numbers(strides), block, padding=padding_option)

    return {
        "make_block_ptr": make_block_ptr,
        "make_tensor_descriptor": make_tensor_descriptor,
        "advance": Strided.advance,
    }
