"""Translates a basic block into lines of Python, folding constants and summing cycles as it goes.

The lines run inside the function that `regions` builds, which sets up their variables: `x1` to `x31` and the list `f`
are registers, `config` is vtype and vl, `t` is the time, `retired` and `busy` count instructions and vector cycles.
"""

import re
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from mtiac.sim.riscv import csrs, fpu, integers
from mtiac.sim.riscv.address_space import register_number
from mtiac.sim.riscv.instruction import (
    CSR_NAMES,
    DYNAMIC_ROUNDING,
    ROUNDING_NAMES,
    WORD,
    Cost,
    Csr,
    Decoded,
    IllegalInstruction,
    Instruction,
    Kind,
)
from mtiac.sim.riscv.isa import decode, disassemble
from mtiac.sim.riscv.port import Fault, ReadControl, Stop
from mtiac.target.machine import Machine
from mtiac.target.registers import FIRST_CONTROL, LOCAL_BASE

STACK_POINTER = 2
VECTOR_KINDS = (Kind.CONFIGURE, Kind.VECTOR, Kind.VECTOR_MEMORY)
_CUT = re.compile(r"(wrap|word)\(((?:[^()]|\([^()]*\))*)\)")  # one call around the whole effect
_UNIMP = 0xC0001073  # a write to a read-only CSR, which is how LLVM traps
_SIGNED_BITS = {"wrap": 63, "word": 31}

# The global names of translated code.
NAMES: dict[str, Any] = {
    **{name: getattr(integers, name) for name in ("wrap", "word", "quotient", "remainder")},
    **{name: getattr(fpu, name) for name in "HSD"},
    **{f"layout_{code}": struct.Struct("<" + code) for code in "bhiqBHIQ"},
    **{f"unpack_{code}": struct.Struct("<" + code).unpack_from for code in "bhiqBHIQ"},
    **{f"pack_{code}": struct.Struct("<" + code).pack_into for code in "BHIqQ"},
    **{stop.name: stop for stop in Stop},
    "ONES": integers.ONES,
    "configure": csrs.configure,
    "Fault": Fault,
    "ReadControl": ReadControl,
}


