"""Seeded random cases. A case is a record of every register and some memory, and a few instructions to run on it."""

import re
from dataclasses import dataclass

import numpy as np

from mtiac.sim.riscv.instruction import FIELDS, Cost, Csr, Kind
from mtiac.sim.riscv.isa import INSTRUCTIONS

from .harness import A0, RA, RETURN, encode, vtype

RECORD = np.dtype(
    [("x", "<u8", 32), ("f", "<u8", 32), ("csrs", "<u8", 4), ("v", "u1", (32, 64)), ("memory", "u1", 1504)]
)
MIDDLE = RECORD.fields["memory"][1] + 504  # accesses reach up to 500 bytes below it and 1000 above
POINTER, FUEL, CALLER = 31, 30, 29  # registers that cases leave alone, as they do ra
FREE = [0, *range(2, 29)]
STRAIGHT = [each for each in INSTRUCTIONS if each.kind is Kind.COMPUTE and each.name != "auipc"]
BRANCHES = [each for each in INSTRUCTIONS if each.kind is Kind.BRANCH]


@dataclass
class Case:
    record: np.ndarray
    words: list


def program(cases, read_flags):
    """Loads each record into the registers, runs its case, and saves the registers over it."""
    status = Csr.FCSR if read_flags else Csr.FRM
    restore = [encode("ld", 5, 512, POINTER), encode("csrrw", 0, Csr.FCSR, 5)]
    restore += [encode("ld", 5, 520, POINTER), encode("csrrw", 0, Csr.VCSR, 5)]
    restore += [encode("ld", 5, 528, POINTER), encode("ld", 6, 536, POINTER), encode("vsetvl", 0, 5, 6)]
    save = [encode("sd", x, 8 * x, POINTER) for x in FREE] + [encode("fsd", f, 256 + 8 * f, POINTER) for f in range(32)]
    for place, csr in enumerate((status, Csr.VCSR, Csr.VL, Csr.VTYPE)):
        save += [encode("csrrs", 5, csr, 0), encode("sd", 5, 512 + 8 * place, POINTER)]
    for words, name in ((restore, "vl8re8.v"), (save, "vs8r.v")):
        words += [encode("addi", 5, POINTER, 32)]
        for v in range(0, 32, 8):
            words += [encode("addi", 5, 5, 512), encode(name, v, 5)]
    restore += [encode("ld", x, 8 * x, POINTER) for x in FREE] + [
        encode("fld", f, 256 + 8 * f, POINTER) for f in range(32)
    ]
    restore += [RETURN]
    save += [encode("lui", 5, 1), encode("add", POINTER, POINTER, 5), RETURN]
    code = [encode("jal", 0, 4 * (1 + len(restore) + len(save))), *restore, *save]
    code += [encode("addi", POINTER, A0, 0), encode("addi", CALLER, RA, 0)]
    for case in cases:
        while len(code) % 1024 > 1020:  # keep the two instructions of `_vector` on one page
            code += [encode("addi", 0, 0, 0)]
        code += [encode("jal", RA, 4 * (1 - len(code))), *case.words]
        code += [encode("jal", RA, 4 * (1 + len(restore) - len(code)))]
    return [*code, encode("jalr", 0, 0, CALLER)]


