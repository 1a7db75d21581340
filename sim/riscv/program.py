"""An ELF's code, and its translation into Python, which all cores and launches share."""

import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from mtiac.sim.riscv.address_space import Suspending
from mtiac.sim.riscv.blocks import NAMES, BlockWriter
from mtiac.sim.riscv.counters import counters
from mtiac.sim.riscv.instruction import Csr, Decoded
from mtiac.sim.riscv.isa import OPCODE_BITS, decode
from mtiac.sim.riscv.port import Fault
from mtiac.sim.riscv.regions import Block, find_blocks, region_source
from mtiac.sim.riscv.scalar_table import SYSTEM
from mtiac.sim.riscv.vector_site import VectorSite
from mtiac.sim.riscv.vector_unit import VectorUnit
from mtiac.target.machine import Machine
from mtiac.target.registers import CODE_BASE

Entry = Callable[[Any], Suspending[tuple[int, int]]]  # takes the core; see `regions`


class Program:
    """`image` is mapped at CODE_BASE. With `single_step`, `core.run(core.time)` runs just one instruction."""

    def __init__(self, machine: Machine, image: bytes, single_step: bool = False) -> None:
        self.machine, self.image = machine, bytes(image)
        words = struct.unpack_from(f"<{len(image) // 4}I", image)
        self._code = {CODE_BASE + 4 * place: word for place, word in enumerate(words)}
        self._single_step = single_step
        self.reads_flags = any(_reads_flags(word) for word in words if word & OPCODE_BITS == SYSTEM)
        self.vector_unit = VectorUnit(machine, self.reads_flags)
        self._entries: dict[bool, dict[int, Entry]] = {False: {}, True: {}}
        self._names = dict(NAMES)
        self.counters = cache(partial(counters, self._code))

    def entry(self, pc: int, has_vector: bool, came_from: int) -> Entry:
        entries = self._entries[has_vector]
        if pc not in entries:
            if pc not in self._code:
                raise Fault(f"control passes to {pc % 2**64:#x}, where there is no instruction", came_from)
            blocks = [Block(pc, [self._code[pc]])] if self._single_step else find_blocks(pc, self._code, entries)
            new_writer = partial(BlockWriter, self.machine, has_vector, vector_site=self._vector_site)
            source = region_source(blocks, new_writer, loops=not self._single_step)
            exec(compile(source, f"<code at {pc % 2**64:#x}>", "exec"), self._names)
            for number, block in enumerate(blocks):
                entries[block.start] = partial(self._names["region"], at=number)
        return entries[pc]

    def _vector_site(self, decoded: Decoded, word: int, pc: int) -> str:
        name = f"site_{pc - CODE_BASE:x}"
        self._names.setdefault(name, VectorSite(self.vector_unit, decoded, word, pc))
        return name


def _reads_flags(word: int) -> bool:
    decoded = decode(word)
    return bool(decoded and decoded.fields.get("csr") in (Csr.FFLAGS, Csr.FCSR) and decoded.fields["rd"])
