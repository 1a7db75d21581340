"""V and Zvfh.

An effect gives lane `i` of the destination; `vector_unit` cuts it to size, applies the mask and keeps the tail. It
names `a` (vs2), `b` (vs1, or the scalar or immediate in its place), `d` (the old lane) and `v0`, all as 64-bit
integers, and `A`, `B` and `D` for all their lanes. It may also name `count` (how many lanes of `a` before this one are
set), `vl`, `size` (of a result), `bits` (in an `a`), `top` (one less), `ones` (that many), `F` (the float format),
`rm`, `csrs`, `fpu`, and what `effects` imports for it. A reduction's effect gives the next `b`. One that names `R`
fills in all the results.

`types` gives the types of the destination, a and b. A letter comes first: `u` unsigned, `s` signed, `f` float,
`r` a float's raw bits, `m` a mask, `p` a mask as packed bytes, `w` whole registers, `x` a scalar register,
`-` absent. An element has SEW bits unless `*2`, `/2` or a number follows. `[0]` is one element, `[:]` all VLMAX.
"""

from collections.abc import Iterator
from itertools import product

from mtiac.sim.riscv.instruction import Cost, Instruction, Kind
from mtiac.sim.riscv.scalar_table import LOAD_FP, OP_V, STORE_FP

UNMASKED = 1 << 25
# The three opcode spaces, each with funct3 and the field for every form that b takes. `u` is an unsigned `i`.
OPI = {"v": (0, "vs1"), "x": (4, "rs1"), "i": (3, "simm"), "u": (3, "uimm")}
OPM = {"v": (2, "vs1"), "m": (2, "vs1"), "s": (2, "vs1"), "x": (6, "rs1")}
OPF = {"v": (1, "vs1"), "s": (1, "vs1"), "f": (5, "fs1")}
Space = dict[str, tuple[int, str]]
Rows = tuple[Instruction, ...]


def _rows(
    name: str,
    space: Space,
    funct6: int,
    forms: str,
    types: str,
    effect: str,
    cost: Cost = Cost.PLAIN,
    operands: str = "vd,vs2,{},vm",
    fixed: int = 0,
) -> Rows:
    """A row for each form. Its letter goes in the name's braces; a name without a suffix gets the usual one."""
    rows = []
    for form in forms:
        funct3, field = space[form]
        match = funct6 << 26 | funct3 << 12 | OP_V | fixed | UNMASKED * (not operands.endswith(("vm", "v0")))
        full_name = (name if "." in name else name + ".v{}").format(form.replace("u", "i"))
        rows.append(Instruction(full_name, match, operands.format(field), Kind.VECTOR, effect, types, cost))
    return tuple(rows)


def _unary(
    name: str, space: Space, funct6: int, vs1: int, types: str, effect: str, operands: str = "vd,vs2,vm"
) -> Rows:
    return _rows(name, space, funct6, "v", types + " -", effect, operands=operands, fixed=vs1 << 15)


def _accumulate(name: str, space: Space, funct6: int, forms: str, types: str, effect: str) -> Rows:
    return _rows(name, space, funct6, forms, types, effect, operands="vd,{},vs2,vm")


def _with_v0(name: str, space: Space, funct6: int, forms: str, types: str, effect: str) -> Rows:
    return _rows(name + ".v{}m", space, funct6, forms, types, effect, operands="vd,vs2,{},v0")


def _unmasked(name: str, space: Space, funct6: int, forms: str, types: str, effect: str) -> Rows:
    return _rows(name, space, funct6, forms, types, effect, operands="vd,vs2,{}")


CONFIGURE = (
    Instruction("vsetvli", 0x7000 | OP_V, "rd,rs1,vtype", Kind.CONFIGURE, "rs1"),
    Instruction("vsetivli", 0xC0007000 | OP_V, "rd,uimm,ivtype", Kind.CONFIGURE, "uimm"),
    Instruction("vsetvl", 0x80007000 | OP_V, "rd,rs1,rs2", Kind.CONFIGURE, "rs1"),
)

CONTIGUOUS, STRIDED, INDEXED = "rs1 + i * size", "rs1 + i * rs2", "rs1 + vs2"
_WIDTHS = {8: 0, 16: 5, 32: 6, 64: 7}


