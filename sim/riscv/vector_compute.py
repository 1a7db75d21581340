"""Turns a vector instruction's effect into a function that is bound to views of its registers."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mtiac.sim.riscv import vector_floats, vector_integers
from mtiac.sim.riscv.blocks import indent
from mtiac.sim.riscv.fpu import FORMATS
from mtiac.sim.riscv.instruction import WORD, IllegalInstruction, Instruction
from mtiac.sim.riscv.integers import ONES
from mtiac.sim.riscv.vector_unit import Configured, Lanes, unpack_mask

Run = Callable[[int], int | None]  # takes the scalar operand, and gives the scalar result


def _store_packed(d: Lanes, packed: Lanes, vl: int) -> None:
    if vl % 8:
        tail = 256 - (1 << vl % 8)
        packed[-1] = packed.item(-1) & ~tail | d.item(-1) & tail
    d[...] = packed


_NAMES: dict[str, Any] = {
    **vars(np),
    **vars(vector_integers),
    **vars(vector_floats),
    "ONES": ONES,
    "unpack_mask": unpack_mask,
    "store_packed": _store_packed,
}
_BOUND = ("op", "unit", "vl", "mask", "vd", "vs2", "vs1", "cell", "form", "bits", "top")


def specialise(op: Configured) -> tuple[Run, int]:
    fields = op.fields
    d_type, a_type, b_type = op.instruction.types.split()
    vd, vs2, vs1 = (
        op.lanes(fields[name], type) if name in fields else None
        for name, type in (("vd", d_type), ("vs2", a_type), ("vs1", b_type))
    )
    if (op.masked or op.instruction.operands.endswith("v0")) and fields.get("vd") == 0 and not _may_be_v0(d_type):
        raise IllegalInstruction("its destination is its mask")
    cycles = op.cycles(op.vl, max(lanes.nbytes for lanes in (vd, vs2, vs1) if lanes is not None))
    if op.vl == 0 and d_type[0] not in "xw":
        return lambda _: None, cycles

    # A scalar operand reaches NumPy most cheaply as a zero-dimensional view of a cell.
    cell = memoryview(bytearray(8)).cast("Q" if "fs1" in fields else "q")
    cell[0] = fields.get("simm", fields.get("uimm", 0))
    if vs1 is None and b_type not in "x-":
        vs1 = np.ndarray((), op.dtype(b_type), cell)
    bits = 8 * vs2.itemsize if vs2 is not None else 8
    form, top = (None, None) if vs1 is None else (FORMATS.get(vs1.itemsize), np.array(bits - 1, vs1.dtype))
    bind = _binder(op.instruction, op.masked, op.unit.keeps_flags)
    return bind(op, op.unit, op.vl, op.v0, vd, vs2, vs1, cell, form, bits, top), cycles


def _may_be_v0(d_type: str) -> bool:
    return d_type == "m" or d_type.endswith("[0]")


@cache
def _binder(instruction: Instruction, masked: bool, keeps_flags: bool) -> Callable[..., Run]:
    body = _read_operands(instruction, masked) + _compute_and_store(instruction, masked, keeps_flags)
    source = [f"def bind({', '.join(_BOUND)}):", *indent(["def run(x):", *indent(body), "return run"])]
    names: dict[str, Any] = _NAMES | {"effect": compile(instruction.effect, instruction.name, "eval")}
    exec(compile("\n".join(source), f"<{instruction.name}>", "exec"), names)
    bind: Callable[..., Run] = names["bind"]
    return bind


def _read_operands(instruction: Instruction, masked: bool) -> list[str]:
    d_type, a_type, b_type = instruction.types.split()
    lines = ["d = vd; a = vs2; b = vs1"]
    if masked or instruction.operands.endswith("v0"):
        lines += ["v0 = unpack_mask(mask, vl)"]
    if a_type == "m":
        lines += ["a = unpack_mask(a, vl)" + " & v0" * masked]
    if b_type == "m":
        lines += ["b = unpack_mask(b, vl)"]
    elif b_type == "x":
        lines += ["b = x & ONES" if "rs1" in instruction.fields else "b = cell[0]"]
    elif "rs1" in instruction.fields:
        lines += ["cell[0] = x"]
    elif "fs1" in instruction.fields:
        lines += ["cell[0] = x if x >= form.box else form.nan"]
    if masked and d_type.endswith("[0]"):
        lines += ["a = a[v0]", "if not len(a): d[...] = b; return"]
    return lines


def _compute_and_store(instruction: Instruction, masked: bool, keeps_flags: bool) -> list[str]:
    d_type, effect = instruction.types.split()[0], instruction.effect
    if d_type == "x":
        return [f"return int({effect})"]
    if d_type == "p":
        return [f"store_packed(d, {effect}, vl)"]
    if d_type == "m":
        merged = "where(v0, r, unpack_mask(d, vl))" if masked else "r"
        store = [f"store_packed(d, packbits({merged}, None, 'little'), vl)"]
    else:
        store = ["copyto(d, r, 'unsafe', v0)" if masked and not d_type.endswith("[0]") else "d[...] = r"]

    # A ufunc can write straight to the destination.
    call = re.fullmatch(r"(\w+)\((.*)\)", effect)
    in_place = call and isinstance(_NAMES[call[1]], np.ufunc) and d_type != "m" and not masked
    quick = [f"r = {effect[:-1]}, out=d)" if in_place else f"r = {effect}"]
    if d_type[0] == "f":
        quick += ["if (most := r.item(r.argmax())) != most: make_nans_canonical(r)"]
    quick += [] if in_place else store
    if "f" not in instruction.types:
        return quick

    exact = ["r = run_exactly(op, effect, d, a, b)", *store]
    if keeps_flags:
        return exact
    if d_type[0] != "f":  # comparisons do not round, and conversions to integers are quick in every mode
        return ["rm = unit.state.csrs.fpu.frm"] * ("rm" in WORD.findall(effect)) + quick
    return ["if unit.state.csrs.fpu.frm:", *indent(exact), "else:", *indent(quick)]
