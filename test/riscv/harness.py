"""An encoder, a system for one core, and a way to run the same code on QEMU."""

import math
import shutil
import struct
import subprocess
from dataclasses import replace

import pytest

from mtiac.sim import engine
from mtiac.sim.native.bridge import Heap
from mtiac.sim.native.language import Refusal
from mtiac.sim.riscv.core import new_core
from mtiac.sim.riscv.instruction import FIELDS
from mtiac.sim.riscv.isa import INSTRUCTIONS
from mtiac.sim.riscv.port import Stop
from mtiac.target.machine import default_machine
from mtiac.target.registers import CODE_BASE, LOCAL_BASE

BY_NAME = {instruction.name: instruction for instruction in INSTRUCTIONS}
GLOBAL_BASE = 0x4000_0000
LATENCY = 100
RA, SP, A0, A1, A2, A3 = 1, 2, 10, 11, 12, 13


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def encode(name, *operands, **fields):
    """Operands go in the assembler's order. `vm` defaults to unmasked and `rm` to dynamic."""
    instruction = BY_NAME[name]
    fields = {"vm": 1, "rm": 7, "order": 0} | dict(zip(instruction.fields, operands, strict=False)) | fields
    word = instruction.match
    for field in instruction.fields:
        for place, width, shift in FIELDS[field].pieces:
            word |= (fields[field] >> shift & (1 << width) - 1) << place
    return word


RETURN = encode("jalr", 0, 0, RA)


def vtype(bits, group):
    return int(math.log2(bits // 8)) << 3 | int(math.log2(group)) & 7


def image(words):
    return struct.pack(f"<{len(words)}I", *words)


class Fault(Exception):
    def __init__(self, refusal, pc):
        super().__init__(str(refusal))
        self.pc = pc


class System:
    """Serves one core. Global memory starts at GLOBAL_BASE, and every wait takes LATENCY cycles.

    Requests are noted as their kind, time and pc, then the control register or the addresses and their size.
    """

    def __init__(self, code, *arguments, local=bytes(4096), memory=b"", stack=None, on=None, beside=None, **options):
        self.memory, self.requests, self.writes, self.blocks = bytearray(memory), [], [], False
        options = {"vector": True, "checked": False, "single_step": False} | options
        on = on or default_machine()
        on = replace(on, local=replace(on.local, bytes=len(local)))
        self.heap = beside.heap if beside else Heap(engine.library())
        code, program = code if isinstance(code, bytes) else image(code), beside and beside.core.program
        self.core = self.heap.call(new_core, on, code, b"launched", program, tuple(options.values()))
        self.local = self.core.space.local.look_at(0, len(local))
        self.local[:] = local
        self.core.start(CODE_BASE, stack or (LOCAL_BASE, LOCAL_BASE + 256), arguments, 0)

    @property
    def accesses(self):
        return self.core.space.touched

    @property
    def v(self):
        return bytes(self.core.vector.registers)

    def advance(self, limit=math.inf):
        """Runs to the next stop, but for a write to a control register that does not block."""
        core = self.core
        try:
            while (stop := core.run(limit)) is Stop.WRITE_CONTROL:
                request = core.request
                self.writes.append((request.control, request.value, request.time, request.pc))
                if self.blocks:
                    return Stop.BLOCKED
        except Refusal as refusal:
            raise Fault(refusal, core.pc) from None
        return stop

    def run(self):
        while (stop := self.advance()) is not Stop.FINISHED:
            self.core.resume(self._serve(stop, self.core.request), self.core.time + LATENCY)
        return self.core

    def _serve(self, kind, request):
        if kind is Stop.READ_CONTROL:
            self.requests.append((kind, request.time, request.pc, request.control))
            return LOCAL_BASE + request.control
        size, data, old = request.size, request.data, 0
        self.requests.append((kind, request.time, request.pc, request.addresses, size))
        for address, offset in zip(request.addresses, request.offsets, strict=True):
            assert 0 <= address - GLOBAL_BASE <= len(self.memory) - size
            place = memoryview(self.memory)[address - GLOBAL_BASE :][:size]
            if kind in (Stop.LOAD, Stop.GATHER):
                data[offset : offset + size] = place
            elif kind in (Stop.STORE, Stop.SCATTER):
                place[:] = data[offset : offset + size]
            else:
                writes, new, _ = self.core.update(old := int.from_bytes(place, "little", signed=True), False)
                if writes:
                    place[:] = new.to_bytes(8, "little", signed=True)[:size]
        return old


def run_on_cores(code, data, place):
    """Calls the code with the data's address in a0, and gives the data back."""
    anywhere = (-(2**63), 2**63 - 1)
    if place == "global":
        system = System(code, GLOBAL_BASE, memory=data, stack=anywhere)
    else:
        system = System(code, LOCAL_BASE, local=data, stack=anywhere, checked=place == "checked")
    system.run()
    return bytes(system.memory or system.local)


def run_on_qemu(code, data, folder):
    """Likewise. The code starts on a page of its own."""
    start, page, a7 = 0x10000, 4096, 17
    data = data.ljust(-(-len(data) // page) * page, b"\0")
    code = image(code).ljust(-(-len(code) * 4 // page) * page, b"\0")
    stub = [encode("lui", A0, GLOBAL_BASE >> 12), encode("jal", RA, page - 256 - 4)]
    stub += [encode("addi", A0, 0, 1), encode("lui", A1, GLOBAL_BASE >> 12), encode("lui", A2, len(data) >> 12)]
    stub += [encode("addi", a7, 0, 64), encode("ecall")]  # write
    stub += [encode("addi", A0, 0, 0), encode("addi", a7, 0, 93), encode("ecall")]  # exit
    text = page + len(code)
    header = struct.pack("<7s9xHHIQQQIHHH6x", b"\x7fELF\2\1\1", 2, 243, 1, start + 256, 64, 0, 4, 64, 56, 2)
    header += struct.pack("<IIQQQQQQ", 1, 5, 0, start, start, text, text, page)
    header += struct.pack("<IIQQQQQQ", 1, 6, text, GLOBAL_BASE, GLOBAL_BASE, len(data), len(data), page)
    elf = folder / "program.elf"
    elf.write_bytes((header.ljust(256, b"\0") + image(stub)).ljust(page, b"\0") + code + data)
    elf.chmod(0o755)
    with (folder / "memory").open("wb") as output:
        command = ["qemu-riscv64", "-cpu", "rv64,v=true,vlen=512,vext_spec=v1.0,Zfh=true", elf]
        subprocess.run(command, stdout=output, check=True, cwd=folder)
    return (folder / "memory").read_bytes()
