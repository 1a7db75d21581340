"""An encoder, a system for one core, and a way to run the same code on QEMU."""

import math
import shutil
import struct
import subprocess

import pytest

from mtiac.sim.riscv import port
from mtiac.sim.riscv.core import Core
from mtiac.sim.riscv.instruction import FIELDS
from mtiac.sim.riscv.isa import INSTRUCTIONS
from mtiac.sim.riscv.program import Program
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


class System:
    """Serves one core. Global memory starts at GLOBAL_BASE, and every wait takes LATENCY cycles."""

    def __init__(self, code, *arguments, local=bytes(4096), memory=b"", stack=None, program=None, **options):
        self.local, self.memory = bytearray(local), bytearray(memory)
        self.requests, self.writes, self.accesses, self.blocks = [], [], [], False
        self.program = program or Program(default_machine(), code if isinstance(code, bytes) else image(code))
        self.core = Core(self.program, self, self.local, b"launched", **{"vector": True} | options)
        self.core.start(CODE_BASE, stack or range(LOCAL_BASE, LOCAL_BASE + 256), arguments)

    def write_control(self, *write):
        self.writes.append(write)
        return self.blocks

    def access_local(self, *access):
        self.accesses.append(access)

    def run(self):
        while (stop := self.core.run(math.inf)) is not port.Stop.FINISHED:
            self.requests.append(stop)
            self.core.resume(self._serve(stop), self.core.time + LATENCY)
        return self.core

    def _bytes(self, address, size):
        assert 0 <= address - GLOBAL_BASE <= len(self.memory) - size
        return memoryview(self.memory)[address - GLOBAL_BASE :][:size]

    def _serve(self, request):
        match request:
            case port.ReadControl():
                return LOCAL_BASE + request.control
            case port.Load():
                return bytes(self._bytes(request.address, request.size))
            case port.Store():
                self._bytes(request.address, len(request.data))[:] = request.data
            case port.Gather():
                return b"".join(self._bytes(address, request.size) for address in request.addresses.tolist())
            case port.Scatter(size=size):
                for lane, address in enumerate(request.addresses.tolist()):
                    self._bytes(address, size)[:] = request.data[lane * size : (lane + 1) * size]
            case port.Atomic():
                old = bytes(self._bytes(request.address, request.size))
                self._bytes(request.address, request.size)[:] = request.update(old) or old
                return old


def run_on_cores(code, data, place):
    """Calls the code with the data's address in a0, and gives the data back."""
    anywhere = range(-(2**63), 2**63 - 1)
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
