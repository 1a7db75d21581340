"""The interface between a core and the system around it.

    program = Program(machine, image)                  # once for an ELF; `image` is mapped at CODE_BASE
    core = Core(program, port, local, launch, vector=True)
    core.start(pc, stack=range(low, high), arguments=(LAUNCH_BASE, pe), time=0)
    stop = core.run(limit)                             # a Request, or a Stop
    core.resume(value, time)                           # after a Request or BLOCKED, before the next `run`

A core serves its own accesses to local memory, code, the launch block and `core.contexts`, the flat list of context
registers. It calls its port for writes to control registers, and hands all else to the system as a request.

Register values, addresses and pcs are signed 64-bit Python integers, so private addresses are negative, as in
`target.registers`. Every address from zero up counts as global: the system says whether anything is there.
The `time` of a call or a request is when the instruction's own cycles end; the system adds any waiting to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mtiac.target.errors import MtiacError

Addresses = NDArray[np.int64]


class Fault(MtiacError):
    """The instruction at `pc` cannot be carried out. The core cannot go on."""

    def __init__(self, message: str, pc: int) -> None:
        super().__init__(message, pc)
        self.message, self.pc = message, pc

    def __str__(self) -> str:
        return f"{self.message} (pc {self.pc % 2**64:#x})"


class Port(Protocol):
    """Its methods must not run another vector core, since those of one program take turns at one register file."""

    def write_control(self, control: int, value: int, time: float, pc: int) -> bool | None:
        """Takes a write to the `Control` with that number. A true result stops the core, BLOCKED, just after it."""

    def access_local(self, offset: int, size: int, write: bool, time: float, pc: int) -> None:
        """Hears of each run of local bytes before it is read or written; only from a core made with `checked`."""


class Stop(Enum):
    """Why `run` returned, if not with a request."""

    FINISHED = auto()  # it returned to address 0, at `core.time`
    PAUSED = auto()  # its time passed the limit, which it checks in every loop; just run it again
    BLOCKED = auto()  # by `write_control`; resume it with None


@dataclass(slots=True)
class ReadControl:
    """Resume with the register's value."""

    time: float
    pc: int
    control: int


@dataclass(slots=True)
class Load:
    """Resume with a copy of the `size` bytes at `address`, as `bytes`."""

    time: float
    pc: int
    address: int
    size: int


@dataclass(slots=True)
class Store:
    """Resume with None."""

    time: float
    pc: int
    address: int
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)


@dataclass(slots=True)
class Gather:
    """Resume with `size` bytes from each address, joined as `bytes`. There is an address for each active lane."""

    time: float
    pc: int
    addresses: Addresses
    size: int


@dataclass(slots=True)
class Scatter:
    """Write `size` bytes of `data` to each address, in order, so that the last of equal addresses wins."""

    time: float
    pc: int
    addresses: Addresses
    size: int
    data: bytes


@dataclass(slots=True)
class Atomic:
    """Replace the `size` bytes at `address` by `update(old)`, and resume with `old`. Where that is None, only read.

    This covers LR and SC too: an SC succeeds if memory still holds what the LR read.
    """

    time: float
    pc: int
    address: int
    size: int
    update: Callable[[bytes], bytes | None]


Request = ReadControl | Load | Store | Gather | Scatter | Atomic
