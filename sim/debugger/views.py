"""The state of a core and its PE, as lines of text."""

import linecache
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from mtiac.sim.chip.system import Pe, System
from mtiac.sim.debugger.stepping import Stepper
from mtiac.sim.debugger.values import TYPES, Mistake, address, elements
from mtiac.sim.image import Image
from mtiac.sim.processor.command import Access, Command, Stall
from mtiac.sim.processor.waits import Wait
from mtiac.sim.riscv.csrs import element_bytes
from mtiac.sim.riscv.decoding import FLOATS
from mtiac.sim.riscv.formats import H, S, box
from mtiac.sim.riscv.instruction import F_NAMES, X_NAMES
from mtiac.sim.riscv.isa import decode, disassemble
from mtiac.target.commands import Unit
from mtiac.target.registers import (
    CODE_BASE,
    CONTEXT_SLOTS,
    FORM,
    LOCAL_BASE,
    MAX_CONTEXTS,
    Control,
    Element,
    Register,
    Space,
    control_address,
    register_address,
)

Lines = Iterator[str]

_CP_NAMES = {control_address(control): control.name for control in Control} | {
    register_address(context, register): f"context {context} {register.name}"
    for context in range(MAX_CONTEXTS)
    for register in Register
}
_GROUPS = ("1", "2", "4", "8", "reserved", "1/8", "1/4", "1/2")  # LMUL, by the low bits of vtype


def place(image: Image, pc: int) -> str:
    position = image.position(pc)
    return f"{PurePath(position.file).name}:{position.line}" if position else address(pc)


def source_line(image: Image, pc: int) -> str:
    position = image.position(pc)
    text = linecache.getline(position.file, position.line).strip() if position else ""
    return f"{place(image, pc)}  {text}".rstrip() if position else "(no source line)"


def source(image: Image, pc: int, around: int) -> Lines:
    position = image.position(pc)
    if not position or not linecache.getline(position.file, position.line):
        raise Mistake(f"there is no source for {place(image, pc)}")
    for line in range(position.line - around, position.line + around + 1):
        if text := linecache.getline(position.file, line):
            yield f"{'=>' if line == position.line else '':2} {line:4}  {text.rstrip()}"


def instruction(image: Image, pc: int, marked: bool = True) -> str:
    word = int.from_bytes(image.code[pc - CODE_BASE :][:4], "little")
    fields = decoded.fields if (decoded := decode(word)) and decoded.instruction.name in ("ld", "sd") else {}
    name = _CP_NAMES.get(fields.get("offset", fields.get("imm", 0))) if fields.get("rs1") == 0 else None
    return f"{'=>' if marked else '':2} {address(pc)}  {disassemble(word, pc):32}{f'# {name}' if name else ''}".rstrip()


def disassembly(image: Image, start: int, count: int, pc: int) -> Lines:
    heading = None
    for at in range(start, min(start + 4 * count, CODE_BASE + len(image.code) - 3), 4):
        if heading != (heading := source_line(image, at)):
            yield heading
        yield instruction(image, at, at == pc)


def status(stepper: Stepper) -> str:
    driver = stepper.driver
    if not stepper.pc:
        return "has returned"
    if not driver.blocked:
        return "waits for its access to end" if stepper.under_way else "is running"
    if driver.controls.window.held:
        return "waits to issue, having too many commands outstanding"
    wait = driver.controls.wait
    if isinstance(wait, Wait):
        return f"waits at {wait.control.name} for {_obstacle(wait)}"
    return "waits at BARRIER for other PEs"


def _obstacle(access: Access) -> str:
    for pointer, target in reversed(access.needs):
        if pointer.lacks(target) > 0:
            return pointer.shortage(target)
    return "other PEs" if access.stall == Stall.PEERS else "earlier commands"


def x_register(stepper: Stepper, index: int) -> str:
    value = stepper.core.registers[index]
    return f"{f'x{index}':3} {X_NAMES[index]:4} {value % 2**64:#018x} {value}"


def f_register(stepper: Stepper, index: int) -> str:
    """A narrower float is stored under a run of ones, which tells its type."""
    bits = stepper.core.registers[FLOATS + index] % 2**64
    name = "fp16" if bits >= box(H) % 2**64 else "fp32" if bits >= box(S) % 2**64 else "fp64"
    value = np.frombuffer(bits.to_bytes(8, "little"), TYPES[name])[0]
    return f"{f'f{index}':3} {F_NAMES[index]:4} {bits:#018x} {value!s} ({name})"