def _accesses(letter: str, opcode: int, data: str) -> Iterator[Instruction]:
    """Lane i's fields, `size` bytes in all, lie side by side at the effect's address. `types` first counts them."""
    for (mode, infix, extra, effect), fields, (bits, width) in product(
        ((0, "", "", CONTIGUOUS), (2, "s", "rs2,", STRIDED), (1, "ux", "vs2,", INDEXED), (3, "ox", "vs2,", INDEXED)),
        range(1, 9),
        _WIDTHS.items(),
    ):
        name = f"v{letter}{infix}{f'seg{fields}' * (fields > 1)}e{'i' * (effect == INDEXED)}{bits}.v"
        match = fields - 1 << 29 | mode << 26 | width << 12 | opcode
        types = f"{fields} u u{bits}" if effect == INDEXED else f"{fields} u{bits} -"
        cost = Cost.PLAIN if effect == CONTIGUOUS and fields == 1 else Cost.BY_ELEMENT
        yield Instruction(name, match, f"{data},(rs1),{extra}vm", Kind.VECTOR_MEMORY, effect, types, cost)
    whole = [(f"v{letter}m.v", 0x0B << 20, "1 p -")]
    for count, (bits, width) in product((1, 2, 4, 8), _WIDTHS.items()):
        if letter == "l" or bits == 8:
            name = f"vl{count}re{bits}.v" if letter == "l" else f"vs{count}r.v"
            whole.append((name, count - 1 << 29 | 0x08 << 20 | width << 12, f"1 w{count} -"))
    for name, match, types in whole:
        yield Instruction(name, match | UNMASKED | opcode, f"{data},(rs1)", Kind.VECTOR_MEMORY, CONTIGUOUS, types)


MEMORY = (*_accesses("l", LOAD_FP, "vd"), *_accesses("s", STORE_FP, "vs3"))

