"""One core: its registers and clock, and the loop that runs translated code. `port` shows how to drive it."""

from collections.abc import Sequence
from contextvars import Context
from math import ceil
from typing import Any

import numpy as np

from mtiac.sim.riscv.address_space import AddressSpace, Suspending
from mtiac.sim.riscv.blocks import STACK_POINTER
from mtiac.sim.riscv.csrs import UNCONFIGURED, Csrs
from mtiac.sim.riscv.port import Fault, Port, Request, Stop
from mtiac.sim.riscv.program import Program
from mtiac.sim.riscv.regions import SAVED_NAMES
from mtiac.sim.riscv.vector_unit import VectorState

FIRST_ARGUMENT = 10


class Core:
    """`time` and `pc` say where it last stopped. `x`, `f` and `v` are its registers; the floats are unsigned bits."""

    def __init__(
        self, program: Program, port: Port, local: bytearray, launch: bytes, *, vector: bool, checked: bool = False
    ) -> None:
        register_bytes = program.machine.vector.register_bytes
        self.program = program
        self.space = AddressSpace(program.machine.core, port, local, program.image, launch, checked)
        self.contexts = self.space.contexts
        self.csrs = Csrs(register_bytes, program.reads_flags)
        self.f = [0] * 32
        self.time = self.pc = 0
        self.limit: float = 0
        self.stack = range(0)
        self.saved: tuple[int, ...] = (*[0] * 32, UNCONFIGURED, 0, 0)  # SAVED_NAMES, while no region has them
        self._vector = VectorState(self.csrs, bytes(32 * register_bytes)) if vector else None
        self._region: Any = None  # the generator that is running
        self._thread = self._execute()
        next(self._thread)
        # Overflow and NaNs are ordinary results here. Entering a context is far cheaper than `np.errstate`.
        self._quiet = Context()
        self._quiet.run(np.seterr, all="ignore")

    def start(self, pc: int, stack: range, arguments: Sequence[int] = (), time: float = 0) -> None:
        """Call it once. `stack` holds addresses; sp starts at its end, and may not leave it."""
        saved = list(self.saved)
        saved[STACK_POINTER] = stack.stop
        saved[FIRST_ARGUMENT : FIRST_ARGUMENT + len(arguments)] = arguments
        self.saved, self.pc, self.stack, self.time = tuple(saved), pc, stack, ceil(time)

    def run(self, limit: float) -> Request | Stop:
        self.limit = limit
        program = self.program
        if self._vector and program.vector_unit.state is not self._vector:
            program.vector_unit.switch_to(self._vector)
        reason, self.time, self.pc = self._quiet.run(self._thread.send, self.time)
        return reason

    def resume(self, value: int | bytes | None, time: float) -> None:
        """Answers the request that stopped it. It goes on at the first whole cycle from `time`."""
        self.space.answer = value
        if time > self.time:
            self.time = ceil(time)

    @property
    def x(self) -> tuple[int, ...]:
        return self._live()[:32]

    @property
    def v(self) -> bytes:
        return self.program.vector_unit.registers_of(self._vector) if self._vector else b""

    @property
    def instructions(self) -> int:
        """How many have retired; while the core waits, up to the start of the basic block."""
        return self._live()[SAVED_NAMES.index("retired")]

    @property
    def vector_cycles(self) -> int:
        return self._live()[SAVED_NAMES.index("busy")]

    def read_csr(self, csr: int) -> int:
        return self.csrs.read(csr, self._live()[SAVED_NAMES.index("config")])

    def stack_fault(self, sp: int, pc: int) -> Fault:
        side = (
            f"{self.stack.start - sp} bytes below" if sp < self.stack.start else f"{sp - self.stack.stop} bytes above"
        )
        return Fault(f"the stack pointer leaves the stack of {len(self.stack)} bytes, {side} it", pc)

    def _live(self) -> tuple[int, ...]:
        if self._region is None or self._region.gi_frame is None:
            return self.saved
        return tuple(map(self._region.gi_frame.f_locals.__getitem__, SAVED_NAMES))

    def _execute(self) -> Suspending[None]:
        yield Stop.PAUSED, 0, 0
        pc = came_from = self.pc
        while pc:
            self._region = self.program.entry(pc, self._vector is not None, came_from)(self)
            pc, came_from = yield from self._region
            if pc and self.time > self.limit:
                yield Stop.PAUSED, self.time, pc
        while True:
            yield Stop.FINISHED, self.time, 0