def indent(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


@cache
def _folder(instruction: Instruction) -> Callable[..., int] | None:
    """The effect as a function of pc and the operands, if it depends on integers alone."""
    if any(name in ("fd", "fs1") for name in instruction.fields):
        return None
    parameters = ", ".join(instruction.fields)
    folder: Callable[..., int] = eval(f"lambda pc, {parameters}: {instruction.effect}", dict(vars(integers)))
    return folder


@cache
def _template(effect: str, fields: tuple[str, ...]) -> str:
    effect = effect.replace("ONES", hex(integers.ONES))
    return WORD.sub(lambda found: f"{{{found[0]}}}" if found[0] in (*fields, "pc") else found[0], effect)


class BlockWriter:
    """`go_to` gives the lines that pass control to an address; `vector_site` names a vector instruction's cache."""

    def __init__(
        self,
        machine: Machine,
        has_vector: bool,
        go_to: Callable[[int], list[str]],
        vector_site: Callable[[Decoded, int, int], str],
    ) -> None:
        self.lines: list[str] = []
        self._machine, self._timing, self._has_vector = machine, machine.core, has_vector
        self._go_to, self._vector_site = go_to, vector_site
        self._known = {0: 0}  # registers that hold constants
        self._cycles = self._retired = 0  # not yet added to `t` and `retired`
        self._pc = self._word = 0

    def write(self, start: int, words: list[int]) -> list[str]:
        """Only the last of the words may branch or jump."""
        for place, self._word in enumerate(words):
            self._pc = start + 4 * place
            try:
                decoded = self._decode()
            except IllegalInstruction as reason:
                message = f"cannot run `{disassemble(self._word, self._pc)}`: {reason}"
                return [*self.lines, *self._settle(), f"raise Fault({message!r}, {self._pc})"]
            self._retired += 1
            getattr(self, "_" + decoded.instruction.kind.name.lower())(decoded)
            if decoded.instruction.kind in (Kind.BRANCH, Kind.JUMP):
                return self.lines
        return [*self.lines, *self._settle(), *self._go_to(self._pc + 4)]

    def _decode(self) -> Decoded:
        if not (decoded := decode(self._word)) or decoded.fields.get("rm", 0) not in ROUNDING_NAMES:
            raise IllegalInstruction("it is not an instruction of these cores")
        kind, csr = decoded.instruction.kind, decoded.fields.get("csr", Csr.FCSR)
        if kind is Kind.TRAP or self._word == _UNIMP:
            raise IllegalInstruction("it is a trap")
        if csr not in CSR_NAMES or (csr >= Csr.VL and self._writes_csr(decoded)):
            raise IllegalInstruction("that CSR is absent or read-only")
        if not self._has_vector and (kind in VECTOR_KINDS or csr >= Csr.VSTART):
            raise IllegalInstruction("this core has no vector unit")
        return decoded

    # One method for each Kind.

    def _compute(self, decoded: Decoded) -> None:
        instruction, fields = decoded.instruction, decoded.fields
        divides = instruction.cost is Cost.DIVIDE
        self._cycles += self._timing.divide_cycles if divides else self._timing.instruction_cycles
        if (value := self._fold(decoded)) is not None:
            self._assign(fields, str(value), value)
        elif instruction.name == "addi" and not fields["imm"]:
            self._assign(fields, self._x(fields["rs1"]))
        elif (cut := _CUT.fullmatch(instruction.effect)) and fields["rd"]:
            # Overflow is rare, and testing for it is cheaper than a call.
            rd, (outer, inner) = f"x{fields['rd']}", cut.groups()
            self.lines += [f"{rd} = {self._expand(decoded, inner)}"]
            self.lines += [f"if {rd}.bit_length() > {_SIGNED_BITS[outer]}: {rd} = {outer}({rd})"]
            self._changed(fields["rd"])
        else:
            self._assign(fields, self._expand(decoded))

    def _load(self, decoded: Decoded) -> None:
        fields, code = decoded.fields, decoded.instruction.types
        number = self._register_at(fields["rs1"], fields["imm"], code)
        if number is not None and number >= FIRST_CONTROL:
            self._catch_up()
            self.lines += [f"t = yield ReadControl(t, {self._pc}, {number - FIRST_CONTROL}), t, {self._pc}"]
            self._assign(fields, "wrap(space.answer)")
            return
        self.lines += [self._if_local(fields["rs1"], fields["imm"], code) + f"value, = unpack_{code}(local, o)"]
        self._access("else: value, t = yield from space.load", f"o + {LOCAL_BASE}, layout_{code}")
        self._assign(fields, self._expand(decoded))

    def _store(self, decoded: Decoded) -> None:
        fields, code, value = decoded.fields, decoded.instruction.types, self._expand(decoded)
        if (number := self._register_at(fields["rs1"], fields["offset"], code)) is None:
            self.lines += [self._if_local(fields["rs1"], fields["offset"], code) + f"pack_{code}(local, o, {value})"]
            self._access("else: t = yield from space.store", f"o + {LOCAL_BASE}, layout_{code}.pack({value})")
        elif number < FIRST_CONTROL:
            self._cycles += self._timing.instruction_cycles
            self.lines += [f"contexts[{number}] = {value}"]
        else:
            self._catch_up()
            blocked = f"write_control({number - FIRST_CONTROL}, {value}, t, {self._pc})"
            self.lines += [f"if {blocked}: t = yield BLOCKED, t, {self._pc + 4}"]

    def _atomic(self, decoded: Decoded) -> None:
        self._indivisible(decoded, "atomic", f"lambda old, rs2={self._cut(decoded)}: {decoded.instruction.effect}")

    def _reserve(self, decoded: Decoded) -> None:
        self._indivisible(decoded, "reserve")

    def _conditional(self, decoded: Decoded) -> None:
        self._indivisible(decoded, "store_conditional", self._cut(decoded))

    def _branch(self, decoded: Decoded) -> None:
        self.lines += [f"if {self._expand(decoded)}:"]
        self.lines += indent(self._settle(self._timing.taken_branch_cycles))
        self.lines += indent(self._go_to(self._pc + decoded.fields["near"]))
        self.lines += ["else:", *indent(self._settle(self._timing.instruction_cycles) + self._go_to(self._pc + 4))]

    def _jump(self, decoded: Decoded) -> None:
        fields = decoded.fields
        if "far" in fields:
            leave = self._go_to(self._pc + fields["far"])
        else:
            self.lines += [f"target = {self._expand(decoded)}"]
            leave = [f"return target, {self._pc}"]
        self._assign(fields, str(self._pc + 4), self._pc + 4)
        self.lines += [*self._settle(self._timing.taken_branch_cycles), *leave]

    def _csr(self, decoded: Decoded) -> None:
        self._cycles += self._timing.instruction_cycles
        self.lines += [f"old = csrs.read({decoded.fields['csr']}, config)"]
        if self._writes_csr(decoded):
            self.lines += [f"csrs.write({decoded.fields['csr']}, {self._expand(decoded)}, {self._pc})"]
        self._assign(decoded.fields, "old")

    def _fence(self, _: Decoded) -> None:
        self._cycles += self._timing.instruction_cycles

    def _configure(self, decoded: Decoded) -> None:
        self._cycles += self._timing.instruction_cycles
        fields, register_bytes = decoded.fields, self._machine.vector.register_bytes
        wanted = self._expand(decoded)
        if fields.get("rs1") == 0:
            wanted = "-1" if fields["rd"] else f"config & {csrs.VL_MASK}"
        vtype = fields.get("vtype", fields.get("ivtype"))
        if vtype is not None and (most := csrs.max_length(vtype, register_bytes)):
            self.lines += [f"vl = {wanted}", f"if not 0 <= vl < {most}: vl = {most}"]
            self.lines += [f"config = {vtype << csrs.VL_BITS} + vl"]
        else:
            chosen = self._x(fields["rs2"]) if vtype is None else vtype
            self.lines += [f"config = configure({chosen}, {wanted}, {register_bytes})", f"vl = config & {csrs.VL_MASK}"]
        self._assign(fields, "vl")

    def _vector(self, decoded: Decoded) -> None:
        fields = decoded.fields
        call = f"run(f[{fields['fs1']}])" if "fs1" in fields else f"run({self._x(fields.get('rs1', 0))})"
        self.lines += [f"run, cycles = {self._vector_site(decoded, self._word, self._pc)}[config]"]
        self.lines += ["t += cycles; busy += cycles"]
        if "vd" in fields:
            self.lines += [call]
        else:
            self._assign(fields, call)

    def _vector_memory(self, decoded: Decoded) -> None:
        operands = f"{self._x(decoded.fields['rs1'])}, {self._x(decoded.fields.get('rs2', 0))}"
        general = f"general(space, {operands}, {self._now}, {self._pc})"
        self.lines += [f"direct, general, cycles = {self._vector_site(decoded, self._word, self._pc)}[config]"]
        self.lines += ["t += cycles; busy += cycles"]
        self.lines += [f"if not direct(local, {operands}): t = (yield from {general}) - {self._cycles}"]

    # Operands.

    def _x(self, number: int) -> str:
        return f"({self._known[number]})" if number in self._known else f"x{number}"

    def _cut(self, decoded: Decoded) -> str:
        rs2 = self._x(decoded.fields["rs2"])
        return f"word({rs2})" if decoded.instruction.types == "i" else rs2

    def _expand(self, decoded: Decoded, effect: str = "") -> str:
        """The effect, or a part of it, with this instruction's operands filled in."""
        texts = {}
        for name, value in decoded.fields.items():
            if name in ("rs1", "rs2"):
                texts[name] = self._x(value)
            elif name in ("fs1", "fs2", "fs3"):
                texts[name] = f"f[{value}]"
            else:
                texts[name] = "fpu.frm" if name == "rm" and value == DYNAMIC_ROUNDING else str(value)
        return _template(effect or decoded.instruction.effect, decoded.instruction.fields).format(pc=self._pc, **texts)

    def _fold(self, decoded: Decoded) -> int | None:
        values = [self._known.get(value) if name in ("rs1", "rs2") else value for name, value in decoded.fields.items()]
        folder = _folder(decoded.instruction)
        return folder(self._pc, *values) if folder and None not in values else None

    def _assign(self, fields: dict[str, int], expression: str, constant: int | None = None) -> None:
        if "fd" in fields:
            self.lines += [f"f[{fields['fd']}] = {expression}"]
        elif fields["rd"]:
            self.lines += [f"x{fields['rd']} = {expression}"]
            self._changed(fields["rd"])
            if constant is not None:
                self._known[fields["rd"]] = constant
        elif constant is None:
            self.lines += [expression]  # it may still raise flags

    def _changed(self, number: int) -> None:
        self._known.pop(number, None)
        if number == STACK_POINTER:
            self.lines += [f"if not stack.start <= x2 <= stack.stop: raise core.stack_fault(x2, {self._pc})"]

    @staticmethod
    def _writes_csr(decoded: Decoded) -> bool:
        return "old" not in decoded.instruction.effect or any(decoded.fields.get(name) for name in ("rs1", "uimm"))

    # Memory and time.

    def _register_at(self, base: int, offset: int, code: str) -> int | None:
        """The number of the CP's register that an integer access is known to reach."""
        return register_number(self._known[base] + offset, 8) if code == "q" and base in self._known else None

    def _if_local(self, base: int, offset: int, code: str) -> str:
        return f"if 0 <= (o := {self._x(base)} + {offset - LOCAL_BASE}) <= last{struct.calcsize(code)}: "

    def _access(self, call: str, arguments: str) -> None:
        """Counts a local access, and calls the address space, which knows better and returns the true time."""
        start = self._now
        self._cycles += self._timing.local_access_cycles
        self.lines += [f"{call}({arguments}, {start}, {self._pc}); t -= {self._cycles}"]

    def _indivisible(self, decoded: Decoded, method: str, *arguments: str) -> None:
        place = f"{self._x(decoded.fields['rs1'])}, {struct.calcsize(decoded.instruction.types)}"
        self._access(f"value, t = yield from space.{method}", ", ".join((place, *arguments)))
        self._assign(decoded.fields, "value")

    @property
    def _now(self) -> str:
        return f"t + {self._cycles}"

    def _catch_up(self) -> None:
        """Brings `t` to the end of an instruction that the system sees, so that no later fault seems to precede it."""
        self.lines += [f"t += {self._cycles + self._timing.instruction_cycles}"]
        self._cycles = 0

    def _settle(self, more_cycles: int = 0) -> list[str]:
        return [f"t += {self._cycles + more_cycles}; retired += {self._retired}"]
