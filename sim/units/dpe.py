"""The Dot Product Engine, and the Reduction Engine's banks that it fills."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from mtiac.sim.clock import Clock
from mtiac.sim.errors import Refusal
from mtiac.sim.numerics import matrix_product
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.observer import Observers
from mtiac.sim.processor.plan import (
    ACCUMULATOR_BYTES,
    LOCAL_SPACES,
    Fields,
    Form,
    LocalMemory,
    Operand,
    Plan,
    bank_bytes,
    matrix,
)
from mtiac.target.commands import DPE_ACCUMULATORS
from mtiac.target.machine import Machine
from mtiac.target.registers import Element, Register, Space

_DEPTH_BYTES = 32  # K rounds up to this


def _factor(form: Form, rows: int, columns: int) -> Operand:
    strides = (form.element.bytes, form.pitch) if form.flag else (form.pitch, form.element.bytes)
    return Operand(form, (rows, columns), strides)


def _accumulator(form: Form, rows: int, columns: int) -> Operand:
    """In BANKS it is the banks that the command fills, whatever its registers say, and no operand of its own."""
    return matrix(replace(form, space=Space.NONE) if form.space is Space.BANKS else form, rows, columns)


class DpePlan(Plan):
    def __init__(self, fields: Fields) -> None:
        machine, tile = fields.machine, fields.machine.dpe.tile
        n, m, k = fields.sizes(3)
        a = fields.form("a", elements=DPE_ACCUMULATORS, may_flag=True)
        b = fields.form("b", elements=[a.element], may_flag=True)
        result = [DPE_ACCUMULATORS[a.element]]
        out = fields.form("out", (*LOCAL_SPACES, Space.BANKS), result)
        c = fields.form("c", (*LOCAL_SPACES, Space.BANKS, Space.IMMEDIATE, Space.NONE), result)
        if not (m and n):
            m = n = 0
        if k > machine.local.bytes:
            raise Refusal(f"K is {k}, more than local memory holds")

        first, across = fields.values[Register.BANK] if m else 0, -(-n // tile)
        self.banks = range(first, first + -(-m // tile) * across)
        if first < 0 or self.banks.stop > machine.re.banks:
            raise Refusal(f"{m} x {n} needs banks {first} to {self.banks.stop - 1}, and the RE has {machine.re.banks}")
        depth_bytes = ceil(k * a.element.bytes / _DEPTH_BYTES) * _DEPTH_BYTES
        rate = machine.dpe.int8_macs_per_cycle if a.element is Element.INT8 else machine.dpe.fp16_macs_per_cycle
        cycles = len(self.banks) * tile * tile * (depth_bytes // a.element.bytes) / rate
        operands = [_accumulator(out, m, n), _factor(a, m, k), _factor(b, k, n), _accumulator(c, m, n)]
        super().__init__(fields, operands, cycles)

        self._depth, self._seed = k, c.space
        self._held = matrix(replace(out, space=Space.BANKS, pitch=across * tile * ACCUMULATOR_BYTES), m, n)
        bank = bank_bytes(machine)
        preloads, drains = c.space not in (Space.NONE, Space.BANKS), out.space is not Space.BANKS
        self.self_contained = drains and c.space is not Space.BANKS  # the banks carry nothing to or from another
        # Cycles for each bank on the RE's port.
        self.preload = preloads * bank / machine.re.local_bytes_per_cycle if m else 0
        self.drain = drains * bank / machine.re.local_bytes_per_cycle if m else 0
        self.traffic = len(self.banks) * (2 * tile * depth_bytes + (preloads + drains) * bank)
        self.adds_to_banks = c.space is Space.BANKS
        self.fills = (first * bank, self.banks.stop * bank) if m else None

    def apply(self, local: LocalMemory, offsets: Sequence[int]) -> None:
        if not self.fills:
            return
        out, a, b, c = self.operands
        banks = self._held.view(local, self.fills[0])
        seed = None if self._seed is Space.NONE else banks if self._seed is Space.BANKS else c.view(local, offsets[3])
        if not self._depth:
            banks[...] = 0 if seed is None else seed
        elif seed is None:
            banks[...] = matrix_product(a.view(local, offsets[1]), b.view(local, offsets[2]))
        else:
            np.add(seed, matrix_product(a.view(local, offsets[1]), b.view(local, offsets[2])), out=banks)
        if out.extent:
            out.view(local, offsets[0])[...] = banks


class DpeEngine(Engine):
    """A pipeline of three stages that each bank passes through: preload, multiply and drain."""

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, observers: Observers) -> None:
        super().__init__(machine, clock, local, observers)
        self._array_free = self._port_free = self._last_finish = 0.0
        self._bank_free = [0.0] * machine.re.banks
        self._lookahead = bank_bytes(machine) / machine.re.local_bytes_per_cycle

    def use_port(self, size: int) -> float:
        """Takes the RE's port for `size` bytes, after all who took it before. Gives the time they have passed."""
        if not size:
            return self.clock.now
        self._port_free = max(self._port_free, self.clock.now) + size / self.machine.re.local_bytes_per_cycle
        return self._port_free

    def start(self, command: Command) -> None:
        plan, now, bank_free = command.plan, self.clock.now, self._bank_free
        assert isinstance(plan, DpePlan)
        count = len(plan.banks) or 1
        port_cycles = count * (plan.preload + plan.drain)

        # Multiplying begins once it can run on from bank to bank, each having been drained and preloaded in time.
        step = max(plan.cycles, port_cycles) / count
        drained = max([bank_free[bank] - index * step for index, bank in enumerate(plan.banks)], default=now)
        begin = max(self._array_free, max(now, drained) + plan.preload)
        if port_cycles:
            self._port_free = max(self._port_free, begin - plan.preload) + port_cycles
        fed = self.local.bandwidth.stream(now, plan.traffic, max(plan.cycles, port_cycles))
        end = max(begin + plan.cycles, fed - plan.drain, self._port_free - plan.drain if port_cycles else 0)

        step = (end - begin) / count
        for index, bank in enumerate(plan.banks, 1):
            bank_free[bank] = begin + index * step + plan.drain
        self._array_free = end
        self._last_finish = max(self._last_finish, self.clock.jitter(end + plan.drain))
        self.clock.at(self._last_finish, self.finish)
        # The next command is taken early enough to preload its first bank under this one's last.
        self.clock.at(max(end - self._lookahead, now + self.machine.commands.min_cycles), self.accept)
