"""The host's room for working out a command's results. It is no part of the chip, and all PEs share one."""

from mtiac.sim.basics.words import fill, read_word
from mtiac.sim.memory.local import LocalMemory, bank_bytes
from mtiac.sim.native.language import PACK, Bytes, Record, Single, View, outline
from mtiac.sim.native.primitives import single_bits
from mtiac.sim.native.runtime import reserve
from mtiac.sim.processor.plan import Operand
from mtiac.sim.units.elements import widen
from mtiac.target.machine import Machine
from mtiac.target.registers import Element, Space

CHUNK = 1024  # elements of a row that are worked on at a time
DEPTH = 128  # likewise, of a product's K


class Source(Record):
    """Gives a source's elements a chunk at a time, as they were before the command wrote anything."""

    element: Element
    size: int
    data: Bytes
    _pitch: int
    _step: int  # zero if each row repeats its first element
    _copy: Bytes
    _bits: Bytes
    _values: View[Single]
    _widened: tuple[int, int]  # the offset and count of what `_values` holds

    def __init__(self, most_bytes: int) -> None:
        self._copy, self._bits, self._values = reserve(most_bytes + 8), reserve(4 * CHUNK), reserve(4 * CHUNK).singles()

    @outline
    def open(self, operand: Operand, local: LocalMemory, at: int, steps: tuple[int, int], is_in_the_way: bool) -> None:
        self.element, self.size, self._widened = operand.element, operand.size, (-1, 0)
        self._pitch, self._step = steps
        self.data = operand.bytes(local, at)
        if operand.space == Space.IMMEDIATE:
            self._copy.ints()[0] = at
            self.data = self._copy
        elif is_in_the_way:
            self._copy[: len(self.data)] = self.data
            self.data = self._copy

    @outline
    def bits(self, row: int, column: int, count: int) -> Bytes:
        data = self.data[row * self._pitch + column * self._step :]
        if self._step:
            return data[: count * self.size]
        fill(self._bits[: count * self.size], self.size, read_word(data[: self.size]))
        return self._bits[: count * self.size]

    @outline
    def values(self, row: int, column: int, count: int) -> View[Single]:
        offset, values = row * self._pitch + column * self._step, self._values[:count]
        if self._step and self.element == Element.FP32:
            return self.data[offset:].singles()[:count]
        if offset != self._widened[0] or count > self._widened[1]:
            self._widened = offset, count
            widen(values if self._step else values[:1], self.data[offset:], self.element)
            if not self._step:
                fill(values.u8(), 4, single_bits(values[0]))
        return values


class Bench(Record):
    sources: list[Source]
    values: View[Single]  # a chunk
    integers: View[int]  # two chunks
    bits: Bytes  # likewise
    left: View[Single]  # these three are a product's
    right: View[Single]
    product: View[Single]

    def __init__(self, machine: Machine) -> None:
        banks, side = machine.re.banks * bank_bytes(machine), machine.re.banks * machine.dpe.tile + 2 * PACK
        most = max(machine.local.bytes, banks)
        self.sources = [Source(most), Source(most), Source(most)]
        self.values, self.integers = reserve(4 * CHUNK).singles(), reserve(16 * CHUNK).ints()
        self.bits, self.product = reserve(8 * CHUNK), reserve(banks + 8 * PACK * side).singles()
        self.left, self.right = reserve(4 * DEPTH * side).singles(), reserve(4 * DEPTH * side).singles()
