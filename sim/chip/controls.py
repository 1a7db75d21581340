"""The control registers of one core: its side of the Command Processor."""

from mtiac.sim.chip.messages import format_message
from mtiac.sim.chip.system import Pe, System
from mtiac.sim.errors import Steered
from mtiac.sim.native.language import Bytes, Record, Refusal, View, host, outline
from mtiac.sim.processor.barrier import Arrival
from mtiac.sim.processor.circular import Advance
from mtiac.sim.processor.command import Access, Command, Resume, Window
from mtiac.sim.processor.fields import amount_fields, range_fields
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.plan import Operand
from mtiac.sim.processor.waits import Wait
from mtiac.sim.riscv.core import Core
from mtiac.sim.units.decoder import Decoder
from mtiac.sim.units.dma import DmaPlan
from mtiac.target.commands import Unit
from mtiac.target.registers import LOCAL_BASE, VECTOR_CORE, Control, Register, Space

_UNITS = len(Unit)


class Controls(Record):
    """The core runs ahead of the clock, so all that it asks for carries the time at which it asked."""

    window: Window
    wait: Access | None  # the latest: a Wait or an Arrival
    _system: System
    _pe: Pe
    _core: Core
    _issued: Command  # the latest
    _cb_selected: tuple[int, int]
    _range_selected: tuple[int, int]
    _message_values: list[int]
    _lines: list[str]  # to be printed when the clock reaches them

    def __init__(self, system: System, pe: Pe, number: int, core: Core, resume: Resume) -> None:
        self.window = Window(pe.number, number, system.machine.commands.queue_depth, resume, system.observers)
        self._system, self._pe, self._core, self._message_values, self._lines = system, pe, core, [], []

    @outline
    def write(self, control: int, value: int, time: float, pc: int) -> bool:
        """Returns whether the core is blocked."""
        system, window = self._system, self.window
        match control:
            case Control.ISSUE:
                return self._issue(system.decoders.decoder(value), time, pc)
            case Control.CB_PUSH | Control.CB_POP:
                cb, amount = amount_fields(value)
                pointer = self._pe.cbs.use(cb, control == Control.CB_PUSH, window.core, time)
                pointer.advance(amount, Advance(window.pe, window.core, time, pc))
            case Control.CB_SELECT:
                self._cb_selected = amount_fields(value)
            case Control.SCRATCH_SELECT:
                self._range_selected = range_fields(value)
            case Control.DRAIN:
                return self._drain(value, time, pc)
            case Control.CB_DEFINE:
                self._pe.cbs.define(value)
            case Control.BARRIER:
                self.wait = Arrival(window, time, pc, system.barrier)
                return True
            case Control.PROGRAM:
                if window.core == VECTOR_CORE:
                    system.roll.call(value, window.pe)
                for observer in system.observers:
                    observer.began(window, value)
            case Control.MESSAGE_VALUE:
                self._message_values.append(value)
            case Control.PRINT:
                self._lines.append(self._message(value))
                system.clock.at(time, self._print)
            case Control.TRAP:
                raise Refusal(self._message(value))
            case _:
                raise Refusal(f"{_control_name(control)} cannot be written")
        return False

    def _issue(self, decoder: Decoder, time: float, pc: int) -> bool:
        registers, skipped = self._core.contexts[decoder.first :], self._core.skipped_contexts[decoder.first :]
        try:
            self._make_command(decoder, registers, skipped, time, pc)
        except Refusal as refusal:
            raise (
                refusal if isinstance(refusal, Steered) else Refusal(f"bad {decoder.command.name} command: {refusal}")
            ) from None
        for register, step in decoder.steps:
            registers[register] += registers[step]
            skipped[register] |= skipped[step]
        for observer in self._system.observers:
            observer.issued(self._issued)
        return self.window.issue(self._issued)

    @outline
    def _make_command(self, decoder: Decoder, registers: View[int], skipped: Bytes, time: float, pc: int) -> None:
        system, local = self._system, self._pe.local
        for register in decoder.shaping:
            if skipped[register]:
                raise Steered("a command's size")
        plan = system.decoders.plan(decoder, registers)
        engine = self._pe.engines[plan.unit]
        command = (
            JointCommand(self.window, time, pc, engine, plan)
            if decoder.is_joint
            else Command(self.window, time, pc, engine, plan)
        )
        self._issued = command
        for index, operand in enumerate(plan.operands):
            at = registers[decoder.ats[index]]
            if skipped[decoder.ats[index]] and operand.extent:
                raise Steered("an address")
            command.has_skipped_immediate |= bool(skipped[decoder.ats[index]] and operand.space == Space.IMMEDIATE)
            command.offsets.append(self._place(command, operand, at) if operand.extent else at)
        if plan.fills[1]:
            command.touch(local.bytes + plan.fills[0], local.bytes + plan.fills[1], True)
            if plan.adds_to_banks:
                command.touch(local.bytes + plan.fills[0], local.bytes + plan.fills[1], False)
        if isinstance(plan, DmaPlan):
            if not plan.empty and (skipped[Register.ADDRESS] or (skipped[Register.INDEX] and plan.index_stride)):
                raise Steered("an address")
            address = registers[Register.ADDRESS] + registers[Register.INDEX] * plan.index_stride
            command.transfer = plan.resolve(address, system.fabric)
        if isinstance(command, JointCommand):
            system.meetings.enrol(command, decoder.opcode, decoder.is_along_row)

    def _place(self, command: Command, operand: Operand, at: int) -> int:
        """Finds the local bytes that an operand touches, and what it needs of a CB."""
        local, extent = self._pe.local, operand.extent
        if operand.space in (Space.FRONT, Space.BACK):
            pointer = self._pe.cbs.use(operand.cb, operand.space == Space.BACK, command.core, command.time)
            command.needs.append((pointer, pointer.promised + at + extent))
            pointer.add_user(command)
            at = pointer.place(at, extent)
        else:
            limit = local.bank_bytes if operand.space == Space.BANKS else local.bytes
            if not 0 <= at <= limit - extent:
                raise Refusal(_outside(operand, at, limit))
        start = operand.start(local, at)
        command.touch(start, start + extent, operand.written)
        return at

    def _drain(self, mask: int, time: float, pc: int) -> bool:
        if not 0 <= mask < 1 << _UNITS:
            raise Refusal(f"the mask {mask % 2**64:#x} names a unit that does not exist")
        self.wait = wait = Wait(self.window, time, pc, Control.DRAIN)
        wait.drains = mask
        return wait.begin()

    @host
    def _message(self, number: int) -> str:
        values, self._message_values = self._message_values, []
        return format_message(self._system.image.metadata.messages, number, values)

    def _print(self) -> None:
        self._system.print(self._lines.pop(0))

    @outline
    def read(self, control: Control, time: float, pc: int) -> Wait:
        """The wait for a register's value, not yet begun."""
        self.wait = wait = Wait(self.window, time, pc, control)
        match control:
            case Control.CB_FRONT | Control.CB_BACK:
                cb, size = self._cb_selected
                pointer = self._pe.cbs.use(cb, control == Control.CB_BACK, wait.core, time)
                start = pointer.place(0, size)
                wait.needs.append((pointer, pointer.promised + size))
            case Control.SCRATCH_READ | Control.SCRATCH_WRITE:
                (size, start), limit = self._range_selected, self._pe.local.bytes
                if start + size > limit:
                    raise Refusal(f"bytes {start} to {start + size} are outside the {limit} of local memory")
            case _:
                raise Refusal(f"{_control_name(control)} cannot be read")
        if size:
            wait.touch(start, start + size, False)
            if control != Control.SCRATCH_READ:
                wait.touch(start, start + size, True)
        wait.value = LOCAL_BASE + start
        return wait


def _outside(operand: Operand, at: int, limit: int) -> str:
    memory = "the RE's banks" if operand.space == Space.BANKS else "local memory"
    return f"{operand.name} is at bytes {at} to {at + operand.extent}, outside the {limit} of {memory}"


def _control_name(control: int) -> str:
    return Control(control).name