INTEGER = (
    *_rows("vadd", OPI, 0x00, "vxi", "u u u", "a + b"),
    *_rows("vsub", OPI, 0x02, "vx", "u u u", "a - b"),
    *_rows("vrsub", OPI, 0x03, "xi", "u u u", "b - a"),
    *_rows("vminu", OPI, 0x04, "vx", "u u u", "a if below(a, b) else b"),
    *_rows("vmin", OPI, 0x05, "vx", "s s s", "min(a, b)"),
    *_rows("vmaxu", OPI, 0x06, "vx", "u u u", "b if below(a, b) else a"),
    *_rows("vmax", OPI, 0x07, "vx", "s s s", "max(a, b)"),
    *_rows("vand", OPI, 0x09, "vxi", "u u u", "a & b"),
    *_rows("vor", OPI, 0x0A, "vxi", "u u u", "a | b"),
    *_rows("vxor", OPI, 0x0B, "vxi", "u u u", "a ^ b"),
    *_with_v0("vadc", OPI, 0x10, "vxi", "u u u", "a + b + v0"),
    *_with_v0("vmadc", OPI, 0x11, "vxi", "m u u", "not below(a, ones - b) if v0 else below(ones - b, a)"),
    *_unmasked("vmadc", OPI, 0x11, "vxi", "m u u", "below(ones - b, a)"),
    *_with_v0("vsbc", OPI, 0x12, "vx", "u u u", "a - b - v0"),
    *_with_v0("vmsbc", OPI, 0x13, "vx", "m u u", "not below(b, a) if v0 else below(a, b)"),
    *_unmasked("vmsbc", OPI, 0x13, "vx", "m u u", "below(a, b)"),
    *_with_v0("vmerge", OPI, 0x17, "vxi", "u u u", "b if v0 else a"),
    *_rows("vmv.v.{}", OPI, 0x17, "vxi", "u - u", "b", operands="vd,{}"),
    *_rows("vmseq", OPI, 0x18, "vxi", "m u u", "a == b"),
    *_rows("vmsne", OPI, 0x19, "vxi", "m u u", "a != b"),
    *_rows("vmsltu", OPI, 0x1A, "vx", "m u u", "below(a, b)"),
    *_rows("vmslt", OPI, 0x1B, "vx", "m s s", "a < b"),
    *_rows("vmsleu", OPI, 0x1C, "vxi", "m u u", "not below(b, a)"),
    *_rows("vmsle", OPI, 0x1D, "vxi", "m s s", "a <= b"),
    *_rows("vmsgtu", OPI, 0x1E, "xi", "m u u", "below(b, a)"),
    *_rows("vmsgt", OPI, 0x1F, "xi", "m s s", "a > b"),
    *_rows("vsll", OPI, 0x25, "vxu", "u u u", "a << (b & top)"),
    *_rows("vsrl", OPI, 0x28, "vxu", "u u u", "shift_right(a, b & top)"),
    *_rows("vsra", OPI, 0x29, "vxu", "s s s", "a >> (b & top)"),
    *_rows("vnsrl.w{}", OPI, 0x2C, "vxu", "u u*2 u", "shift_right(a, b & top)"),
    *_rows("vnsra.w{}", OPI, 0x2D, "vxu", "s s*2 s", "a >> (b & top)"),
    *_unary("vzext.vf8", OPM, 0x12, 2, "u u/8", "a"),
    *_unary("vsext.vf8", OPM, 0x12, 3, "s s/8", "a"),
    *_unary("vzext.vf4", OPM, 0x12, 4, "u u/4", "a"),
    *_unary("vsext.vf4", OPM, 0x12, 5, "s s/4", "a"),
    *_unary("vzext.vf2", OPM, 0x12, 6, "u u/2", "a"),
    *_unary("vsext.vf2", OPM, 0x12, 7, "s s/2", "a"),
    *_rows("vdivu", OPM, 0x20, "vx", "u u u", "unsigned_quotient(a, b)", Cost.DIVIDE),
    *_rows("vdiv", OPM, 0x21, "vx", "s s s", "quotient(a, b)", Cost.DIVIDE),
    *_rows("vremu", OPM, 0x22, "vx", "u u u", "a - b * unsigned_quotient(a, b)", Cost.DIVIDE),
    *_rows("vrem", OPM, 0x23, "vx", "s s s", "a - b * quotient(a, b)", Cost.DIVIDE),
    *_rows("vmulhu", OPM, 0x24, "vx", "u u u", "high(unsigned(a) * unsigned(b), bits)"),
    *_rows("vmul", OPM, 0x25, "vx", "u u u", "a * b"),
    *_rows("vmulhsu", OPM, 0x26, "vx", "s s u", "high(wide(a) * unsigned(b), bits)"),
    *_rows("vmulh", OPM, 0x27, "vx", "s s s", "high(wide(a) * wide(b), bits)"),
    *_accumulate("vmadd", OPM, 0x29, "vx", "u u u", "a + b * d"),
    *_accumulate("vnmsub", OPM, 0x2B, "vx", "u u u", "a - b * d"),
    *_accumulate("vmacc", OPM, 0x2D, "vx", "u u u", "d + a * b"),
    *_accumulate("vnmsac", OPM, 0x2F, "vx", "u u u", "d - a * b"),
    *_rows("vwaddu", OPM, 0x30, "vx", "s*2 u u", "a + b"),
    *_rows("vwadd", OPM, 0x31, "vx", "s*2 s s", "a + b"),
    *_rows("vwsubu", OPM, 0x32, "vx", "s*2 u u", "a - b"),
    *_rows("vwsub", OPM, 0x33, "vx", "s*2 s s", "a - b"),
    *_rows("vwaddu.w{}", OPM, 0x34, "vx", "s*2 s*2 u", "a + b"),
    *_rows("vwadd.w{}", OPM, 0x35, "vx", "s*2 s*2 s", "a + b"),
    *_rows("vwsubu.w{}", OPM, 0x36, "vx", "s*2 s*2 u", "a - b"),
    *_rows("vwsub.w{}", OPM, 0x37, "vx", "s*2 s*2 s", "a - b"),
    *_rows("vwmulu", OPM, 0x38, "vx", "s*2 u u", "a * b"),
    *_rows("vwmulsu", OPM, 0x3A, "vx", "s*2 s u", "a * b"),
    *_rows("vwmul", OPM, 0x3B, "vx", "s*2 s s", "a * b"),
    *_accumulate("vwmaccu", OPM, 0x3C, "vx", "s*2 u u", "d + a * b"),
    *_accumulate("vwmacc", OPM, 0x3D, "vx", "s*2 s s", "d + a * b"),
    *_accumulate("vwmaccus", OPM, 0x3E, "x", "s*2 s u", "d + a * b"),
    *_accumulate("vwmaccsu", OPM, 0x3F, "vx", "s*2 u s", "d + a * b"),
)

