"""What a core can address. Translated code reaches local memory and the registers itself; all else comes here.

An access is a generator, since it may have to wait for the system. It returns the time at which it ends.
"""

from collections.abc import Callable, Generator
from struct import Struct
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mtiac.sim.riscv.integers import wrap
from mtiac.sim.riscv.port import (
    Addresses,
    Atomic,
    Fault,
    Gather,
    Load,
    Port,
    ReadControl,
    Request,
    Scatter,
    Stop,
    Store,
)
from mtiac.target import machine
from mtiac.target.registers import (
    CODE_BASE,
    FIRST_CONTROL,
    LAUNCH_BASE,
    LOCAL_BASE,
    REGISTER_BASE,
    REGISTER_BYTES,
    Control,
)

T = TypeVar("T")
# Work that may suspend the core: it yields why, when and at what pc, and is sent the time at which it goes on.
Suspending = Generator[tuple[Request | Stop, int, int], int, T]
Bytes = NDArray[np.uint8]

REGISTER_COUNT = FIRST_CONTROL + len(Control)


def register_number(address: int, size: int) -> int | None:
    """The CP's register that an access covers exactly, counting the contexts' and then the control registers."""
    number, rest = divmod(address - REGISTER_BASE, REGISTER_BYTES)
    return number if 0 <= number < REGISTER_COUNT and size == REGISTER_BYTES and not rest else None


class AddressSpace:
    def __init__(
        self, timing: machine.Core, port: Port, local: bytearray, code: bytes, launch: bytes, checked: bool
    ) -> None:
        self.port = port
        self.contexts = [0] * FIRST_CONTROL
        self.answer: Any = None  # the system's, to the last request
        self._timing, self._checked = timing, checked
        self._local = memoryview(local)
        self._regions = ((LOCAL_BASE, self._local), (CODE_BASE, memoryview(code)), (LAUNCH_BASE, memoryview(launch)))
        self._reservation: tuple[int, int, int] | None = None  # address, size and value
        # What translated code may touch without telling anyone.
        self.direct = self._local[:0] if checked else self._local

    # Scalar accesses take the time at which their instruction starts.

    def load(self, address: int, layout: Struct, time: int, pc: int) -> Suspending[tuple[int, int]]:
        address, time = wrap(address), time + self._cycles(address)
        number = register_number(address, layout.size)
        if number is not None and number >= FIRST_CONTROL:
            time = yield ReadControl(time, pc, number - FIRST_CONTROL), time, pc
            return layout.unpack((self.answer % 2**64).to_bytes(8, "little"))[0], time
        data, time = yield from self.read(address, layout.size, time, pc)
        return layout.unpack(data)[0], time

    def store(self, address: int, data: bytes, time: int, pc: int) -> Suspending[int]:
        address, time = wrap(address), time + self._cycles(address)
        if (number := register_number(address, len(data))) is None:
            return (yield from self.write(address, data, time, pc))
        value = int.from_bytes(data, "little", signed=True)
        if number < FIRST_CONTROL:
            self.contexts[number] = value
        elif self.port.write_control(number - FIRST_CONTROL, value, time, pc):
            time = yield Stop.BLOCKED, time, pc + 4
        return time

    def atomic(
        self, address: int, size: int, effect: Callable[[int], int | None], time: int, pc: int
    ) -> Suspending[tuple[int, int]]:
        def update(old: bytes) -> bytes | None:
            new = effect(int.from_bytes(old, "little", signed=True))
            return None if new is None else (new % (1 << 8 * size)).to_bytes(size, "little")

        if address % size:
            raise Fault(f"an atomic access of {size} bytes at {address % 2**64:#x} is misaligned", pc)
        time += self._cycles(address)
        if address >= 0:
            time = yield Atomic(time, pc, address, size, update), time, pc
            old = self.answer
        else:
            old = bytes(self._private(address, size, False, time, pc))
            if (new := update(old)) is not None:
                self._private(address, size, True, time, pc)[:] = new
        return int.from_bytes(old, "little", signed=True), time

    def reserve(self, address: int, size: int, time: int, pc: int) -> Suspending[tuple[int, int]]:
        value, time = yield from self.atomic(address, size, lambda _: None, time, pc)
        self._reservation = address, size, value
        return value, time

    def store_conditional(self, address: int, size: int, new: int, time: int, pc: int) -> Suspending[tuple[int, int]]:
        held, self._reservation = self._reservation, None
        old, time = yield from self.atomic(
            address, size, lambda old: new if (address, size, old) == held else None, time, pc
        )
        return int((address, size, old) != held), time

    # The rest take the time at which their instruction's own cycles end.

    def read(self, address: int, size: int, time: int, pc: int) -> Suspending[tuple[bytes | memoryview, int]]:
        if address < 0:
            return self._private(address, size, False, time, pc), time
        time = yield Load(time, pc, address, size), time, pc
        return self.answer, time

    def write(self, address: int, data: bytes, time: int, pc: int) -> Suspending[int]:
        if address >= 0:
            return (yield Store(time, pc, address, data), time, pc)
        self._private(address, len(data), True, time, pc)[:] = data
        return time

    def gather(self, addresses: Addresses, size: int, time: int, pc: int) -> Suspending[tuple[Bytes, int]]:
        """Gives a row of `size` bytes for each address."""
        if (offsets := self._direct_offsets(addresses, size)) is not None:
            return np.frombuffer(self.direct, np.uint8)[offsets], time
        rows = np.empty((len(addresses), size), np.uint8)
        is_global = addresses >= 0
        for lane in np.flatnonzero(~is_global):
            rows[lane] = self._private(int(addresses[lane]), size, False, time, pc)
        if is_global.any():
            time = yield Gather(time, pc, addresses[is_global], size), time, pc
            rows[is_global] = np.frombuffer(self.answer, np.uint8).reshape(-1, size)
        return rows, time

    def scatter(self, addresses: Addresses, rows: Bytes, time: int, pc: int) -> Suspending[int]:
        size = rows.shape[1]
        if (offsets := self._direct_offsets(addresses, size)) is not None:
            np.frombuffer(self.direct, np.uint8).put(offsets, rows)  # in order, so the last lane wins
            return time
        is_global = addresses >= 0
        for lane in np.flatnonzero(~is_global):
            self._private(int(addresses[lane]), size, True, time, pc)[:] = rows[lane].tobytes()
        if is_global.any():
            time = yield Scatter(time, pc, addresses[is_global], size, rows[is_global].tobytes()), time, pc
        return time

    def _direct_offsets(self, addresses: Addresses, size: int) -> Addresses | None:
        offsets = addresses - LOCAL_BASE
        if len(offsets) and offsets[offsets.argmin()] >= 0 and offsets[offsets.argmax()] <= len(self.direct) - size:
            return offsets[:, None] + np.arange(size)
        return None

    def _cycles(self, address: int) -> int:
        return self._timing.local_access_cycles if address < REGISTER_BASE else self._timing.instruction_cycles

    def _private(self, address: int, size: int, write: bool, time: int, pc: int) -> memoryview:
        problem = "is outside local memory, the code and the launch block"
        for base, region in self._regions:
            if 0 <= (offset := address - base) <= len(region) - size:
                if write and region is not self._local:
                    problem = "is to read-only memory"
                    break
                if self._checked and region is self._local:
                    self.port.access_local(offset, size, write, time, pc)
                return region[offset : offset + size]
        if address >= REGISTER_BASE:
            problem = "is not a scalar store to one whole register, nor a scalar load from a control register"
        raise Fault(f"a {'store' if write else 'load'} of {size} bytes at {address % 2**64:#x} {problem}", pc)
