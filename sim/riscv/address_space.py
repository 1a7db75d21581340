"""What a core can address. It serves private memory itself, and makes a request of what is global."""

from mtiac.sim.basics.words import copy
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Bytes, Record, Refusal, inline, outline
from mtiac.sim.riscv.port import Request, Stop
from mtiac.target.registers import (
    CODE_BASE,
    FIRST_CONTROL,
    LAUNCH_BASE,
    LOCAL_BASE,
    REGISTER_BASE,
    REGISTER_BYTES,
    Control,
)

REGISTER_COUNT = FIRST_CONTROL + len(Control)
NO_REGISTER = -1


@inline
def register_number(address: int, size: int) -> int:
    """The CP's register that an access covers exactly, counting the contexts' and then the control registers."""
    number = (address - REGISTER_BASE) // REGISTER_BYTES
    is_one = 0 <= number < REGISTER_COUNT and size == REGISTER_BYTES and not address % REGISTER_BYTES
    return number if is_one else NO_REGISTER


class AddressSpace(Record):
    """An access is at the time and pc that `request` has. `request.is_skipped` goes with the data, either way."""

    request: Request
    local: LocalMemory
    # If it is checked, each run of local bytes touched: its offset and size, whether it was written, the time and pc.
    touched: list[tuple[int, int, bool, int, int]] | None
    _code: Bytes
    _launch: Bytes

    def __init__(self, local: LocalMemory, code: Bytes, launch: Bytes, is_checked: bool) -> None:
        self.request, self.local, self._code, self._launch = Request(), local, code, launch
        if is_checked:
            self.touched = []

    def read(self, address: int, into: Bytes) -> Stop:
        self.request.is_skipped = False
        if address >= 0:
            return self.ask(Stop.LOAD, address, into)
        self.read_private(address, into)
        return Stop.NONE

    def write(self, address: int, data: Bytes) -> Stop:
        if address >= 0:
            return self.ask(Stop.STORE, address, data)
        self.write_private(address, data)
        return Stop.NONE

    @outline
    def ask(self, kind: Stop, address: int, data: Bytes) -> Stop:
        self.begin(data, len(data))
        self.request.addresses.append(address)
        self.request.offsets.append(0)
        return kind

    def begin(self, data: Bytes, size: int) -> None:
        """A request with no addresses yet."""
        self.request.data, self.request.size = data, size
        self.request.addresses.clear()
        self.request.offsets.clear()

    @outline
    def read_private(self, address: int, into: Bytes) -> None:
        offset, size = address - LOCAL_BASE, len(into)
        if self.is_local(address, size):
            self._touch(offset, size, False)
            self.request.is_skipped |= self.local.is_skipped(offset, size)
            copy(into, self.local.span(offset, size))
        else:
            into[:] = self._constant(address, size, False)

    @outline
    def write_private(self, address: int, data: Bytes) -> None:
        offset, size = address - LOCAL_BASE, len(data)
        if not self.is_local(address, size):
            self._constant(address, size, True)
        self._touch(offset, size, True)
        self.local.mark(offset, size, self.request.is_skipped)
        copy(self.local.span(offset, size), data)

    @inline
    def is_local(self, address: int, size: int) -> bool:
        return LOCAL_BASE <= address <= LOCAL_BASE + self.local.bytes - size

    @inline
    def _touch(self, offset: int, size: int, write: bool) -> None:
        if self.touched is not None:
            self.touched.append((offset, size, write, self.request.time, self.request.pc))

    @outline
    def _constant(self, address: int, size: int, write: bool) -> Bytes:
        base, data = (LAUNCH_BASE, self._launch) if address >= LAUNCH_BASE else (CODE_BASE, self._code)
        is_inside = base <= address <= base + len(data) - size
        if write or not is_inside:
            raise Refusal(_explain(address, size, write, is_inside))
        return data[address - base :][:size]


def _explain(address: int, size: int, write: bool, is_read_only: bool) -> str:
    problem = "is to read-only memory" if is_read_only else "is outside local memory, the code and the launch block"
    if address >= REGISTER_BASE:
        problem = "is not a scalar store to one whole register, nor a scalar load from a control register"
    return f"a {'store' if write else 'load'} of {size} bytes at {address % 2**64:#x} {problem}"