FIXED_POINT = (
    *_rows("vsaddu", OPI, 0x20, "vxi", "u u u", "csrs.saturate(unsigned(a) + unsigned(b), size, False)"),
    *_rows("vsadd", OPI, 0x21, "vxi", "s s s", "csrs.saturate(wide(a) + wide(b), size, True)"),
    *_rows("vssubu", OPI, 0x22, "vx", "u u u", "csrs.saturate(unsigned(a) - unsigned(b), size, False)"),
    *_rows("vssub", OPI, 0x23, "vx", "s s s", "csrs.saturate(wide(a) - wide(b), size, True)"),
    *_rows("vaaddu", OPM, 0x08, "vx", "u u u", "csrs.scale(unsigned(a) + unsigned(b), 1)"),
    *_rows("vaadd", OPM, 0x09, "vx", "s s s", "csrs.scale(wide(a) + wide(b), 1)"),
    *_rows("vasubu", OPM, 0x0A, "vx", "u u u", "csrs.scale(unsigned(a) - unsigned(b), 1)"),
    *_rows("vasub", OPM, 0x0B, "vx", "s s s", "csrs.scale(wide(a) - wide(b), 1)"),
    *_rows("vsmul", OPI, 0x27, "vx", "s s s", "csrs.saturate(csrs.scale(wide(a) * wide(b), bits - 1), size, True)"),
    *_rows("vssrl", OPI, 0x2A, "vxu", "u u u", "csrs.scale(unsigned(a), b & top)"),
    *_rows("vssra", OPI, 0x2B, "vxu", "s s s", "csrs.scale(wide(a), b & top)"),
    *_rows("vnclipu.w{}", OPI, 0x2E, "vxu", "u u*2 u", "csrs.saturate(csrs.scale(unsigned(a), b & top), size, False)"),
    *_rows("vnclip.w{}", OPI, 0x2F, "vxu", "s s*2 s", "csrs.saturate(csrs.scale(wide(a), b & top), size, True)"),
)


def _conversions(prefix: str, suffix: str, first: int, to: str, source: str) -> Iterator[Instruction]:
    for name, vs1, types, effect in (
        ("xu.f", 0, f"u{to} f{source}", "fpu.to_integer(F, rm, a, size, False)"),
        ("x.f", 1, f"s{to} f{source}", "fpu.to_integer(F, rm, a, size, True)"),
        ("f.xu", 2, f"f{to} u{source}", "fpu.from_integer(F, rm, a, False)"),
        ("f.x", 3, f"f{to} s{source}", "fpu.from_integer(F, rm, a, True)"),
        ("rtz.xu.f", 6, f"u{to} f{source}", "fpu.to_integer(F, rm & UNFLAGGED | TO_ZERO, a, size, False)"),
        ("rtz.x.f", 7, f"s{to} f{source}", "fpu.to_integer(F, rm & UNFLAGGED | TO_ZERO, a, size, True)"),
    ):
        yield from _unary(f"{prefix}.{name}.{suffix}", OPF, 0x12, first + vs1, types, effect)


