"""The control registers of one core: its side of the Command Processor."""

from collections.abc import Callable
from functools import lru_cache, partial

from mtiac.sim.errors import Refusal
from mtiac.sim.messages import format_message
from mtiac.sim.processor.barrier import Arrival
from mtiac.sim.processor.command import Command, Resume, Window
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.waits import Wait
from mtiac.sim.riscv.integers import wrap
from mtiac.sim.system import Pe, System
from mtiac.sim.units.decoder import Decoder
from mtiac.sim.units.dma import DmaPlan
from mtiac.target.commands import Unit
from mtiac.target.registers import AMOUNT, LOCAL_BASE, RANGE, VECTOR_CORE, Control

_ISSUE = int(Control.ISSUE)
_ADVANCES = {int(Control.CB_PUSH): True, int(Control.CB_POP): False}  # whether it moves the back
_CB_READS = {int(Control.CB_BACK): True, int(Control.CB_FRONT): False}  # whether it reads the back
_READS = {int(each): each for each in (Control.CB_FRONT, Control.CB_BACK, Control.SCRATCH_READ, Control.SCRATCH_WRITE)}
_unpack_amount, _unpack_range = lru_cache(AMOUNT.unpack), lru_cache(RANGE.unpack)


class Controls:
    """A core's port. The core runs ahead of the clock, so all that it asks for carries the time at which it asked."""

    registers: list[int]  # the core's context registers

    def __init__(
        self, system: System, pe: Pe, core: int, resume: Resume, fail: Callable[[str, float, int], None]
    ) -> None:
        self.window = Window(pe.number, core, system.machine.commands.queue_depth, resume)
        self.wait: Wait | Arrival | None = None  # the latest
        self._system, self._pe, self._core, self._fail = system, pe, core, fail
        self._local_bytes = system.machine.local.bytes
        self._cb_selected: tuple[int, ...] = (0, 0)
        self._range_selected: tuple[int, ...] = (0, 0)
        self._message_values: list[int] = []

    def write_control(self, control: int, value: int, time: float, pc: int) -> bool | None:
        """Returns a true value to block the core."""
        try:
            if control == _ISSUE:
                return self._issue(value, time, pc)
            if control in _ADVANCES:
                cb, amount = _unpack_amount(value)
                self._pe.cbs.use(cb, _ADVANCES[control], self._core, time).advance(amount, time, self.window, pc)
                return False
            return self._write_other(control, value, time, pc)
        except Refusal as refusal:
            self._fail(str(refusal), time, pc)
            return True

    def _write_other(self, control: int, value: int, time: float, pc: int) -> bool:
        match control:
            case Control.CB_SELECT:
                self._cb_selected = _unpack_amount(value)
            case Control.SCRATCH_SELECT:
                self._range_selected = _unpack_range(value)
            case Control.DRAIN:
                return self._drain(value, time, pc)
            case Control.CB_DEFINE:
                self._pe.cbs.define(value)
            case Control.BARRIER:
                self.wait = arrival = Arrival(self.window, time, pc)
                self._system.barrier.wait(arrival)
                return True
            case Control.PROGRAM:
                if self._core == VECTOR_CORE:
                    self._system.roll.call(value, self._pe.number)
                for observer in self._system.observers:
                    observer.began(self.window, value)
            case Control.MESSAGE_VALUE:
                self._message_values.append(value)
            case Control.PRINT:
                self._system.clock.at(time, partial(self._system.print, self._message(value)))
            case Control.TRAP:
                raise Refusal(self._message(value))
            case _:
                raise Refusal(f"{_control_name(control)} cannot be written")
        return False

    def access_local(self, offset: int, size: int, write: bool, time: float, pc: int) -> None:
        for observer in self._system.observers:
            observer.accessed_local(self.window, offset, size, write, pc)

    def _issue(self, word: int, time: float, pc: int) -> bool:
        system, registers = self._system, self.registers
        try:
            decoder = system.decoders.get(word) or system.decoders.setdefault(word, Decoder(word, system.machine))
        except Refusal as refusal:
            raise Refusal(f"bad command: {refusal}") from None
        try:
            plan = decoder.plan(registers)
            direction, engine = decoder.command.direction, self._pe.engines[plan.unit]
            command = (JointCommand if direction else Command)(self.window, engine, time, pc, plan)
            self._place_operands(command, decoder.ats)
            if isinstance(plan, DmaPlan):
                address = wrap(registers[decoder.address] + registers[decoder.index] * plan.index_stride)
                command.transfer = plan.resolve(address, system.fabric)
            if direction:
                assert isinstance(command, JointCommand)
                system.meetings.enrol(command, direction)
        except Refusal as refusal:
            raise Refusal(f"bad {decoder.command.name} command: {refusal}") from None
        for register, step in decoder.steps:
            if registers[step]:
                registers[register] = wrap(registers[register] + registers[step])
        for observer in system.observers:
            observer.issued(command)
        return self.window.issue(command)

    def _place_operands(self, command: Command, at_registers: list[int]) -> None:
        """Finds the local bytes that a command touches, and what it needs of CBs."""
        local_bytes, plan = self._local_bytes, command.plan
        for index, operand in enumerate(plan.operands):
            start = at = self.registers[at_registers[index]]
            if extent := operand.extent:
                if operand.in_cb:
                    pointer = self._pe.cbs.use(operand.cb, operand.back, self._core, command.time)
                    command.needs.append((pointer, pointer.promised + at + extent))
                    pointer.users[command.engine, self._core] = command
                    start = at = pointer.place(at, extent)
                else:
                    limit = len(self._pe.local.banks) if operand.in_banks else local_bytes
                    if not 0 <= at <= limit - extent:
                        memory = "the RE's banks" if operand.in_banks else "local memory"
                        raise Refusal(
                            f"{operand.name} is at bytes {at} to {at + extent}, outside the {limit} of {memory}"
                        )
                    if operand.in_banks:
                        start += local_bytes
                (command.writes if operand.written else command.reads).append((start, start + extent))
            command.offsets.append(at)
        if plan.fills:
            command.writes.append((local_bytes + plan.fills[0], local_bytes + plan.fills[1]))
            if plan.adds_to_banks:
                command.reads.append(command.writes[-1])

    def _drain(self, mask: int, time: float, pc: int) -> bool:
        if not 0 <= mask < 1 << len(Unit):
            raise Refusal(f"the mask {mask % 2**64:#x} names a unit that does not exist")
        self.wait = wait = Wait(self.window, time, pc, Control.DRAIN, self._system.observers)
        wait.drains = [unit for unit in self._pe.engines if mask >> unit & 1]
        return wait.begin()

    def _message(self, number: int) -> str:
        values, self._message_values = self._message_values, []
        return format_message(self._system.image.metadata.messages, number, values)

    def read(self, control: int, time: float, pc: int) -> int | None:
        """A register's value, or None if the core must wait to be resumed with it."""
        if control not in _READS:
            raise Refusal(f"{_control_name(control)} cannot be read")
        self.wait = wait = Wait(self.window, time, pc, _READS[control], self._system.observers)
        if control in _CB_READS:
            cb, amount = self._cb_selected
            pointer = self._pe.cbs.use(cb, _CB_READS[control], self._core, time)
            start = pointer.place(0, amount)
            stop = start + amount
            wait.needs.append((pointer, pointer.promised + amount))
        else:
            size, start = self._range_selected
            stop = start + size
            if stop > self._local_bytes:
                raise Refusal(f"bytes {start} to {stop} are outside the {self._local_bytes} of local memory")
        if start < stop:
            wait.reads.append((start, stop))
            if control != Control.SCRATCH_READ:
                wait.writes.append((start, stop))
        wait.value = LOCAL_BASE + start
        return None if wait.begin() else wait.value


def _control_name(control: int) -> str:
    return next((each.name for each in Control if each == control), f"control register {control}")
