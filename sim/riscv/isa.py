"""The whole instruction table, and the decoder and disassembler that derive from it."""

from functools import cache, lru_cache

from mtiac.sim.riscv import scalar_table, vector_table
from mtiac.sim.riscv.instruction import FIELDS, WORD, Decoded, Instruction

SECTIONS = {
    "RV64I and Zicsr": scalar_table.BASE,
    "M": scalar_table.MULTIPLY,
    "A": scalar_table.ATOMIC,
    "F": scalar_table.SINGLE,
    "D": scalar_table.DOUBLE,
    "Zfh": scalar_table.HALF,
    "V: configuration, loads and stores": vector_table.CONFIGURE + vector_table.MEMORY,
    "V: integers": vector_table.INTEGER,
    "V: fixed point": vector_table.FIXED_POINT,
    "V and Zvfh: floats": vector_table.FLOAT,
    "V: reductions, masks and permutations": vector_table.CROSS_LANE,
}
INSTRUCTIONS = tuple(instruction for section in SECTIONS.values() for instruction in section)
OPCODE_BITS = 0x7F


@cache
def _patterns(opcode: int) -> dict[int, dict[int, Instruction]]:
    """The instructions of one major opcode, by mask and then by match."""
    patterns: dict[int, dict[int, Instruction]] = {}
    for instruction in INSTRUCTIONS:
        if instruction.match & OPCODE_BITS == opcode:
            patterns.setdefault(instruction.mask, {})[instruction.match] = instruction
    return patterns


@lru_cache(maxsize=2**14)
def decode(word: int) -> Decoded | None:
    for mask, matches in _patterns(word & OPCODE_BITS).items():
        if instruction := matches.get(word & mask):
            return Decoded(instruction, {name: FIELDS[name].extract(word) for name in instruction.fields})
    return None


def disassemble(word: int, pc: int) -> str:
    """The instruction as `objdump -M no-aliases` prints it."""
    if not (decoded := decode(word)):
        return f".4byte {word:#x}"
    texts = {
        name: hex((pc + value) % 2**64) if name in ("near", "far") else FIELDS[name].show(value)
        for name, value in decoded.fields.items()
    }
    operands = WORD.sub(lambda found: texts.get(found[0], found[0]), decoded.instruction.operands)
    return f"{decoded.instruction.name}{texts.get('order', '')} {operands}".rstrip(", ")
