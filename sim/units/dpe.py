"""The Dot Product Engine, and the Reduction Engine's banks that it fills."""

from math import ceil

from mtiac.sim.basics.clock import Clock
from mtiac.sim.basics.words import fill
from mtiac.sim.memory.local import ACCUMULATOR_BYTES, LocalMemory, bank_bytes
from mtiac.sim.native.language import Refusal
from mtiac.sim.processor.command import Command
from mtiac.sim.processor.plan import LOCAL_SPACES, Fields, Form, Operand, matrix
from mtiac.sim.units.bench import Bench
from mtiac.sim.units.products import Rows, add_product
from mtiac.sim.units.serial import LocalPlan, SerialEngine
from mtiac.target.commands import DPE_ACCUMULATORS
from mtiac.target.machine import Machine
from mtiac.target.registers import Element, Register, Space

_DEPTH_BYTES = 32  # K rounds up to this


def _factor(form: Form, rows: int, columns: int) -> Operand:
    strides = (form.element.bytes, form.pitch) if form.flag else (form.pitch, form.element.bytes)
    return Operand(form, (rows, columns), strides)


def _accumulator(form: Form, rows: int, columns: int) -> Operand:
    """In BANKS it is the banks that the command fills, whatever its registers say, and no operand of its own."""
    return matrix(form._replace(space=Space.NONE) if form.space is Space.BANKS else form, rows, columns)


def _rows(operand: Operand, local: LocalMemory, at: int) -> Rows:
    data = local.span(operand.start(local, at), operand.extent)
    return Rows(data, operand.rows, operand.columns * operand.size, operand.pitch)


class DpePlan(LocalPlan):
    first_bank: int
    banks: int  # how many
    preload: float  # these two are cycles for each bank on the RE's port
    drain: float
    self_contained: bool  # the banks carry nothing to or from another command
    _held: Operand  # the result, as it lies in the banks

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
        self.first_bank, self.banks = first, -(-m // tile) * across
        if first < 0 or (stop := first + self.banks) > machine.re.banks:
            last = first + self.banks - 1
            raise Refusal(f"{m} x {n} needs banks {first} to {last}, and the RE has {machine.re.banks}")
        depth_bytes = ceil(k * a.element.bytes / _DEPTH_BYTES) * _DEPTH_BYTES
        rate = machine.dpe.int8_macs_per_cycle if a.element is Element.INT8 else machine.dpe.fp16_macs_per_cycle
        cycles = self.banks * tile * tile * (depth_bytes // a.element.bytes) / rate
        operands = [_accumulator(out, m, n), _factor(a, m, k), _factor(b, k, n), _accumulator(c, m, n)]
        super().__init__(fields, operands, cycles)

        self._held = matrix(out._replace(space=Space.BANKS, pitch=across * tile * ACCUMULATOR_BYTES), m, n)
        bank = bank_bytes(machine)
        preloads, drains = c.space not in (Space.NONE, Space.BANKS), out.space is not Space.BANKS
        self.self_contained = drains and c.space is not Space.BANKS
        self.preload = preloads * bank / machine.re.local_bytes_per_cycle if m else 0
        self.drain = drains * bank / machine.re.local_bytes_per_cycle if m else 0
        self.traffic = self.banks * (2 * tile * depth_bytes + (preloads + drains) * bank)
        self.adds_to_banks = c.space is Space.BANKS
        self.fills = first * bank, stop * bank

    def reads_skipped(self, local: LocalMemory, offsets: list[int]) -> bool:
        return super().reads_skipped(local, offsets) or (
            self.adds_to_banks and self._held.is_skipped(local, self.fills[0])
        )

    def mark_results(self, local: LocalMemory, offsets: list[int], are_skipped: bool) -> None:
        super().mark_results(local, offsets, are_skipped)
        self._held.mark(local, self.fills[0], are_skipped)

    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        out, a, b, c, held = self.operands[0], self.operands[1], self.operands[2], self.operands[3], self._held
        if not held.extent:
            return
        banks = _rows(held, local, self.fills[0])
        seeds = _rows(c, local, offsets[3]) if c.extent else banks
        if not (c.extent or self.adds_to_banks):
            for row in range(held.rows):
                fill(banks.row(row), ACCUMULATOR_BYTES, offsets[3] * (c.space == Space.IMMEDIATE))

        if a.columns:
            add_product(bench, banks, seeds, a, a.bytes(local, offsets[1]), b, b.bytes(local, offsets[2]))
        elif c.extent:
            banks.copy_from(seeds)
        if out.extent:
            _rows(out, local, offsets[0]).copy_from(banks)


class DpeEngine(SerialEngine):
    """A pipeline of three stages that each bank passes through: preload, multiply and drain."""

    _array_free: float
    _port_free: float
    _last_finish: float
    _bank_free: list[float]
    _lookahead: float

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, bench: Bench) -> None:
        super().__init__(machine, clock, local, bench)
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
        count = max(plan.banks, 1)
        port_cycles = count * (plan.preload + plan.drain)

        # Multiplying begins once it can run on from bank to bank, each having been drained and preloaded in time.
        step = max(plan.cycles, port_cycles) / count
        drained = now
        for index in range(plan.banks):
            drained = max(drained, bank_free[plan.first_bank + index] - index * step)
        begin = max(self._array_free, drained + plan.preload)
        if port_cycles:
            self._port_free = max(self._port_free, begin - plan.preload) + port_cycles
        fed = self.local.bandwidth.stream(now, plan.traffic, max(plan.cycles, port_cycles))
        end = max(begin + plan.cycles, fed - plan.drain, self._port_free - plan.drain if port_cycles else 0)

        step = (end - begin) / count
        for index in range(plan.banks):
            bank_free[plan.first_bank + index] = begin + (index + 1) * step + plan.drain
        self._array_free = end
        self._last_finish = max(self._last_finish, self.clock.jitter(end + plan.drain))
        self.clock.at(self._last_finish, self.finish)
        # The next command is taken early enough to preload its first bank under this one's last.
        self.clock.at(max(end - self._lookahead, now + self.machine.commands.min_cycles), self.accept)
