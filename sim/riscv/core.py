"""One core: its registers and clock, and the loop that runs instructions. `port` shows how to drive it."""

from mtiac.sim.basics.words import low_bytes, signed
from mtiac.sim.errors import Steered
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Bytes, Record, Refusal, View, entry, inline, outline
from mtiac.sim.native.primitives import ceil
from mtiac.sim.native.runtime import zeros
from mtiac.sim.riscv.address_space import NO_REGISTER, AddressSpace, register_number
from mtiac.sim.riscv.csrs import Csrs
from mtiac.sim.riscv.decoding import FLOATS, NONE, REASONS, Op
from mtiac.sim.riscv.effects import evaluate
from mtiac.sim.riscv.formats import box
from mtiac.sim.riscv.instruction import DYNAMIC_ROUNDING, Cost, Csr, Kind
from mtiac.sim.riscv.port import Request, Stop
from mtiac.sim.riscv.program import Program
from mtiac.sim.riscv.vector_memory import VectorAccesses
from mtiac.sim.riscv.vector_unit import VectorUnit
from mtiac.target import machine
from mtiac.target.registers import FIRST_CONTROL, REGISTER_BASE

STACK_POINTER, FIRST_ARGUMENT = 2, 10


class Core(Record):
    """`time` and `pc` say where it last stopped."""

    program: Program
    space: AddressSpace
    request: Request
    csrs: Csrs
    vector: VectorUnit | None
    registers: View[int]  # x0 to x31, then f0 to f31
    contexts: View[int]
    pc: int
    time: int
    instructions: int
    vector_cycles: int
    # In a timing-only launch, what holds a value that was not computed:
    skipped: int  # a bit for each register
    skipped_contexts: Bytes
    _has_skipped_flags: bool
    _has_skipped_reservation: bool

    _timing: machine.Core
    _accesses: VectorAccesses
    _stack: tuple[int, int]
    _previous_pc: int
    _waiting: Op | None  # for its request to be served
    _cell: View[int]  # a scalar access's data
    _reservation: tuple[int, int, int]  # address, size and value

    def __init__(self, program: Program, local: LocalMemory, launch: Bytes, has_vector: bool, is_checked: bool) -> None:
        self.program, self._timing, self.csrs = (
            program,
            program.machine.core,
            Csrs(program.machine.vector.register_bytes),
        )
        self.space = AddressSpace(local, program.code, launch, is_checked)
        self.request, room = self.space.request, zeros(8 * (65 + FIRST_CONTROL) + FIRST_CONTROL)
        self.registers, self._cell, self.contexts = (
            room.ints()[:64],
            room.ints()[64:65],
            room.ints()[65 : 65 + FIRST_CONTROL],
        )
        self.skipped_contexts = room[len(room) - FIRST_CONTROL :]
        if has_vector:
            self.vector = vector = VectorUnit(program, self.csrs, local.skipped is not None)
            self._accesses = VectorAccesses(vector, self.space)

    @entry
    def start(self, pc: int, stack: tuple[int, int], arguments: list[int], time: float) -> None:
        """Call it once. sp starts at the stack's end, and may not leave it."""
        self.pc, self._previous_pc, self._stack, self.time = pc, pc, stack, ceil(time)
        self.registers[STACK_POINTER] = stack[1]
        for index, value in enumerate(arguments):
            self.registers[FIRST_ARGUMENT + index] = value

    @entry
    def resume(self, value: int, time: float) -> None:
        """Answers the request that stopped it. It goes on at the first whole cycle from `time`."""
        self.request.value = value
        if time > self.time:
            self.time = ceil(time)

    @entry
    @outline
    def run(self, limit: float) -> Stop:
        program, x, timing, op = self.program, self.registers, self._timing, self._waiting
        if op:
            self._waiting, self.pc = None, self.request.pc
            self._finish_access(op)
            self.pc, self.instructions = self.pc + 4, self.instructions + 1
            if program.single_step and self.time > limit:
                return Stop.PAUSED
        while self.pc:
            pc, op = self.pc, program.at(self.pc)
            if not op:
                self.pc = self._previous_pc
                raise Refusal(f"control passes to {pc % 2**64:#x}, where there is no instruction")
            if op.is_special and (op.problem or not self.vector):
                raise Refusal(op.cannot_run(pc, REASONS[op.problem] or "this core has no vector unit"))
            self._previous_pc, following, may_pause = pc, pc + 4, program.single_step
            match op.kind:
                case Kind.COMPUTE:
                    if self.skipped & op.sources:
                        self._skip_result(op)
                    else:
                        self._write(op, self._evaluate(op, 0))
                    self.time += timing.divide_cycles if op.cost == Cost.DIVIDE else timing.instruction_cycles
                case Kind.BRANCH:
                    if self.skipped & op.sources:
                        raise Steered("a branch")
                    if self._evaluate(op, 0):
                        following, may_pause = pc + op.imm, may_pause or op.imm <= 0
                        self.time += timing.taken_branch_cycles
                    else:
                        self.time += timing.instruction_cycles
                case Kind.JUMP:
                    if self.skipped & op.sources:
                        raise Steered("a branch")
                    following, may_pause = self._evaluate(op, 0), may_pause or op.is_indirect or op.imm <= 0
                    self._write(op, pc + 4)
                    self.time += timing.taken_branch_cycles
                case Kind.CSR:
                    self._use_csr(op)
                    self.time += timing.instruction_cycles
                case Kind.CONFIGURE:
                    self._configure(op)
                    self.time += timing.instruction_cycles
                case Kind.FENCE:
                    self.time += timing.instruction_cycles
                case Kind.VECTOR:
                    self._compute_lanes(op, x[op.rs1])
                case _:
                    stop = self._start_access(op)
                    self.time = self.request.time
                    if stop:
                        self._waiting = op
                        return stop
                    self._finish_access(op)
            self.pc, self.instructions = following, self.instructions + 1
            if may_pause and following and self.time > limit:
                return Stop.PAUSED
        return Stop.FINISHED

    @inline
    def _evaluate(self, op: Op, value: int) -> int:
        x, mode = self.registers, self.csrs.fpu.frm if op.rm == DYNAMIC_ROUNDING else op.rm
        return evaluate(op, x[op.rs1], x[op.rs2], x[op.rs3], value, self.pc, self.csrs, mode + self.program.unflagged)

    @inline
    def _write(self, op: Op, value: int) -> None:
        if op.rd:
            self.registers[op.rd] = value | box(op.size) if op.rd >= FLOATS and op.kind != Kind.VECTOR else value
            self.skipped &= ~(1 << op.rd)
            if op.rd == STACK_POINTER and not self._stack[0] <= value <= self._stack[1]:
                raise Refusal(_explain_stack(value, *self._stack))

    @outline
    def _skip_result(self, op: Op) -> None:
        if op.rd == STACK_POINTER:
            raise Steered("the stack pointer")
        self.skipped |= 1 << op.rd & -2
        self._has_skipped_flags = True

    @outline
    def _use_csr(self, op: Op) -> None:
        old = self.csrs.read(op.csr)
        if op.writes_csr and not self.skipped & op.sources:
            self.csrs.write(op.csr, self._evaluate(op, old))
        elif op.writes_csr and op.csr not in (Csr.FFLAGS, Csr.VXSAT):
            raise Steered("a rounding mode")
        if self._has_skipped_flags and op.csr in (Csr.FFLAGS, Csr.FCSR, Csr.VXSAT, Csr.VCSR):
            self._skip_result(op)
        else:
            self._write(op, old)

    def _configure(self, op: Op) -> None:
        if self.skipped & op.sources:
            raise Steered("a vector's length")
        wanted = self._evaluate(op, 0) if op.rs1 or not op.is_indirect else -1 if op.rd else self.csrs.vl
        self.csrs.configure(self.registers[op.rs2] if op.vtype == NONE else op.vtype, wanted)
        self._write(op, self.csrs.vl)

    def _take_vector_unit(self, op: Op) -> VectorUnit:
        assert self.vector
        self.vector.configure(op, self.pc)
        self.vector_cycles += op.cycles
        return self.vector

    def _compute_lanes(self, op: Op, scalar: int) -> None:
        vector = self._take_vector_unit(op)
        self.time += op.cycles
        if vector.skipped:
            is_skipped = bool(self.skipped & op.sources or vector.reads_skipped(op))
            vector.mark_results(op, is_skipped)
            if is_skipped:
                self._skip_result(op)
                return
        self._write(op, vector.compute(op, scalar))

    # Accesses to memory and to the CP's registers.

    def _start_access(self, op: Op) -> Stop:
        request, space, x = self.request, self.space, self.registers
        if self.skipped & (op.sources if op.kind == Kind.VECTOR_MEMORY else 1 << op.rs1):
            raise Steered("an address")
        request.pc, address = self.pc, x[op.rs1] + op.imm
        if op.kind == Kind.VECTOR_MEMORY:
            self._take_vector_unit(op)
            request.time = self.time + op.cycles
            return self._accesses.start(op, address, x[op.rs2])

        timing, data, number = self._timing, self._cell.u8()[: op.size], register_number(address, op.size)
        request.time = self.time + (
            timing.local_access_cycles if address < REGISTER_BASE else timing.instruction_cycles
        )
        request.control, request.is_skipped = number - FIRST_CONTROL, bool(self.skipped >> op.rs2 & 1)
        if op.kind == Kind.LOAD:
            return Stop.READ_CONTROL if number >= FIRST_CONTROL else space.read(address, data)
        if op.kind != Kind.STORE:
            return self._start_atomic(op, address, data)
        request.value = self._cell[0] = self._evaluate(op, 0)
        if number == NO_REGISTER:
            return space.write(address, data)
        if number < FIRST_CONTROL:
            self.contexts[number], self.skipped_contexts[number] = request.value, request.is_skipped
            return Stop.NONE
        if request.is_skipped:
            raise Steered("a message, or a write to a control register,")
        return Stop.WRITE_CONTROL

    def _finish_access(self, op: Op) -> None:
        request = self.request
        if op.kind == Kind.VECTOR_MEMORY:
            self._accesses.finish(op)
        elif op.kind == Kind.LOAD and request.is_skipped:
            self._skip_result(op)
        elif op.kind == Kind.LOAD:
            value = request.value if request.control >= 0 else self._cell[0]
            self._write(op, self._evaluate(op, signed(value, op.size) if op.is_signed else low_bytes(value, op.size)))
        elif op.kind != Kind.STORE:
            self._finish_atomic(op, signed(request.value, op.size))

    @outline
    def _start_atomic(self, op: Op, address: int, data: Bytes) -> Stop:
        space, request = self.space, self.request
        if address % op.size:
            raise Refusal(f"an atomic access of {op.size} bytes at {address % 2**64:#x} is misaligned")
        if address >= 0:
            return space.ask(Stop.ATOMIC, address, data)
        self._waiting = op
        space.read(address, data)
        request.value, was_skipped = self._cell[0], request.is_skipped
        writes, self._cell[0], request.is_skipped = self.update(request.value, was_skipped)
        self._waiting = None
        if writes:
            space.write(address, data)
        request.is_skipped = was_skipped
        return Stop.NONE

    @entry
    def update(self, old: int, is_skipped: bool) -> tuple[bool, int, bool]:
        """Whether the atomic that it waits at writes, what, and whether that was not computed."""
        op = self._waiting
        assert op
        old, operand = signed(old, op.size), signed(self.registers[op.rs2], op.size)
        is_either_skipped = is_skipped or bool(self.skipped >> op.rs2 & 1)
        if op.kind == Kind.CONDITIONAL:
            is_unknown = is_skipped or self._has_skipped_reservation
            return is_unknown or self._is_reserved(op, old), operand, is_either_skipped or is_unknown
        return op.kind == Kind.ATOMIC, evaluate(op, 0, operand, 0, old, self.pc, self.csrs, 0), is_either_skipped

    def _is_reserved(self, op: Op, old: int) -> bool:
        """An SC succeeds if memory still holds what the LR read."""
        address, size, value = self._reservation
        return address == self.registers[op.rs1] and size == op.size and value == old

    @outline
    def _finish_atomic(self, op: Op, old: int) -> None:
        result, is_skipped = old, self.request.is_skipped
        if op.kind == Kind.RESERVE:
            self._reservation, self._has_skipped_reservation = (self.registers[op.rs1], op.size, old), is_skipped
        elif op.kind == Kind.CONDITIONAL:
            result, is_skipped = not self._is_reserved(op, old), is_skipped or self._has_skipped_reservation
            self._reservation, self._has_skipped_reservation = (0, 0, 0), False
        if is_skipped:
            self._skip_result(op)
        else:
            self._write(op, result)


def _explain_stack(sp: int, start: int, stop: int) -> str:
    side = f"{start - sp} bytes below" if sp < start else f"{sp - stop} bytes above"
    return f"the stack pointer leaves the stack of {stop - start} bytes, {side} it"


@entry
def new_core(
    on: machine.Machine, code: Bytes, launch: Bytes, shared: Program | None, options: tuple[bool, bool, bool]
) -> Core:
    """A core with no chip around it. The options are `has_vector`, `is_checked` and `single_step`."""
    return Core(
        shared if shared else Program(on, code, options[2]), LocalMemory(on, False), launch, options[0], options[1]
    )
