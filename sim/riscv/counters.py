"""Finds the registers that a loop only counts in: those that decide nothing while control stays in it."""

import struct
from collections.abc import Collection, Mapping

from mtiac.sim.riscv.instruction import Decoded, Kind
from mtiac.sim.riscv.isa import decode
from mtiac.target.registers import CODE_BASE

_SOURCES = {"rs1": 0, "rs2": 0, "fs1": 32, "fs2": 32, "fs3": 32}
_RESULTS = {"rd": 0, "fd": 32}


def _registers(decoded: Decoded, names: Mapping[str, int]) -> set[int]:
    return {decoded.fields[name] + first for name, first in names.items() if name in decoded.fields}


def counters(code: bytes, targets: Collection[int]) -> frozenset[int]:
    """For a core that came back to where it was, having branched backwards only to `targets`.

    Float registers count from 32.
    """
    words = enumerate(struct.unpack_from(f"<{len(code) // 4}I", code))
    instructions = {CODE_BASE + 4 * place: decoded for place, word in words if (decoded := decode(word))}
    ends = [
        pc
        for pc, each in instructions.items()
        if (offset := each.fields.get("near", each.fields.get("far", 1))) <= 0 and pc + offset in targets
    ]
    body = [instructions[pc] for pc in range(min(targets), max(ends) + 4, 4) if pc in instructions] if ends else []
    # Every instruction that it ran is in the body, unless it made a call. A CSR could tell of a counter's overflow.
    if not body or any(_escapes(each) for each in body):
        return frozenset()

    computing = [each for each in body if each.instruction.kind is Kind.COMPUTE]
    deciding = {0}.union(*(_registers(each, _SOURCES) for each in body if each.instruction.kind is not Kind.COMPUTE))
    while feeding := [each for each in computing if _registers(each, _RESULTS) & deciding]:
        deciding.update(*(_registers(each, _SOURCES) for each in feeding))
        computing = [each for each in computing if each not in feeding]
    return frozenset(range(64)) - deciding


def _escapes(decoded: Decoded) -> bool:
    kind = decoded.instruction.kind
    return kind is Kind.CSR or (kind is Kind.JUMP and ("far" not in decoded.fields or decoded.fields["rd"] != 0))
