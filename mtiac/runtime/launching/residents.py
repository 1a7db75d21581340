"""Follows the host's arrays on a device: when each arrives, is written by the host, and is freed."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mtiac.runtime.arguments.arrays import is_torch, owner_of
from mtiac.runtime.arguments.memory import BufferFinder, span_of
from mtiac.runtime.arguments.owners import allocation_of, root_of
from mtiac.sim.interface import Buffer, Report
from mtiac.sim.memory.lasting import Allocation, DeviceMemory
from mtiac.target.errors import LaunchError
from mtiac.target.locks import fork_safe_lock
from mtiac.target.machine import Machine

_lock = fork_safe_lock()  # a device runs one launch at a time


@dataclass
class _Resident:
    root: "weakref.ref[Any]"  # what owns its memory
    version: int = 0  # PyTorch's count of the host's writes


class Residents:
    """The state of one device."""

    def __init__(self, machine: Machine) -> None:
        self.memory = DeviceMemory(machine)
        self.cycles = 0
        self.peak = 0  # the most bytes in scratch during any launch, since a caller cleared it
        self.model_bytes = 0  # of the inputs and weights of the compiled graph that is running
        self.temporaries: list[Allocation] | None = None  # while it is a list, arrays that are first written join it
        self._residents: dict[Allocation, _Resident] = {}
        self._dead: list[Allocation] = []  # the collector may add to it at any moment

    def admit(self, buffer: Buffer, own_writes: int = 0) -> Allocation:
        """`own_writes` of those that PyTorch has counted since the last look were the chip's."""
        with _lock:
            self._bury()
            home = self._home_of(buffer) or self._allocate(buffer)
            resident, owner = self._residents[home], owner_of(buffer)
            version = owner._version if is_torch(owner) and not owner.is_inference() else 0
            if version > resident.version + own_writes:
                self.memory.invalidate(home)
            resident.version = max(resident.version, version)  # some views keep no count
            return home

    def launch(
        self, run: Callable[..., Report], buffers: Sequence[Buffer], written: Sequence[bool], machine: Machine
    ) -> Report:
        """`run` takes a `FindBuffer`, and the memory as `device`."""
        if machine != self.memory.machine:
            raise LaunchError("this device was made for another machine; make a new mtiac.Device")
        finder = BufferFinder()

        def find(address: int) -> Buffer | None:
            if found := finder(address):
                self.admit(found)
            return found

        with _lock:
            self._bury()
            for buffer, is_written in sorted(zip(buffers, written, strict=True), key=lambda pair: pair[1]):
                if buffer.data.size:
                    is_new, home = not self._home_of(buffer), self.admit(buffer)
                    if is_new and is_written and self.temporaries is not None:
                        self.temporaries.append(home)
                        self.memory.hold_what_fits(home)
            if self.temporaries is not None:
                self.memory.reserved = max(self.memory.reserved, self.memory.held)
            report = run(find, device=self.memory)
            self.memory.commit()
            self.cycles += report.cycles
            self.peak = max(self.peak, self.memory.held)
            return report

    def is_in_dram(self, buffer: Buffer, is_written: bool = False) -> bool:
        """Whether any of it is, or would be in a launch now."""
        with _lock:
            home = self._home_of(buffer) if buffer.data.size else None
            if not home and is_written and self.temporaries is not None:
                return self.memory.held + buffer.data.size > self.memory.most_scratch
            return not (home and home.is_in_scratch(span_of(buffer)))

    def place(self, buffer: Buffer, in_scratch: bool) -> None:
        with _lock:
            home, span = self.admit(buffer), span_of(buffer)
            parts = [each for each in (home.scratch, span) if each]
            part = range(min(each.start for each in parts), max(each.stop for each in parts))
            free = self.memory.machine.sram.bytes - self.memory.held + len(home.scratch)
            if in_scratch and len(part) > free:
                raise LaunchError(
                    f"the array spans {len(part):,} bytes, and only {free:,} of the device's SRAM are free; "
                    'leave it in "dram", or place less there'
                )
            self.memory.hold(home, part if in_scratch else range(0))

    def release(self, allocations: Iterable[Allocation]) -> None:
        """Sends those that still live to DRAM."""
        with _lock:
            self._bury()
            for each in allocations:
                self.memory.hold(each, range(0))

    def _home_of(self, buffer: Buffer) -> Allocation | None:
        span = span_of(buffer)
        for home in self.memory.overlapping(span):
            # A storage that was resized lives on, and its old memory may be another's.
            is_there = (root := self._residents[home].root()) is not None and allocation_of(root)[0] == home.span
            if is_there and span[0] in home.span and span[-1] in home.span:
                return home
        return None

    def _allocate(self, buffer: Buffer) -> Allocation:
        root, span = root_of(owner_of(buffer)), span_of(buffer)
        whole = allocation_of(root)[0]
        if not (type(root).__weakrefoffset__ and span[0] in whole and span[-1] in whole):
            root, whole = buffer.data, span  # so it is known for this launch only
        for each in self.memory.overlapping(whole):
            self._forget(each)
        home, dead = self.memory.allocate(buffer.name, whole), self._dead
        self._residents[home] = _Resident(weakref.ref(root, lambda _: dead.append(home)))
        return home

    def _bury(self) -> None:
        while self._dead:
            self._forget(self._dead.pop())

    def _forget(self, home: Allocation) -> None:
        if self._residents.pop(home, None):
            self.memory.free(home)
