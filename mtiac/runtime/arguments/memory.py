"""Memory that kernels reach by address alone, and which arguments overlap."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from mtiac.runtime.arguments.arrays import TensorWrapper, as_array, host_buffer
from mtiac.runtime.arguments.owners import allocation_of, live_tensors, registered
from mtiac.runtime.arguments.uncomputed import with_marks
from mtiac.sim.interface import Buffer
from mtiac.target.errors import LaunchError


def register(array: Any) -> int:
    """Let kernels reach an array that is not among their arguments, for as long as it lives. Gives its address."""
    if isinstance(array, TensorWrapper):
        array = array.base
    if (seen := as_array("array", array)) is None or seen.memory is None:
        raise LaunchError(f"mtiac.register takes a NumPy array or a torch tensor, not a {type(array).__name__}")
    registered[id(array)] = array
    return seen.address


def registered_buffers() -> list[Buffer]:
    arrays = [as_array("a registered array", each) for each in list(registered.values())]
    return [with_marks(array.memory) for array in arrays if array and array.memory]


class BufferFinder:
    """Gives the largest registered array that holds an address, or else the storage of a live torch tensor."""

    def __call__(self, address: int) -> Buffer | None:
        holders = [buffer for buffer in registered_buffers() if address in span_of(buffer)]
        if holders:
            return max(holders, key=lambda buffer: buffer.data.size)
        for span, tensor in self._allocations:
            if address in span:
                storage, floats = tensor.untyped_storage(), tensor.is_floating_point()
                return with_marks(host_buffer("a torch tensor", storage, span, span.start, holds_floats=floats))
        return None

    @cached_property
    def _allocations(self) -> list[tuple[range, Any]]:
        return [(allocation_of(each)[0], each) for each in live_tensors()]  # slow, so a launch looks at most once


def span_of(buffer: Buffer) -> range:
    return range(buffer.address, buffer.address + buffer.data.size)


def reach_of(buffer: Buffer) -> range:
    """Its span, from the start of its allocation: a kernel may walk from one view of an array into another."""
    return range(buffer.address if buffer.allocation is None else buffer.allocation, span_of(buffer).stop)


def overlap_groups(buffers: Sequence[Buffer | None], extent: Callable[[Buffer], range] = span_of) -> list[int]:
    """A number for each buffer, shared by those whose extents overlap one another or one registered array.

    The numbers count up in order of first use, so they do not depend on where the host put the arrays.
    """
    spans = [extent(each) if each else range(0) for each in (*buffers, *registered_buffers())]
    leaders, leader, end = list(range(len(spans))), 0, 0
    for index in sorted((index for index, span in enumerate(spans) if span), key=lambda index: spans[index].start):
        if spans[index].start >= end:
            leader = index
        leaders[index], end = leader, max(end, spans[index].stop)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(leader, len(numbers)) for leader in leaders[: len(buffers)]]
