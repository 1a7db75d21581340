"""Vector loads and stores."""

from mtiac.sim.basics.words import copy
from mtiac.sim.errors import Steered
from mtiac.sim.native.language import Bytes, Record, outline
from mtiac.sim.native.runtime import reserve
from mtiac.sim.riscv.address_space import AddressSpace
from mtiac.sim.riscv.decoding import Addressing, Op
from mtiac.sim.riscv.port import Stop
from mtiac.sim.riscv.vector_unit import VectorUnit, is_load
from mtiac.target.registers import LOCAL_BASE


class VectorAccesses(Record):
    _unit: VectorUnit
    _space: AddressSpace
    _rows: Bytes  # an access's data as memory has it: a row for each active lane, with its fields side by side
    _active: list[int]
    _is_staged: bool  # the latest goes through `_rows`, not straight to or from the registers

    def __init__(self, unit: VectorUnit, space: AddressSpace) -> None:
        self._unit, self._space, self._active = unit, space, []
        self._rows = reserve(8 * unit.csrs.register_bytes)

    @outline
    def start(self, op: Op, address: int, stride: int) -> Stop:
        """Call `finish` once any request has been served."""
        unit, space = self._unit, self._space
        self._is_staged = op.is_masked or op.segments > 1 or op.effect != Addressing.CONTIGUOUS
        space.request.is_skipped = False
        if unit.skipped and not self._follow_skipped(op, address):
            self._is_staged = False
            return Stop.NONE
        if not self._is_staged:
            data = unit.bytes_from(op.vd)[: (op.d.bits + 7) // 8]
            return Stop.NONE if not data else space.read(address, data) if is_load(op) else space.write(address, data)

        active, size = self._active, op.d.size * op.segments
        active.clear()
        for lane, is_active in enumerate(unit.mask()):
            if is_active or not op.is_masked:
                active.append(lane)
        if not active:
            return Stop.NONE
        rows = self._rows[: len(active) * size]
        if not is_load(op):
            self._stage(op)
        if op.effect == Addressing.CONTIGUOUS and active[-1] - active[0] + 1 == len(active):
            address += active[0] * size
            return space.read(address, rows) if is_load(op) else space.write(address, rows)
        return self._each_lane(op, address, size if op.effect == Addressing.CONTIGUOUS else stride, size)

    def _each_lane(self, op: Op, base: int, stride: int, size: int) -> Stop:
        space, is_indexed = self._space, op.effect == Addressing.INDEXED
        indices = self._unit.sources(op) if is_indexed else self._rows.ints()
        space.begin(self._rows, size)
        for row, lane in enumerate(self._active):
            address = base + (indices[lane] if is_indexed else lane * stride)
            if address >= 0:
                space.request.addresses.append(address)
                space.request.offsets.append(row * size)
            elif is_load(op):
                space.read_private(address, self._rows[row * size :][:size])
            else:
                space.write_private(address, self._rows[row * size :][:size])
        return Stop.NONE if not space.request.addresses else Stop.GATHER if is_load(op) else Stop.SCATTER

    def finish(self, op: Op) -> None:
        if is_load(op):
            self._unit.mark_results(op, self._space.request.is_skipped)
            if self._is_staged:
                self._stage(op)

    @outline
    def _stage(self, op: Op) -> None:
        size, loads = op.d.size, is_load(op)
        for segment in range(op.segments):
            registers = self._unit.bytes_from(op.vd + segment * op.d.registers)
            for row, lane in enumerate(self._active):
                staged, own = self._rows[(row * op.segments + segment) * size :][:size], registers[lane * size :][:size]
                copy(own if loads else staged, staged if loads else own)

    def _follow_skipped(self, op: Op, address: int) -> bool:
        """Notes whether a store's data was computed. Returns whether the access can be made."""
        unit, space = self._unit, self._space
        if unit.is_skipped(op.vs2, op.a.bits):
            raise Steered("an address")
        if op.is_masked and unit.is_skipped(0, unit.csrs.vl):
            size = op.d.bits // 8 * op.segments
            if op.effect != Addressing.CONTIGUOUS or not space.is_local(address, size) or space.touched is not None:
                raise Steered("a mask")
            space.request.is_skipped = True  # whichever lanes it takes, it takes as long, and cannot fault
            if not is_load(op):
                space.local.mark(address - LOCAL_BASE, size, True)
            return False
        for segment in range(0 if is_load(op) else op.segments):
            space.request.is_skipped |= unit.is_skipped(op.vd + segment * op.d.registers, (op.d.bits + 7) & -8)
        return True
