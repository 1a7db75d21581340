"""Remembers which accesses last touched each byte of a memory. Accesses are numbered from 1."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int32]


@dataclass(slots=True)
class Block:
    """Some bytes of a memory: elements of `size` bytes, in any number of dimensions."""

    start: int
    size: int
    shape: Sequence[int] = ()
    strides: Sequence[int] = ()

    def of(self, numbers: Numbers) -> Numbers:
        if not self.shape:
            return numbers[self.start : self.start + self.size]
        strides = [stride * numbers.itemsize for stride in (*self.strides, 1)]
        return np.ndarray((*self.shape, self.size), numbers.dtype, numbers, self.start * numbers.itemsize, strides)


def _distinct(numbers: Numbers) -> set[int]:
    if numbers.size <= 64:
        return set(numbers.ravel().tolist())
    flat = numbers.ravel()
    return {int(flat[0]), *flat[1:][flat[1:] != flat[:-1]].tolist()}


class LocalShadow:
    """The last write of each byte, and the last read by each of a few readers."""

    def __init__(self, size: int) -> None:
        self._writes = np.zeros(size, np.int32)
        self._reads: defaultdict[Hashable, Numbers] = defaultdict(lambda: np.zeros(size, np.int32))

    def writes(self, block: Block) -> set[int]:
        """It includes 0 if some byte was never written."""
        return _distinct(block.of(self._writes))

    def reads(self, block: Block) -> set[int]:
        return set().union(*(_distinct(block.of(numbers)) for numbers in self._reads.values()))

    def record(self, block: Block, number: int, write: bool, reader: Hashable) -> None:
        block.of(self._writes if write else self._reads[reader])[...] = number


class GlobalShadow:
    """The last write of each byte, and all the reads since. Bytes that had the same reads share one linked list."""

    def __init__(self, size: int) -> None:
        self._writes, self._reads = np.zeros(size, np.int32), np.zeros(size, np.int32)
        self._links = [(0, 0)]  # a read, and the link before it

    def writes(self, block: Block) -> set[int]:
        return _distinct(block.of(self._writes))

    def reads(self, block: Block) -> set[int]:
        numbers, seen = set(), {0}
        for link in _distinct(block.of(self._reads)):
            while link not in seen:
                seen.add(link)
                number, link = self._links[link]
                numbers.add(number)
        return numbers

    def write(self, block: Block, number: int) -> None:
        block.of(self._writes)[...] = number
        block.of(self._reads)[...] = 0

    def read(self, block: Block, number: int) -> None:
        heads = block.of(self._reads)
        old = sorted(_distinct(heads))
        new = [self._link(number, each) for each in old]
        heads[...] = new[0] if len(new) == 1 else np.array(new)[np.searchsorted(old, heads)]

    def _link(self, number: int, before: int) -> int:
        if self._links[before][0] == number:
            return before
        if self._links[-1] != (number, before):
            self._links.append((number, before))
        return len(self._links) - 1
