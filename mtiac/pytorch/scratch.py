"""Gives a graph's activations the device's scratch, which their lifetimes share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

from mtiac.runtime.arguments.arrays import as_array
from mtiac.runtime.launching.device import on_a_device
from mtiac.runtime.launching.residents import Residents
from mtiac.sim.memory.lasting import Allocation
from mtiac.target.errors import ArgumentError


class ScratchPlan:
    """Of one graph. The scratch grows as its first run needs, and later runs have that size from their start."""

    def __init__(self, updated: Collection[int]) -> None:
        self._updated = updated  # the inputs that it changes, which PyTorch counts as writes
        self._peaks: dict[tuple[int, ...], int] = {}  # by the sizes that may vary

    @contextmanager
    def on_device(self, inputs: Sequence[Any]) -> Iterator[Callable[[bool], None]]:
        """Gives a function to say whether the arrays that launches make next are activations, or outlive the run."""
        activations: list[Allocation] = []

        def expect(are_activations: bool) -> None:
            residents.temporaries = activations if are_activations else None

        with on_a_device() as residents:
            memory, sizes = residents.memory, tuple(each for each in inputs if isinstance(each, int))
            outer = residents.temporaries, residents.model_bytes, memory.reserved
            residents.model_bytes = sum(len(each.span) for each in set(self._admit(residents, inputs)))
            placed = memory.held
            memory.reserved = max(memory.reserved, min(placed + self._peaks.get(sizes, 0), memory.most_scratch))
            residents.peak = placed
            try:
                yield expect
                self._peaks[sizes] = residents.peak - placed
            finally:
                residents.release(activations)
                residents.temporaries, residents.model_bytes, memory.reserved = outer

    def _admit(self, residents: Residents, inputs: Sequence[Any]) -> Iterator[Allocation]:
        """Kernels get views that do not tell whether the host has written them."""
        for place, each in enumerate(inputs):
            with suppress(ArgumentError):  # no kernel takes it
                array = as_array("an input", each) if isinstance(each, torch.Tensor) else None
                if array and array.memory and array.memory.data.size:
                    yield residents.admit(array.memory, own_writes=place in self._updated)
