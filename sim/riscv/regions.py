"""Turns all the code that direct branches reach from an address into one Python generator function.

Registers are its local variables, and it yields whenever the core must wait, so waiting saves and restores nothing.
Python has no goto, so blocks stand in address order, each under `if at == its number`, and a `while` goes around
every span that a branch jumps back over. The function returns the next pc, and the pc that led there.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial

from mtiac.sim.riscv.blocks import BlockWriter, indent
from mtiac.sim.riscv.instruction import Kind
from mtiac.sim.riscv.isa import decode

MAX_LOOP_DEPTH = 12  # Python allows 20 nested blocks; an outer `while` also serves the loops inside it

_REGISTERS = ", ".join(f"x{number}" for number in range(32))
_PROLOGUE = [
    f"{_REGISTERS}, config, retired, busy = core.saved",
    "t, f, stack, space, csrs = core.time, core.f, core.stack, core.space, core.csrs",
    "local, contexts, write_control, fpu = space.direct, space.contexts, space.port.write_control, csrs.fpu",
    "last1 = len(local) - 1; last2 = last1 - 1; last4 = last1 - 3; last8 = last1 - 7",
]
_EPILOGUE = [f"core.saved = {_REGISTERS}, config, retired, busy", "core.time = t"]
SAVED_NAMES = (*_REGISTERS.split(", "), "config", "retired", "busy")

Span = tuple[int, int]  # the numbers of a first and a last block
NewWriter = Callable[[Callable[[int], list[str]]], BlockWriter]


@dataclass(frozen=True)
class Block:
    start: int
    words: list[int]


def find_blocks(entry: int, code: dict[int, int], elsewhere: Container[int]) -> list[Block]:
    """In address order. The search goes on after a call, and stops at what is already translated `elsewhere`."""
    starts, seen, pending = {entry}, set(), [entry]
    while pending:
        pc = pending.pop()
        if pc in seen or pc not in code or pc in elsewhere:
            continue
        seen.add(pc)
        decoded = decode(code[pc])
        if decoded and decoded.instruction.kind in (Kind.BRANCH, Kind.JUMP):
            fields = decoded.fields
            successors = [pc + fields[name] for name in ("near", "far") if name in fields]
            successors += [pc + 4] if fields.get("rd") != 0 else []
            starts.update(successors)
            pending += successors
        elif decoded:
            pending.append(pc + 4)
    blocks: list[Block] = []
    for pc in sorted(seen):
        if pc in starts:
            blocks.append(Block(pc, []))
        blocks[-1].words.append(code[pc])
    return blocks


def region_source(blocks: list[Block], new_writer: NewWriter, loops: bool = True) -> str:
    """Defines `region(core, at)`, which starts at block number `at`. Without `loops`, every branch leaves it."""
    numbers = {block.start: number for number, block in enumerate(blocks)} if loops else {}
    backward: set[Span] = set()

    def go_to(source: int, target: int) -> list[str]:
        if target not in numbers:
            return [f"return {target}, {blocks[source].start + 4 * len(blocks[source].words) - 4}"]
        if numbers[target] > source:
            return [f"at = {numbers[target]}"]
        backward.add((numbers[target], source))
        return [f"at = {numbers[target]}", f"if t > core.limit: t = yield PAUSED, t, {target}"]

    bodies = [new_writer(partial(go_to, n)).write(block.start, block.words) for n, block in enumerate(blocks)]
    code = _lay_out((0, len(blocks) - 1), _nested(backward), bodies, 0)
    body = [*_PROLOGUE, "try:", *indent(code), "finally:", *indent(_EPILOGUE), "yield  # makes it a generator"]
    return "\n".join(["def region(core, at):", *indent(body)])


def _nested(spans: set[Span]) -> set[Span]:
    """Widens spans, sparing the short ones, until any two are apart or one holds the other."""
    nested: set[Span] = set()
    for first, last in sorted(spans, key=lambda span: (span[1] - span[0], span)):
        crossed = [(low, high) for low, high in nested if low < first <= high < last or first < low <= last < high]
        nested.add((min([first, *(low for low, _ in crossed)]), max([last, *(high for _, high in crossed)])))
    return nested


def _lay_out(span: Span, loops: set[Span], bodies: list[list[str]], depth: int) -> list[str]:
    lines, number = [], span[0]
    while number <= span[1]:
        ends = [high for low, high in loops if low == number] if depth < MAX_LOOP_DEPTH else []
        last = max(ends, default=number)
        if last == number:
            lines += [f"{'while' if ends else 'if'} at == {number}:", *indent(bodies[number])]
        else:
            inner = _lay_out((number, last), loops - {(number, last)}, bodies, depth + 1)
            lines += [f"while {number} <= at <= {last}:", *indent(inner)]
        number = last + 1
    return lines
