"""The vector registers, and the instructions that compute with them."""

from mtiac.sim.basics.spans import Spans
from mtiac.sim.basics.words import fill, low_bytes, pack, signed, unpack
from mtiac.sim.native.language import Bytes, Record, Refusal, View, inline, lanes, outline
from mtiac.sim.native.primitives import ceil, shift_right
from mtiac.sim.native.runtime import zeros
from mtiac.sim.riscv.csrs import Csrs, element_bytes
from mtiac.sim.riscv.decoding import FLOATS, NONE, Extent, Group, Lanes, Op
from mtiac.sim.riscv.effects import evaluate_lanes, evaluate_words
from mtiac.sim.riscv.formats import unbox
from mtiac.sim.riscv.fpu import HOST
from mtiac.sim.riscv.instruction import Cost, Kind
from mtiac.sim.riscv.isa import OPCODE_BITS
from mtiac.sim.riscv.program import Program
from mtiac.sim.riscv.scalar_table import LOAD_FP

_RESULTS, _D, _A, _B, _V0 = range(5)


class VectorUnit(Record):
    """An instruction reads all its sources, into lanes of 64 bits, before it writes."""

    registers: Bytes
    skipped: Spans | None  # in a timing-only launch, the bits of the registers whose values were not computed
    csrs: Csrs
    _program: Program

    def __init__(self, program: Program, csrs: Csrs, skips: bool) -> None:
        self.registers, self.csrs, self._program = zeros(32 * csrs.register_bytes), csrs, program
        self.skipped = Spans() if skips else None

    # An instruction's view of the registers, under one vtype and vl.

    @inline
    def configure(self, op: Op, pc: int) -> None:
        if op.configured[0] != self.csrs.vtype or op.configured[1] != self.csrs.vl:
            self._reconfigure(op, pc)

    @outline
    def _reconfigure(self, op: Op, pc: int) -> None:
        csrs, vector, is_access = self.csrs, self._program.machine.vector, op.kind == Kind.VECTOR_MEMORY
        op.configured = 0, NONE
        if not csrs.vlmax and op.d.lanes != Lanes.WHOLE:
            raise Refusal(op.cannot_run(pc, "vtype is not set to a legal value"))
        overwrites_mask = op.reads_v0 and op.vd == 0 and op.d.lanes != Lanes.MASK and op.d.extent != Extent.FIRST
        if not (is_access and overwrites_mask and is_load(op)):
            self._fit(op, op.d, op.segments, pc)
            self._fit(op, op.a, 1, pc)
            self._fit(op, op.b, 1, pc)
        if overwrites_mask and (not is_access or is_load(op)):
            raise Refusal(op.cannot_run(pc, "its destination is its mask"))

        widest = op.d.bits * op.segments if is_access else max(op.d.bits, op.a.bits, op.b.bits)
        if op.cost == Cost.BY_ELEMENT:
            cycles = ceil(csrs.vl * op.segments / vector.gather_elements_per_cycle)
        else:
            cycles = ceil((widest + 7) // 8 / vector.bytes_per_cycle)
        cycles = int(float(cycles) * (vector.divide_slowdown if op.cost == Cost.DIVIDE else 1))
        op.cycles, op.configured = max(cycles, self._program.machine.core.instruction_cycles), (csrs.vtype, csrs.vl)

    @outline
    def _fit(self, op: Op, group: Group, segments: int, pc: int) -> None:
        csrs, sew = self.csrs, element_bytes(self.csrs.vtype)
        group.size, group.registers, group.count, group.bits = 8, 1, csrs.vl, csrs.vl
        if group.lanes == Lanes.WHOLE:
            group.registers = group.fixed
            group.count, group.bits = group.fixed * csrs.register_bytes // 8, group.fixed * csrs.register_bytes * 8
        elif group.lanes == Lanes.PACKED:
            group.count, group.bits = (
                (csrs.vl + 63) // 64,
                csrs.vl + 7 & -8 if op.kind == Kind.VECTOR_MEMORY else csrs.vl,
            )
        elif group.lanes not in (Lanes.MASK, Lanes.ABSENT, Lanes.SCALAR):
            group.size = group.fixed if group.fixed else sew << 3 >> 3 - group.scale
            if not (2 if group.lanes in (Lanes.FLOAT, Lanes.RAW) else 1) <= group.size <= 8:
                raise Refusal(op.cannot_run(pc, f"it does not take elements of {8 * sew} bits"))
            if group.extent != Extent.FIRST:
                group.registers = (csrs.vlmax * group.size + csrs.register_bytes - 1) // csrs.register_bytes
            group.count = 1 if group.extent == Extent.FIRST else csrs.vlmax if group.extent == Extent.ALL else csrs.vl
            group.bits = 8 * group.size * group.count
        register, registers = group.register, group.registers * segments
        if register == NONE:
            group.bits = 0
        elif register % group.registers or registers > min(8, 32 - register):
            raise Refusal(op.cannot_run(pc, f"v{register} cannot start a group of {registers} registers"))

    @inline
    def bytes_from(self, register: int) -> Bytes:
        return self.registers[register * self.csrs.register_bytes :]

    @outline
    def mask(self) -> View[int]:
        """The lanes of v0."""
        return _unpack_mask(self._program.lanes[_V0], self.registers, self.csrs.vl)

    def sources(self, op: Op) -> View[int]:
        """The lanes of vs2."""
        return self._read(op.a, _A)

    @outline
    def _read(self, group: Group, room: int) -> View[int]:
        data, values = self.bytes_from(group.register), self._program.lanes[room]
        if group.lanes == Lanes.MASK:
            return _unpack_mask(values, data, group.count)
        unpack(values[: group.count], data, group.size, group.lanes == Lanes.SIGNED)
        return values[: group.count]

    # Computing.

    @outline
    def compute(self, op: Op, scalar: int) -> int:
        """`scalar` is rs1 or fs1. Gives the scalar result, if it has one."""
        d, rooms, csrs = op.d, self._program.lanes, self.csrs
        if not csrs.vl and d.lanes not in (Lanes.SCALAR, Lanes.WHOLE):
            return 0
        rounding = csrs.fpu.frm + self._program.unflagged
        if op.word_effect and d.size == 4 and (rounding == HOST or d.lanes != Lanes.FLOAT):
            self._compute_words(op, scalar)
            return 0
        results = rooms[_RESULTS][: 1 if d.lanes == Lanes.SCALAR else d.count]
        merges = op.is_masked and d.register != NONE and d.extent != Extent.FIRST
        v0 = self.mask() if op.reads_v0 else results
        old = self._read(d, _D) if merges or op.reads_d else results
        a = results if op.vs2 == NONE else self._read(op.a, _A)
        b = self._spread(op, scalar, len(results)) if op.vs1 == NONE else self._read(op.b, _B)
        if op.is_masked and op.a.lanes == Lanes.MASK:
            for i in lanes(len(a)):
                a[i] &= v0[i]
        form = d.size if d.lanes == Lanes.FLOAT else op.a.size
        evaluate_lanes(op, csrs, form, rounding, results, old, a, b, v0)
        if merges:
            for i in lanes(len(results)):
                new, kept = results[i], old[i]
                results[i] = new if v0[i] else kept
        if d.lanes in (Lanes.MASK, Lanes.PACKED):
            _store_mask(self.bytes_from(d.register).ints(), results, csrs.vl, d.lanes == Lanes.PACKED)
        elif d.register != NONE:
            pack(self.bytes_from(d.register), d.size, results)
        return results[0]

    def _compute_words(self, op: Op, scalar: int) -> None:
        d = self.bytes_from(op.vd).u32()[: op.d.count]
        b = (self._program.lanes[_B].u8() if op.vs1 == NONE else self.bytes_from(op.vs1)).u32()
        if op.vs1 == NONE:
            fill(b[: len(d)].u8(), 4, _scalar_operand(op, scalar))
        evaluate_words(op, self.csrs, d, d if op.vs2 == NONE else self.bytes_from(op.vs2).u32(), b)

    def _spread(self, op: Op, scalar: int, count: int) -> View[int]:
        values = self._program.lanes[_B][:count]
        if op.b.lanes != Lanes.ABSENT:
            value = _scalar_operand(op, scalar)
            for i in lanes(count):
                values[i] = value
        return values

    # Timing only.

    @outline
    def is_skipped(self, register: int, bits: int) -> bool:
        return self.skipped is not None and self.skipped.has_any(8 * register * self.csrs.register_bytes, bits)

    def reads_skipped(self, op: Op) -> bool:
        return (
            self.is_skipped(op.vs2, op.a.bits)
            or self.is_skipped(op.vs1, op.b.bits)
            or (op.reads_d and self.is_skipped(op.vd, op.d.bits))
            or (op.reads_v0 and self.is_skipped(0, self.csrs.vl))
        )

    @outline
    def mark_results(self, op: Op, are_skipped: bool) -> None:
        """Call it before the instruction writes. Lanes that its mask leaves alone stay as they are."""
        skipped, d = self.skipped, op.d
        if not skipped or not (self.csrs.vl or d.lanes == Lanes.WHOLE):
            return
        for segment in range(op.segments):
            start = 8 * (d.register + segment * d.registers) * self.csrs.register_bytes
            if are_skipped or not op.is_masked or d.extent == Extent.FIRST:
                skipped.mark(start, d.bits, are_skipped)
            elif skipped.has_any(start, d.bits):
                width = d.bits // d.count
                for lane, is_active in enumerate(self.mask()):
                    skipped.mark(start + lane * width, width * is_active, False)


@inline
def _scalar_operand(op: Op, scalar: int) -> int:
    b = op.b
    value = unbox(b.size, scalar) if op.rs1 >= FLOATS else scalar if op.is_indirect else op.imm
    return signed(value, b.size) if b.lanes == Lanes.SIGNED else low_bytes(value, b.size)


@inline
def is_load(op: Op) -> bool:
    return op.word & OPCODE_BITS == LOAD_FP


@outline
def _unpack_mask(values: View[int], data: Bytes, count: int) -> View[int]:
    for first in range(0, count, 64):
        word, part = data.ints()[first // 64], values[first : first + 64]
        for i in lanes(64):
            part[i] = word >> i & 1
    return values[:count]


@outline
def _store_mask(words: View[int], values: View[int], count: int, is_packed: bool) -> None:
    for first in range(0, count, 64):
        length, word = min(count - first, 64), 0
        if is_packed:
            word = values[first // 64]
        else:
            part = values[first:]
            for i in lanes(length):
                word |= (part[i] & 1) << i
        written = shift_right(-1, 64 - length)
        words[first // 64] = words[first // 64] & ~written | word & written