class Maker:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.pools = {(size, floats): self._pools(size, floats) for size in (1, 2, 4, 8) for floats in (False, True)}

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def _pools(self, size, floats):
        """Bit patterns: ordinary values, corner cases, any at all, and a mixture."""
        count, bits, unsigned = 4096, 8 * size, f"<u{size}"
        anything = np.frombuffer(self.random.bytes(count * size), unsigned)
        if floats and size > 1:
            info, signs = np.finfo(f"<f{size}"), self.random.choice([1, -1], count)
            ordinary = (self.random.normal(size=count) * 10).astype(info.dtype).view(unsigned)
            edges = [0, 0, 0.5, 1, 1.5, 2.5, info.eps / 2, info.tiny, info.tiny**0.5, info.max, np.inf, np.inf, np.nan]
            edges += [2.0**power for power in (7, 8, 15, 16, 31, 32, 63, 64) if power < info.maxexp]
            corners = (self.random.choice(np.array(edges, float), count) * signs).astype(info.dtype).view(unsigned)
        else:
            ordinary = self.random.integers(-3, 70, count).astype(unsigned)
            corners = self.random.choice(
                np.array([0, 2 ** (bits - 1), 2 ** (bits // 2), 2 ** (bits // 2 - 1)], unsigned), count
            )
        corners = corners + self.random.choice([0, 0, 0, 1, -1], count).astype(unsigned)
        return ordinary, corners, anything, self.random.permutation(np.concatenate((ordinary, corners, anything)))

    def values(self, size, floats, count):
        pool = self.pools[size, floats][self.flavour]
        return pool[self.random.integers(len(pool), size=count)]

    def _record(self, float_size):
        self.flavour = self.pick([0, 1, 1, 2, 3, 3])
        record = np.frombuffer(bytearray(self.random.bytes(RECORD.itemsize)), RECORD).reshape(())
        record["x"] = self.values(8, False, 32)
        box = 2**64 - 2 ** (8 * float_size) if self.random.random() < 0.95 else 0
        record["f"] = self.values(float_size, True, 32).astype("<u8") | box
        record["csrs"] = self.pick([0, 0, 0, 1, 2, 3, 4]) << 5, self.pick([0, 2, 4, 6]), 5, vtype(16, 2)
        return record

    def fields(self, instruction):
        fields = {name: FIELDS[name].extract(int(self.random.integers(2**32))) for name in instruction.fields}
        fields |= {name: self.pick(FREE) for name in fields if name in ("rd", "rs1", "rs2")}
        return fields | {"rm": self.pick([7, 7, 7, 0, 1, 2, 3, 4])}

    def case(self, instruction):
        fields, name = self.fields(instruction), instruction.name
        if instruction.kind in (Kind.VECTOR, Kind.VECTOR_MEMORY):
            return self._vector(instruction, fields)
        formats = [part for part in name.split(".")[1:] if part in "hsd"]
        record = self._record({"h": 2, "s": 4, "d": 8}[formats[-1] if formats else "s"])
        if name.startswith("f") and "fs3" in fields and self.flavour == 0:  # cancel most of the product
            product = encode("fmul" + name[-2:], fields["fs3"], fields["fs1"], fields["fs2"])
            return Case(record, [product, encode(name, **fields)])
        make = getattr(self, "_" + instruction.kind.name.lower(), self._plain)
        return Case(record, make(name, fields, record))

    def _plain(self, name, fields, _):
        if name == "auipc":  # the two runs are at different addresses, so keep only a difference
            return [encode(name, **fields), encode(name, FUEL, 0), encode("sub", fields["rd"], fields["rd"], FUEL)]
        return [encode(name, **fields)]

    def _branch(self, name, fields, _):
        return [encode(name, **fields | {"near": 8}), encode("xori", 5, 5, 1)]

    def _jump(self, name, fields, _):
        jump = encode(name, **fields | {"far": 8, "rs1": FUEL, "imm": self.pick([12, 13])})
        return [
            encode("auipc", FUEL, 0),
            jump,
            encode("xori", 5, 5, 1),
            encode("sub", fields["rd"], fields["rd"], FUEL),
        ]

    def _csr(self, name, fields, record):
        # The value stays a legal rounding mode. Only programs that read the flags anyway may do so here.
        csr = self.pick([Csr.FRM, Csr.VXRM, Csr.VXSAT, Csr.VCSR, Csr.FFLAGS, Csr.FCSR])
        value = self.pick([0, 1]) if csr == Csr.VXSAT else self.pick([0, 1, 2, 3])
        record["x"][fields.get("rs1", 0)], record["csrs"][0] = value, 0x25
        fields |= {"csr": csr, "uimm": value} | ({"rd": 0} if csr in (Csr.FFLAGS, Csr.FCSR) else {})
        return [encode(name, **fields), encode("csrrs", 6, self.pick([Csr.VLENB, Csr.VSTART]), 0)]

    def _configure(self, name, fields, record):
        chosen = int(self.random.integers(256)) & self.pick([0xFF, 0xDF, 0xDB])
        record["x"][fields.get("rs2", 0)] = chosen
        return [encode(name, **fields | {"vtype": chosen, "ivtype": chosen})]

    def _access(self, names, fields, record, aligned=False):
        base = fields["rs1"] = self.pick([x for x in FREE[1:] if x not in (fields.get("rd"), fields.get("rs2"))])
        offset = fields.get("imm", fields.get("offset", 0))
        record["x"][base] = MIDDLE - offset + (0 if aligned else self.pick([0, 0, 8, 3]))
        accesses = [encode(name, **fields) for name in names]
        return [encode("add", base, base, POINTER), *accesses, encode("sub", base, base, POINTER)]

    def _load(self, name, fields, record):
        return self._access([name], fields, record)

    _store = _load

    def _atomic(self, name, fields, record):
        return self._access([name], fields, record, aligned=True)

    def _conditional(self, name, fields, record):
        steps = self.pick([["lr", "sc"], ["lr", "sc", "sc"], ["lr", "amoxor", "sc"]])
        fields |= {"rs2": 5, "rd": 6}
        return self._access([step + name[-2:] for step in steps], fields, record, aligned=True)

    _reserve = _conditional

    def _vector(self, instruction, fields):
        types = instruction.types.split()
        accesses = instruction.kind is Kind.VECTOR_MEMORY
        segments = int(types.pop(0)) if accesses else 1
        names = ("vs3" if "vs3" in fields else "vd", "vs2", "vs1")
        while True:
            sew, group = self.pick([8, 16, 32, 64]), self.pick([1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8])
            shapes = [_shape(type, sew, group) for type in types]
            if sew <= 64 * group and all(shapes) and shapes[0][1] * segments <= 8:
                break
        most = int(512 * group / sew)
        vl = self.pick([0, 1, most, most, most, *self.random.integers(1, most + 1, 4).tolist()])
        record = self._record(max(sew // 8, 2))
        record["csrs"][2:] = vl, vtype(sew, group) | self.pick([0, 0x40, 0x80, 0xC0])

        uses_v0 = fields.get("vm") == 0 or instruction.operands.endswith("v0")
        banks = self.random.permutation([8, 16, 24] if uses_v0 else [0, 8, 16, 24]).tolist()
        for name, type, (size, registers) in zip(names, types, shapes, strict=False):
            if name in fields:
                bank, span = banks.pop(), registers * (segments if name == names[0] else 1)
                fields[name] = bank + self.pick(range(0, 9 - span, registers))
                record["v"][bank : bank + 8] = self.values(size, type[0] in "fr", 512 // size).view("u1").reshape(8, 64)
        if uses_v0 and self.random.random() < 0.4:
            record["v"][0] = np.packbits(np.arange(512) < self.pick([0, vl, vl // 2]), bitorder="little")
        if accesses:
            return Case(record, self._vector_access(instruction, fields, record, vl, shapes[1][0]))
        if instruction.cost is not Cost.BY_ELEMENT and types[1] != "m":
            self._overlap(fields, types, shapes, sew, group, uses_v0)
        # QEMU 7.2 aborts on a conversion with a fixed rounding mode, unless a dynamic one comes just before it.
        return Case(
            record, [encode("fcvt.d.w", (fields.get("fs1", 0) + 1) % 32, 0), encode(instruction.name, **fields)]
        )

    def _overlap(self, fields, types, shapes, sew, group, uses_v0):
        """Sometimes lets the destination share registers with a source, in the ways that are allowed."""
        if "vd" not in fields or self.random.random() < 0.6:
            return
        place = self.pick([1, 2])
        source = ("vd", "vs2", "vs1")[place]
        if types[0] == "m" and uses_v0:
            fields["vd"] = 0
        elif source in fields and "[0]" not in types[0]:
            if shapes[0][0] <= shapes[place][0]:
                fields["vd"] = fields[source]
            elif group * 8 * shapes[place][0] >= sew and not types[place].startswith(("s*2", "f*2")):
                fields[source] = fields["vd"] + shapes[0][1] - shapes[place][1]

    def _vector_access(self, instruction, fields, record, vl, index_size):
        if "rs2" in fields:
            record["x"][fields["rs2"]] = int(self.random.integers(-400, 900) / max(vl, 1)) % 2**64
        if "vs2" in fields:
            offsets = self.random.integers(0, 256, 512 // index_size).astype(f"<u{index_size}")
            bank = fields["vs2"] // 8 * 8
            record["v"][bank : bank + 8] = offsets.view("u1").reshape(8, 64)
        return self._access([instruction.name], fields, record)

    def tangle(self):
        """Arithmetic with branches both ways. Each backward one burns fuel, so that it ends."""
        few = [0, 5, 6, 7, 8, 9]
        steps = []
        for _ in range(40):
            instruction = self.pick(self.pick([BRANCHES, STRAIGHT[:24], STRAIGHT[:45], STRAIGHT]))
            fields = self.fields(instruction)
            fields |= {name: self.pick(few) for name in ("rd", "rs1", "rs2")}
            target = int(self.random.integers(41))
            if instruction.kind is not Kind.BRANCH:
                steps.append([encode(instruction.name, **fields), *[encode("addi", self.pick(few), 0, target - 9)] * 2])
            else:
                branch = encode(instruction.name, **fields | {"near": 12 * (target - len(steps)) - 8})
                steps.append([encode("addi", FUEL, FUEL, -1), encode("blt", FUEL, 0, 8), branch])
        return Case(self._record(4), [encode("addi", FUEL, 0, 60), *(word for step in steps for word in step)])


def _shape(type, sew, group):
    """An operand's element size and register count, or None if it has none under this vtype."""
    if type[0] in "mpx-w":
        return 1, int(type[1:] or 1)
    scale = re.sub(r"\[.\]", "", type[1:])
    bits = int(scale) if scale.isdigit() else eval(f"{sew}{scale}")
    registers = 1 if type.endswith("[0]") else group * bits / sew
    if (16 if type[0] in "fr" else 8) <= bits <= 64 and 1 / 8 <= registers <= 8:
        return int(bits) // 8, max(int(registers), 1)
    return None
