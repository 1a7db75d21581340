"""What a launch had to do, however it was compiled: the bytes it needed and its multiply-accumulates."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from mtiac.sim.interface import SPILL_AREA, Work
from mtiac.sim.memory.contents import Region
from mtiac.sim.processor.command import Command, Window
from mtiac.sim.processor.observer import GlobalRequest, Observer
from mtiac.sim.riscv.port import Addresses, Atomic, Gather, Load, Scatter, Store
from mtiac.sim.system import System
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan

Marks = NDArray[np.bool_]  # one for each byte


class WorkMeter(Observer):
    """A byte counts once if it is read and once if it is written, however often and by whichever unit."""

    def __init__(self, system: System) -> None:
        self._memory = system.memory
        self._marks: dict[tuple[Region, bool], Marks] = {}  # by whether they are of writes
        self._macs = {"fp16": 0, "int8": 0}

    def finished(self, command: Command) -> None:
        plan = command.plan
        if isinstance(plan, DpePlan):
            a, b = plan.operands[1:3]
            self._macs["int8" if a.dtype.itemsize == 1 else "fp16"] += a.shape[0] * a.shape[1] * b.shape[1]
        elif isinstance(plan, DmaPlan) and (transfer := command.transfer) and not plan.prefetches:
            if region := transfer.region:
                shape, strides = (*plan.shape, plan.element_bytes), (*plan.strides, 1)
                if plan.strides[-1] == plan.element_bytes:  # NumPy fills long runs far faster
                    shape, strides = (*shape[:-2], shape[-2] * shape[-1]), (*strides[:-2], 1)
                marks = self._marks_of(region, plan.write)
                np.ndarray(shape, np.bool_, marks, transfer.address - region.start, strides)[...] = True
            else:
                self._mark_each(plan.addresses(transfer.address), plan.element_bytes, plan.write)

    def accessed_global(self, window: Window, request: GlobalRequest) -> None:
        if isinstance(request, Gather | Scatter):
            self._mark_each(request.addresses, request.size, isinstance(request, Scatter))
            return
        region = self._memory.locate(request.address, request.size, not isinstance(request, Load))
        start = request.address - region.start
        for write in (False, True) if isinstance(request, Atomic) else (isinstance(request, Store),):
            self._marks_of(region, write)[start : start + request.size] = True

    def _mark_each(self, addresses: Addresses, size: int, write: bool) -> None:
        for region, _, offsets in self._memory.scattered(addresses, size, write).parts:
            self._marks_of(region, write)[offsets[:, None] + np.arange(size)] = True

    def _marks_of(self, region: Region, write: bool) -> Marks:
        if (region, write) not in self._marks:
            self._marks[region, write] = np.zeros(region.data.size, np.bool_)
        return self._marks[region, write]

    def total(self) -> Work:
        touched: Counter[tuple[bool, bool]] = Counter()  # by whether in DRAM, and whether written
        while self._marks:
            (region, write), marks = self._marks.popitem()
            for (other, other_write), other_marks in self._marks.items():  # aliased bytes count once
                low, high = max(region.start, other.start), min(region.stop, other.stop)
                if write == other_write and low < high:
                    shared = other_marks[low - other.start : high - other.start]
                    marks[low - region.start : high - region.start] &= ~shared
            if region.name != SPILL_AREA:
                touched[region.in_dram, write] += int(np.count_nonzero(marks))
        written_back = max(touched[True, True] - self._memory.sram_free, 0)  # the rest may stay in the cache
        sram = touched[False, False] + touched[False, True] + touched[True, True] - written_back
        return Work(self._macs, {"sram": sram, "dram": touched[True, False] + written_back})