FLOAT = (
    *_rows("vfadd", OPF, 0x00, "vf", "f f f", "fpu.add(F, rm, a, b)"),
    *_rows("vfsub", OPF, 0x02, "vf", "f f f", "fpu.subtract(F, rm, a, b)"),
    *_rows("vfrsub", OPF, 0x27, "f", "f f f", "fpu.subtract(F, rm, b, a)"),
    *_rows("vfmul", OPF, 0x24, "vf", "f f f", "fpu.multiply(F, rm, a, b)"),
    *_rows("vfdiv", OPF, 0x20, "vf", "f f f", "fpu.divide(F, rm, a, b)", Cost.DIVIDE),
    *_rows("vfrdiv", OPF, 0x21, "f", "f f f", "fpu.divide(F, rm, b, a)", Cost.DIVIDE),
    *_rows("vfsqrt.v", OPF, 0x13, "v", "f f -", "fpu.sqrt(F, rm, a)", Cost.DIVIDE, "vd,vs2,vm"),
    *_rows("vfmin", OPF, 0x04, "vf", "f f f", "fpu.minimum(F, rm, a, b)"),
    *_rows("vfmax", OPF, 0x06, "vf", "f f f", "fpu.maximum(F, rm, a, b)"),
    *_rows("vfsgnj", OPF, 0x08, "vf", "r r r", "with_sign(size, a, b)"),
    *_rows("vfsgnjn", OPF, 0x09, "vf", "r r r", "with_sign(size, a, ~b)"),
    *_rows("vfsgnjx", OPF, 0x0A, "vf", "r r r", "a ^ b & sign(size)"),
    *_unary("vfclass.v", OPF, 0x13, 0x10, "u r", "classify(size, a)"),
    *_with_v0("vfmerge", OPF, 0x17, "f", "r r r", "b if v0 else a"),
    *_rows("vfmv.v.f", OPF, 0x17, "f", "r - r", "b", operands="vd,{}"),
    *_rows("vmfeq", OPF, 0x18, "vf", "m f f", "fpu.equal(F, rm, a, b)"),
    *_rows("vmfle", OPF, 0x19, "vf", "m f f", "fpu.less_equal(F, rm, a, b)"),
    *_rows("vmflt", OPF, 0x1B, "vf", "m f f", "fpu.less(F, rm, a, b)"),
    *_rows("vmfne", OPF, 0x1C, "vf", "m f f", "not fpu.equal(F, rm, a, b)"),
    *_rows("vmfgt", OPF, 0x1D, "f", "m f f", "fpu.less(F, rm, b, a)"),
    *_rows("vmfge", OPF, 0x1F, "f", "m f f", "fpu.less_equal(F, rm, b, a)"),
    *_accumulate("vfmadd", OPF, 0x28, "vf", "f f f", "fpu.fma(F, rm, b, d, a)"),
    *_accumulate("vfnmadd", OPF, 0x29, "vf", "f f f", "fpu.fma(F, rm, b ^ sign(F), d, a ^ sign(F))"),
    *_accumulate("vfmsub", OPF, 0x2A, "vf", "f f f", "fpu.fma(F, rm, b, d, a ^ sign(F))"),
    *_accumulate("vfnmsub", OPF, 0x2B, "vf", "f f f", "fpu.fma(F, rm, b ^ sign(F), d, a)"),
    *_accumulate("vfmacc", OPF, 0x2C, "vf", "f f f", "fpu.fma(F, rm, b, a, d)"),
    *_accumulate("vfnmacc", OPF, 0x2D, "vf", "f f f", "fpu.fma(F, rm, b ^ sign(F), a, d ^ sign(F))"),
    *_accumulate("vfmsac", OPF, 0x2E, "vf", "f f f", "fpu.fma(F, rm, b, a, d ^ sign(F))"),
    *_accumulate("vfnmsac", OPF, 0x2F, "vf", "f f f", "fpu.fma(F, rm, b ^ sign(F), a, d)"),
    *_rows("vfwadd", OPF, 0x30, "vf", "f*2 f f", "fpu.add(F, rm, fpu.widen(F, rm, a), fpu.widen(F, rm, b))"),
    *_rows("vfwsub", OPF, 0x32, "vf", "f*2 f f", "fpu.subtract(F, rm, fpu.widen(F, rm, a), fpu.widen(F, rm, b))"),
    *_rows("vfwadd.w{}", OPF, 0x34, "vf", "f*2 f*2 f", "fpu.add(F, rm, a, fpu.widen(F, rm, b))"),
    *_rows("vfwsub.w{}", OPF, 0x36, "vf", "f*2 f*2 f", "fpu.subtract(F, rm, a, fpu.widen(F, rm, b))"),
    *_rows("vfwmul", OPF, 0x38, "vf", "f*2 f f", "fpu.multiply(F, rm, fpu.widen(F, rm, a), fpu.widen(F, rm, b))"),
    *_accumulate("vfwmacc", OPF, 0x3C, "vf", "f*2 f f", "fpu.fma(F, rm, fpu.widen(F, rm, b), fpu.widen(F, rm, a), d)"),
    *_accumulate(
        "vfwnmacc",
        OPF,
        0x3D,
        "vf",
        "f*2 f f",
        "fpu.fma(F, rm, fpu.widen(F, rm, b) ^ sign(F), fpu.widen(F, rm, a), d ^ sign(F))",
    ),
    *_accumulate(
        "vfwmsac", OPF, 0x3E, "vf", "f*2 f f", "fpu.fma(F, rm, fpu.widen(F, rm, b), fpu.widen(F, rm, a), d ^ sign(F))"
    ),
    *_accumulate(
        "vfwnmsac", OPF, 0x3F, "vf", "f*2 f f", "fpu.fma(F, rm, fpu.widen(F, rm, b) ^ sign(F), fpu.widen(F, rm, a), d)"
    ),
    *_conversions("vfcvt", "v", 0x00, "", ""),
    *_conversions("vfwcvt", "v", 0x08, "*2", ""),
    *_conversions("vfncvt", "w", 0x10, "", "*2"),
    *_unary("vfwcvt.f.f.v", OPF, 0x12, 0x0C, "f*2 f", "fpu.widen(F, rm, a)"),
    *_unary("vfncvt.f.f.w", OPF, 0x12, 0x14, "f f*2", "fpu.convert(F, rm, 2 * F, a)"),
    *_unary("vfncvt.rod.f.f.w", OPF, 0x12, 0x15, "f f*2", "fpu.convert(F, rm & UNFLAGGED | TO_ODD, 2 * F, a)"),
)