def v_registers(stepper: Stepper, indices: range, dtype: np.dtype[Any] | None) -> Lines:
    """Without a type, the elements are bits of the width that is set."""
    core = stepper.core
    if not core.vector:
        raise Mistake(f"core {stepper.driver.number} has no vector registers; choose the other with `core`")
    data, vtype, size = bytes(core.vector.registers), core.csrs.vtype, core.csrs.register_bytes
    shape = f"{8 * element_bytes(vtype)}-bit elements, LMUL {_GROUPS[vtype & 7]}" if vtype >= 0 else "vtype not set"
    yield f"vl {core.csrs.vl}, {shape}"
    for index in indices:
        for offset, row in elements(data[index * size :][:size], dtype or TYPES[f"u{8 * element_bytes(vtype)}"]):
            yield f"{'' if offset else f'v{index}':3} {row}"


def context(stepper: Stepper, index: int, zeros: bool) -> Lines:
    for register in Register:
        if (value := stepper.core.contexts[index * CONTEXT_SLOTS + register]) or zeros:
            shown = _form(value) if register.name.endswith("FORM") else str(value)
            yield f"context {index} {register.name:12} {address(value) if register is Register.ADDRESS else shown}"


def _form(word: int) -> str:
    cb, space, element, flag, pitch = FORM.unpack(word)
    if space not in list(Space) or element not in list(Element):
        return f"{address(word)} (not a form)"
    if space == Space.NONE:
        return "NONE"
    where = Space(space).name + f" of CB {cb}" * (space in (Space.FRONT, Space.BACK))
    return f"{where}, {Element(element).name}, pitch {pitch}" + ", flag" * flag


def queues(image: Image, pe: Pe) -> Lines:
    for unit, engine in zip(Unit, pe.engines, strict=True):
        yield f"{unit.name.lower()}:{'' if engine.running or any(engine.queues) else ' idle'}"
        for command in engine.running:
            yield f"  {_command(image, command)}: running"
        for queue in engine.queues:
            for index, command in enumerate(queue):
                state = f"waits for {_obstacle(command)}" if command.waiting and not index else "queued"
                yield f"  {_command(image, command)}: {state}"


def _command(image: Image, command: Command) -> str:
    parts = [
        f"{operand.name} {'x'.join(map(str, operand.shape))} at {'bank byte ' * (operand.space == Space.BANKS)}{at:#x}"
        for operand, at in zip(command.plan.operands, command.offsets, strict=True)
        if operand.extent
    ]
    if command.transfer and (region := command.transfer.region):
        parts.append(f"{region.name}+{command.transfer.address - region.start}")
    return f"core {command.window.core} {command.plan.name} ({', '.join(parts)}) from {place(image, command.pc)}"


def buffers(pe: Pe) -> Lines:
    if not pe.cbs.fronts:
        raise Mistake(f"PE {pe.number} has not defined a CB")
    row = "{:>2} {:>8} {:>7} {:>8} {:>8} {:>7} {:>14} {:>12}".format
    yield row("CB", "start", "bytes", "read", "write", "filled", "pending pushes", "pending pops")
    for front in sorted(pe.cbs.fronts, key=lambda each: each.cb):
        cb, back = front.cb, front.other
        read, write = (hex(each.base + each.position % each.size) for each in (front, back))
        filled = back.position - front.position
        yield row(cb, hex(front.base), front.size, read, write, filled, len(back.pending), len(front.pending))


def memory(system: System, pe: Pe, start: int, size: int, dtype: np.dtype[Any]) -> Lines:
    """`start` is an offset in local memory, or a signed address there or in global memory."""
    local = pe.local.look_at(0, pe.local.bytes)
    if region := next((each for each in system.memory.regions if each.start <= start < each.stop), None):
        start, data, name = start - region.start, region.data, f"{region.name}+"
    else:
        start, data, name = start - LOCAL_BASE if start < 0 else start, local, ""
        if not 0 <= start < len(local):
            raise Mistake(f"that is in no argument, nor in the {len(local)} bytes of local memory")
    size = min(size, (len(data) - start) // dtype.itemsize * dtype.itemsize)
    if not size:
        raise Mistake("no whole element is left there")
    for offset, row in elements(bytes(data[start : start + size]), dtype):
        yield f"{name}{start + offset:#07x}  {row}"