# Under a mask, a reduction takes only the active lanes, and a mask `a` is false in the others.
CROSS_LANE = (
    *_rows("vredsum", OPM, 0x00, "s", "u[0] u u[0]", "a + b"),
    *_rows("vredand", OPM, 0x01, "s", "u[0] u u[0]", "a & b"),
    *_rows("vredor", OPM, 0x02, "s", "u[0] u u[0]", "a | b"),
    *_rows("vredxor", OPM, 0x03, "s", "u[0] u u[0]", "a ^ b"),
    *_rows("vredminu", OPM, 0x04, "s", "u[0] u u[0]", "a if below(a, b) else b"),
    *_rows("vredmin", OPM, 0x05, "s", "s[0] s s[0]", "min(a, b)"),
    *_rows("vredmaxu", OPM, 0x06, "s", "u[0] u u[0]", "b if below(a, b) else a"),
    *_rows("vredmax", OPM, 0x07, "s", "s[0] s s[0]", "max(a, b)"),
    *_rows("vwredsumu.vs", OPI, 0x30, "v", "u*2[0] u u*2[0]", "a + b"),
    *_rows("vwredsum.vs", OPI, 0x31, "v", "s*2[0] s s*2[0]", "a + b"),
    *_rows("vfredusum", OPF, 0x01, "s", "f[0] f f[0]", "fpu.add(F, rm, b, a)"),
    *_rows("vfredosum", OPF, 0x03, "s", "f[0] f f[0]", "fpu.add(F, rm, b, a)"),
    *_rows("vfredmin", OPF, 0x05, "s", "f[0] f f[0]", "fpu.minimum(F, rm, b, a)"),
    *_rows("vfredmax", OPF, 0x07, "s", "f[0] f f[0]", "fpu.maximum(F, rm, b, a)"),
    *_rows("vfwredusum", OPF, 0x31, "s", "f*2[0] f f*2[0]", "fpu.add(F, rm, b, fpu.widen(F, rm, a))"),
    *_rows("vfwredosum", OPF, 0x33, "s", "f*2[0] f f*2[0]", "fpu.add(F, rm, b, fpu.widen(F, rm, a))"),
    *_unmasked("vmandn.mm", OPM, 0x18, "m", "p p p", "a & ~b"),
    *_unmasked("vmand.mm", OPM, 0x19, "m", "p p p", "a & b"),
    *_unmasked("vmor.mm", OPM, 0x1A, "m", "p p p", "a | b"),
    *_unmasked("vmxor.mm", OPM, 0x1B, "m", "p p p", "a ^ b"),
    *_unmasked("vmorn.mm", OPM, 0x1C, "m", "p p p", "a | ~b"),
    *_unmasked("vmnand.mm", OPM, 0x1D, "m", "p p p", "~(a & b)"),
    *_unmasked("vmnor.mm", OPM, 0x1E, "m", "p p p", "~(a | b)"),
    *_unmasked("vmxnor.mm", OPM, 0x1F, "m", "p p p", "~(a ^ b)"),
    *_unary("vcpop.m", OPM, 0x10, 0x10, "x m", "count_set(A)", "rd,vs2,vm"),
    *_unary("vfirst.m", OPM, 0x10, 0x11, "x m", "first_set(A)", "rd,vs2,vm"),
    *_unary("vmsbf.m", OPM, 0x14, 0x01, "m m", "count + a == 0"),
    *_unary("vmsof.m", OPM, 0x14, 0x02, "m m", "a & (count == 0)"),
    *_unary("vmsif.m", OPM, 0x14, 0x03, "m m", "count == 0"),
    *_unary("viota.m", OPM, 0x14, 0x10, "u m", "count"),
    *_unary("vid.v", OPM, 0x14, 0x11, "u -", "i", "vd,vm"),
    *_unary("vmv.x.s", OPM, 0x10, 0, "x s[0]", "A[0]", "rd,vs2"),
    *_unary("vfmv.f.s", OPF, 0x10, 0, "x r[0]", "A[0] | ~ones", "fd,vs2"),
    *_rows("vmv.s.x", OPM, 0x10, "x", "u[0] - u", "b", operands="vd,{}"),
    *_rows("vfmv.s.f", OPF, 0x10, "f", "r[0] - r", "b", operands="vd,{}"),
    *_rows("vslideup", OPI, 0x0E, "xu", "u u x", "d if below(i, b) else pick(A, i - b)", Cost.BY_ELEMENT),
    *_rows("vslidedown", OPI, 0x0F, "xu", "u u[:] x", "pick(A, i + b) if b >= 0 else 0", Cost.BY_ELEMENT),
    *_rows("vslide1up", OPM, 0x0E, "x", "u u u", "pick(A, i - 1) if i else b", Cost.BY_ELEMENT),
    *_rows("vfslide1up", OPF, 0x0E, "f", "r r r", "pick(A, i - 1) if i else b", Cost.BY_ELEMENT),
    *_rows("vslide1down", OPM, 0x0F, "x", "u u u", "pick(A, i + 1) if i < vl - 1 else b", Cost.BY_ELEMENT),
    *_rows("vfslide1down", OPF, 0x0F, "f", "r r r", "pick(A, i + 1) if i < vl - 1 else b", Cost.BY_ELEMENT),
    *_rows("vrgather", OPI, 0x0C, "v", "u u[:] u", "pick(A, b)", Cost.BY_ELEMENT),
    *_rows("vrgatherei16", OPI, 0x0E, "v", "u u[:] u16", "pick(A, b)", Cost.BY_ELEMENT),
    *_rows("vrgather", OPI, 0x0C, "xu", "u u[:] x", "pick(A, b)", Cost.BY_ELEMENT),
    *_rows("vcompress", OPM, 0x17, "m", "u u m", "compress(R, D, A, B)", Cost.BY_ELEMENT, "vd,vs2,{}"),
    *_rows("vmv1r.v", OPI, 0x27, "i", "w1 w1 -", "a", operands="vd,vs2", fixed=0 << 15),
    *_rows("vmv2r.v", OPI, 0x27, "i", "w2 w2 -", "a", operands="vd,vs2", fixed=1 << 15),
    *_rows("vmv4r.v", OPI, 0x27, "i", "w4 w4 -", "a", operands="vd,vs2", fixed=3 << 15),
    *_rows("vmv8r.v", OPI, 0x27, "i", "w8 w8 -", "a", operands="vd,vs2", fixed=7 << 15),
)
